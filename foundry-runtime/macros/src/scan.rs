//! What the build script found, read from `foundry-markers.txt` in `OUT_DIR`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

#[derive(Default)]
pub(crate) struct Scan {
    package: PathBuf,
    runtime: Option<String>,
    pub(crate) targets: Vec<Target>,
    /// The index of the target that rustc is compiling, if it was scanned.
    current: Option<usize>,
    /// Whether the scan read all of that target's source.
    is_complete: bool,
    /// That target's records in this build, by line and column.
    records: HashMap<(usize, usize), Vec<Record>>,
    pub(crate) has_errors: bool,
    pub(crate) has_unmarked_errors: bool,
    /// Whether a build script has run the generator for this package.
    pub(crate) has_run: bool,
    /// The items that have been reported as missed, by name and line.
    missed: Mutex<HashSet<(String, usize)>>,
}

pub(crate) struct Target {
    pub(crate) kind: String,
    pub(crate) name: String,
    /// The file of its registry, or empty.
    pub(crate) registry: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// The name of an item that carries a marker.
    Seen,
    Error,
    /// A path that leaves the crate, for rustc to check.
    Foreign,
    /// An error on a token outside every marked item.
    Unmarked,
    /// The name of a struct whose `output` is as visible as itself.
    OpenOutput,
}

pub(crate) struct Record {
    kind: Kind,
    file: String,
    pub(crate) text: String,
    is_shown: AtomicBool,
}

impl Record {
    /// True once. Every marker of an item sees its tokens, and only the first should speak.
    pub(crate) fn claim(&self) -> bool {
        !self.is_shown.swap(true, Ordering::Relaxed)
    }
}

/// Whether this process is a compiler that Cargo started for one crate. Editors and doctests are
/// not, and what they compile can differ from what was scanned.
pub(crate) fn is_compiler() -> bool {
    has_argument("--crate-name")
}

/// Whether this process expands macros for an editor.
pub(crate) fn is_editor() -> bool {
    std::env::current_exe().is_ok_and(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.contains("proc-macro") || name.contains("rust-analyzer")
    })
}

pub(crate) fn has_argument(wanted: &str) -> bool {
    std::env::args_os().any(|argument| argument == wanted)
}

