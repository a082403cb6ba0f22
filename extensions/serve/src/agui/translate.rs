//! Turns one run's events into the protocol's, and closes whatever it opens.

use std::collections::HashMap;
use std::time::Duration;

use foundry_runtime::topology::{Shape, TopologyKind};
use foundry_runtime::{self as runtime, EventKind, GraphPosition, StageStatus, Usage};
use serde_json::json;

use super::denial::Reasons;
use super::event::{CallEnd, Event, Metadata, Remark, Round, milliseconds};
use super::reply::{Reply, new_id};
use super::shown::OpenCall;
use super::steps::{Steps, Task};
use super::transcript::digest;
use crate::disclosure::{Disclosure, ToolDetail};

pub(super) struct Translator<'a> {
    disclosure: &'a Disclosure,
    pub(super) reasons: Reasons,
    /// The hosted runner's. A nested run has none.
    shape: Option<&'a Shape>,
    /// Whether the agents' replies and reasoning may be shown.
    pub(super) shows_words: bool,
    steps: Steps,
    /// Calls that an earlier run announced. Their results go to the ids that the client has.
    announced: Vec<OpenCall>,
    /// The running calls, by their idempotency keys, which stay on the server.
    calls: HashMap<String, Running>,
    events: Vec<Event>,
}

struct Running {
    /// The client's id for the call.
    id: String,
    /// Its arguments, if they are not those that it was announced with.
    corrected: Option<String>,
}

impl<'a> Translator<'a> {
    pub(super) fn new(
        disclosure: &'a Disclosure,
        reasons: Reasons,
        shape: &'a Shape,
        announced: Vec<OpenCall>,
    ) -> Self {
        Self {
            shape: Some(shape),
            announced,
            ..Self::nested(disclosure, reasons, true)
        }
    }

    pub(super) fn nested(disclosure: &'a Disclosure, reasons: Reasons, shows_words: bool) -> Self {
        Self {
            disclosure,
            reasons,
            shape: None,
            shows_words,
            steps: Steps::default(),
            announced: Vec::new(),
            calls: HashMap::new(),
            events: Vec::new(),
        }
    }

