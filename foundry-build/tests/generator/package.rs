//! Packages on disk for the generator to scan.

use foundry_build::{Config, Report};
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub(crate) const REGISTRY: &str =
    r#"mod generated { include!(concat!(env!("OUT_DIR"), "/foundry.rs")); }"#;
pub(crate) const OUTPUTS: [&str; 4] = [
    "foundry.rs",
    "AgentTopologyGraph.md",
    "topology.json",
    "diagnostics.json",
];

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// Compares with a committed file, or rewrites it under `make bless`.
pub(crate) fn assert_committed(path: &str, actual: &str) {
    let file = repository().join(path);
    if std::env::var_os("FOUNDRY_BLESS").is_some() {
        write(&file, actual);
    }
    let committed = fs::read_to_string(file).unwrap_or_default();
    let difference = committed
        .lines()
        .zip(actual.lines())
        .enumerate()
        .find(|(_, (a, b))| a != b);
    assert!(
        committed == actual,
        "{path} is stale; run `make bless`. First difference: {difference:?}"
    );
}

pub(crate) struct Package(TempDir);

impl Package {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let package = Self(TempDir::with_prefix("a package ").unwrap());
        package.write("Cargo.toml", "[package]\nname = \"sample\"\n");
        files
            .iter()
            .for_each(|(name, text)| package.write(name, text));
        package
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        write(&self.path(name), contents);
    }

    pub(crate) fn config(&self) -> Config {
        Config::new()
            .manifest_dir(self.0.path())
            .out_dir(self.path("out"))
    }

    pub(crate) fn report(&self) -> Report {
        self.config().report().unwrap()
    }

    pub(crate) fn output(&self, name: &str) -> String {
        fs::read_to_string(self.path("out").join(name)).unwrap()
    }

    /// The published names of all agents, sorted.
    pub(crate) fn agents(&self, config: Config) -> Vec<String> {
        assert!(
            !config.report().unwrap().has_errors(),
            "{}",
            self.output("diagnostics.json")
        );
        let topology: serde_json::Value = self.output("topology.json").parse().unwrap();
        let targets = topology["targets"].as_array().unwrap().iter();
        let agents = targets.flat_map(|target| target["agents"].as_array().unwrap());
        let mut names: Vec<_> = agents
            .map(|agent| agent["name"].as_str().unwrap().to_owned())
            .collect();
        names.sort();
        names
    }
}