pub(crate) fn has_pair(flag: &str, value: &str) -> bool {
    let arguments: Vec<_> = std::env::args_os().collect();
    arguments.windows(2).any(|pair| pair == [flag, value])
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize()
        .is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

impl Scan {
    pub(crate) fn load() -> Arc<Self> {
        static COMPILING: OnceLock<Arc<Scan>> = OnceLock::new();
        // An editor's process outlives the file, and serves many crates.
        match COMPILING.get() {
            Some(scan) => scan.clone(),
            None if is_compiler() => COMPILING.get_or_init(|| Arc::new(Self::read(true))).clone(),
            None => Arc::new(Self::read(false)),
        }
    }

    fn read(is_compiler: bool) -> Self {
        let path =
            std::env::var_os("OUT_DIR").map(|out| Path::new(&out).join("foundry-markers.txt"));
        let table = path
            .and_then(|path| std::fs::read_to_string(path).ok())
            .unwrap_or_default();
        let arguments = std::env::args_os()
            .map(PathBuf::from)
            .filter(|_| is_compiler);
        let roots: Vec<_> = arguments.filter(|path| path.is_file()).collect();
        // A target without the test harness gets `--cfg test`.
        let is_test = has_argument("--test") || has_pair("--cfg", "test");
        let this_build = if is_test { "test" } else { "normal" };
        let restore = |field: &str| field.replace('\u{1f}', "\t").replace('\u{1e}', "\n");

        let mut scan = Self {
            has_run: !table.is_empty(),
            ..Self::default()
        };
        let (mut in_target, mut in_build) = (false, false);
        for row in table
            .lines()
            .filter(|row| is_compiler || row.starts_with(['p', 't']))
        {
            match row.split_terminator('\t').collect::<Vec<_>>()[..] {
                ["package", directory, runtime] => {
                    (scan.package, scan.runtime) =
                        (restore(directory).into(), Some(runtime.to_owned()));
                }
                ["target", kind, name, root, registry] => {
                    in_target = scan.current.is_none()
                        && roots
                            .iter()
                            .any(|given| is_same_file(given, Path::new(&restore(root))));
                    scan.current = scan.current.or(in_target.then_some(scan.targets.len()));
                    let [kind, name, registry] = [kind, name, registry].map(str::to_owned);
                    scan.targets.push(Target {
                        kind,
                        name,
                        registry,
                    });
                }
                ["build", builds, state] => {
                    in_build = in_target && (builds == "both" || builds == this_build);
                    scan.is_complete |= in_build && state == "complete";
                }
                [kind, file, line, column, text] if in_build => {
                    let kind = match kind {
                        "seen" => Kind::Seen,
                        "error" => Kind::Error,
                        "unmarked" => Kind::Unmarked,
                        "open" => Kind::OpenOutput,
                        _ => Kind::Foreign,
                    };
                    scan.has_errors |= kind == Kind::Error;
                    scan.has_unmarked_errors |= kind == Kind::Unmarked;
                    let record = Record {
                        kind,
                        file: restore(file),
                        text: restore(text),
                        is_shown: false.into(),
                    };
                    let position = (line.parse().unwrap_or(0), column.parse().unwrap_or(0));
                    scan.records.entry(position).or_default().push(record);
                }
                _ => {}
            }
        }
        scan
    }

    pub(crate) fn runtime(&self) -> &str {
        self.runtime.as_deref().unwrap_or("::foundry_runtime")
    }

    pub(crate) fn current(&self) -> Option<&Target> {
        self.targets.get(self.current?)
    }

    /// The records for the token that starts at `span`.
    pub(crate) fn at(&self, span: proc_macro2::Span, kind: Kind) -> Vec<&Record> {
        // An editor has no records, and its server may have no positions to give either.
        if self.records.is_empty() {
            return Vec::new();
        }
        let span = span.unwrap();
        let here = self
            .records
            .get(&(span.line(), span.column()))
            .into_iter()
            .flatten();
        let is_in_file = |record: &&Record| {
            span.local_file()
                .is_some_and(|file| is_same_file(&file, &self.package.join(&record.file)))
        };
        here.filter(|record| record.kind == kind)
            .filter(is_in_file)
            .collect()
    }

    /// Each [`Kind::Unmarked`] error that has not been shown: its file, line, column and text.
    pub(crate) fn claim_unmarked(&self) -> Vec<(PathBuf, usize, usize, &str)> {
        let mut errors = Vec::new();
        for (&(line, column), records) in self.records.iter().filter(|_| self.has_unmarked_errors) {
            for record in records {
                if record.kind == Kind::Unmarked && record.claim() {
                    errors.push((self.package.join(&record.file), line, column, &*record.text));
                }
            }
        }
        errors.sort();
        errors
    }

    /// Whether the scan should have found the item called `name`, and did not.
    pub(crate) fn has_missed(&self, name: &proc_macro2::Ident) -> bool {
        // rustdoc also compiles what stands under `cfg(doc)`.
        let is_rustdoc = || {
            std::env::current_exe()
                .is_ok_and(|path| path.file_stem().is_some_and(|stem| stem == "rustdoc"))
        };
        if !self.is_complete || !self.at(name.span(), Kind::Seen).is_empty() || is_rustdoc() {
            return false;
        }
        let spelling = name.to_string();
        let has_position = name
            .span()
            .source_text()
            .is_some_and(|source| source == spelling);
        let spelling = spelling.trim_start_matches("r#");
        has_position
            || !self
                .records
                .values()
                .flatten()
                .any(|record| record.kind == Kind::Seen && record.text == spelling)
    }

    /// True once for each missed item.
    pub(crate) fn claim_missed(&self, name: &proc_macro2::Ident) -> bool {
        let key = (name.to_string(), name.span().unwrap().line());
        self.missed
            .lock()
            .is_ok_and(|mut missed| missed.insert(key))
    }
}
