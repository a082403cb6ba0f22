//! Reads `fixtures/diagnostics`, whose format `fixtures/README.md` describes.

use crate::package::{Package, REGISTRY, repository};
use foundry_build::{Diagnostic, Rule};

pub(crate) const NO_REGISTRY: &str = "FDRYRS024";

pub(crate) struct Case {
    pub(crate) rule: &'static Rule,
    pub(crate) title: String,
    /// Without the comments that state what is expected.
    pub(crate) source: String,
    pub(crate) expected: Vec<Expected>,
}

pub(crate) struct Expected {
    pub(crate) code: String,
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub(crate) phrase: String,
    pub(crate) is_from_rustc: bool,
    pub(crate) is_note: bool,
}

impl Case {
    pub(crate) fn of(rule: &'static Rule) -> Vec<Self> {
        let path = repository().join(format!("fixtures/diagnostics/{}.rs", rule.code));
        let text = std::fs::read_to_string(path)
            .unwrap_or_else(|_| panic!("{} has no fixtures", rule.code));
        text.split("//# ")
            .skip(1)
            .map(|section| Self::parse(rule, section))
            .collect()
    }

    pub(crate) fn all() -> Vec<Self> {
        Rule::all().iter().flat_map(Self::of).collect()
    }

    fn parse(rule: &'static Rule, section: &str) -> Self {
        let (title, body) = section.split_once('\n').unwrap();
        let mut case = Self {
            rule,
            title: title.to_owned(),
            source: String::new(),
            expected: Vec::new(),
        };
        for (index, line) in body.trim_end().lines().enumerate() {
            let (mut code, mut comment) = line.split_once(" //~ ").unwrap_or((line, ""));
            let mut number = index + 1;
            if let Some((earlier, rest)) = line
                .strip_prefix("//~")
                .and_then(|rest| rest.split_once(' '))
            {
                number = earlier.parse().unwrap();
                (code, comment) = (body.lines().nth(number - 1).unwrap(), rest);
            } else {
                case.source += &format!("{code}\n");
            }
            let (what, phrase) = comment.split_once(" | ").unwrap_or((comment, ""));
            let finding = what
                .trim_start_matches("rustc ")
                .trim_start_matches("note ");
            if let Some((name, token)) = finding.split_once(' ') {
                case.expected.push(Expected {
                    code: name.to_owned(),
                    line: number,
                    column: code[..code.find(token).unwrap()].chars().count() + 1,
                    phrase: phrase.to_owned(),
                    is_from_rustc: what.starts_with("rustc "),
                    is_note: what.starts_with("note "),
                });
            }
        }
        case
    }

    pub(crate) fn name(&self) -> String {
        format!("{}: {}", self.rule.code, self.title)
    }

    pub(crate) fn main_rs(&self) -> String {
        let prelude = "#[allow(unused_imports)]\nuse foundry_runtime::prelude::*;";
        let registry = if self.rule.code == NO_REGISTRY {
            ""
        } else {
            REGISTRY
        };
        format!("{}{prelude}\n{registry}\nfn main() {{}}\n", self.source)
    }

    /// What the generator reports. Most cases have an agent that is in no workflow.
    pub(crate) fn diagnostics(&self) -> Vec<Diagnostic> {
        let package = Package::new(&[("src/main.rs", &self.main_rs())]);
        package.write(
            "Cargo.toml",
            "[package]\nname = 'sample'\n[dependencies]\nfoundry-runtime = '*'",
        );
        let mut diagnostics = package.report().diagnostics;
        diagnostics.retain(|found| found.code != "FDRYMAF008" || self.rule.code == found.code);
        diagnostics
    }
}
