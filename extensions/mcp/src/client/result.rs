//! From a server's result to what a model reads.

use foundry_runtime::{ToolContext, ToolError};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use super::files::{Attacher, FileTypes, name_in};
use crate::meta;

const UNKNOWN: &str = "[left out: content of an unknown kind]";

pub(super) fn outcome(
    result: CallToolResult,
    types: &FileTypes,
    context: &ToolContext,
) -> Result<Value, ToolError> {
    let has_succeeded = result.is_error != Some(true);
    let files = Attacher {
        types,
        context: has_succeeded.then_some(context),
    };
    let blocks = result.content.into_iter();
    let blocks: Vec<_> = blocks.map(|block| text_of(block, &files)).collect();
    let value = merge(&blocks, result.structured_content);
    if has_succeeded {
        return Ok(value);
    }
    let details = result.meta.as_ref().and_then(|all| all.get(meta::ERROR));
    Err(details.and_then(restore).unwrap_or_else(|| match value {
        Value::String(text) if text.is_empty() => ToolError::new("The tool failed."),
        Value::String(text) => ToolError::new(text),
        structured => ToolError::new(structured.to_string()),
    }))
}

/// Most servers say the same thing in both forms, and a model should read it once.
fn merge(blocks: &[String], structured: Option<Value>) -> Value {
    let Some(structured) = structured else {
        return blocks.join("\n").into();
    };
    let text = blocks.join("\n");
    if text.trim().is_empty() {
        return structured;
    }
    // A server wraps what is not an object, as in `{"result": […]}`.
    let only_field = structured.as_object().filter(|fields| fields.len() == 1);
    let inner = only_field.and_then(|fields| fields.values().next());
    let payload = inner.unwrap_or(&structured);
    if says(&text, &structured) {
        return structured;
    }
    if says(&text, payload) {
        return text.into();
    }
    // Blocks repeat the whole of it, or a list's items in order. Any others add something.
    let items = payload.as_array().map_or(&[][..], Vec::as_slice);
    let mut unsaid = items.iter().peekable();
    let mut others: Vec<_> = blocks
        .iter()
        .filter(|block| !says(block, &structured) && !says(block, payload))
        .collect();
    let extras: Vec<_> = others
        .iter()
        .copied()
        .filter(|block| unsaid.next_if(|item| says(block, item)).is_none())
        .collect();
    // A sentence that happens to equal one item of several is not a copy of the list.
    if unsaid.peek().is_none() {
        others = extras;
    }
    if others.is_empty() {
        return structured;
    }
    let lines: Vec<_> = others.into_iter().map(String::as_str).collect();
    format!("{}\n{structured}", lines.join("\n")).into()
}

/// Whether `text` is `value`, as plain text or as JSON.
fn says(text: &str, value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|plain| plain.trim() == text.trim())
        || serde_json::from_str(text).is_ok_and(|parsed| is_same(&parsed, value))
}

/// Equality, but `1` is `1.0`, and a field that is `null` may be left out: a server often writes
/// its two forms with different serialisers.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.iter().all(|(key, value)| is_same(value, &b[key]))
                && right
                    .iter()
                    .all(|(key, value)| value.is_null() || left.contains_key(key))
        }
        _ => a == b,
    }
}

fn text_of(block: ContentBlock, files: &Attacher<'_>) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(image) => files.attach("image", &image.mime_type, &image.data),
        ContentBlock::Audio(audio) => files.attach("audio", &audio.mime_type, &audio.data),
        ContentBlock::ResourceLink(link) => format!("[{}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            ResourceContents::BlobResourceContents {
                uri,
                mime_type,
                blob,
                ..
            } => {
                let media_type = mime_type.as_deref().unwrap_or("application/octet-stream");
                files.attach(&name_in(&uri), media_type, &blob)
            }
            _ => UNKNOWN.to_owned(),
        },
        _ => UNKNOWN.to_owned(),
    }
}

/// The error as a Foundry server's tool wrote it.
fn restore(details: &Value) -> Option<ToolError> {
    let message = details["message"].as_str()?;
    let mut error = if details["invalidCall"] == true {
        ToolError::invalid_call(message)
    } else {
        ToolError::new(message)
    };
    if let Some(suggestion) = details["suggestion"].as_str() {
        error = error.with_suggestion(suggestion);
    }
    if details["transient"] == true {
        error = error.transient();
    }
    Some(error)
}
