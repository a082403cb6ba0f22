//! One turn of a scenario, and the assertions on it.

use std::fmt;

use serde_json::Value;

use super::calls::{CallOutcome, RecordedCall, record_call};
use crate::error::Error;
use crate::session::{RunResult, StageStatus, StopReason};
use crate::turn::{Event, EventKind};

/// What happened in one turn of a [`Scenario`](super::Scenario).
///
/// An assertion that does not hold panics with the turn's transcript, which is also what `Display`
/// prints. All but [`assert_failed`](Self::assert_failed) also assert that the run did not fail.
#[derive(Clone, Debug)]
#[must_use = "a failed turn goes unnoticed unless something is asserted"]
pub struct Exchange {
    events: Vec<Event>,
    calls: Vec<RecordedCall>,
    ended: Result<RunResult, Error>,
}

impl Exchange {
    pub(super) fn new(events: Vec<Event>, ended: Result<RunResult, Error>) -> Self {
        let calls = events
            .iter()
            .filter_map(|event| record_call(event, &events));
        Self {
            calls: calls.collect(),
            events,
            ended,
        }
    }

    /// The run's result.
    ///
    /// # Panics
    /// If the run failed.
    #[track_caller]
    pub fn result(&self) -> &RunResult {
        match &self.ended {
            Ok(result) => result,
            Err(_) => self.fail(format_args!("the run to succeed")),
        }
    }

    /// Why the run failed, if it did.
    pub fn error(&self) -> Option<&Error> {
        self.ended.as_ref().err()
    }

    /// The turn's events, in order.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The turn's tool calls, in the order that they started. Handoffs are not among them, nor
    /// calls that wait for approval.
    pub fn calls(&self) -> &[RecordedCall] {
        &self.calls
    }

    /// Asserts that the run ended with an answer: it neither failed nor paused.
    #[track_caller]
    pub fn assert_answered(&self) -> &Self {
        let is_paused = *self.result().stop_reason() == StopReason::Paused;
        self.check(!is_paused, format_args!("an answer"))
    }

    /// Asserts that the answer is exactly `text`.
    #[track_caller]
    pub fn assert_text(&self, text: &str) -> &Self {
        let holds = self.assert_answered().result().text() == text;
        self.check(holds, format_args!("the answer {text:?}"))
    }

    /// Asserts that `text` is part of the answer.
    #[track_caller]
    pub fn assert_text_contains(&self, text: &str) -> &Self {
        let holds = self.assert_answered().result().text().contains(text);
        self.check(holds, format_args!("an answer that contains {text:?}"))
    }

    /// Asserts that exactly these agents, steps and reducers started, in this order. A node is named
    /// for each pass and for each item. Branches of a graph may start in any order, so check those
    /// with [`assert_status`](Self::assert_status).
    #[track_caller]
    pub fn assert_path(&self, names: &[&str]) -> &Self {
        use EventKind::{AgentStarted, ItemsListed, Reduced, StepStarted};
        let is_listed = |event: &Event| {
            let mut lists = self
                .events
                .iter()
                .filter(|other| matches!(other.kind, ItemsListed { .. }));
            lists.any(|list| (&list.source, &list.path) == (&event.source, &event.path))
        };
        let starts = |event: &&Event| match event.kind {
            AgentStarted | StepStarted => true,
            Reduced { .. } => !is_listed(event),
            _ => false,
        };
        let path = self.events.iter().filter(starts);
        let path: Vec<_> = path.map(|event| event.source.as_str()).collect();
        self.check(
            path == names,
            format_args!("the path {names:?}, not {path:?}"),
        )
    }

    /// Asserts what became of the member with this published name.
    #[track_caller]
    pub fn assert_status(&self, name: &str, status: StageStatus) -> &Self {
        let actual = self.result().stage(name).map(|stage| stage.status);
        let shown = actual.map_or("absent".to_owned(), |status| format!("{status:?}"));
        self.check(
            actual == Some(status),
            format_args!("`{name}` to be {status:?}, not {shown}"),
        )
    }

    /// Asserts that `from` handed the conversation to `to`.
    #[track_caller]
    pub fn assert_handoff(&self, from: &str, to: &str) -> &Self {
        let holds = self.events.iter().any(|event| {
            event.source == from
                && matches!(&event.kind, EventKind::Handoff { to: next, .. } if next == to)
        });
        self.check(holds, format_args!("a handoff from `{from}` to `{to}`"))
    }

    /// Asserts that a call of `tool` returned a result.
    #[track_caller]
    pub fn assert_called(&self, tool: &str) -> &Self {
        let holds = self.returned(tool).next().is_some();
        self.check(holds, format_args!("a successful call of `{tool}`"))
    }

    /// Asserts that a call of `tool` had these `arguments`, and perhaps more, and returned a result.
    #[track_caller]
    pub fn assert_called_with(&self, tool: &str, arguments: Value) -> &Self {
        let holds = self
            .returned(tool)
            .any(|call| includes(&call.arguments, &arguments));
        self.check(
            holds,
            format_args!("a successful call of `{tool}` with {arguments}"),
        )
    }

