//! Users' and models' text, made fit for a terminal or for markup.

use std::fmt::{self, Write as _};

/// Whether a terminal would obey `character`, or it would reorder the text around it.
fn is_command(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` on one line, with control characters spelled out.
pub(crate) fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        match is_command(character) {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line
}

/// At most `limit` characters of `text`.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// As in "1 case" and "2 cases".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A share from 0 to 1. It shows as 100% or 0% only if it is.
pub(crate) fn percent(share: f64) -> String {
    let is_between = share > 0.0 && share < 1.0;
    let shown = if is_between {
        share.clamp(0.001, 0.999)
    } else {
        share
    };
    format!("{:.1}%", shown * 100.0)
}

/// Prints as text in HTML or XML, in an element or a quoted attribute. XML has no way to write
/// most control characters, so they are spelled out.
pub(crate) struct Markup<'a>(pub(crate) &'a str);

impl fmt::Display for Markup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.replace("\r\n", "\n");
        text.chars().try_for_each(|character| match character {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            '\n' | '\t' => f.write_char(character),
            _ if is_command(character) => write!(f, "{}", character.escape_default()),
            _ => f.write_char(character),
        })
    }
}
