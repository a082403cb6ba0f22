//! Turns the runtime's events into the protocol's, and closes whatever it opens.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use foundry_runtime::{self as runtime, EventKind, StageStatus, Usage};
use serde_json::json;

use super::event::{Author, CallEnd, Event, Metadata, StageEnd, milliseconds};
use super::shown::OpenCall;
use crate::ToolDetail;
use crate::disclosure::Disclosure;

pub(super) struct Translator<'a> {
    disclosure: &'a Disclosure,
    /// The members that are running. A graph has several.
    members: BTreeMap<String, Member>,
    /// Calls that an earlier run announced. Their results go to the ids that the client has.
    announced: Vec<OpenCall>,
    /// The client's id for each running call, by its idempotency key, which stays on the server.
    calls: HashMap<String, String>,
    events: Vec<Event>,
}

#[derive(Default)]
struct Member {
    /// The id of its latest reply.
    reply: Option<String>,
    is_writing: bool,
    reasoning: Option<String>,
}

fn new_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

impl Member {
    fn reply(&mut self) -> String {
        self.reply.get_or_insert_with(new_id).clone()
    }

    fn write(&mut self, name: String, delta: String, events: &mut Vec<Event>) {
        self.end_reasoning(events);
        if !std::mem::replace(&mut self.is_writing, true) {
            events.push(Event::TextMessageStart {
                message_id: self.reply(),
                role: "assistant",
                name,
            });
        }
        let message_id = self.reply();
        events.push(Event::TextMessageContent { message_id, delta });
    }

    fn reason(&mut self, agent: String, delta: String, events: &mut Vec<Event>) {
        let id = self.reasoning.get_or_insert_with(|| {
            let id = new_id();
            events.push(Event::ReasoningStart {
                message_id: id.clone(),
            });
            events.push(Event::ReasoningMessageStart {
                message_id: id.clone(),
                role: "reasoning",
                metadata: Metadata {
                    foundry: Author { agent },
                },
            });
            id
        });
        let message_id = id.clone();
        events.push(Event::ReasoningMessageContent { message_id, delta });
    }

    fn end_reasoning(&mut self, events: &mut Vec<Event>) {
        if let Some(message_id) = self.reasoning.take() {
            events.push(Event::ReasoningMessageEnd {
                message_id: message_id.clone(),
            });
            events.push(Event::ReasoningEnd { message_id });
        }
    }

    fn end_reply(&mut self, events: &mut Vec<Event>) {
        self.end_reasoning(events);
        if std::mem::take(&mut self.is_writing) {
            let message_id = self.reply();
            events.push(Event::TextMessageEnd { message_id });
        }
    }
}

impl<'a> Translator<'a> {
    pub(super) fn new(disclosure: &'a Disclosure, announced: Vec<OpenCall>) -> Self {
        Self {
            disclosure,
            members: BTreeMap::new(),
            announced,
            calls: HashMap::new(),
            events: Vec::new(),
        }
    }

