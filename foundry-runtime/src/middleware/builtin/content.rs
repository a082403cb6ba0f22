//! Messages and reasons in the words of the OpenTelemetry GenAI conventions.

use serde_json::{Value, json};

use crate::{ChatRequest, ChatResponse, Error, ErrorKind, FinishReason, Message, Part};

fn message(message: &Message) -> Value {
    let parts = message.parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(json!({ "type": "text", "content": text })),
        Part::ToolCall(call) => Some(json!({
            "type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments,
        })),
        Part::ToolResult(result) => Some(json!({
            "type": "tool_call_response", "id": result.call_id, "response": result.content,
        })),
        _ => None,
    });
    json!({ "role": message.role, "parts": parts.collect::<Value>() })
}

pub(super) fn instructions(request: &ChatRequest) -> String {
    json!([{ "type": "text", "content": request.instructions }]).to_string()
}

pub(super) fn input(request: &ChatRequest) -> String {
    request
        .messages
        .iter()
        .map(message)
        .collect::<Value>()
        .to_string()
}

pub(super) fn output(response: &ChatResponse) -> String {
    let mut output = message(&response.message);
    output["finish_reason"] = finish_reason(&response.finish_reason).into();
    json!([output]).to_string()
}

pub(super) fn finish_reason(reason: &FinishReason) -> &str {
    match reason {
        FinishReason::Stop => "stop",
        FinishReason::ToolCalls => "tool_call",
        FinishReason::Length => "length",
        FinishReason::ContentFilter => "content_filter",
        FinishReason::Paused => "paused",
        FinishReason::Other(reason) => reason,
    }
}

/// The error's kind alone: its message can quote content.
pub(super) fn error_type(error: &Error) -> String {
    let tagged = match error.kind() {
        ErrorKind::Chat(error) => json!(error.kind),
        other => json!(other),
    };
    let tag = tagged
        .as_object()
        .and_then(|fields| fields.keys().next().map(String::as_str));
    tag.or(tagged.as_str()).unwrap_or("_OTHER").to_owned()
}
