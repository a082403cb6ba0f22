//! Tells the model which files a compaction has taken from it.

use foundry_runtime::{File, Message};

use crate::size::SUMMARY;
use crate::text::{cut, list, one_line};

const MAX_NAME_BYTES: usize = 100;
const MAX_LIST_BYTES: usize = 1000;

fn text<'a>(files: impl IntoIterator<Item = &'a File>) -> Option<String> {
    let name = |file: &File| one_line(&cut(file.name(), MAX_NAME_BYTES));
    let names: Vec<_> = files.into_iter().map(name).collect();
    let count = Some(names.len()).filter(|&count| count > 0)?;
    let names = list(names);
    Some(format!(
        "[Files no longer shown ({count}): {}]",
        cut(&names, MAX_LIST_BYTES)
    ))
}

/// The message that names `files`, if there are any.
pub(crate) fn note<'a>(files: impl IntoIterator<Item = &'a File>) -> Option<Message> {
    Some(Message::user(text(files)?).with_author(SUMMARY))
}

/// The most bytes that the note about any of `files` can take.
pub(crate) fn room_for<'a>(files: impl IntoIterator<Item = &'a File>) -> usize {
    // A list is cut at a character's boundary, so a shorter one can end up a little longer.
    text(files).map_or(0, |text| text.len() + char::MAX.len_utf8())
}
