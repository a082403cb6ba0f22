//! The change log and the house style.

use foundry_runtime::prelude::*;

/// Lists what changed in a version.
#[agent_function]
pub(crate) fn list_changes(
    /// The version, such as 2.1.
    version: &str,
) -> Result<Vec<&'static str>, ToolError> {
    let lines = include_str!("../data/changes.txt").lines();
    let entries = lines.filter_map(|line| line.split_once(' '));
    let changes = entries.filter_map(|(of, change)| (of == version).then_some(change));
    let changes: Vec<_> = changes.collect();
    if changes.is_empty() {
        return Err(ToolError::new(format!("There is no version {version:?}.")));
    }
    Ok(changes)
}

/// Replaces the phrases that the house style forbids.
#[agent_function]
pub(crate) fn use_plain_words(
    /// The text to edit.
    text: String,
) -> String {
    let lines = include_str!("../data/plain-words.txt").lines();
    let rules = lines.filter_map(|line| line.split_once(" = "));
    rules.fold(text, |text, (stiff, plain)| {
        text.replace(&format!(" {stiff} "), &format!(" {plain} "))
    })
}
