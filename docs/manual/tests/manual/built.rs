//! The code that the compiler reads: the files that `mod` declarations reach from the workspace's
//! targets, without their comments and without anything that a `cfg` may switch off.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use serde_json::Value;

/// Code as a list of tokens, so that layout and comments do not count. A string is one token, and
/// so is the body of a macro, since neither need be code.
#[derive(Default, PartialEq)]
pub struct Code(Vec<String>);

impl Code {
    /// It is `None` if the text has an unclosed bracket or string.
    pub fn parse(text: &str) -> Option<Self> {
        let mut code = Self::default();
        code.add(text.parse().ok()?);
        Some(code)
    }

    pub fn contains(&self, part: &Self) -> bool {
        !part.0.is_empty() && self.0.windows(part.0.len()).any(|run| run == part.0)
    }

    fn add(&mut self, stream: TokenStream) {
        let mut trees = stream.into_iter();
        while let Some(tree) = trees.next() {
            let TokenTree::Group(group) = tree else {
                self.0.push(tree.to_string());
                continue;
            };
            let before: Vec<_> = self.0.iter().rev().take(3).map(String::as_str).collect();
            let is_macro = matches!(before[..], ["!", ..] | [_, "!", "macro_rules"]);
            let is_inner_attribute = matches!(before[..], ["!", "#", ..]);
            let is_attribute = is_inner_attribute || matches!(before[..], ["#", ..]);
            let mut inside = Self::default();
            inside.add(group.stream());
            let text = inside.0.join(" ");
            let is_always_tested = ["cfg ( test )", "cfg ( doctest )"].contains(&&*text);
            let (open, close) = match group.delimiter() {
                Delimiter::Parenthesis => ("(", ")"),
                Delimiter::Bracket => ("[", "]"),
                Delimiter::Brace | Delimiter::None => ("{", "}"),
            };
            if is_attribute && text.starts_with("cfg (") && !is_always_tested {
                if is_inner_attribute {
                    return;
                }
                // Skips the item or statement that the attribute is on.
                trees.find(|tree| match tree {
                    TokenTree::Group(body) => body.delimiter() == Delimiter::Brace,
                    other => other.to_string() == ";",
                });
            } else if is_macro && !is_attribute {
                self.0.push(format!("{open} {text} {close}"));
            } else {
                self.0.push(open.to_owned());
                self.0.append(&mut inside.0);
                self.0.push(close.to_owned());
            }
        }
    }

    /// The names in its `mod name;` declarations, other than those inside braces.
    fn modules(&self) -> impl Iterator<Item = &str> {
        let mut depth = 0;
        self.0.windows(3).filter_map(move |run| {
            depth += i32::from(run[0] == "{") - i32::from(run[0] == "}");
            (depth == 0 && run[0] == "mod" && run[2] == ";").then_some(&*run[1])
        })
    }
}

pub struct Source {
    pub path: PathBuf,
    pub code: Code,
    /// Whether `cargo test` runs the doctests of its target.
    has_doctests: bool,
}

impl Source {
    /// Whether it makes `page` the documentation of an item, so that the page's blocks are doctests.
    pub fn doctests(&self, page: &Path) -> bool {
        let includes_page = |run: &[String]| {
            let included = || {
                self.path
                    .with_file_name(run[4].trim_matches(['(', ' ', '"', ')']))
            };
            run[..4] == ["doc", "=", "include_str", "!"]
                && included().canonicalize().ok() == page.canonicalize().ok()
        };
        self.has_doctests && self.code.0.windows(5).any(includes_page)
    }
}

/// The built files of every member of the workspace in `folder`.
pub fn sources(folder: &Path) -> Vec<Source> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let mut found = Vec::new();
    for target in packages.flat_map(|package| package["targets"].as_array().unwrap()) {
        let path = Path::new(target["src_path"].as_str().unwrap());
        let has_doctests = target["doctest"] == true;
        follow(path, path.parent().unwrap(), has_doctests, &mut found);
    }
    found
}

/// Adds the file at `path`, and those of its modules, which lie in `folder`.
fn follow(path: &Path, folder: &Path, has_doctests: bool, found: &mut Vec<Source>) {
    let code = Code::parse(&fs::read_to_string(path).unwrap()).unwrap();
    for name in code.modules() {
        let inner = folder.join(name);
        let files = [inner.with_extension("rs"), inner.join("mod.rs")];
        if let Some(file) = files.iter().find(|file| file.is_file()) {
            follow(file, &inner, has_doctests, found);
        }
    }
    let path = path.to_owned();
    found.push(Source {
        path,
        code,
        has_doctests,
    });
}

#[test]
fn only_what_the_compiler_reads_counts_as_built() {
    let folder = tempfile::tempdir().unwrap();
    let library = r#"
        mod reached;
        #[cfg(any())] mod switched_off;
        mod emptied;
        // fn in_comment() {}
        /// fn in_doc() {}
        const TEXT: &str = "fn in_string() {}";
        #[cfg(windows)] #[inline] fn under_cfg() {}
        macro_rules! unused { () => { fn in_macro() {} } }
        const QUOTED: &str = stringify!(fn in_call() {});
        #[cfg(test)] fn in_test() {}
        #[doc = include_str!("../tested.md")] fn in_root() {}
        // #[doc = include_str!("../untested.md")]
    "#;
    let files = [
        ("Cargo.toml", "[package]\nname = 'a'\n[workspace]"),
        ("src/lib.rs", library),
        ("src/reached.rs", "fn in_module() {}"),
        ("src/switched_off.rs", "fn in_switched_off() {}"),
        ("src/emptied.rs", "#![cfg(any())] fn in_emptied() {}"),
        ("src/orphan.rs", "fn in_orphan() {}"),
        ("fixtures/fails.rs", "fn in_fixture() {}"),
        ("tested.md", ""),
        ("untested.md", ""),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let sources = sources(folder.path());
    let names = "in_root in_module in_test in_comment in_doc in_string under_cfg in_macro in_call \
                 in_switched_off in_emptied in_orphan in_fixture";
    let is_built = |name: &&str| {
        let function = Code::parse(&format!("fn {name}() {{}}")).unwrap();
        sources.iter().any(|source| source.code.contains(&function))
    };
    let built: Vec<_> = names.split_whitespace().filter(is_built).collect();
    assert_eq!(built, ["in_root", "in_module", "in_test"]);
    let is_doctested = |page| {
        sources
            .iter()
            .any(|it| it.doctests(&folder.path().join(page)))
    };
    assert!(is_doctested("tested.md") && !is_doctested("untested.md"));
}