    /// Asserts that a call of `tool` failed, and that `text` is part of what the model was told.
    #[track_caller]
    pub fn assert_call_failed(&self, tool: &str, text: &str) -> &Self {
        let holds = self.calls_of(tool).any(|call| match &call.outcome {
            CallOutcome::Failed(content) => error_says(content, text),
            _ => false,
        });
        self.check(
            holds,
            format_args!("a call of `{tool}` to fail with {text:?}"),
        )
    }

    /// Asserts that no call of `tool` was tried. One that was denied, or waits, does not count.
    #[track_caller]
    pub fn assert_not_called(&self, tool: &str) -> &Self {
        let holds = self
            .calls_of(tool)
            .all(|call| call.outcome == CallOutcome::Denied);
        self.check(holds, format_args!("no call of `{tool}`"))
    }

    /// Asserts that the run is paused for the approval of a call of `tool`.
    #[track_caller]
    pub fn assert_waits_for(&self, tool: &str) -> &Self {
        let pending = self.result().pending_approvals();
        let holds = pending.iter().any(|request| request.tool() == tool);
        self.check(holds, format_args!("`{tool}` to wait for approval"))
    }

    /// Asserts that the run is paused for a question, and that `text` is part of that question.
    #[track_caller]
    pub fn assert_asks(&self, text: &str) -> &Self {
        let mut pending = self.result().pending_questions().iter();
        let holds = pending.any(|question| question.text().contains(text));
        self.check(holds, format_args!("a question that contains {text:?}"))
    }

    /// Asserts that the loop which leads back to `target` made this many passes.
    #[track_caller]
    pub fn assert_passes(&self, target: &str, passes: u32) -> &Self {
        let mut loops = self.result().loops().iter();
        let made = loops
            .find(|this| this.target == target)
            .map(|this| this.passes);
        let shown = made.map_or("no loop".to_owned(), |made| made.to_string());
        self.check(
            made == Some(passes),
            format_args!("{passes} passes from `{target}`, not {shown}"),
        )
    }

    /// Asserts that a response of the agent `name` fired a termination condition.
    #[track_caller]
    pub fn assert_terminated_by(&self, name: &str) -> &Self {
        let reason = self.result().stop_reason();
        let holds = matches!(reason, StopReason::Terminated { agent, .. } if agent == name);
        self.check(
            holds,
            format_args!("`{name}` to fire a termination condition"),
        )
    }

    /// Asserts that the run failed, and that `text` is part of the error's message.
    #[track_caller]
    pub fn assert_failed(&self, text: &str) -> &Self {
        if !self
            .error()
            .is_some_and(|error| error.to_string().contains(text))
        {
            self.fail(format_args!("the run to fail with {text:?}"));
        }
        self
    }

    fn calls_of(&self, tool: &str) -> impl Iterator<Item = &RecordedCall> {
        self.calls.iter().filter(move |call| call.tool == tool)
    }

    fn returned(&self, tool: &str) -> impl Iterator<Item = &RecordedCall> {
        self.calls_of(tool)
            .filter(|call| matches!(call.outcome, CallOutcome::Returned(_)))
    }

    #[track_caller]
    fn check(&self, holds: bool, expected: fmt::Arguments<'_>) -> &Self {
        self.result();
        if !holds {
            self.fail(expected);
        }
        self
    }

    #[track_caller]
    fn fail(&self, expected: fmt::Arguments<'_>) -> ! {
        panic!("expected {expected}. The turn went:\n{self}")
    }
}

fn includes(actual: &Value, expected: &Value) -> bool {
    match expected.as_object() {
        Some(fields) => fields
            .iter()
            .all(|(name, value)| actual.get(name) == Some(value)),
        None => actual == expected,
    }
}

/// Looks in the decoded message and suggestion, so that `text` needs no JSON escapes.
fn error_says(content: &str, text: &str) -> bool {
    let result: Value = serde_json::from_str(content).unwrap_or_default();
    let parts = ["message", "suggestion"].map(|key| result["error"][key].as_str());
    parts.into_iter().flatten().any(|part| part.contains(text))
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Event { source, kind, .. } in &self.events {
            let line = match kind {
                EventKind::ToolCallStarted {
                    tool, arguments, ..
                } => format!("calls {tool} {arguments}"),
                EventKind::ToolCallFinished { tool, content, .. } => {
                    format!("gets from {tool}: {content}")
                }
                EventKind::Handoff { to, .. } => format!("hands off to {to}"),
                EventKind::ApprovalRequested { request } => {
                    format!(
                        "asks approval for {} {}",
                        request.tool(),
                        request.arguments()
                    )
                }
                EventKind::QuestionAsked { question } => format!("asks {:?}", question.text()),
                EventKind::AgentFinished { text, .. } if !text.is_empty() => {
                    format!("says {text:?}")
                }
                EventKind::StepFinished { status, .. } | EventKind::Reduced { status, .. } => {
                    format!("ends: {status:?}")
                }
                _ => continue,
            };
            writeln!(f, "  {source} {line}")?;
        }
        let result = self.ended.as_ref().map_or_else(Error::partial_result, Some);
        for stage in result.iter().flat_map(|result| result.stages()) {
            for failure in &stage.tool_failures {
                writeln!(f, "  {} failed: {}", failure.tool, failure.cause)?;
            }
        }
        match &self.ended {
            Ok(result) => write!(f, "  {:?}: {:?}", result.stop_reason(), result.text()),
            Err(error) => write!(f, "  the run failed: {error}"),
        }
    }
}
