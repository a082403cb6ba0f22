//! Groq checks a model's call itself, and answers a faulty one with the error `tool_use_failed`.
//!
//! The call is taken out of that error, so that the model is told what was wrong and tries again.

use serde_json::Value;

use crate::chat::values;
use crate::message::ToolCall;
use crate::providers::calls::arguments_text;
use crate::providers::json::Lenient;

/// What the model wrote.
pub(super) enum Generation {
    Call(ToolCall),
    /// It answered where it had to call a tool.
    Text(String),
    Unreadable {
        complaint: String,
    },
}

/// The generation in `document`, if that is such an error.
pub(super) fn generation(document: &str) -> Option<Generation> {
    if !document.contains("tool_use_failed") {
        return None;
    }
    let document: Value = serde_json::from_str(document).ok()?;
    let error = document.get("error").unwrap_or(&document);
    if error["code"] != "tool_use_failed" {
        return None;
    }
    let (complaint, written) = (error.text("message"), error.text("failed_generation"));
    Some(match call_in(written) {
        Some(call) => Generation::Call(call),
        None if complaint.contains("did not call a tool") => Generation::Text(written.to_owned()),
        None => Generation::Unreadable {
            complaint: complaint.to_owned(),
        },
    })
}

fn call_in(written: &str) -> Option<ToolCall> {
    // Llama's form is `<function=name>{…}</function>`, and it often gets the punctuation wrong.
    if let Some((_, rest)) = written.split_once("<function=") {
        let rest = rest.split("</function>").next()?;
        let name = rest
            .split(['>', '{', '(', '[', '=', ',', ' ', '\n'])
            .next()?;
        let rest = &rest[name.len()..];
        let object = rest.find('{').zip(rest.rfind('}'));
        let arguments = object.and_then(|(start, end)| rest.get(start..=end));
        let arguments = arguments.unwrap_or(rest.trim_start_matches('>'));
        return (!name.is_empty()).then(|| ToolCall::new("", name, arguments));
    }
    let json = written.get(written.find('{')?..=written.rfind('}')?)?;
    let mut call: Value =
        serde_json::from_str(Some(json).filter(|json| values::fits(json))?).ok()?;
    let key = ["arguments", "parameters"]
        .into_iter()
        .find(|key| call.get(key).is_some())?;
    let arguments = arguments_text(call.take_field(key));
    Some(ToolCall::new("", call.owned("name")?, arguments))
}
