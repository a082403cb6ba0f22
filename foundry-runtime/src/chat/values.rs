//! How many JSON values a model's reply may hold.
//!
//! A parsed value takes about 100 bytes however short its text is, so a limit on bytes does not
//! bound memory. Values are therefore counted before they are parsed, by their punctuation.

/// The most values in one reply. A key counts as one too, and an object or a list as four.
///
/// That is about what a model's longest reply, of 128,000 tokens, holds if it is all dense JSON.
pub(crate) const MAX_VALUES: usize = 130_000;

/// An object or a list, beyond its own place: it starts with room for several values.
pub(crate) const CONTAINER: usize = 3;

/// Whether `json` can be parsed within the limit.
pub(crate) fn fits(json: &str) -> bool {
    json.len() * CONTAINER <= MAX_VALUES || count(json) <= MAX_VALUES
}

/// The values in `json`. Counting stops soon after the limit.
pub(crate) fn count(json: &str) -> usize {
    count_with(json.as_bytes(), |_| 0)
}

/// The values that a tool may get from `arguments`, which are decoded again where they hold JSON in
/// a string or in prose.
pub(crate) fn count_in_arguments(arguments: &str) -> usize {
    let bytes = arguments.trim_ascii().as_bytes();
    if !bytes.starts_with(b"{") || serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_err()
    {
        return count_punctuation(bytes);
    }
    count_with(bytes, |string| match string.trim_ascii_start().first() {
        Some(b'{' | b'[' | b'\\' | b'`' | b'<') => count_punctuation(string),
        _ => 0,
    })
}

fn count_with(mut json: &[u8], in_string: impl Fn(&[u8]) -> usize) -> usize {
    let mut values = 0;
    while let [byte, rest @ ..] = json
        && values <= MAX_VALUES
    {
        json = rest;
        values += weight(*byte);
        if *byte == b'"' {
            let mut end = 0;
            while json.get(end).is_some_and(|byte| *byte != b'"') {
                end += if json[end] == b'\\' { 2 } else { 1 };
            }
            values += in_string(json.get(..end).unwrap_or(json));
            json = json.get(end + 1..).unwrap_or_default();
        }
    }
    values
}

/// The most values that any decoding of `text` can give.
fn count_punctuation(text: &[u8]) -> usize {
    let weights = text.iter().enumerate().map(|(at, byte)| match &text[at..] {
        // An escape of punctuation, or of the backslash of another escape.
        [b'u', b'0', b'0', high, low, ..] => match (high, low.to_ascii_lowercase()) {
            (b'2', b'c') | (b'3', b'a') | (b'5', b'b' | b'c') | (b'7', b'b') => CONTAINER,
            _ => 0,
        },
        _ => weight(*byte),
    });
    weights.sum()
}

fn weight(byte: u8) -> usize {
    match byte {
        b',' | b':' => 1,
        b'{' | b'[' => CONTAINER,
        _ => 0,
    }
}
