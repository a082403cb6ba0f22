//! Messages and reasons in the words of the OpenTelemetry GenAI conventions.

use serde_json::{Value, json};

use crate::chat::{ChatRequest, ChatResponse, FinishReason};
use crate::message::{File, Message, Part};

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
    let parts: Value = parts.chain(message.files().map(file)).collect();
    json!({ "role": message.role, "parts": parts })
}

/// The conventions' `blob` part must hold the bytes, so this is a part of our own.
fn file(file: &File) -> Value {
    json!({
        "type": "attachment", "name": file.name(), "mime_type": file.media_type(), "size": file.size(),
    })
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