    /// The events that `event` comes to. How the run ends is not among them.
    pub(super) fn translate(&mut self, event: runtime::Event) -> std::vec::Drain<'_, Event> {
        let source = event.source;
        match event.kind {
            EventKind::AgentStarted | EventKind::StepStarted => self.start(&source),
            EventKind::AgentFinished {
                status,
                duration,
                usage,
                ..
            } => self.finish(source, status, duration, usage),
            EventKind::StepFinished {
                status, duration, ..
            }
            | EventKind::Reduced {
                status, duration, ..
            } => self.finish(source, status, duration, Usage::default()),
            EventKind::ToolCallStarted {
                id,
                tool,
                arguments,
                ..
            } => {
                let shown_id = self.start_call(&source, &tool, &arguments);
                self.calls.insert(id, shown_id);
            }
            EventKind::ToolCallFinished {
                id,
                content,
                is_error,
                duration,
                ..
            } => self.finish_call(&id, &content, is_error, duration),
            EventKind::Handoff { to, reason, .. } => {
                let reason = reason.filter(|_| self.disclosure.shows(ToolDetail::Arguments));
                let value = json!({ "from": source, "to": to, "reason": reason });
                self.events.push(Event::custom("foundry.handoff", value));
            }
            EventKind::Custom { name, data, .. } if self.disclosure.reports.contains(&name) => {
                self.events.push(Event::Custom { name, value: data });
            }
            kind => self.follow_reply(source, kind),
        }
        self.events.drain(..)
    }

    /// Ends what a run that broke off has left open.
    pub(super) fn close(mut self) -> Vec<Event> {
        while let Some(name) = self.members.keys().next().cloned() {
            self.finish(
                name,
                StageStatus::Cancelled,
                Duration::ZERO,
                Usage::default(),
            );
        }
        self.events
    }

    fn follow_reply(&mut self, source: String, kind: EventKind) {
        let Some(member) = self.members.get_mut(&source) else {
            return;
        };
        let events = &mut self.events;
        match kind {
            EventKind::ModelCallStarted { .. } => {
                member.end_reply(events);
                member.reply = None;
            }
            EventKind::TextDelta { text, .. } => member.write(source, text, events),
            EventKind::ReasoningDelta { text, .. } if self.disclosure.reasoning => {
                member.reason(source, text, events);
            }
            EventKind::ModelCallFinished { .. } => member.end_reply(events),
            _ => {}
        }
    }

    fn start(&mut self, name: &str) {
        if !self.members.contains_key(name) {
            self.members.insert(name.to_owned(), Member::default());
            let step_name = name.to_owned();
            self.events.push(Event::StepStarted { step_name });
        }
    }

    fn finish(&mut self, name: String, status: StageStatus, duration: Duration, usage: Usage) {
        // A reducer has no event for its start.
        self.start(&name);
        if let Some(mut member) = self.members.remove(&name) {
            member.end_reply(&mut self.events);
        }
        let foundry = StageEnd {
            status,
            duration_ms: milliseconds(duration),
            usage: usage.into(),
        };
        self.events.push(Event::StepFinished {
            step_name: name,
            metadata: Metadata { foundry },
        });
    }

    fn start_call(&mut self, agent: &str, tool: &str, arguments: &str) -> String {
        let announced = self.announced.iter().position(|open| {
            open.agent == agent && open.call.name == tool && open.call.arguments == arguments
        });
        if let Some(at) = announced {
            return self.announced.remove(at).id;
        }
        let open = OpenCall {
            id: new_id(),

            agent: agent.to_owned(),
            call: runtime::ToolCall::new("", tool, arguments),
        };
        let reply = self.members.get_mut(agent).map(Member::reply);
        self.events.extend(announce(&open, reply, self.disclosure));
        open.id
    }

    fn finish_call(&mut self, key: &str, content: &str, is_error: bool, duration: Duration) {
        let Some(tool_call_id) = self.calls.remove(key) else {
            return;
        };
        let foundry = CallEnd {
            is_error,
            duration_ms: milliseconds(duration),
        };
        self.events.push(Event::ToolCallResult {
            message_id: new_id(),
            tool_call_id,
            role: "tool",
            content: self.disclosure.result(content),
            metadata: Metadata { foundry },
        });
    }
}

pub(super) fn announce(
    open: &OpenCall,
    reply: Option<String>,
    disclosure: &Disclosure,
) -> [Event; 3] {
    let (id, agent) = (|| open.id.clone(), open.agent.clone());
    [
        Event::ToolCallStart {
            tool_call_id: id(),
            tool_call_name: open.call.name.clone(),
            parent_message_id: reply,
            metadata: Metadata {
                foundry: Author { agent },
            },
        },
        Event::ToolCallArgs {
            tool_call_id: id(),
            delta: disclosure.arguments(&open.call.arguments),
        },
        Event::ToolCallEnd { tool_call_id: id() },
    ]
}
