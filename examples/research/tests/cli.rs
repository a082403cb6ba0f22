//! What `make demo` shows.

use std::process::Command;

#[test]
fn it_prints_the_topology_the_page_and_its_progress() {
    let output = Command::new(env!("CARGO_BIN_EXE_research"))
        .env_clear()
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("scripted model"));
    let shown = String::from_utf8_lossy(&output.stdout);
    for part in [
        "flowchart",
        "needs_figures",
        "→ count_trips",
        "cycle lane",
        "7230",
    ] {
        assert!(shown.contains(part), "no {part:?} in:\n{shown}");
    }
    let page = shown
        .lines()
        .find_map(|line| line.strip_prefix("The whole graph page is "));
    assert!(
        std::fs::read_to_string(page.unwrap())
            .unwrap()
            .contains("summariser")
    );
}

#[test]
fn a_model_without_a_key_is_refused() {
    let mut research = Command::new(env!("CARGO_BIN_EXE_research"));
    let output = research
        .env_clear()
        .env("OPENAI_MODEL", "small")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("set OPENAI_API_KEY"));
}
