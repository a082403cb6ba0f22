//! The tool calls of a turn, read from its events.

use serde_json::Value;

use crate::turn::{Event, EventKind};

/// How the agent loop starts the result of a call that was denied.
const DENIAL: &str = r#"{"error":{"message":"The call was not approved."#;

/// A tool call of an [`Exchange`](super::Exchange).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedCall {
    /// The agent that made it.
    pub agent: String,
    /// The tool's published name.
    pub tool: String,
    /// The arguments as the model wrote or the host corrected them, or a string if they are not JSON.
    pub arguments: Value,
    /// What came of it.
    pub outcome: CallOutcome,
}

/// What came of a [`RecordedCall`]. Each text is what the model read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallOutcome {
    /// The tool gave this result.
    Returned(String),
    /// The tool failed, or the call was invalid.
    Failed(String),
    /// It was not approved, so the tool did not run.
    Denied,
    /// The turn ended or paused before it had a result.
    Unfinished,
}

pub(super) fn record_call(event: &Event, all: &[Event]) -> Option<RecordedCall> {
    let EventKind::ToolCallStarted {
        id,
        tool,
        arguments,
    } = &event.kind
    else {
        return None;
    };
    let outcome = all.iter().find_map(|other| match &other.kind {
        EventKind::ToolCallFinished {
            id: finished,
            content,
            is_error,
            ..
        } if finished == id => Some(match is_error {
            false => CallOutcome::Returned(content.clone()),
            true if content.starts_with(DENIAL) => CallOutcome::Denied,
            true => CallOutcome::Failed(content.clone()),
        }),
        _ => None,
    });
    Some(RecordedCall {
        agent: event.source.clone(),
        tool: tool.clone(),
        arguments: serde_json::from_str(arguments).unwrap_or_else(|_| arguments.as_str().into()),
        outcome: outcome.unwrap_or(CallOutcome::Unfinished),
    })
}
