//! Every case gives exactly its findings, from the generator and from Cargo.

use crate::cargo::{Message, Project};
use crate::cases::{Case, Expected, NO_REGISTRY};
use crate::package::REGISTRY;
use foundry_build::{Rule, Severity};

const UNREADABLE: &str = "FDRYRS012";

fn severity(expected: &Expected) -> Severity {
    if expected.is_note {
        return Severity::Note;
    }
    Rule::all()
        .iter()
        .find(|rule| rule.code == expected.code)
        .unwrap()
        .severity
}

fn assert_no_failures(failures: Vec<String>) {
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

#[test]
fn the_generator_reports_exactly_what_each_case_expects() {
    let failures = Case::all().into_iter().filter_map(|case| {
        let found = case.diagnostics();
        let expected: Vec<_> = case
            .expected
            .iter()
            .filter(|expected| !expected.is_from_rustc)
            .collect();
        let agrees = found.len() == expected.len()
            && found.iter().zip(expected).all(|(found, expected)| {
                (found.code, found.line, found.column)
                    == (&expected.code, expected.line, expected.column)
                    && found.to_string().contains(&expected.phrase)
                    && found.severity == severity(expected)
                    && !found.help.is_empty()
            });
        let found: Vec<_> = found.iter().map(ToString::to_string).collect();
        (!agrees).then(|| format!("{}\n{}", case.name(), found.join("\n")))
    });
    assert_no_failures(failures.collect());
}

/// A package with each case as a binary, a library for them to refer to, and a macro that gives
/// every token of its item a new position.
fn project_of(cases: &[Case]) -> Project {
    let project = Project::new(
        "library",
        "respan.path = 'respan'\nschemars = '1'\nserde = { version = '1', features = ['derive'] }\n[features]\nbilling = []",
    );
    project.write(
        "respan/Cargo.toml",
        "[package]\nname = 'respan'\nedition = '2024'\n[lib]\nproc-macro = true",
    );
    project.write(
        "respan/src/lib.rs",
        "use proc_macro::TokenStream as Tokens;
         #[proc_macro_attribute]
         pub fn respan(_: Tokens, item: Tokens) -> Tokens { item.to_string().parse().unwrap() }",
    );
    let library = "use foundry_runtime::prelude::*;
        pub struct Plain;
        #[foundry_agent] pub struct Librarian;
        pub struct Shelf;
        impl Shelf { #[agent_function(description = \"Browses.\")] pub fn browse() {} }";
    project.write("src/lib.rs", &format!("{library}\n{REGISTRY}"));
    for (index, case) in cases.iter().enumerate() {
        project.write(&format!("src/bin/case{index}/main.rs"), &case.main_rs());
    }
    project
}

#[test]
fn rustc_shows_each_error_on_its_token_and_nothing_else() {
    let mut cases = Case::all();
    // These two concern a whole package, and have tests of their own.
    cases.retain(|case| {
        case.expected
            .iter()
            .all(|expected| ![UNREADABLE, NO_REGISTRY].contains(&&*expected.code))
    });
    let checked = project_of(&cases).check(&[]);
    let messages = checked.rustc_messages();
    let failures = cases.iter().enumerate().filter_map(|(index, case)| {
        let target = format!("case{index}");
        let own: Vec<_> = messages
            .iter()
            .filter(|message| message.target == target)
            .collect();
        let is_built = checked
            .of_kind("compiler-artifact")
            .any(|built| built["target"]["name"] == *target);
        let file = format!("src/bin/{target}/main.rs");
        let is_warned = |expected: &Expected| {
            checked.stderr.contains(&format!(
                "{file}:{}:{}: {}",
                expected.line, expected.column, expected.code
            ))
        };
        let agrees = has_only_its_errors(case, &own, &file)
            && is_built
                != case
                    .expected
                    .iter()
                    .any(|expected| severity(expected) == Severity::Error)
            && case
                .expected
                .iter()
                .all(|expected| is_warned(expected) == (severity(expected) == Severity::Warning));
        (!agrees).then(|| format!("{}\n{own:#?}", case.name()))
    });
    assert!(!messages.is_empty(), "{}", checked.stderr);
    assert_no_failures(failures.collect());
}

fn has_only_its_errors(case: &Case, messages: &[&Message], file: &str) -> bool {
    let errors: Vec<_> = case
        .expected
        .iter()
        .filter(|expected| severity(expected) == Severity::Error)
        .collect();
    let from_scan: Vec<_> = errors.iter().filter(|error| !error.is_from_rustc).collect();
    let (shown, closing) = match messages {
        [shown @ .., last] if last.is_closing() => (shown, last.text.as_str()),
        shown => (shown, ""),
    };
    // rustc says in its own words, at the same parameter, that `OutputOf` cannot name a type.
    let shown: Vec<_> = shown
        .iter()
        .filter(|message| !message.text.ends_with("cannot be read by its type"))
        .collect();
    let is_shown = |error: &&Expected| {
        shown.iter().any(|message| {
            (&*message.file, message.line, message.column) == (file, error.line, error.column)
                && message.text.starts_with(&error.code)
        })
    };
    shown.len() == errors.len()
        && errors.iter().all(is_shown)
        && from_scan.iter().all(|error| {
            closing.contains(&format!(":{}:{}: {}", error.line, error.column, error.code))
        })
}

#[test]
fn unreadable_source_stops_the_build_script() {
    let case = &Case::of(
        Rule::all()
            .iter()
            .find(|rule| rule.code == UNREADABLE)
            .unwrap(),
    )[0];
    let project = Project::new("unreadable", "");
    project.write("src/main.rs", &case.main_rs());
    let checked = project.check(&[]);
    assert!(!checked.is_success);
    assert!(
        checked.stderr.contains("src/main.rs:2:5: FDRYRS012"),
        "{}",
        checked.stderr
    );
}
