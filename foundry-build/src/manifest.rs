//! What `Cargo.toml` and Cargo's layout conventions say about a package, without invoking Cargo.

use crate::error::Error;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use toml::de::{DeTable, DeValue};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TargetKind {
    Library,
    Binary,
    Test,
    Example,
    Bench,
}

impl TargetKind {
    /// The manifest's table, the directory that Cargo searches, and the key that stops the search.
    fn conventions(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Library => ("lib", "src", "autolib"),
            Self::Binary => ("bin", "src/bin", "autobins"),
            Self::Test => ("test", "tests", "autotests"),
            Self::Example => ("example", "examples", "autoexamples"),
            Self::Bench => ("bench", "benches", "autobenches"),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.conventions().0
    }

    pub(crate) fn directory(self) -> &'static str {
        self.conventions().1
    }
}

#[derive(Clone, Hash)]
pub(crate) struct Target {
    pub(crate) kind: TargetKind,
    pub(crate) name: String,
    pub(crate) root: PathBuf,
}

pub(crate) struct Manifest {
    pub(crate) package: String,
    pub(crate) targets: Vec<Target>,
    /// The names that other crates have in this package's code.
    pub(crate) dependencies: BTreeSet<String>,
    /// The name of `foundry-runtime`, where the manifest renames it.
    pub(crate) runtime: Option<String>,
    /// Whether the package depends on `foundry-runtime` itself, and not through another crate.
    pub(crate) has_runtime: bool,
}

fn get<'t, 'i>(table: &'t DeValue<'i>, key: &str) -> Option<&'t DeValue<'i>> {
    table.get(key).map(|value| value.get_ref())
}

fn text<'t>(table: &'t DeValue<'_>, key: &str) -> Option<&'t str> {
    get(table, key)?.as_str()
}

fn entries<'t, 'i>(
    table: Option<&'t DeValue<'i>>,
) -> impl Iterator<Item = (&'t str, &'t DeValue<'i>)> {
    let entries = table.and_then(DeValue::as_table).into_iter().flatten();
    entries.map(|(key, value)| (key.get_ref().as_ref(), value.get_ref()))
}

impl Manifest {
    /// Reads the manifest in `directory`, with its library, its binaries and the `extra` kinds.
    pub(crate) fn read(directory: &Path, extra: &[TargetKind]) -> Result<Self, Error> {
        let path = directory.join("Cargo.toml");
        let source = std::fs::read_to_string(&path).map_err(Error::io(&path))?;
        let invalid = |cause: &str| Error::Manifest {
            path: path.clone(),
            cause: cause.to_owned(),
        };
        let root = DeTable::parse(&source).map_err(|error| invalid(error.message()))?;
        let root = DeValue::Table(root.into_inner());
        let package = get(&root, "package").and_then(|package| text(package, "name"));
        let mut manifest = Self {
            package: package
                .ok_or_else(|| invalid("it has no `package.name`"))?
                .to_owned(),
            targets: Vec::new(),
            dependencies: ["std", "core", "alloc", "foundry_runtime"]
                .map(String::from)
                .into(),
            runtime: None,
            has_runtime: false,
        };
        for kind in [TargetKind::Library, TargetKind::Binary]
            .iter()
            .chain(extra)
        {
            manifest.add_targets(*kind, &root, directory);
        }
        let platforms = entries(get(&root, "target")).map(|(_, platform)| platform);
        for table in platforms.chain([&root]) {
            let lists = ["dev-dependencies", "dependencies"].map(|list| get(table, list));
            for (name, dependency) in lists.into_iter().flat_map(entries) {
                let name = name.replace('-', "_");
                if text(dependency, "package") == Some("foundry-runtime") {
                    manifest.runtime = Some(name.clone());
                }
                manifest.has_runtime |= name == "foundry_runtime" || manifest.runtime.is_some();
                manifest.dependencies.insert(name);
            }
        }
        let library = manifest
            .targets
            .iter()
            .find(|target| target.kind == TargetKind::Library);
        manifest
            .dependencies
            .extend(library.map(|library| library.name.clone()));
        Ok(manifest)
    }

    fn add_targets(&mut self, kind: TargetKind, root: &DeValue<'_>, directory: &Path) {
        let (table, _, switch) = kind.conventions();
        let found = discover(kind, &self.package, directory);
        let listed: Vec<_> = match get(root, table) {
            Some(DeValue::Array(tables)) => tables.iter().map(|table| table.get_ref()).collect(),
            table => table.into_iter().collect(),
        };
        let mut targets = Vec::new();
        for table in listed {
            let name = text(table, "name").unwrap_or(&self.package);
            let conventional = found
                .iter()
                .find(|(n, _)| n == name || kind == TargetKind::Library);
            let path = text(table, "path").map(|path| directory.join(path));
            let path = path.or_else(|| conventional.map(|(_, path)| path.clone()));
            targets.extend(path.map(|path| (name.to_owned(), path)));
        }
        let switch = get(root, "package").and_then(|package| get(package, switch)?.as_bool());
        if switch != Some(false) && (kind != TargetKind::Library || targets.is_empty()) {
            for (name, path) in found {
                if !targets
                    .iter()
                    .any(|listed| listed.0 == name || listed.1 == path)
                {
                    targets.push((name, path));
                }
            }
        }
        // Cargo reports a listed target whose file is missing, if it is ever built.
        for (name, root) in targets.into_iter().filter(|(_, root)| root.exists()) {
            let name = if kind == TargetKind::Library {
                name.replace('-', "_")
            } else {
                name
            };
            self.targets.push(Target { kind, name, root });
        }
    }
}

/// The targets that Cargo finds without being told, by name.
fn discover(kind: TargetKind, package: &str, directory: &Path) -> Vec<(String, PathBuf)> {
    let mut found = match kind {
        TargetKind::Library => return vec![(package.to_owned(), directory.join("src/lib.rs"))],
        TargetKind::Binary => vec![(package.to_owned(), directory.join("src/main.rs"))],
        _ => Vec::new(),
    };
    let listing = walkdir::WalkDir::new(directory.join(kind.directory()))
        .min_depth(1)
        .max_depth(1);
    for entry in listing.into_iter().flatten() {
        let name = entry.file_name().to_string_lossy();
        match name.strip_suffix(".rs") {
            _ if name.starts_with('.') => {}
            Some(stem) => found.push((stem.to_owned(), entry.path().to_owned())),
            None => found.push((name.into_owned(), entry.path().join("main.rs"))),
        }
    }
    found.retain(|(_, root)| root.is_file());
    found.sort();
    found
}
