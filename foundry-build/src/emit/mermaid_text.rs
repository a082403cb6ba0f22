//! Users' text in a Mermaid label, where it must stay text.

use std::fmt::Write as _;

pub(super) fn label(lines: &[impl AsRef<str>]) -> String {
    let lines: Vec<_> = lines.iter().map(|line| escape(line.as_ref())).collect();
    format!("\"{}\"", lines.join("<br>"))
}

/// Writes as an entity whatever Mermaid, its Markdown or its HTML could take for syntax.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    // Whether a letter has come, after which nothing can open a Markdown list.
    let (mut is_inside, mut after_word) = (false, false);
    while let Some(character) = characters.next() {
        let character = if character.is_control() {
            ' '
        } else {
            character
        };
        let next = characters.peek().copied();
        let is_plain = match character {
            // Mermaid takes any line with `direction TB` in it for a statement.
            ' ' => (is_inside || after_word) && !escaped.ends_with("direction"),
            '_' => after_word && next.is_some_and(char::is_alphanumeric),
            '-' | '.' | ',' | '(' | ')' | '\'' | '?' | '!' | '/' | '+' | '=' | ';' => is_inside,
            // Anywhere else these start an icon, a link, a class or a comment.
            ':' | '%' => after_word && next.is_none_or(|next| next == ' '),
            // Mermaid writes entities with these while it works.
            '°' | '¶' => false,
            _ => character.is_alphanumeric() || !character.is_ascii() && !character.is_whitespace(),
        };
        is_inside |= character.is_alphabetic();
        after_word = character.is_alphanumeric();
        if is_plain {
            escaped.push(character);
        } else {
            // Writing to a string cannot fail.
            let _ = write!(escaped, "#{};", u32::from(character));
        }
    }
    if escaped.is_empty() {
        "#32;".to_owned()
    } else {
        escaped
    }
}
