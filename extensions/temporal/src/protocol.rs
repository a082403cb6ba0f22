//! Everything that passes through Temporal. These types are in its histories, so they change only
//! in ways that old histories can be read by, and none holds text of the conversation.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foundry_runtime::ErrorKind;
use foundry_runtime::topology::{Outcome, Shape, Task};
use serde::{Deserialize, Serialize};

/// Finds a run in the store.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RunRef {
    pub(crate) owner: String,
    pub(crate) session: String,
    pub(crate) claim: String,
}

pub(crate) fn workflow_id(claim: &str) -> String {
    format!("foundry-{claim}")
}

/// The workflow's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) run: RunRef,
    pub(crate) shape: Arc<Shape>,
    pub(crate) entry: usize,
    /// The store may hold outcomes already.
    pub(crate) is_under_way: bool,
    pub(crate) deadline: Option<SystemTime>,
    pub(crate) heartbeat_timeout: Duration,
}

/// Asks for the outcomes after the first `seen`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Load {
    pub(crate) run: RunRef,
    pub(crate) seen: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub(crate) run: RunRef,
    pub(crate) seen: usize,
    pub(crate) task: Task,
    /// No other task is running, so this one can close the run and save an activity.
    pub(crate) is_alone: bool,
    /// The task had paused, and may or may not have an answer now.
    pub(crate) was_paused: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Close {
    pub(crate) run: RunRef,
    pub(crate) interruption: Option<Interruption>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Interruption {
    Cancelled,
    Deadline,
}

/// What an activity found.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Report {
    Going(Page),
    Ended(Ending),
}

/// A stretch of the log's outcomes.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Page {
    pub(crate) from: usize,
    pub(crate) outcomes: Vec<Outcome>,
    /// How many the log holds.
    pub(crate) total: usize,
    /// The activity's task has no outcome yet: it waits for approval.
    pub(crate) is_paused: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Finished,
    Cancelled,
    /// Another run has the session, or it was deleted.
    Superseded,
    /// With the name of the error's kind. The error is in the store.
    Failed(String),
    /// An error of the store or the deployment, which leaves the run open and is not in the store.
    Refused(ErrorKind),
}

/// The name of an error's variant, without its text.
pub(crate) fn label(error: &ErrorKind) -> String {
    let name = match serde_json::to_value(error) {
        Ok(serde_json::Value::String(name)) => Some(name),
        Ok(serde_json::Value::Object(fields)) => fields.into_iter().next().map(|(name, _)| name),
        _ => None,
    };
    name.unwrap_or_default()
}
