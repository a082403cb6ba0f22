//! What the memory tools and the access tools share: each operation, with its answer in words.

use foundry_runtime::ToolError;

use super::edit::Document;
use super::{FileError, Workspace};
use crate::text::cut;

/// The most text that one read returns.
const MAX_READ_BYTES: usize = 64 << 10;

pub(super) fn not_found(name: &str) -> String {
    format!("`{name}` was not found.")
}

pub(super) async fn read(
    files: &Workspace,
    name: &str,
    start_line: Option<usize>,
) -> Result<String, ToolError> {
    let Some(stored) = files.read(name).await.map_err(FileError::for_model)? else {
        return Ok(not_found(name));
    };
    let (text, first) = (Document::new(&stored).text, start_line.unwrap_or(1).max(1));
    let mut page = String::new();
    for (line, number) in text.split_inclusive('\n').zip(1..).skip(first - 1) {
        if page.is_empty() {
            page += &cut(line, MAX_READ_BYTES);
        } else if page.len() + line.len() <= MAX_READ_BYTES {
            page += line;
        } else {
            return Ok(format!(
                "{page}\n[There is more: read on from `start_line` {number}.]"
            ));
        }
    }
    if page.is_empty() && first > 1 {
        let lines = text.lines().count();
        let message = format!("`start_line` is past the file's {lines} lines.");
        return Err(ToolError::invalid_call(message));
    }
    Ok(page)
}

pub(super) async fn write(
    files: &Workspace,
    name: &str,
    content: &str,
    overwrite: bool,
) -> Result<String, ToolError> {
    let _held = files.lock(name).await.map_err(FileError::for_model)?;
    let written = files.write_locked(name, content, overwrite).await;
    written.map_err(FileError::for_model)?;
    Ok(format!("Wrote `{name}`."))
}

pub(super) async fn delete(files: &Workspace, name: &str) -> Result<String, ToolError> {
    Ok(
        match files.delete(name).await.map_err(FileError::for_model)? {
            true => format!("Deleted `{name}`."),
            false => not_found(name),
        },
    )
}

/// `change` returns how many replacements it made. If it fails, the file stays as it is.
pub(super) async fn edit(
    files: &Workspace,
    name: &str,
    change: impl FnOnce(&mut Document) -> Result<usize, ToolError>,
) -> Result<String, ToolError> {
    let _held = files.lock(name).await.map_err(FileError::for_model)?;
    let Some(stored) = files.read(name).await.map_err(FileError::for_model)? else {
        return Ok(not_found(name));
    };
    let mut document = Document::new(&stored);
    let count = change(&mut document)?;
    let content = document.into_stored();
    let written = files.write_locked(name, &content, true).await;
    written.map_err(FileError::for_model)?;
    Ok(format!("Replaced {count} in `{name}`."))
}
