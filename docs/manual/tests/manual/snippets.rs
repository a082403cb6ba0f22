//! Every Rust block in the manual is compiled.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crate::built::{Code, Source, sources};
use crate::markdown::{pages, read_page, root};

static SOURCES: LazyLock<Vec<Source>> = LazyLock::new(|| sources(root()));

const OTHER_LANGUAGES: &[&str] = &[
    "js", "json", "jsonl", "mermaid", "sh", "sql", "text", "toml", "yaml",
];

/// Whether a test shows that the block with this info string compiles, or fails if it is marked to.
fn is_checked(page: &Path, info: &str, text: &str) -> bool {
    let quotes_file_in = |folder: &str| {
        let mut files = SOURCES
            .iter()
            .filter(|source| source.path.starts_with(root().join(folder)));
        Code::parse(text).is_some_and(|code| files.any(|source| source.code.contains(&code)))
    };
    let is_doctested = SOURCES.iter().any(|source| source.doctests(page));
    match info {
        "rust" | "rust,no_run" | "rust,compile_fail" if is_doctested => true,
        // A recipe is also run, so it must come from the tests that run the recipes.
        "rust" | "rust,ignore" if page.ends_with("recipes.md") => {
            quotes_file_in("docs/manual/tests/manual/recipes")
        }
        "rust" | "rust,ignore" => quotes_file_in(""),
        // The generator's tests write that page. They require the side marked `-` to give its
        // finding under `cargo check`, and the side marked `+` to compile.
        "diff" => page.ends_with("diagnostics.md"),
        _ => OTHER_LANGUAGES.contains(&info),
    }
}

#[test]
fn each_block_is_a_doctest_or_quotes_code_that_is_built() {
    let mut unchecked = Vec::new();
    for page in pages() {
        for (info, text) in read_page(&page).blocks {
            if !is_checked(&page, &info, &text) {
                let first_line = text.lines().next().unwrap_or_default();
                unchecked.push(format!("{}: ```{info} {first_line}", page.display()));
            }
        }
    }
    assert!(
        unchecked.is_empty(),
        "no test compiles these blocks:\n{}",
        unchecked.join("\n")
    );
}

#[test]
fn a_block_from_a_failing_fixture_does_not_count_under_any_marking() {
    let fixture = fs::read_to_string(root().join("fixtures/diagnostics/FDRYMAF001.rs")).unwrap();
    let mut cases = fixture.split("//# ");
    let fails = cases.find_map(|case| case.strip_prefix("fails\n")).unwrap();
    let readme = root().join("README.md");
    for info in ["rust", "rust,ignore", "rust,compile_fail", "rs", "diff", ""] {
        assert!(!is_checked(&readme, info, fails), "{info}");
    }
    assert!(is_checked(&readme, "rust", "foundry_build::generate();"));
}
