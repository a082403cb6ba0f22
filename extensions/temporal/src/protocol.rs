//! Everything that passes through Temporal. These types are in its histories, so they change only
//! in ways that old histories can be read by, and none holds text of the conversation.

use std::ops::Not;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foundry_runtime::ErrorKind;
use foundry_runtime::store::StoreError;
use foundry_runtime::topology::{Outcome, Shape, Task};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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
    pub(crate) shape: Wiring,
    pub(crate) entry: usize,
    /// The store may hold outcomes already.
    pub(crate) is_under_way: bool,
    /// The workflow has continued as new, so the requests of paused tasks are announced already.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) is_continued: bool,
    pub(crate) deadline: Option<SystemTime>,
    pub(crate) heartbeat_timeout: Duration,
}

/// A shape, in a form that no worker takes for one of an earlier version.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Wiring {
    Version1(Arc<Shape>),
    /// A notice, the version and the shape. A worker of the first release would ignore the fields
    /// that it does not know. It cannot read this, so it fails the workflow task, which Temporal
    /// offers to other workers. The notice is for an operator who looks at the input to see why.
    Later(String, u32, Value),
}

impl Wiring {
    /// What the workflow needs of a shape, which is none of its prose.
    pub(crate) fn of(mut shape: Shape) -> Self {
        let edges = shape.nodes.iter_mut().flat_map(|node| &mut node.edges);
        edges.for_each(|edge| edge.label = None);
        match shape.version() {
            1 => Self::Version1(Arc::new(shape)),
            version => {
                let notice = "this topology needs a worker of a later release".to_owned();
                Self::Later(notice, version, json!(shape))
            }
        }
    }

    pub(crate) fn read(&self) -> Result<Arc<Shape>, ErrorKind> {
        let supported = Shape::NEWEST_VERSION;
        let read = match *self {
            Self::Version1(ref shape) => Ok(Arc::clone(shape)),
            Self::Later(_, found, _) if found > supported => {
                Err(StoreError::NewerVersion { found, supported })
            }
            Self::Later(_, _, ref shape) => {
                Arc::deserialize(shape).map_err(|error| StoreError::Corrupt {
                    reason: format!("the workflow's topology cannot be read: {error}"),
                })
            }
        };
        read.map_err(ErrorKind::Store)
    }
}

/// Asks for the outcomes after the first `seen`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Load {
    pub(crate) run: RunRef,
    pub(crate) seen: usize,
    /// Also asks for [`Page::unanswered`].
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) with_unanswered: bool,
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
    /// The activity's task has no outcome yet: it waits for the host.
    pub(crate) is_paused: bool,
    /// The ids of the paused tasks that have no answer yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unanswered: Vec<usize>,
    /// When the first request expires, of those that the activity's task or `unanswered` wait for.
    /// It is no date, because the worker's clock decides, and Temporal's may be ahead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expires_in: Option<Duration>,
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
