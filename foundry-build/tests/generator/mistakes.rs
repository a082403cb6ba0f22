//! The warnings that depend on more than one file's declarations.

use crate::cargo::Project;
use crate::package::{Package, REGISTRY};
use foundry_build::{Config, Severity};

const AGENT: &str = "#[foundry_runtime::foundry_agent(instructions = \"It is {date}.\")] struct A;";

fn codes(config: Config) -> Vec<(&'static str, Severity)> {
    let found = config.allow("FDRYMAF008").report().unwrap().diagnostics;
    found.iter().map(|one| (one.code, one.severity)).collect()
}

#[test]
fn each_missing_piece_of_the_set_up_is_named_and_no_warning_can_be_denied_by_rustc() {
    let project = Project::new("set-up", "");
    let main = format!(
        "#![deny(warnings)]\n{AGENT}\n#[foundry_runtime::foundry_agent] struct B;\nfn main() {{}}"
    );
    project.write("src/main.rs", &main);
    let checked = project.check(&[]);
    assert!(checked.is_success, "{}", checked.stderr);
    for phrase in ["never includes `foundry.rs`", "FDRYRS022"] {
        assert!(checked.stderr.contains(phrase), "{}", checked.stderr);
    }

    let says = |phrase: &str, compiles: bool| {
        let checked = project.check(&[]);
        let mut messages = checked.rustc_messages();
        messages.retain(|message| message.text.starts_with("FDRYRS024"));
        assert!(
            matches!(&messages[..], [only] if only.line == 2 && only.text.contains(phrase)),
            "{messages:#?}"
        );
        assert_eq!(checked.is_success, compiles);
    };
    project.write("build.rs", "fn main() {}");
    // What an earlier script wrote stays in `OUT_DIR`, which a new version of the package leaves behind.
    let manifest = std::fs::read_to_string(project.directory.join("Cargo.toml")).unwrap();
    project.write(
        "Cargo.toml",
        &manifest.replacen("edition", "version = '1.0.0'\nedition", 1),
    );
    says("call `foundry_build::generate()` in `build.rs`", true);
    std::fs::remove_file(project.directory.join("build.rs")).unwrap();
    says("has no `build.rs`", true);
    project.write("src/main.rs", &format!("{main} {REGISTRY}"));
    says("why `OUT_DIR` is not defined", false);
}

#[test]
fn a_registry_that_a_macro_includes_or_nothing_needs_is_not_missed() {
    for source in [
        "fn plain() {}",
        "#[foundry_agent] struct A; sdk::include_registry!();",
    ] {
        let package = Package::new(&[
            (
                "Cargo.toml",
                "[package]\nname = 'a'\n[dependencies]\nfoundry-runtime = '*'",
            ),
            ("src/lib.rs", source),
        ]);
        assert_eq!(codes(package.config()), []);
    }
}

#[test]
fn included_instructions_are_checked_and_watched() {
    let source = r#"#[foundry_agent(instructions = include_str!("../prompts/a.md"))] struct A;"#;
    let package = Package::new(&[("src/lib.rs", source), ("prompts/a.md", "It is {date}.")]);
    assert_eq!(codes(package.config()), [("FDRYRS022", Severity::Warning)]);
    let watched = package.report().watched;
    assert!(watched.iter().any(|path| path.ends_with("prompts/a.md")));
    package.write("prompts/a.md", "Be brief.");
    assert_eq!(codes(package.config()), []);
}

#[test]
fn where_code_may_add_tools_only_a_slip_is_reported() {
    let package = |tool: &str, main: &str| {
        let source = format!(
            "/** Approves. */ #[agent_function] fn approve() {{}} #[foundry_agent] #[agent_graph_entry(\"g\")]
             #[workflow_run_termination_condition(ToolCallTerminationCondition::new({tool:?}))] struct A;"
        );
        Package::new(&[("src/lib.rs", &source), ("src/main.rs", main)])
    };
    let (dead, adding) = (
        [("FDRYRS019", Severity::Warning)],
        "fn main() { builder.middleware(Todos); }",
    );
    assert_eq!(codes(package("todos_done", "fn main() {}").config()), dead);
    assert_eq!(codes(package("todos_done", adding).config()), []);
    assert_eq!(codes(package("aprove", adding).config()), dead);
}

#[test]
fn a_hand_back_takes_the_level_that_is_set_for_its_code() {
    let source = "#[foundry_agent] #[agent_handoffs_to(B)] struct A; #[foundry_agent] #[agent_handoffs_to(A)] struct B;";
    let (package, code) = (Package::new(&[("src/lib.rs", source)]), "FDRYMAF004");
    assert_eq!(codes(package.config()), [(code, Severity::Note)]);
    assert_eq!(
        codes(package.config().warn(code)),
        [(code, Severity::Warning)]
    );
    assert_eq!(
        codes(package.config().deny(code)),
        [(code, Severity::Error)]
    );
}

#[test]
fn the_page_follows_an_edit_that_only_moves_a_finding() {
    let package = Package::new(&[("src/lib.rs", AGENT)]);
    package.report();
    let before = package.output("AgentTopologyGraph.md");
    package.write("src/lib.rs", format!("\n{AGENT}"));
    package.report();
    assert!(before.contains("src/lib.rs:1:"));
    assert_eq!(
        package.output("AgentTopologyGraph.md"),
        before.replace("src/lib.rs:1:", "src/lib.rs:2:")
    );
}
