//! Finds the one JSON value in a model's text.

use std::borrow::Cow;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::chat::values::{CONTAINER, MAX_VALUES, count_in_arguments};

const FENCE: &str = "```";
const THINKING: [(&str, &str); 5] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
];

pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}

/// Refuses JSON with so many values, those in its strings too, that they would take too much memory.
pub(super) fn check_size(json: &str) -> Result<(), String> {
    let is_short = json.len() * CONTAINER <= MAX_VALUES;
    let is_json = json.trim_start().starts_with(['{', '[', '"']);
    if is_short || !is_json || count_in_arguments(json) <= MAX_VALUES {
        return Ok(());
    }
    Err(format!("the reply has more than {MAX_VALUES} JSON values"))
}

/// The value that a model meant by a call's `arguments`.
pub(crate) fn read(arguments: &str) -> Result<Value, String> {
    match parse(arguments) {
        Ok(Value::String(_)) | Err(_) => parse(&unwrapped(arguments)?),
        Ok(value) => Ok(value),
    }
}

/// The JSON in a call's `arguments`, out of any think block, code block or string that holds it.
pub(crate) fn unwrapped(arguments: &str) -> Result<Cow<'_, str>, String> {
    let mut json = find(without_thinking(arguments))?;
    // Each further encoding doubles the backslashes, so there cannot be many.
    while let Ok(encoded) = serde_json::from_str::<String>(&json)
        && let Ok(inner) = find(&encoded)
        && inner.starts_with(['{', '"'])
    {
        json = inner.into_owned().into();
    }
    Ok(json)
}

/// What follows a leading think block.
pub(super) fn without_thinking(text: &str) -> &str {
    let start = trim(text);
    let rest = THINKING.iter().find_map(|(open, close)| {
        start.strip_prefix(open)?;
        Some(text.split_once(close)?.1)
    });
    rest.map_or(text, str::trim_start)
}

/// The JSON in `text`, or why there is not exactly one value.
pub(super) fn find(text: &str) -> Result<Cow<'_, str>, String> {
    let text = trim(text);
    let whole = whole_block(text).unwrap_or(text);
    let cause = match serde_json::from_str::<IgnoredAny>(whole) {
        Ok(_) => return Ok(whole.into()),
        Err(error) => error.to_string(),
    };
    if THINKING.iter().any(|(open, _)| text.starts_with(open)) {
        return Err("the reply ends inside its think block".into());
    }
    // Some chat templates open the think block themselves, so that the reply only closes it.
    let text = match text.split_once("</think>") {
        Some((_, rest)) if !text.starts_with(['{', '[']) && rest.starts_with(['\r', '\n', '{']) => {
            rest.trim()
        }
        _ => text,
    };
    if !text.starts_with(['{', '['])
        && let Some(found) = in_blocks(text)?
    {
        return Ok(found);
    }
    in_prose(text).ok_or(cause)
}

fn trim(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

fn whole_block(text: &str) -> Option<&str> {
    let inner = text.strip_prefix(FENCE)?.strip_suffix(FENCE)?;
    Some(inner.strip_prefix("json").unwrap_or(inner).trim())
}

/// The JSON of the text's code blocks, which must all agree. Blocks of other languages are skipped.
fn in_blocks(mut text: &str) -> Result<Option<Cow<'_, str>>, String> {
    let mut found: Option<Cow<'_, str>> = None;
    while let Some((_, opened)) = text.split_once(FENCE) {
        let opened = opened.trim_start_matches('`');
        let body = opened.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        let language = opened[..opened.len() - body.len()].to_ascii_lowercase();
        let body = body.trim_start();
        text = if language.starts_with("json")
            || (language.is_empty() && body.starts_with(['{', '[']))
        {
            let (json, rest) = leading(body).map_err(|e| format!("in the code block, {e}"))?;
            let rest = rest.trim_start();
            let differs = found.as_ref().is_some_and(|first| *first != json);
            if differs || !(rest.is_empty() || rest.starts_with(FENCE)) {
                return Err("there is more than one JSON value".into());
            }
            found = Some(json);
            rest
        } else {
            body.split_once(FENCE).unwrap_or_default().1
        }
        .trim_start_matches('`');
    }
    Ok(found)
}

/// An object or array that is set off from the words around it, which have no brackets of their own.
fn in_prose(text: &str) -> Option<Cow<'_, str>> {
    let (before, from) = text.split_at(text.find(['{', '[', '}', ']'])?);
    let (json, after) = leading(from).ok()?;
    let before = before.trim_end_matches([' ', '\t', '`']);
    let rest_of_line = after.lines().next().unwrap_or_default();
    let is_set_off = (before.is_empty() || before.ends_with(['\n', ':']))
        && !before.ends_with("\":")
        && rest_of_line.trim_matches([' ', '\t', '`', '.']).is_empty();
    (is_set_off && !after.contains(['{', '[', '}', ']'])).then_some(json)
}

/// The JSON value that `text` starts with, and the text after it.
fn leading(text: &str) -> Result<(Cow<'_, str>, &str), String> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => {
            let (json, rest) = text.split_at(values.byte_offset());
            Ok((json.into(), rest))
        }
        Some(Err(error)) => mended(text)
            .filter(|(json, _)| serde_json::from_str::<IgnoredAny>(json).is_ok())
            .map(|(json, rest)| (json.into(), rest))
            .ok_or_else(|| error.to_string()),
        None => Err("there is no JSON".into()),
    }
}

/// The leading object or array without its trailing commas, and with the line breaks and tabs in
/// its strings escaped. What is cut off is never completed.
fn mended(text: &str) -> Option<(String, &str)> {
    let mut json = String::new();
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for (index, character) in text.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' if in_string => escaped = true,
            '"' => in_string = !in_string,
            '\n' | '\r' | '\t' if in_string => {
                json.extend(character.escape_default());
                continue;
            }
            _ if in_string => {}
            '{' | '[' => depth += 1,
            '}' | ']' => {
                depth = depth.checked_sub(1)?;
                let items = json.trim_end().strip_suffix(',').map(str::trim_end);
                if let Some(items) = items.filter(|items| !items.ends_with(['{', '['])) {
                    json.truncate(items.len());
                }
            }
            _ => {}
        }
        json.push(character);
        if depth == 0 {
            return Some((json, &text[index + character.len_utf8()..]));
        }
    }
    None
}
