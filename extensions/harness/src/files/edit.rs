//! Changes to the text of a file.

use std::collections::BTreeMap;

use foundry_runtime::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::MAX_FILE_BYTES;

const BOM: &str = "\u{feff}";

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct LineEdit {
    /// The line to replace, from 1.
    line_number: usize,
    /// Its new text, with the newline at its end. Empty text deletes the line.
    new_line: String,
}

/// A file as a model sees it: without its byte-order mark, and with `\n` where all lines end in
/// `\r\n`. Both come back when it is saved.
pub(crate) struct Document {
    pub(crate) text: String,
    has_bom: bool,
    has_crlf: bool,
}

impl Document {
    pub(crate) fn new(stored: &str) -> Self {
        let text = stored.strip_prefix(BOM).unwrap_or(stored);
        let lines = text.matches('\n').count();
        let mut document = Self {
            text: String::new(),
            has_bom: text.len() < stored.len(),
            has_crlf: lines > 0 && text.matches("\r\n").count() == lines,
        };
        document.text = document.as_seen(text);
        document
    }

    fn as_seen(&self, text: &str) -> String {
        match self.has_crlf {
            true => text.replace("\r\n", "\n"),
            false => text.to_owned(),
        }
    }

    pub(super) fn into_stored(self) -> String {
        let text = match self.has_crlf {
            true => self.text.replace('\n', "\r\n"),
            false => self.text,
        };
        [if self.has_bom { BOM } else { "" }, &text].concat()
    }

    /// Returns how many places were changed.
    pub(super) fn replace(&mut self, old: &str, new: &str, all: bool) -> Result<usize, ToolError> {
        if old.is_empty() {
            return Err(ToolError::invalid_call("`old_string` is empty."));
        }
        let (old, new) = (self.as_seen(old), self.as_seen(new));
        match self.text.matches(&old).count() {
            0 => Err(ToolError::invalid_call("`old_string` is not in the file.")),
            count if count > 1 && !all => Err(ToolError::invalid_call(format!(
                "`old_string` is in the file {count} times."
            ))
            .with_suggestion("Give more of the text around it, or set `replace_all`.")),
            // Refused before it is built: many places times a long text can be gigabytes.
            count if count.saturating_mul(new.len()) > MAX_FILE_BYTES => {
                let message = format!("The file would be over {MAX_FILE_BYTES} bytes.");
                Err(ToolError::invalid_call(message))
            }
            count => {
                self.text = self.text.replace(&old, &new);
                Ok(count)
            }
        }
    }

    /// Returns how many lines were changed.
    pub(super) fn replace_lines(&mut self, edits: &[LineEdit]) -> Result<usize, ToolError> {
        let lines: Vec<_> = self.text.split_inclusive('\n').collect();
        let mut changes = BTreeMap::new();
        for edit in edits {
            let number = edit.line_number;
            let fault = if !(1..=lines.len()).contains(&number) {
                format!("is not among the file's {} lines", lines.len())
            } else if (changes.insert(number, self.as_seen(&edit.new_line))).is_some() {
                "is given twice".to_owned()
            } else {
                continue;
            };
            let message = format!("`line_number` {number} {fault}. Nothing was changed.");
            return Err(ToolError::invalid_call(message));
        }
        let line = |(old, number)| changes.get(&number).map_or(old, String::as_str);
        self.text = lines.into_iter().zip(1..).map(line).collect();
        Ok(changes.len())
    }
}
