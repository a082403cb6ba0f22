//! Finds the manual's pages, and reads their blocks, links and headings.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub struct Page {
    /// Each block's info string, such as `rust,ignore`, and its code.
    pub blocks: Vec<(String, String)>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

pub fn read_page(path: &Path) -> Page {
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

pub fn root() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).unwrap()
}

/// The files directly in `folder` that have this extension.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(root().join(folder)).unwrap();
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect()
}

pub fn pages() -> Vec<PathBuf> {
    [files("docs", "md"), vec![root().join("README.md")]].concat()
}
