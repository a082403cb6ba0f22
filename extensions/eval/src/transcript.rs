//! What was said and done in an attempt, for people to read.

use std::collections::HashMap;
use std::fmt;

use foundry_runtime::{Event, EventKind, StageStatus};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Line {
    pub(crate) who: String,
    /// Such as "calls refund".
    pub(crate) does: String,
    pub(crate) text: String,
    pub(crate) kind: LineKind,
    /// How many nested runs it is in.
    pub(crate) depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LineKind {
    User,
    Reply,
    Action,
    Failure,
    Answer,
}

impl Line {
    pub(crate) fn new(
        kind: LineKind,
        who: &str,
        does: impl Into<String>,
        text: impl Into<String>,
    ) -> Self {
        Self {
            who: who.to_owned(),
            does: does.into(),
            text: text.into(),
            kind,
            depth: 0,
        }
    }

    pub(crate) fn of_user(does: impl Into<String>, text: impl Into<String>) -> Self {
        Self::new(LineKind::User, "user", does, text)
    }

    fn of_event(event: &Event) -> Option<Self> {
        use LineKind::{Action, Failure, Reply};
        use StageStatus::{Completed, Failed};
        let (kind, does, text) = match &event.kind {
            EventKind::AgentFinished {
                status: Completed,
                text,
                ..
            } if !text.is_empty() => (Reply, "says".to_owned(), text.clone()),
            EventKind::StepFinished {
                status: Completed, ..
            }
            | EventKind::Reduced {
                status: Completed, ..
            } => (Action, "completes".to_owned(), String::new()),
            EventKind::AgentFinished { status: Failed, .. }
            | EventKind::StepFinished { status: Failed, .. }
            | EventKind::Reduced { status: Failed, .. } => {
                (Failure, "fails".to_owned(), String::new())
            }
            EventKind::ToolCallStarted {
                tool, arguments, ..
            } => (Action, format!("calls {tool}"), arguments.clone()),
            EventKind::ToolCallFinished {
                tool,
                content,
                is_error,
                ..
            } => (
                if *is_error { Failure } else { Action },
                format!("gets from {tool}"),
                content.clone(),
            ),
            EventKind::Handoff { to, reason, .. } => (
                Action,
                format!("hands off to {to}"),
                reason.clone().unwrap_or_default(),
            ),
            // A nested run's requests are passed up, and would show once for each level.
            EventKind::ApprovalRequested { request, .. } if event.path.is_empty() => (
                Action,
                format!("asks approval for {}", request.tool()),
                request.arguments().to_string(),
            ),
            EventKind::QuestionAsked { question, .. } if event.path.is_empty() => {
                (Action, "asks".to_owned(), question.text().to_owned())
            }
            EventKind::WorkflowFailed { error, .. } => {
                (Failure, "ends".to_owned(), error.to_string())
            }
            _ => return None,
        };
        Some(Self {
            depth: event.path.len(),
            ..Self::new(kind, &event.source, does, text)
        })
    }
}

/// Adds what happened, with any words that a model wrote beside its tool calls.
pub(crate) fn add_events(lines: &mut Vec<Line>, events: &[Event]) {
    let mut writing = HashMap::<_, String>::new();
    for event in events {
        let item = event.graph.as_ref().and_then(|position| position.item);
        let writer = (event.path.last().map(|run| &run.id), &event.source, item);
        match &event.kind {
            EventKind::TextDelta { text, .. } => writing.entry(writer).or_default().push_str(text),
            EventKind::ModelCallStarted { .. } | EventKind::AgentFinished { .. } => {
                drop(writing.remove(&writer))
            }
            EventKind::ToolCallStarted { .. } | EventKind::ApprovalRequested { .. } => {
                lines.extend(writing.remove(&writer).map(|text| Line {
                    depth: event.path.len(),
                    ..Line::new(LineKind::Reply, &event.source, "says", text)
                }));
            }
            _ => {}
        }
        lines.extend(Line::of_event(event));
    }
}

/// Ends a turn with its answer. Where that is what the last agent said, it is not repeated.
pub(crate) fn add_answer(lines: &mut Vec<Line>, runner: &str, text: &str) {
    match lines.last_mut() {
        Some(last) if last.kind == LineKind::Reply && last.text == text => {
            last.kind = LineKind::Answer
        }
        _ => lines.push(Line::new(LineKind::Answer, runner, "answers", text)),
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{} {}",
            "  ".repeat(self.depth.min(16)),
            self.who,
            self.does
        )?;
        match self.text.as_str() {
            "" => Ok(()),
            text => write!(f, ": {text}"),
        }
    }
}