    /// The events that `event` comes to. How the run ends is not among them.
    pub(super) fn translate(&mut self, event: runtime::Event) -> std::vec::Drain<'_, Event> {
        let (node, position) = (event.source, event.graph.as_ref());
        let task = Task {
            node,
            round: Round::at(position),
        };
        match event.kind {
            EventKind::AgentStarted | EventKind::StepStarted => {
                self.follow_edges(&task, position);
                self.steps.start(task, &mut self.events);
            }
            EventKind::ItemsListed { items, .. } => {
                self.follow_edges(&task, position);
                self.steps.start_list(task, Some(items), &mut self.events);
            }
            EventKind::AgentFinished {
                status,
                duration,
                usage,
                text,
                ..
            } => {
                if status == StageStatus::Completed && self.shows_words && text.trim().is_empty() {
                    let reply = self.steps.reply(&task).filter(|reply| reply.is_last);
                    let remark =
                        |it: &mut Reply| Event::remark(it.id(), task.author(), Remark::Empty);
                    self.events.extend(reply.map(remark));
                }
                self.steps
                    .finish(task, status, duration, usage, &mut self.events);
            }
            EventKind::StepFinished {
                status, duration, ..
            } => {
                self.steps
                    .finish(task, status, duration, Usage::default(), &mut self.events);
            }
            EventKind::Reduced {
                status, duration, ..
            } => {
                if !self.steps.is_open(&task) {
                    self.follow_edges(&task, position);
                }
                self.steps
                    .finish(task, status, duration, Usage::default(), &mut self.events);
            }
            EventKind::ToolCallStarted {
                id,
                tool,
                arguments,
                ..
            } => {
                let running = self.start_call(task, &id, &tool, arguments);
                self.calls.insert(id, running);
            }
            EventKind::ToolCallFinished {
                id,
                content,
                is_error,
                duration,
                ..
            } => {
                self.finish_call(&id, &content, is_error, duration);
            }
            EventKind::Handoff { to, reason, .. } => {
                let reason = reason.filter(|_| self.disclosure.shows(ToolDetail::Arguments));
                let value = json!({ "from": task.node, "to": to, "reason": reason });
                self.events.push(Event::custom("foundry.handoff", value));
            }
            EventKind::Custom { name, data, .. } if self.disclosure.reports.contains(&name) => {
                self.events.push(Event::Custom { name, value: data });
            }
            kind => self.follow_reply(task, kind),
        }
        self.events.drain(..)
    }

    /// Ends what a run that paused or broke off has left open.
    pub(super) fn close(mut self) -> Vec<Event> {
        self.steps.close(&mut self.events);
        self.events
    }

    /// The client's id for the running call that started the nested run with this id.
    pub(super) fn call_behind(&self, nested_id: &str) -> Option<&String> {
        let mut keys = nested_id
            .match_indices('-')
            .map(|(end, _)| &nested_id[..end]);
        keys.find_map(|key| Some(&self.calls.get(key)?.id))
    }

    /// Tells of the edges that delivered to a node of a sequence or graph, as it starts.
    fn follow_edges(&mut self, task: &Task, position: Option<&GraphPosition>) {
        let sources = match (position, self.shape) {
            _ if task.round.item.is_some() => return,
            (Some(position), _) => position.from.iter().collect(),
            (None, Some(shape)) if shape.kind == TopologyKind::Sequence => {
                let pair = shape
                    .nodes
                    .windows(2)
                    .find(|pair| pair[1].name == task.node);
                Vec::from_iter(pair.map(|pair| &pair[0].name))
            }
            _ => return,
        };
        let edge = |from| Event::custom("foundry.edge", json!({ "from": from, "to": task.node }));
        self.events.extend(sources.into_iter().map(edge));
    }

    fn follow_reply(&mut self, task: Task, kind: EventKind) {
        let Some(reply) = self.steps.reply(&task) else {
            return;
        };
        let author = task.author();
        let events = &mut self.events;
        match kind {
            EventKind::ModelCallStarted { .. } => {
                // The calls of its earlier reply are over.
                self.announced.retain(|open| open.author != author);
                std::mem::take(reply).end(author, None, events);
            }
            EventKind::ModelCallFinished { finish_reason, .. } => {
                reply.end(author, Some(&finish_reason), events);
            }
            EventKind::ModelCallRetried { wait, .. } => {
                let mut value = json!(author);
                value["waitMs"] = milliseconds(wait).into();
                events.push(Event::custom("foundry.retry", value));
            }
            _ if !self.shows_words => {}
            EventKind::TextDelta { text, .. } => reply.write(author, text, events),
            EventKind::ReasoningDelta { text, .. } if self.disclosure.reasoning => {
                reply.reason(author, text, events);
            }
            _ => {}
        }
    }

    fn start_call(&mut self, task: Task, key: &str, tool: &str, arguments: String) -> Running {
        let reply = self.steps.reply(&task).map(Reply::id);
        let author = task.author();
        // A key ends with the call's place in its reply. Its arguments may have been corrected.
        let index = key.rsplit('-').next().and_then(|index| index.parse().ok());
        let index = index.unwrap_or_default();
        let announced = self.announced.iter().position(|open| {
            open.author == author && open.index == index && open.call.name == tool
        });
        if let Some(at) = announced {
            let OpenCall { id, call, .. } = self.announced.remove(at);
            let corrected = (arguments != call.arguments).then_some(arguments);
            return Running { id, corrected };
        }
        let open = OpenCall {
            // Nothing announces a nested call that runs again, so it comes under the same id.
            id: match self.shape {
                Some(_) => new_id(),
                None => format!("{:016x}", digest(key)),
            },
            author,
            index,
            call: runtime::ToolCall::new("", tool, arguments),
        };
        self.events.extend(announce(&open, reply, self.disclosure));
        Running {
            id: open.id,
            corrected: None,
        }
    }

    fn finish_call(&mut self, key: &str, content: &str, is_error: bool, duration: Duration) {
        let Some(Running { id, corrected }) = self.calls.remove(key) else {
            return;
        };
        let foundry = CallEnd {
            is_error,
            denial: self.reasons.denial(content, is_error, self.disclosure),
            duration_ms: milliseconds(duration),
            corrected_arguments: corrected.map(|text| self.disclosure.arguments(&text)),
        };
        self.events.push(Event::ToolCallResult {
            message_id: new_id(),
            tool_call_id: id,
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
    let id = || open.id.clone();
    [
        Event::ToolCallStart {
            tool_call_id: id(),
            tool_call_name: open.call.name.clone(),
            parent_message_id: reply,
            metadata: Metadata {
                foundry: open.author.clone(),
            },
        },
        Event::ToolCallArgs {
            tool_call_id: id(),
            delta: disclosure.arguments(&open.call.arguments),
        },
        Event::ToolCallEnd { tool_call_id: id() },
    ]
}
