//! The outputs, byte for byte.

use crate::cases::Case;
use crate::package::{OUTPUTS, Package, assert_committed, repository, write};
use foundry_build::Config;
use std::fs;
use std::path::Path;

#[test]
fn outputs_match_the_golden_files() {
    for fixture in ["consumer", "workflows", "inbox"] {
        let out = tempfile::tempdir().unwrap();
        Config::new()
            .manifest_dir(repository().join("fixtures").join(fixture))
            .out_dir(out.path())
            .report()
            .unwrap();
        for name in OUTPUTS {
            let text = fs::read_to_string(out.path().join(name)).unwrap();
            assert_committed(&format!("fixtures/golden/{fixture}/{name}"), &text);
        }
    }
}

/// Leaves the page of every example, fixture and diagnostic case for Mermaid to parse.
#[test]
#[ignore = "needs `make test-live-mermaid`, which has Mermaid parse the pages"]
fn write_every_graph_page() {
    let pages = std::env::var_os("FOUNDRY_DIAGNOSTICS_DIR").expect("the directory for the pages");
    let manifests = ["examples", "fixtures"]
        .into_iter()
        .flat_map(|top| walkdir::WalkDir::new(repository().join(top)).max_depth(3));
    for entry in manifests
        .map(Result::unwrap)
        .filter(|entry| entry.file_name() == "Cargo.toml")
    {
        let out = tempfile::tempdir().unwrap();
        Config::new()
            .manifest_dir(entry.path().parent().unwrap())
            .out_dir(out.path())
            .report()
            .unwrap();
    }
    let refused =
        fs::read_to_string(repository().join("fixtures/diagrams/refused_names.rs")).unwrap();
    let cases = Case::all()
        .into_iter()
        .enumerate()
        .map(|(index, case)| (format!("case-{index}"), case.main_rs()));
    for (name, source) in cases.chain([("refused-names".to_owned(), refused)]) {
        let package = Package::new(&[("src/main.rs", &source)]);
        package.report();
        write(
            &Path::new(&pages).join(name).join(OUTPUTS[1]),
            package.output(OUTPUTS[1]),
        );
    }
    assert!(
        Path::new(&pages)
            .join("fixture-workflows")
            .join(OUTPUTS[1])
            .exists()
    );
}

#[test]
fn a_long_chain_of_handoffs_is_drawn_once_and_capped_by_the_transfer_limit() {
    let links = (1..=60).map(|n| {
        format!(
            "#[foundry_agent] #[agent_handoffs_to(A{})] struct A{n};\n",
            n - 1
        )
    });
    let source = links.collect::<String>() + "#[foundry_agent] struct A0;";
    let package = Package::new(&[("src/lib.rs", &source)]);
    package.report();
    let page = package.output("AgentTopologyGraph.md");
    assert_eq!(page.matches("```mermaid").count(), 19 + 1);
    assert_eq!(
        page.matches("drawn under the handoff from `A60`").count(),
        40
    );
    let calls = page
        .lines()
        .filter_map(|line| line.strip_prefix("- Most model calls in one run: "));
    assert!(calls.eq((1..=60).map(|transfers| ((transfers.min(16) + 1) * 40).to_string())));
}
