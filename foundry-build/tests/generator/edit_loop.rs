//! What Cargo rebuilds and rustc says as a package changes.

use crate::cargo::Project;
use crate::package::REGISTRY;
use std::path::Path;

const PRELUDE: &str = "use foundry_runtime::prelude::*;";

/// Compiles only while the registry has the agent.
fn uses(agent: &str) -> String {
    format!("const _: &str = <{agent} as foundry_runtime::DeclaredAgent>::NAME;")
}

fn files_in(directory: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(directory)
        .into_iter()
        .map(Result::unwrap);
    let mut names: Vec<_> = entries
        .map(|entry| entry.path().display().to_string())
        .collect();
    names.sort();
    names
}

#[test]
fn the_registry_is_never_stale_and_a_second_build_does_nothing() {
    let project = Project::new("edits", "[features]\nnight = []");
    let night = format!(
        "#[cfg(feature = \"night\")] #[foundry_agent] struct Night; #[cfg(feature = \"night\")] {}",
        uses("Night")
    );
    let main = format!("{PRELUDE} {REGISTRY} fn main() {{}} #[foundry_agent] struct Day; {night}");
    project.write("src/main.rs", &main);
    let before = files_in(&project.directory);
    project.check(&[]).assert_clean();
    assert!(project.check(&[]).did_nothing());
    assert_eq!(
        files_in(&project.directory),
        before,
        "nothing is written to the package"
    );
    project.write("tests/unrelated.rs", "");
    assert!(project.check(&[]).did_nothing());
    project.check(&["--features", "night"]).assert_clean();

    // A module is declared first, and its file comes later.
    project.write(
        "src/main.rs",
        &format!("{main} mod late; {}", uses("late::Late")),
    );
    assert!(
        project.check(&[]).rustc_messages()[0]
            .text
            .contains("file not found for module")
    );
    project.write(
        "src/late.rs",
        &format!("{PRELUDE} #[foundry_agent] pub struct Late;"),
    );
    project.check(&[]).assert_clean();

    let binary = |agent| {
        format!(
            "{PRELUDE} {REGISTRY} fn main() {{}} #[foundry_agent] struct {agent}; {}",
            uses(agent)
        )
    };
    project.write("src/bin/second.rs", &binary("Second"));
    project.check(&[]).assert_clean();

    project.write("elsewhere/third.rs", &binary("Third"));
    let manifest = std::fs::read_to_string(project.directory.join("Cargo.toml")).unwrap();
    project.write(
        "Cargo.toml",
        &format!("{manifest}\n[[bin]]\nname = 'third'\npath = 'elsewhere/third.rs'"),
    );
    project.check(&[]).assert_clean();
    project.write("elsewhere/third.rs", &binary("Renamed"));
    project.check(&[]).assert_clean();
    assert!(project.check(&[]).did_nothing());

    project
        .check_with(&[], &[("FOUNDRY_DIAGNOSTICS_DIR", "pages")])
        .assert_clean();
    let page = std::fs::read_to_string(project.directory.join("pages/edits/AgentTopologyGraph.md"))
        .unwrap();
    assert!(
        ["`Late`", "`Second`", "`Renamed`"]
            .iter()
            .all(|name| page.contains(name)),
        "{page}"
    );
}

#[test]
fn errors_keep_their_position_however_the_file_is_saved() {
    let project = Project::new("saved", "");
    project.write(
        "src/main.rs",
        &format!(
            "#!/usr/bin/env run\r\n#[path = \"a b/größe.rs\"] mod odd; {REGISTRY} fn main() {{}}"
        ),
    );
    let line = "#[foundry_runtime::foundry_agent(/* 世界🦀 */\tname = \"\")] pub struct";
    project.write(
        "src/a b/größe.rs",
        &format!("\u{feff}{line} A;\r\n\r\n{line} B;\r\n"),
    );
    let messages = project.check(&[]).rustc_messages();
    let shown = messages
        .iter()
        .filter(|message| message.text.starts_with("FDRYMAF032"));
    let places: Vec<_> = shown
        .map(|message| (&*message.file, message.line, message.column))
        .collect();
    assert_eq!(
        places,
        [("src/a b/größe.rs", 1, 51), ("src/a b/größe.rs", 3, 51)],
        "{messages:#?}"
    );
}

#[test]
fn a_syntax_error_is_rustcs_to_report() {
    let project = Project::new("syntax", "");
    project.write(
        "src/main.rs",
        &format!(
            "{PRELUDE} {REGISTRY} fn main() {{}}\n/// Adds.\n#[agent_function] fn add(a u8) {{}}"
        ),
    );
    let checked = project.check(&[]);
    let messages = checked.rustc_messages();
    assert!(
        !checked.is_success && messages[0].line == 3,
        "{messages:#?}"
    );
    assert!(
        messages
            .iter()
            .all(|message| !message.text.contains("FDRY")),
        "{messages:#?}"
    );
}

#[test]
fn test_builds_and_unscanned_targets_are_told_apart() {
    let project = Project::new("tested", "");
    let faulty =
        "#[foundry_runtime::foundry_agent(function_groups = [\"none\"])] pub struct Faulty;";
    project.write(
        "src/lib.rs",
        &format!("{REGISTRY} #[cfg(test)] mod tests {{ {faulty} }}"),
    );
    project.write("tests/quiet.rs", faulty);
    project.write("tests/including.rs", REGISTRY);
    project.check(&["--lib", "--test", "quiet"]).assert_clean();
    let messages = project.check(&["--tests"]).rustc_messages();
    let first = |target| {
        &messages
            .iter()
            .find(|message| message.target == target)
            .unwrap()
            .text
    };
    assert!(first("tested").starts_with("FDRYMAF005"), "{messages:#?}");
    assert!(
        first("including").contains("`scan_tests()`"),
        "{messages:#?}"
    );
}
