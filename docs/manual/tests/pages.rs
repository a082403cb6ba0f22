//! Every Rust block in the manual is compiled, and every link leads somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
struct Page {
    /// Each with its info string.
    blocks: Vec<(String, String)>,
    links: Vec<String>,
    anchors: Vec<String>,
}

fn read_page(path: &Path) -> Page {
    let (source, mut page, mut text) = (
        fs::read_to_string(path).unwrap(),
        Page::default(),
        String::new(),
    );
    let mut info = String::new();
    for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(fence))) => {
                (info, text) = (fence.to_string(), String::new());
            }
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(more) | Event::Code(more) => text.push_str(&more),
            Event::End(TagEnd::CodeBlock) => {
                page.blocks.push((std::mem::take(&mut info), text.clone()))
            }
            Event::End(TagEnd::Heading(_)) => {
                let kept = text
                    .chars()
                    .filter(|&c| c.is_alphanumeric() || " -_".contains(c));
                page.anchors
                    .push(kept.collect::<String>().to_lowercase().replace(' ', "-"));
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                page.links.push(dest_url.to_string());
            }
            _ => {}
        }
    }
    page
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (
            entry.path(),
            entry.file_name().to_string_lossy().into_owned(),
        );
        if entry.file_type().unwrap().is_dir() && name != "target" && !name.starts_with('.') {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            found.push(path);
        }
    }
    found
}

fn root() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).unwrap()
}

fn pages() -> Vec<PathBuf> {
    [
        files(&root().join("docs"), "md"),
        vec![root().join("README.md")],
    ]
    .concat()
}

fn without_spaces(code: &str) -> String {
    code.split_whitespace().collect()
}

#[test]
fn each_rust_block_is_a_doctest_or_quotes_a_source_file() {
    let sources = files(root(), "rs")
        .into_iter()
        .filter_map(|path| fs::read_to_string(path).ok());
    let sources: Vec<_> = sources.map(|source| without_spaces(&source)).collect();
    let is_in_a_source = |text: &str| sources.iter().any(|source| source.contains(text));
    let mut unchecked = Vec::new();
    for path in pages() {
        let name = path.file_name().unwrap().to_string_lossy().into_owned();
        let is_doctested = is_in_a_source(&format!("docs/{name}\")]"));
        for (info, code) in read_page(&path)
            .blocks
            .iter()
            .filter(|(info, _)| info.starts_with("rust"))
        {
            if (info.contains("ignore") || !is_doctested) && !is_in_a_source(&without_spaces(code))
            {
                unchecked.push(format!(
                    "{name}: {}",
                    code.lines().next().unwrap_or_default()
                ));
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
fn each_link_leads_somewhere() {
    let mut broken = Vec::new();
    for path in pages() {
        for link in read_page(&path)
            .links
            .iter()
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            if !target.exists()
                || !(anchor.is_empty() || read_page(&target).anchors.iter().any(|a| a == anchor))
            {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_readme_lists_every_page() {
    let links = read_page(&root().join("README.md")).links;
    for page in files(&root().join("docs"), "md") {
        assert!(
            links.iter().any(|link| root().join(link) == page),
            "{} is not listed",
            page.display()
        );
    }
}
