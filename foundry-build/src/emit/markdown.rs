//! Users' text in Markdown, where it must stay text.

pub(super) fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// `text` as a code span, or as escaped text if it could break out of one.
pub(super) fn code(text: &str) -> String {
    let mut rest = text.as_bytes();
    while let [
        b' '..=b'[' | b']'..=b'_' | b'a'..=b'{' | b'}' | b'~' | 0x80..,
        tail @ ..,
    ] = rest
    {
        rest = tail;
    }
    if rest.is_empty() && !text.is_empty() {
        format!("`{text}`")
    } else {
        plain(text)
    }
}

/// `text` on one line, with nothing in it read as Markdown or HTML.
pub(super) fn plain(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if matches!(
            character,
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '#'
        ) {
            escaped.push('\\');
        }
        escaped.push(if character < ' ' { ' ' } else { character });
    }
    escaped
}

/// A finding's text, in which backticks mark code.
pub(super) fn prose(text: &str) -> String {
    text.split('`')
        .enumerate()
        .map(|(index, part)| {
            if index % 2 == 1 {
                code(part)
            } else {
                plain(part)
            }
        })
        .collect()
}
