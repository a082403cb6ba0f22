//! What each member did in a run.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ApprovalRequest;
use super::Question;
use super::task_output::{self, TaskOutput};
use crate::chat::{FinishReason, Usage};
use crate::error::{Error, ErrorKind};
use crate::machine::{EdgeStatus, NodeKind};
use crate::message::Message;

/// One agent's turn, one step or one reduction. A graph has one for every node, run or not, and one
/// more for each earlier pass of a loop and for each item.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stage {
    /// The member's published name.
    pub name: String,
    /// What did the work.
    pub kind: NodeKind,
    /// What became of it.
    pub status: StageStatus,
    /// How long after the run's start it started.
    pub started: Duration,
    /// How long it took, pauses included.
    pub duration: Duration,
    /// Its output, or an unfinished agent's last reply.
    pub text: String,
    /// Its edges, or the handoff that it took.
    pub edges: Vec<StageEdge>,
    /// The tokens that it used.
    pub usage: Usage,
    /// An agent's replies and tool results, and what was injected.
    pub messages: Vec<Message>,
    /// Why the model ended its last reply. `Length` means that `text` is cut short.
    pub finish_reason: Option<FinishReason>,
    /// The tool failures that the model was told about, with the causes that it was not.
    pub tool_failures: Vec<ToolFailure>,
    /// Why it failed, unless it was an input that failed.
    pub error: Option<ErrorKind>,
    /// The pass of the innermost loop around it, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass: Option<u32>,
    /// The index of the item that it ran for. The node's own stage follows its items', as a
    /// reduction of their outputs to one array.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<usize>,
    /// The run's pending requests that it waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending_approvals: Vec<ApprovalRequest>,
    /// The run's pending questions that it waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending_questions: Vec<Question>,
    #[serde(skip)]
    pub(super) is_string: bool,
}

impl Stage {
    /// Its output, decoded.
    ///
    /// # Errors
    /// If the output is not a `T`.
    pub fn output<T: DeserializeOwned>(&self) -> Result<T, Error> {
        task_output::decode(&self.name, &self.text, self.is_string)
    }

    pub(super) fn handed_on(&self) -> TaskOutput {
        TaskOutput::new(self.text.as_str().into(), self.is_string)
    }
}

/// What became of a [`Stage`] or a [`Branch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StageStatus {
    /// It produced its output.
    Completed,
    /// It failed, or an input that it needed did.
    Failed,
    /// No edge led to it.
    Skipped,
    /// It was stopped, or never started, because nothing needed it any more.
    Cancelled,
    /// It waits for approval, or for the answer to a question.
    Paused,
    /// It runs, or goes on, when the run does.
    Pending,
}

/// One outgoing edge of a [`Stage`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StageEdge {
    /// The published name of the member that it leads to.
    pub target: String,
    /// What became of it.
    pub status: EdgeStatus,
}

/// A tool call that failed without ending the turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolFailure {
    /// The tool's published name.
    pub tool: String,
    /// The error, with all its sources.
    pub cause: String,
}

/// A stretch of a graph, from one fork or join to the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Branch {
    /// The published name of its first node.
    pub name: String,
    /// Its nodes, in order.
    pub nodes: Vec<String>,
    /// That of its first node that did not complete. A skip counts only for the first node.
    pub status: StageStatus,
    /// The time that its nodes took.
    pub duration: Duration,
    /// The tokens that they used.
    pub usage: Usage,
}

/// How a loop went, the last time that it was entered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Loop {
    /// The published name of the node that its `repeat` edges lead back to.
    pub target: String,
    /// How many passes started. It is 0 if the loop was never entered.
    pub passes: u32,
    /// Another pass was asked for, and the bound refused it. Under `llm_choice`, which is not asked
    /// about a spent edge, it says that an edge was spent.
    pub hit_bound: bool,
}
