//! Listing by pattern, and searching by content.

use foundry_runtime::ToolError;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::{Regex, RegexBuilder};
use serde::Serialize;

use super::edit::Document;
use super::operations::not_found;
use super::{FileEntry, FileError, FilePath, Workspace};
use crate::text::{cut, is_blank};

pub(super) const MAX_LISTED: usize = 1000;
const MAX_PATTERN_BYTES: usize = 1024;
const MAX_MATCHING_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 300;
const MAX_VISITED: usize = 20_000;
const SNIPPET_CHARACTERS: usize = 50;

fn invalid(parameter: &str, cause: impl std::fmt::Display) -> ToolError {
    ToolError::invalid_call(format!("The parameter `{parameter}` is invalid: {cause}"))
}

fn check_length(parameter: &str, pattern: &str) -> Result<(), ToolError> {
    match pattern.len() > MAX_PATTERN_BYTES {
        true => Err(invalid(parameter, "it is over 1,024 bytes.")),
        false => Ok(()),
    }
}

struct NameFilter(Option<GlobSet>);

impl NameFilter {
    fn new(pattern: Option<&str>) -> Result<Self, ToolError> {
        let Some(pattern) = pattern.filter(|pattern| !is_blank(pattern)) else {
            return Ok(Self(None));
        };
        check_length("glob_pattern", pattern)?;
        let mut glob = GlobBuilder::new(pattern);
        let glob = glob.case_insensitive(true).literal_separator(true).build();
        // A `GlobSet` returns an error for patterns on which a single `GlobMatcher` panics.
        let set = glob.and_then(|glob| GlobSetBuilder::new().add(glob).build());
        Ok(Self(Some(set.map_err(|e| invalid("glob_pattern", e))?)))
    }

    fn accepts(&self, name: &str) -> bool {
        self.0.as_ref().is_none_or(|glob| glob.is_match(name))
    }
}

/// Models say `.` for the root.
fn directory_path(directory: Option<&str>) -> Result<FilePath, ToolError> {
    let directory = directory.filter(|name| !matches!(*name, "." | "./"));
    FilePath::new(directory.unwrap_or_default()).map_err(FileError::for_model)
}

/// The entries that match, or text that says the directory is not there.
pub(super) async fn list(
    files: &Workspace,
    directory: Option<&str>,
    glob: Option<&str>,
) -> Result<Result<Vec<FileEntry>, String>, ToolError> {
    let (path, filter) = (directory_path(directory)?, NameFilter::new(glob)?);
    let listed = files.list_existing(path.as_str()).await;
    let mut entries = match listed.map_err(FileError::for_model)? {
        None if !path.is_root() => return Ok(Err(not_found(path.as_str()))),
        entries => entries.unwrap_or_default(),
    };
    entries.retain(|entry| filter.accepts(&entry.name));
    Ok(Ok(entries))
}

#[derive(Default, Serialize)]
pub(crate) struct Matches {
    files: Vec<FileMatches>,
    /// Files that are not text, too large or unreadable.
    #[serde(skip_serializing_if = "is_zero")]
    files_skipped: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

#[derive(Serialize)]
struct FileMatches {
    file_name: String,
    snippet: String,
    matching_lines: Vec<MatchingLine>,
}

#[derive(Serialize)]
struct MatchingLine {
    line_number: usize,
    line: String,
}

/// The match at `start..end`, with some characters on each side.
fn snippet(text: &str, start: usize, end: usize) -> String {
    let before = text[..start].chars().rev().take(SNIPPET_CHARACTERS);
    let before = &text[start - before.map(char::len_utf8).sum::<usize>()..start];
    let after: String = text[end..].chars().take(SNIPPET_CHARACTERS).collect();
    [before, &cut(&text[start..end], MAX_LINE_BYTES), &after].concat()
}

fn search_file(regex: &Regex, name: String, text: &str, most: usize) -> Option<FileMatches> {
    let (mut offset, mut first, mut matching_lines) = (0, None, Vec::new());
    for (whole, line_number) in text.split_inclusive('\n').zip(1..) {
        let line = whole.trim_end_matches(['\n', '\r']);
        if let Some(found) = regex.find(line) {
            first
                .get_or_insert_with(|| snippet(text, offset + found.start(), offset + found.end()));
            let line = cut(line, MAX_LINE_BYTES).into_owned();
            matching_lines.push(MatchingLine { line_number, line });
            if matching_lines.len() == most {
                break;
            }
        }
        offset += whole.len();
    }
    Some(FileMatches {
        file_name: name,
        snippet: first?,
        matching_lines,
    })
}

/// Searches the files below `directory`. The glob may match a file's name or its path from there.
pub(super) async fn grep(
    files: &Workspace,
    pattern: &str,
    glob: Option<&str>,
    directory: Option<&str>,
) -> Result<Matches, ToolError> {
    check_length("regex_pattern", pattern)?;
    let regex = RegexBuilder::new(pattern).case_insensitive(true).build();
    let regex = regex.map_err(|error| invalid("regex_pattern", error))?;
    let (top, filter) = (directory_path(directory)?, NameFilter::new(glob)?);
    let (mut matches, mut lines_left, mut visited) = (Matches::default(), MAX_MATCHING_LINES, 0);
    // Shallow files come first, since the search may stop early.
    let mut queue = std::collections::VecDeque::from([FilePath::default()]);
    'search: while let Some(below) = queue.pop_front() {
        let entries = match files.list_existing(top.join(&below).as_str()).await {
            Err(error) if below.is_root() => return Err(error.for_model()),
            Ok(None) if below.is_root() && !top.is_root() => {
                matches.note = Some(not_found(top.as_str()));
                break;
            }
            listed => listed.ok().flatten().unwrap_or_default(),
        };
        for entry in entries {
            visited += 1;
            if lines_left == 0 || visited > MAX_VISITED {
                break 'search;
            }
            let Ok(path) = FilePath::new(&entry.name).map(|name| below.join(&name)) else {
                matches.files_skipped += 1;
                continue;
            };
            if entry.is_directory {
                queue.extend((entry.name != ".git").then_some(path));
            } else if filter.accepts(&entry.name) || filter.accepts(path.as_str()) {
                let name = top.join(&path).to_string();
                let Ok(Some(stored)) = files.read(&name).await else {
                    matches.files_skipped += 1;
                    continue;
                };
                let found = search_file(&regex, name, &Document::new(&stored).text, lines_left);
                lines_left -= found.as_ref().map_or(0, |file| file.matching_lines.len());
                matches.files.extend(found);
            }
        }
    }
    if lines_left == 0 || visited > MAX_VISITED {
        matches.note = Some("The search stopped at its limit. Narrow it.".to_owned());
    }
    Ok(matches)
}
