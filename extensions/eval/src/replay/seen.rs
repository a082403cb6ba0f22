//! What a model would see of a request, which is what the request is matched on.
//!
//! This is part of the file's format: a change to what a request becomes makes recordings miss.

use std::collections::HashMap;
use std::sync::Arc;

use foundry_runtime::{ChatRequest, File, Image, Message, Part, ToolChoice};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use siphasher::sip128::SipHasher24;

use super::masks::Masks;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Seen {
    /// All but the messages. An agent's requests mostly share it, so the file has it once.
    pub(super) setup: Value,
    pub(super) messages: Value,
}

/// A [`Seen`] as JSON text, in which the order of a schema's properties counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) setup: Arc<str>,
    pub(super) messages: Arc<str>,
}

impl Seen {
    pub(super) fn of(request: &ChatRequest) -> Self {
        let mut calls = OpenCalls::new();
        let messages = request.messages.iter().map(|m| message(m, &mut calls));
        Self {
            setup: setup(request),
            messages: messages.collect(),
        }
    }

    pub(super) fn masked(mut self, masks: &Masks) -> Self {
        masks.apply(&mut self.setup);
        masks.apply(&mut self.messages);
        self
    }

    pub(super) fn key(&self) -> Key {
        Key {
            setup: self.setup.to_string().into(),
            messages: self.messages.to_string().into(),
        }
    }
}

impl Key {
    pub(super) fn seen(&self) -> Seen {
        Seen {
            setup: parse(&self.setup),
            messages: parse(&self.messages),
        }
    }
}

/// Reads one half of a [`Key`]. That cannot fail for any that was read from a file or is in one.
pub(super) fn parse(half: &str) -> Value {
    serde_json::from_str(half).unwrap_or_default()
}

/// An object of the fields that are not null, false or empty.
fn sparse<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let says_something = |value: &Value| match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    };
    let fields = fields
        .into_iter()
        .filter(|(_, value)| says_something(value));
    fields
        .map(|(key, value)| (key.to_owned(), value))
        .collect::<Map<_, _>>()
        .into()
}

fn setup(request: &ChatRequest) -> Value {
    let tools = request.tools.iter().map(|spec| {
        json!({ "tool": spec.name, "description": spec.description, "parameters": spec.parameters })
    });
    let choice = Some(&request.tool_choice).filter(|choice| **choice != ToolChoice::Auto);
    let output = request.output.as_ref();
    let output = output.map(|output| json!({ "name": output.name, "schema": output.schema }));
    sparse([
        ("instructions", json!(request.instructions)),
        ("tools", tools.collect()),
        ("tool_choice", json!(choice)),
        ("output", output.into()),
        ("temperature", json!(request.temperature)),
        ("max_output_tokens", json!(request.max_output_tokens)),
        ("web_search", json!(request.web_search)),
    ])
}

/// For each call id of the latest message that has calls, the call's number in that message.
type OpenCalls<'a> = HashMap<&'a str, usize>;

fn message<'a>(message: &'a Message, calls: &mut OpenCalls<'a>) -> Value {
    if message.tool_calls().next().is_some() {
        *calls = message
            .tool_calls()
            .map(|call| call.id.as_str())
            .zip(1..)
            .collect();
    }
    let content = match &message.parts[..] {
        [Part::Text(text)] => json!(text),
        parts => parts.iter().filter_map(|p| part(p, calls)).collect(),
    };
    let role = json!(message.role);
    json!({ role.as_str().unwrap_or_default(): content })
}

fn part(part: &Part, calls: &OpenCalls<'_>) -> Option<Value> {
    Some(match part {
        Part::Citation(_) => return None,
        Part::Text(text) => json!(text),
        Part::File(attached) => file(attached),
        Part::Image(Image::Base64 { media_type, data }) => {
            json!({ "image": media_type, "digest": digest(data) })
        }
        Part::ToolCall(call) => sparse([
            ("tool", json!(call.name)),
            ("arguments", json!(call.arguments)),
            ("truncated", json!(call.truncated)),
        ]),
        Part::ToolResult(result) => {
            let number = calls
                .get(result.call_id.as_str())
                .filter(|_| calls.len() > 1);
            sparse([
                ("tool", json!(result.name)),
                ("call", json!(number)),
                ("result", json!(result.content)),
                ("is_error", json!(result.is_error)),
                ("files", result.files.iter().map(file).collect()),
            ])
        }
        Part::Provider(own) => {
            let mut data = own.data.clone();
            number_ids(&mut data, calls);
            json!({ "provider": own.provider, "data": data })
        }
        other => json!(other),
    })
}

fn file(file: &File) -> Value {
    let (name, media_type) = (file.name(), file.media_type());
    match file.as_text() {
        Some(text) => json!({ "file": name, "type": media_type, "text": text }),
        None => json!({ "file": name, "type": media_type, "digest": digest(&file.base64()) }),
    }
}

fn digest(base64: &str) -> String {
    format!(
        "{:032x}",
        SipHasher24::new().hash(base64.as_bytes()).as_u128()
    )
}

/// A provider's own data can refer to the calls beside it.
fn number_ids(data: &mut Value, calls: &OpenCalls<'_>) {
    match data {
        Value::Array(items) => items.iter_mut().for_each(|item| number_ids(item, calls)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| number_ids(field, calls)),
        Value::String(text) => {
            if let Some(number) = calls.get(text.as_str()) {
                *text = format!("call {number}");
            }
        }
        _ => {}
    }
}
