//! The outputs, byte for byte.

use crate::cases::Case;
use crate::package::{OUTPUTS, Package, assert_committed, repository, write};
use foundry_build::Config;
use std::fs;
use std::path::Path;

#[test]
fn outputs_match_the_golden_files() {
    for fixture in ["consumer", "workflows"] {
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
