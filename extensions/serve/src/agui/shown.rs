//! The stored conversation as a client may see it.
//!
//! Providers repeat their call ids, so every id here comes from a place in the history.

use std::collections::HashMap;

use foundry_runtime::{Image, Message, Part, Role, RunResult, StageStatus, ToolCall};
use serde::Serialize;
use serde_json::{Value, json};

use super::event::{Author, Metadata, Round};
use crate::disclosure::Disclosure;

#[derive(Debug, Serialize)]
#[serde(
    tag = "role",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub(super) enum ShownMessage {
    User {
        id: String,
        content: Value,
    },
    Assistant {
        id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        #[serde(skip_serializing_if = "String::is_empty")]
        content: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<Metadata<Round>>,
    },
    Tool {
        id: String,
        tool_call_id: String,
        content: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<&'static str>,
    },
}

/// A call that the client has been shown, and that has no result yet.
#[derive(Clone, Debug)]
pub(super) struct OpenCall {
    pub(super) id: String,
    pub(super) author: Author,
    pub(super) call: ToolCall,
}

/// Messages in the making, with the calls among them that have no result yet.
pub(super) struct Shown<'a> {
    disclosure: &'a Disclosure,
    pub(super) messages: Vec<ShownMessage>,
    pub(super) open_calls: Vec<OpenCall>,
}

fn message_id(position: usize) -> String {
    format!("foundry-{position}")
}

/// The place in the history that a message's id names, if it is one of ours.
pub(super) fn position_of(id: &str) -> Option<usize> {
    let position = id.rsplit_once('-')?.1.parse().ok()?;
    (message_id(position) == id).then_some(position)
}

/// Middleware also speaks in the user's role, under an agent's name.
pub(super) fn is_from_user(message: &Message) -> bool {
    message.role == Role::User && message.author.is_none()
}

impl<'a> Shown<'a> {
    pub(super) fn new(disclosure: &'a Disclosure) -> Self {
        Self {
            disclosure,
            messages: Vec::new(),
            open_calls: Vec::new(),
        }
    }

    /// Adds the message that is at `position` in the history.
    pub(super) fn add(&mut self, position: usize, message: &Message) {
        let id = message_id(position);
        match message.role {
            Role::Assistant => self.add_reply(id, message, Round::ONLY),
            Role::Tool => self.add_results(&id, message),
            _ if is_from_user(message) => {
                let content = user_content(message);
                self.messages.push(ShownMessage::User { id, content });
            }
            _ => {}
        }
    }

    /// Adds the calls that a sequence or graph waits on, which are in no history.
    pub(super) fn add_waiting(&mut self, after: usize, run: &RunResult) {
        let mut runs_of = HashMap::new();
        for stage in run.stages() {
            let nth = *runs_of
                .entry((&stage.name, stage.item))
                .and_modify(|n| *n += 1)
                .or_insert(1);
            let waits = matches!(stage.status, StageStatus::Paused | StageStatus::Pending);
            if let Some(last) = stage.messages.last()
                && waits
                && last.tool_calls().next().is_some()
            {
                // Counted here, because an inner loop's passes start from 1 again.
                let pass = stage
                    .pass
                    .map(|_| format!("-pass-{nth}"))
                    .unwrap_or_default();
                let item = stage
                    .item
                    .map(|at| format!("-item-{at}"))
                    .unwrap_or_default();
                let (start, name, length) = (message_id(after), &stage.name, stage.messages.len());
                let id = format!("{start}-{name}{pass}{item}-{length}");
                self.add_reply(id, last, Round::of(stage));
            }
        }
    }

    fn add_reply(&mut self, id: String, message: &Message, round: Round) {
        let mut tool_calls = Vec::new();
        for (index, call) in message.tool_calls().enumerate() {
            let call_id = format!("{id}-call-{index}");
            let arguments = self.disclosure.arguments(&call.arguments);
            let function = json!({ "name": call.name, "arguments": arguments });
            tool_calls.push(json!({ "id": call_id, "type": "function", "function": function }));
            self.open_calls.push(OpenCall {
                id: call_id,
                author: Author {
                    agent: message.author.clone().unwrap_or_default(),
                    round,
                },
                call: call.clone(),
            });
        }
        let content = message.text();
        if !(content.is_empty() && tool_calls.is_empty()) {
            self.messages.push(ShownMessage::Assistant {
                id,
                name: message.author.clone(),
                content,
                tool_calls,
                metadata: round.metadata(),
            });
        }
    }

    fn add_results(&mut self, id: &str, message: &Message) {
        let answered = self.open_calls.drain(..).zip(message.tool_results());
        for (index, (call, result)) in answered.enumerate() {
            self.messages.push(ShownMessage::Tool {
                id: format!("{id}-result-{index}"),
                tool_call_id: call.id,
                content: self.disclosure.result(&result.content),
                error: result.is_error.then_some("The call failed or was denied."),
            });
        }
    }
}

fn user_content(message: &Message) -> Value {
    if let [Part::Text(text)] = message.parts.as_slice() {
        return text.as_str().into();
    }
    let shown = |part: &Part| match part {
        Part::Text(text) => Some(json!({ "type": "text", "text": text })),
        Part::Image(Image::Base64 { media_type, data }) => {
            let source = json!({ "type": "data", "value": data, "mimeType": media_type });
            Some(json!({ "type": "image", "source": source }))
        }
        _ => None,
    };
    message.parts.iter().filter_map(shown).collect()
}
