//! From a server's result to what a model reads.

use foundry_runtime::ToolError;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::meta;

pub(super) fn outcome(result: CallToolResult) -> Result<Value, ToolError> {
    let blocks: Vec<_> = result.content.into_iter().map(text_of).collect();
    let value = merge(blocks.join("\n"), result.structured_content);
    if result.is_error != Some(true) {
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
fn merge(text: String, structured: Option<Value>) -> Value {
    let Some(structured) = structured else {
        return text.into();
    };
    let parsed = serde_json::from_str::<Value>(&text).ok();
    if text.is_empty() || parsed.as_ref() == Some(&structured) {
        return structured;
    }
    let only_field = structured.as_object().filter(|fields| fields.len() == 1);
    match only_field.and_then(|fields| fields.values().next()) {
        Some(field) if field == &text || parsed.as_ref() == Some(field) => text.into(),
        _ => format!("{text}\n{structured}").into(),
    }
}

fn text_of(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(image) => left_out(&image.mime_type),
        ContentBlock::Audio(audio) => left_out(&audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[{}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            ResourceContents::BlobResourceContents { uri, .. } => left_out(&uri),
            _ => left_out("unknown"),
        },
        _ => left_out("unknown"),
    }
}

fn left_out(what: &str) -> String {
    format!("[content that is not text was left out: {what}]")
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
