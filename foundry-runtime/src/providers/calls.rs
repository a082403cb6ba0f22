//! Tool calls as they come from a server, and as they go back to one.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::chat::{ChatResponse, FinishReason};
use crate::message::{Message, Part, Role, ToolCall, ToolResult};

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

/// The arguments to send back. Servers refuse a history in which they are not a JSON object.
pub(crate) fn arguments_to_send(call: &ToolCall) -> &str {
    if is_json_object(&call.arguments) {
        &call.arguments
    } else {
        "{}"
    }
}

/// Nine letters and digits: the only form that every server accepts.
pub(crate) fn new_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric)
        .take(9)
        .collect()
}

/// The reply made of `parts`, in which every call has an id, and one that was cut short says so.
pub(crate) fn reply(mut parts: Vec<Part>, reason: Option<FinishReason>) -> ChatResponse {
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
        if is_blank && !call.truncated {
            call.arguments = "{}".into();
        }
        is_last = false;
    }
    let mut response = ChatResponse::new(Message::new(Role::Assistant, parts));
    // Servers say `stop` beside calls and `tool_calls` without any, so the content decides.
    if let Some(reason) = reason {
        response.finish_reason = reason;
    }
    response
}

/// Gives each call in a history an id that is unique and that the server accepts.
///
/// Some servers call every first call `call_1`, and others refuse such a history. A replacement
/// depends only on what came before it, so that prompt caches stay valid.
pub(crate) struct WireIds<'a> {
    accepts: fn(&str) -> bool,
    used: HashSet<Cow<'a, str>>,
    unanswered: VecDeque<(&'a str, Cow<'a, str>)>,
}

impl<'a> WireIds<'a> {
    pub(crate) fn new(accepts: fn(&str) -> bool) -> Self {
        Self {
            accepts,
            used: HashSet::new(),
            unanswered: VecDeque::new(),
        }
    }

    pub(crate) fn of_call(&mut self, call: &'a ToolCall) -> Cow<'a, str> {
        let mut id = Cow::Borrowed(call.id.as_str());
        let mut number = self.used.len();
        while id.is_empty() || !(self.accepts)(&id) || !self.used.insert(id.clone()) {
            id = Cow::Owned(format!("c{number:08}"));
            number += 1;
        }
        self.unanswered.push_back((&call.id, id.clone()));
        id
    }

    pub(crate) fn of_result(&mut self, result: &'a ToolResult) -> Cow<'a, str> {
        let position = self
            .unanswered
            .iter()
            .position(|(id, _)| *id == result.call_id);
        let call = position.and_then(|position| self.unanswered.remove(position));
        call.map_or(Cow::Borrowed(&result.call_id), |(_, id)| id)
    }
}
