//! The stored conversation as a client may see it.
//!
//! Providers repeat their call ids, so every id here comes from a place in the history.

use std::collections::HashMap;

use foundry_runtime::{File, Message, Role, RunResult, StageStatus, ToolCall};
use serde::Serialize;
use serde_json::{Value, json};

use super::content;
use super::denial::{Denial, Reasons};
use super::event::{Author, Metadata, Round};
use crate::disclosure::{Disclosure, ToolDetail};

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
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<Metadata<ResultDetails>>,
    },
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResultDetails {
    /// What the model wrote, if the call was made with other arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    proposed_arguments: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<Value>,
    #[serde(flatten)]
    denial: Denial,
}

/// A call that the client has been shown, and that has no result yet.
#[derive(Clone, Debug)]
pub(super) struct OpenCall {
    pub(super) id: String,
    pub(super) author: Author,
    /// Its place among the calls of its reply.
    pub(super) index: usize,
    pub(super) call: ToolCall,
}

/// Messages in the making, with the calls among them that have no result yet.
pub(super) struct Shown<'a> {
    disclosure: &'a Disclosure,
    reasons: &'a Reasons,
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
pub(crate) fn is_from_user(message: &Message) -> bool {
    message.role == Role::User && message.author.is_none()
}

impl<'a> Shown<'a> {
    pub(super) fn new(disclosure: &'a Disclosure, reasons: &'a Reasons) -> Self {
        Self {
            disclosure,
            reasons,
            messages: Vec::new(),
            open_calls: Vec::new(),
        }
    }

    /// Adds the message that is at `position` in the history, before `next`.
    pub(super) fn add(&mut self, position: usize, message: &Message, next: Option<&Message>) {
        let id = message_id(position);
        match message.role {
            Role::Assistant => self.add_reply(id, message, next, Round::ONLY),
            Role::Tool => self.add_results(&id, message),
            _ if is_from_user(message) => {
                let content = content::shown(message);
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
                self.add_reply(id, last, None, Round::of(stage));
            }
        }
    }

    /// A call is shown with the arguments that it was made with, which its result in `next` knows.
    fn add_reply(&mut self, id: String, message: &Message, next: Option<&Message>, round: Round) {
        let mut results = next.into_iter().flat_map(Message::tool_results);
        let mut tool_calls = Vec::new();
        for (index, call) in message.tool_calls().enumerate() {
            let call_id = format!("{id}-call-{index}");
            let corrected = results
                .next()
                .and_then(|it| it.corrected_arguments.as_ref());
            let corrected = corrected.map(Value::to_string);
            let arguments = self
                .disclosure
                .arguments(corrected.as_ref().unwrap_or(&call.arguments));
            let function = json!({ "name": call.name, "arguments": arguments });
            tool_calls.push(json!({ "id": call_id, "type": "function", "function": function }));
            self.open_calls.push(OpenCall {
                id: call_id,
                author: Author {
                    agent: message.author.clone().unwrap_or_default(),
                    round,
                },
                index,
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
        for (index, (open, result)) in answered.enumerate() {
            let files = result
                .files
                .iter()
                .filter(|_| self.disclosure.shows(ToolDetail::Results));
            let foundry = ResultDetails {
                proposed_arguments: result
                    .corrected_arguments
                    .as_ref()
                    .map(|_| self.disclosure.arguments(&open.call.arguments)),
                files: files.map(describe).collect(),
                denial: (self.reasons).denial(&result.content, result.is_error, self.disclosure),
            };
            let has_details = foundry.proposed_arguments.is_some()
                || !foundry.files.is_empty()
                || foundry.denial != Denial::default();
            self.messages.push(ShownMessage::Tool {
                id: format!("{id}-result-{index}"),
                tool_call_id: open.id,
                content: self.disclosure.result(&result.content),
                error: result.is_error.then_some("The call failed or was denied."),
                metadata: has_details.then_some(Metadata { foundry }),
            });
        }
    }
}

fn describe(file: &File) -> Value {
    json!({ "filename": file.name(), "mimeType": file.media_type(), "size": file.size() })
}
