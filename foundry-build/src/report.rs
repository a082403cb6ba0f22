use crate::finding::Finding;
use crate::rules::{Code, Severity};
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// What one run of the generator found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Every finding once, in source order.
    pub diagnostics: Vec<Diagnostic>,
    /// The source files that the scanned targets reach outside `cfg(test)`.
    pub sources: Vec<PathBuf>,
    /// The files and directories whose change makes the outputs stale.
    pub watched: Vec<PathBuf>,
}

/// One finding, as in `diagnostics.json`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Relative to the package.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// For example `FDRYMAF001`.
    pub code: &'static str,
    /// The level, after the [`Config`](crate::Config) has had its say.
    pub severity: Severity,
    /// The cause, and the other place where there are two.
    pub message: String,
    /// The fix.
    pub help: String,
}

impl Report {
    /// Whether any finding fails the build.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub(crate) fn tell_cargo(&self) {
        for path in &self.watched {
            println!(
                "cargo::rerun-if-changed={}",
                one_line(&path.to_string_lossy())
            );
        }
        for diagnostic in &self.diagnostics {
            // rustc may not survive source that is past a limit, so it does not get to see it.
            if diagnostic.code == Code::Unreadable.rule().code {
                println!("cargo::error={diagnostic}");
            } else if diagnostic.severity == Severity::Warning {
                println!("cargo::warning={diagnostic}");
            }
        }
    }
}

impl Diagnostic {
    /// Applies the levels to `findings`, and sorts what is left.
    pub(crate) fn from_findings(
        findings: Vec<Finding>,
        levels: &BTreeMap<Code, Option<Severity>>,
    ) -> Vec<Self> {
        let kept = findings
            .into_iter()
            .filter(|finding| !finding.is_allowed)
            .filter_map(|finding| {
                let rule = finding.code.rule();
                let default = if finding.is_note {
                    Severity::Note
                } else {
                    rule.severity
                };
                Some(Self {
                    severity: *levels
                        .get(&finding.code)
                        .unwrap_or(&Some(default))
                        .as_ref()?,
                    file: finding.place.file.to_string(),
                    line: finding.place.at.line,
                    column: finding.place.at.column,
                    code: rule.code,
                    message: one_line(&finding.message),
                    help: one_line(&finding.help),
                })
            });
        in_order(kept.collect())
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

pub(crate) fn in_order(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    diagnostics.sort();
    diagnostics.dedup();
    diagnostics
}

/// One line: `file:line:column: CODE: message; help: …`.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            file,
            line,
            column,
            code,
            message,
            help,
            ..
        } = self;
        write!(
            f,
            "{}:{line}:{column}: {code}: {message}; help: {help}",
            one_line(file)
        )
    }
}

/// Escapes control characters. A line break in a name must not start a Cargo instruction.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}
