//! `foundry-markers.txt`, which tells the marker attributes what the scan found.
//!
//! Each line is a record of tab-separated fields. `foundry-macros` has the reader.

use super::Output;
use crate::analysis::Variant;
use crate::cfg::Builds;
use crate::finding::{BEFORE_PATH, Place};
use crate::model::Reference;
use crate::position::Position;
use std::path::Path;

#[derive(Default)]
struct Table(String);

impl Table {
    fn row(&mut self, fields: &[&str]) {
        for field in fields {
            if field.as_bytes().contains(&b'\t') || field.as_bytes().contains(&b'\n') {
                // Only a path can have these. The unit separators stand in for them.
                self.0
                    .push_str(&field.replace('\t', "\u{1f}").replace('\n', "\u{1e}"));
            } else {
                self.0.push_str(field);
            }
            self.0.push('\t');
        }
        self.0.push('\n');
    }

    fn placed(&mut self, kind: &str, Place { file, at }: &Place, text: &str) {
        self.row(&[
            kind,
            file,
            &at.line.to_string(),
            &at.column.to_string(),
            text,
        ]);
    }

    fn variant(&mut self, variant: &Variant) {
        let builds = match variant.builds {
            Builds::NORMAL => "normal",
            Builds::TEST => "test",
            _ => "both",
        };
        let is_complete = variant.broken.is_none();
        self.row(&[
            "build",
            builds,
            if is_complete { "complete" } else { "broken" },
        ]);
        variant
            .seen
            .iter()
            .for_each(|name| self.placed("seen", &name.place, &name.text));
        for error in variant.errors() {
            let (line, column) = (error.line.to_string(), error.column.to_string());
            let message = format!(
                "{}: {}\nhelp: {}",
                error.code,
                error.message.replacen(BEFORE_PATH, "\npath: ", 1),
                error.help
            );
            let place = Place {
                file: error.file.as_str().into(),
                at: Position {
                    line: error.line,
                    column: error.column,
                },
            };
            let kind = if variant.hints.unmarked.contains(&place) {
                "unmarked"
            } else {
                "error"
            };
            self.row(&[kind, &error.file, &line, &column, &message]);
        }
        for place in &variant.hints.open_outputs {
            self.placed("open", place, "");
        }
        for ty in variant.model.types.iter().filter(|_| is_complete) {
            let listed = ty
                .agent
                .iter()
                .flat_map(|agent| &agent.scope)
                .flat_map(|scope| &scope.types);
            let references = ty
                .marks
                .handoffs
                .iter()
                .map(|handoff| &handoff.target)
                .chain(listed)
                .chain(ty.delegates());
            for Reference { written, .. } in references.filter(|reference| reference.is_foreign()) {
                self.placed("foreign", &written.place, "");
            }
        }
    }
}

pub(crate) fn table(output: &Output<'_>, package: &Path) -> String {
    let mut table = Table::default();
    table.row(&[
        "package",
        &package.to_string_lossy(),
        &output.runtime_path(),
    ]);
    for analysis in output.analyses {
        let registry = output
            .registries
            .iter()
            .find(|(_, other)| std::ptr::eq(*other, analysis));
        let (target, registry) = (&analysis.target, registry.map_or("", |(file, _)| file));
        table.row(&[
            "target",
            target.kind.name(),
            &target.name,
            &target.root.to_string_lossy(),
            registry,
        ]);
        analysis
            .variants
            .iter()
            .for_each(|variant| table.variant(variant));
    }
    table.0
}
