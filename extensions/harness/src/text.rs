//! Small operations on text that several features share.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};

/// At most `bytes` of the start of `text`, and `…` if there was more.
pub(crate) fn cut(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
}

/// `text` on one line, so that it cannot pass for further entries of a list.
pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `text` as the content of an XML element.
pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// Names in backticks, between commas.
pub(crate) fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted: Vec<_> = names
        .into_iter()
        .map(|name| format!("`{}`", name.as_ref()))
        .collect();
    if quoted.is_empty() {
        return "none".to_owned();
    }
    quoted.join(", ")
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// 128 random bits, in hexadecimal.
pub(crate) fn unique_id() -> String {
    let keys = RandomState::new();
    format!("{:016x}{:016x}", keys.hash_one(0), keys.hash_one(1))
}
