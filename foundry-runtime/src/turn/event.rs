//! A run's progress, as one ordered stream.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::chat::{FinishReason, Usage};
use crate::error::{Error, ErrorKind};
use crate::machine::TopologyKind;
use crate::session::{ApprovalRequest, Question, RunResult, StageStatus, StopReason};

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The published name of the workflow, agent, step or reducer that it happened to.
    pub source: String,
    /// The nested runs that it happened in, outermost first. It is empty unless the run was asked
    /// for [`nested_events`](crate::Run::nested_events).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<NestedRun>,
    /// Where in a graph it happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graph: Option<GraphPosition>,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
}

impl Event {
    /// What happened to a whole run.
    pub(crate) fn of_run(runner: &str, path: &[NestedRun], kind: EventKind) -> Self {
        Self {
            source: runner.to_owned(),
            path: path.to_vec(),
            graph: None,
            kind,
        }
    }
}

/// One run inside another, in the [`path`](Event::path) of an event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NestedRun {
    /// Tells it from all others, and stays the same on resume. It starts with the idempotency key of
    /// the call or step that it belongs to.
    pub id: String,
    /// The name of the agent or workflow that runs.
    pub runner: String,
    /// The published name of the member that waits for it.
    pub started_by: String,
    /// It is that member itself, and not a run that the code of a tool or step started.
    pub is_node: bool,
    /// Where in a graph that member stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graph: Option<GraphPosition>,
}

/// Where in a graph an [`Event`] happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GraphPosition {
    /// The graph's name.
    pub graph: String,
    /// The node's published name.
    pub node: String,
    /// The [`Branch`](crate::Branch) that the node is on.
    pub branch: String,
    /// The nodes whose edges led here, by name. On a loop's later pass it is the `repeat` edge's
    /// source. It is empty unless the run was asked for [`nested_events`](crate::Run::nested_events).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub from: Vec<String>,
    /// The label of the edge that led here: its condition's name, or its `when`.
    pub edge_label: Option<String>,
    /// How many nodes were running.
    pub active_branches: usize,
    /// The pass of the innermost loop around the node, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass: Option<u32>,
    /// The index of the item that the node runs for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<usize>,
}

/// The kinds of [`Event`]. A stream ends with `WorkflowFinished` or `WorkflowFailed`, and so do the
/// events of each nested run on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// The run started or was resumed. A single agent's run has this too.
    #[non_exhaustive]
    WorkflowStarted {
        /// What is run.
        topology: TopologyKind,
    },
    /// The run ended or paused.
    #[non_exhaustive]
    WorkflowFinished {
        /// The answer.
        text: String,
        /// Why.
        stop_reason: StopReason,
        /// What the run has used.
        usage: Usage,
    },
    /// The run failed.
    #[non_exhaustive]
    WorkflowFailed {
        /// Why. It is meant for the host, and can quote a tool's or a provider's error.
        error: ErrorKind,
    },
    /// An agent's turn started or was resumed.
    AgentStarted,
    /// An agent's turn ended, in whatever way.
    #[non_exhaustive]
    AgentFinished {
        /// How.
        status: StageStatus,
        /// Its last reply.
        text: String,
        /// What it used.
        usage: Usage,
        /// How long it took.
        duration: Duration,
    },
    /// A step started.
    StepStarted,
    /// A step ended, in whatever way.
    #[non_exhaustive]
    StepFinished {
        /// How.
        status: StageStatus,
        /// How long it took.
        duration: Duration,
    },
    /// A reducer ran, or a node that ran for each item has ended.
    #[non_exhaustive]
    Reduced {
        /// How it ended.
        status: StageStatus,
        /// How many outputs it was given.
        inputs: usize,
        /// How long it took.
        duration: Duration,
    },
    /// A request went to a model.
    #[non_exhaustive]
    ModelCallStarted {
        /// The model.
        model: String,
    },
    /// More of an agent's reply.
    #[non_exhaustive]
    TextDelta {
        /// The new text.
        text: String,
    },
    /// More of a model's visible reasoning.
    #[non_exhaustive]
    ReasoningDelta {
        /// The new text.
        text: String,
    },
    /// A model's reply is whole.
    #[non_exhaustive]
    ModelCallFinished {
        /// What it cost.
        usage: Usage,
        /// Why the model stopped.
        finish_reason: FinishReason,
    },
    /// A tool call is being carried out, or refused.
    #[non_exhaustive]
    ToolCallStarted {
        /// The call's idempotency key, which unlike the provider's id is unique.
        id: String,
        /// The tool's published name.
        tool: String,
        /// The arguments as the model wrote them, or as the host corrected them.
        arguments: String,
    },
    /// A tool call has its result.
    #[non_exhaustive]
    ToolCallFinished {
        /// The same as in `ToolCallStarted`.
        id: String,
        /// The tool's published name.
        tool: String,
        /// What the model reads.
        content: String,
        /// It failed or was denied.
        is_error: bool,
        /// How long it took.
        duration: Duration,
    },
    /// An agent handed the conversation on.
    #[non_exhaustive]
    Handoff {
        /// The agent that has it now.
        to: String,
        /// The reason that the model gave.
        reason: Option<String>,
    },
    /// A tool call waits for approval.
    #[non_exhaustive]
    ApprovalRequested {
        /// What to answer.
        request: ApprovalRequest,
    },
    /// What a middleware or tool [reported](crate::Turn::report).
    #[non_exhaustive]
    Custom {
        /// What it is about.
        name: String,
        /// The details.
        data: Value,
    },
    /// The list that a node runs for is made. Its items start next, and `Reduced` ends the node.
    #[non_exhaustive]
    ItemsListed {
        /// How many it has.
        items: usize,
    },
    /// A tool or step waits for the answer to a question.
    #[non_exhaustive]
    QuestionAsked {
        /// What to answer.
        question: Question,
    },
    /// A model call failed, and is made again, perhaps to a fallback.
    #[non_exhaustive]
    ModelCallRetried {
        /// How long until then.
        wait: Duration,
    },
}

impl EventKind {
    pub(crate) fn ending(ended: &Result<RunResult, Error>) -> Self {
        match ended {
            Ok(result) => Self::WorkflowFinished {
                text: result.text().to_owned(),
                stop_reason: result.stop_reason().clone(),
                usage: result.usage(),
            },
            Err(error) => Self::WorkflowFailed {
                error: error.kind().clone(),
            },
        }
    }
}
