//! Tool calls as they come from a server, and as they go back to one.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::tally;
use crate::chat::{ChatError, ChatResponse, FinishReason};
use crate::message::{Message, Part, Role, ToolCall};
use crate::output::json;

/// Arguments as text, also when the server sent an object in place of a string.
pub(crate) fn arguments_text(arguments: Value) -> String {
    match arguments {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub(crate) fn is_json_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// The arguments to send back, as the tool got them. Servers refuse any but a JSON object.
pub(crate) fn arguments_to_send(call: &ToolCall) -> Cow<'_, str> {
    if is_json_object(&call.arguments) {
        return Cow::Borrowed(&call.arguments);
    }
    match json::unwrapped(&call.arguments) {
        Ok(object) if !call.truncated && is_json_object(&object) => object,
        _ => Cow::Borrowed("{}"),
    }
}

/// The arguments in `text`, if a server has put `{}` or `null` beside them, or sent them twice.
pub(crate) fn without_echoes(text: &str) -> Option<&str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut start, mut found) = (0, None);
    while let Some(value) = values.next() {
        value.ok()?;
        let value = text[start..values.byte_offset()].trim();
        start = values.byte_offset();
        let is_empty = value == "null" || value.bytes().all(|c| b"{ }".contains(&c));
        if !is_empty && *found.get_or_insert(value) != value {
            return None;
        }
    }
    Some(found.unwrap_or("{}"))
}

/// Nine letters and digits: the only form that every server accepts.
pub(crate) fn new_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric)
        .take(9)
        .collect()
}

/// The reply made of `parts`, in which every call has an id, and one that was cut short says so.
pub(crate) fn reply(
    mut parts: Vec<Part>,
    reason: Option<FinishReason>,
) -> Result<ChatResponse, ChatError> {
    tally::check_parts(&parts)?;
    let was_stopped = matches!(
        reason,
        Some(FinishReason::Length | FinishReason::ContentFilter)
    );
    let mut is_last = true;
    for part in parts.iter_mut().rev() {
        let Part::ToolCall(call) = part else { continue };
        if call.id.is_empty() {
            call.id = new_id();
        }
        let is_blank = matches!(call.arguments.trim(), "" | "null");
        call.truncated |= was_stopped && (is_last || !is_blank) && !is_json_object(&call.arguments);
        if !call.truncated
            && let Some(arguments) = without_echoes(&call.arguments)
            && arguments != call.arguments.trim()
        {
            call.arguments = arguments.to_owned();
        }
        is_last = false;
    }
    let mut response = ChatResponse::new(Message::new(Role::Assistant, parts));
    // Servers say `stop` beside calls and `tool_calls` without any, so the content decides.
    if let Some(reason) = reason {
        response.finish_reason = reason;
    }
    Ok(response)
}
