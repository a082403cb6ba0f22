//! The manual stays short, and every link in it leads somewhere.

use std::fs;
use std::path::Path;

use crate::markdown::{files, pages, read_page, root};

fn words(page: &Path) -> usize {
    fs::read_to_string(page).unwrap().split_whitespace().count()
}

#[test]
fn the_manual_has_under_30_000_words() {
    let total: usize = pages().iter().map(|page| words(page)).sum();
    assert!(total < 30_000, "it has {total}");
}

#[test]
fn the_readme_is_no_longer_than_the_first_release() {
    let path = root().join("README.md");
    let text = fs::read_to_string(&path).unwrap();
    let (lines, words, bytes) = (text.lines().count(), words(&path), text.len());
    assert!(
        lines <= 167 && words <= 995 && bytes <= 7_078,
        "it has {lines} lines, {words} words and {bytes} bytes"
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
    for page in files("docs", "md") {
        assert!(
            links.iter().any(|link| root().join(link) == page),
            "{} is not listed",
            page.display()
        );
    }
}
