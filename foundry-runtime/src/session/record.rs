//! What a session's log holds. These types, and all that they contain, are the stored format.
//!
//! Each variant has named fields, so that it can gain one. A new field needs a default, and an older
//! release must be right to ignore it. Any other change, a new variant included, needs a new version,
//! which `version.rs` must then ask for.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::StopReason;
use super::state::State;
use crate::chat::{FinishReason, Usage};
use crate::error::ErrorKind;
use crate::machine::Shape;
use crate::message::{Message, Source, ToolResult};
use crate::session::{ApprovalAnswer, ApprovalRequest, CallUsage};

/// Microseconds since the Unix epoch.
pub(crate) type Timestamp = u64;

pub(crate) fn now() -> Timestamp {
    let elapsed = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    elapsed.as_micros().try_into().unwrap_or(u64::MAX)
}

pub(crate) fn system_time(at: Timestamp) -> SystemTime {
    UNIX_EPOCH
        .checked_add(Duration::from_micros(at))
        .unwrap_or(UNIX_EPOCH)
}

/// The state that one agent's middleware and tools keep, by key.
pub(crate) type Values = BTreeMap<String, Arc<Value>>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(
    clippy::large_enum_variant,
    reason = "most records are tasks', and none is kept"
)]
pub(crate) enum Record {
    /// Also abandons the run before, if that is unfinished.
    Started {
        nonce: String,
        claim: String,
        /// Left out when it is that of the run before.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        shape: Option<Arc<Shape>>,
        entry: usize,
        input: Vec<Message>,
    },
    Resumed {
        claim: String,
        /// The failed tasks that run again.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        retry: Vec<usize>,
    },
    Task(TaskRecord),
    Answered {
        answers: Vec<ApprovalAnswer>,
    },
    Interrupted {
        error: ErrorKind,
    },
    Finished {
        reason: StopReason,
        answer: Vec<usize>,
    },
    Injected {
        message: Message,
    },
    StateSet {
        agent: String,
        key: String,
        value: Arc<Value>,
    },
    Snapshot(Box<State>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TaskRecord {
    pub(crate) id: usize,
    pub(crate) node: usize,
    pub(crate) started_at: Timestamp,
    pub(crate) change: Change,
    #[serde(default, skip_serializing_if = "Effects::is_empty")]
    pub(crate) effects: Effects,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Replied {
        message: Message,
        finish_reason: FinishReason,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        handoff: Option<Handoff>,
    },
    ToolFinished {
        call: usize,
        result: ToolResult,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<String>,
        /// Middleware approved the call, in the host's place.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        by_rule: bool,
    },
    /// Holds every request that the task now waits for.
    Paused {
        approvals: Vec<Approval>,
    },
    /// The waiting messages join the task's.
    Drained {},
    Repair {
        message: Message,
    },
    Continued {
        messages: Vec<Message>,
    },
    Restarted {
        messages: Vec<Message>,
    },
    Completed {
        /// Left out when it is the last reply's text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        output: Option<Arc<str>>,
        /// The output is a string, even if it reads as JSON.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_string: bool,
        /// The output is free of whatever the task was exposed to.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        quarantined: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        edges: Vec<usize>,
        /// The `repeat` edges that only their bounds kept from being taken.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        spent: Vec<usize>,
        /// Left out when the task simply ended.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<StopReason>,
    },
    Failed {
        error: ErrorKind,
    },
    /// Ends the task that makes the list which its node runs for.
    Listed {
        list: List,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct List {
    pub(crate) items: Vec<Arc<Value>>,
    /// Each item is a [`Message`], which an agent is given whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) of_messages: bool,
}

pub(crate) struct ListItem {
    pub(crate) value: Arc<Value>,
    pub(crate) is_message: bool,
    pub(crate) exposed_by: Option<Source>,
}

impl List {
    pub(crate) fn item(&self, index: usize, exposed_by: Option<Source>) -> Option<ListItem> {
        Some(ListItem {
            value: Arc::clone(self.items.get(index)?),
            is_message: self.of_messages,
            exposed_by,
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Handoff {
    pub(crate) edge: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

/// What tools and middleware changed since the task's last record. It commits with the next.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Effects {
    #[serde(skip_serializing_if = "is_unused")]
    pub(crate) usage: Usage,
    /// The task's own part of `usage`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) calls: Vec<CallUsage>,
    /// The part that was used in each child session, which a resume must not count again.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) nested_calls: BTreeMap<String, Vec<CallUsage>>,
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub(crate) values: Values,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) injected: Vec<Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) history: Option<HistoryEdit>,
    /// Untrusted text from this source has reached the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) exposed_by: Option<Source>,
}

fn is_unused(usage: &Usage) -> bool {
    *usage == Usage::default()
}

impl Effects {
    /// Drops all but the tokens, which were used whatever became of the rest.
    pub(crate) fn only_usage(self) -> Self {
        Self {
            usage: self.usage,
            calls: self.calls,
            nested_calls: self.nested_calls,
            ..Self::default()
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        is_unused(&self.usage)
            && self.calls.is_empty()
            && self.nested_calls.is_empty()
            && self.values.is_empty()
            && self.injected.is_empty()
            && self.history.is_none()
            && self.exposed_by.is_none()
    }
}

/// A new history for one agent, in terms of the one before, so that the log stays linear.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct HistoryEdit {
    /// How much of the transcript the history before covered.
    pub(crate) through: usize,
    pub(crate) pieces: Vec<Piece>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Piece {
    Keep(Range<usize>),
    New(Message),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub(crate) request: ApprovalRequest,
    /// The call in the open batch that waits, or none for a step.
    pub(crate) call: Option<usize>,
    pub(crate) subject: Subject,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) by_call_id: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<ApprovalAnswer>,
}

impl Approval {
    pub(crate) fn new(request: ApprovalRequest, call: Option<usize>, subject: Subject) -> Self {
        Self {
            request,
            call,
            subject,
            by_call_id: false,
            answer: None,
        }
    }

    pub(crate) fn is_approved(&self) -> bool {
        self.answer
            .as_ref()
            .is_some_and(ApprovalAnswer::is_approved)
    }

    /// The arguments that the tool gets, if it runs.
    pub(super) fn arguments(&self) -> &Value {
        let corrected = self.answer.as_ref().and_then(ApprovalAnswer::arguments);
        corrected.unwrap_or(self.request.arguments())
    }

    pub(crate) fn forwards(&self, call: Option<usize>, request: &ApprovalRequest) -> bool {
        self.call == call
            && matches!(&self.subject, Subject::Forwarded { id } if id == request.id())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Subject {
    /// The call itself, with the schema that its tool had. An unknown tool has none.
    Call { schema: Option<Value> },
    /// The request with this id, which the call or step passed up.
    Forwarded { id: String },
    /// The call's or step's own question. It is known by `key` or else by its text, and by how many
    /// of the same were asked before it.
    Question {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
        nth: usize,
    },
}
