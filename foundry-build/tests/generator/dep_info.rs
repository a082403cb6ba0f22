//! The module walk against rustc's own, on the crates that a consumer builds from the registry.

use crate::cargo::{Checked, Project};
use foundry_build::Config;
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use syn::visit::Visit;

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

fn canonical(paths: impl Iterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    paths.map(|path| path.canonicalize().unwrap()).collect()
}

/// The Rust files of `package` in the dep-info beside the artifact.
fn read_by_rustc(artifact: &Value, package: &Path) -> BTreeSet<PathBuf> {
    let file = Path::new(strings(&artifact["filenames"]).next().unwrap());
    let stem = file.file_stem().unwrap().to_str().unwrap();
    let info = fs::read_to_string(
        file.with_file_name(format!("{}.d", stem.strip_prefix("lib").unwrap_or(stem))),
    )
    .unwrap();
    let paths = info
        .lines()
        .filter_map(|line| line.strip_suffix(".rs:"))
        .map(|path| format!("{path}.rs").replace("\\ ", " "));
    canonical(
        paths
            .map(PathBuf::from)
            .filter(|path| path.starts_with(package)),
    )
}

fn reached_by_scan(
    artifact: &Value,
    package: &Path,
    checked: &Checked,
    platform: &str,
) -> BTreeSet<PathBuf> {
    let out = tempfile::tempdir().unwrap();
    let scripts = checked
        .of_kind("build-script-executed")
        .filter(|script| script["package_id"] == artifact["package_id"]);
    let cfgs = platform
        .lines()
        .chain(scripts.flat_map(|script| strings(&script["cfgs"])));
    let config = cfgs.fold(Config::new(), |config, cfg| match cfg.split_once('=') {
        Some((name, value)) => config.cfg_value(name, value.trim_matches('"')),
        None => config.cfg(cfg),
    });
    let config = strings(&artifact["features"]).fold(config, |config, feature| {
        config.cfg_value("feature", feature)
    });
    let report = config
        .manifest_dir(package)
        .out_dir(out.path())
        .report()
        .unwrap();
    assert_eq!(report.diagnostics, [], "{}", package.display());
    assert!(
        !fs::read_to_string(out.path().join("foundry-markers.txt"))
            .unwrap()
            .contains("broken"),
        "{}",
        package.display()
    );
    canonical(report.sources.into_iter())
}

/// Whether a macro in `file` could bring in another file, which no scan can follow.
fn has_modules_in_macros(file: &PathBuf) -> bool {
    struct Finder(bool);
    impl Visit<'_> for Finder {
        fn visit_macro(&mut self, call: &syn::Macro) {
            let text = call.tokens.to_string();
            self.0 |=
                call.path.is_ident("include") || text.split_whitespace().any(|word| word == "mod");
        }
    }
    let mut finder = Finder(false);
    finder.visit_file(&syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap());
    finder.0
}

/// Whether `file` is in the dep-info because its text is quoted, as an example in the docs.
fn is_embedded(file: &Path, sources: &BTreeSet<PathBuf>) -> bool {
    let ending = format!("{}\")", file.file_name().unwrap().display());
    let quotes = |line: &str| line.contains("include_str!") && line.contains(&ending);
    sources
        .iter()
        .any(|source| fs::read_to_string(source).unwrap().lines().any(quotes))
}

#[test]
fn the_scan_reaches_the_files_that_rustc_reads() {
    let project = Project::new("dependencies", "");
    project.write("src/lib.rs", "");
    let checked = project.check(&[]);
    checked.assert_clean();
    let platform = String::from_utf8(
        Command::new("rustc")
            .arg("--print=cfg")
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap();
    let (mut equal, mut with_macros) = (BTreeSet::new(), BTreeSet::new());
    for artifact in checked.of_kind("compiler-artifact") {
        let id = artifact["package_id"].as_str().unwrap();
        if !id.starts_with("registry+") || artifact["target"]["kind"][0] == "custom-build" {
            continue;
        }
        let package = Path::new(artifact["manifest_path"].as_str().unwrap())
            .parent()
            .unwrap();
        let (mut theirs, ours) = (
            read_by_rustc(artifact, package),
            reached_by_scan(artifact, package, &checked, &platform),
        );
        theirs.retain(|file| ours.contains(file) || !is_embedded(file, &ours));
        let name = id.rsplit('#').next().unwrap();
        assert!(
            ours.is_subset(&theirs),
            "{name}: rustc does not read {:#?}",
            ours.difference(&theirs)
        );
        if ours == theirs {
            equal.insert(name);
        } else {
            assert!(
                ours.iter().any(has_modules_in_macros),
                "{name}: missed {:#?}",
                theirs.difference(&ours)
            );
            with_macros.insert(name);
        }
    }
    println!(
        "equal on {} crates; modules inside macros in {with_macros:?}",
        equal.len()
    );
    assert!(equal.len() >= 20, "{equal:?}");
}
