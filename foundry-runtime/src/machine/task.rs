//! What a machine and its driver say to each other.

use serde::{Deserialize, Serialize};

/// One agent turn, step or reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// Unique within a run. In a conversation it is the turn's number. A node that runs once has
    /// its index, and one that runs again, in a loop or for items, has further ids.
    pub id: usize,
    /// An index into [`Shape::nodes`](super::Shape::nodes).
    pub node: usize,
}

/// How a [`Task`] ended. It holds no text, so it is small enough for any history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The [`Task::id`].
    pub task: usize,
    /// How it ended.
    pub end: TaskEnd,
}

impl Outcome {
    /// The outcome of the task with this id.
    pub fn new(task: usize, end: TaskEnd) -> Self {
        Self { task, end }
    }
}

/// The ways that a [`Task`] ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskEnd {
    /// It produced its output, and follows the edges with these indices.
    Completed(Vec<usize>),
    /// Its response fired a termination condition.
    Terminated,
    /// It failed.
    Failed,
    /// It made the list that its node runs for, which has this many items.
    Listed(usize),
}

/// What a driver is to do.
// Exhaustive: a driver that ignored a new command would be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// Run this task, and report its [`Outcome`].
    Start(Task),
    /// Stop this task. Its outcome no longer matters.
    Cancel(Task),
}

/// How a run ended. Each variant holds task ids.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing is left to run. The outputs of these tasks are the answer.
    Completed(Vec<usize>),
    /// This task fired a termination condition.
    Terminated(usize),
    /// This task was a group chat's last turn.
    LastTurn(usize),
    /// This task's failure failed the run.
    Failed(usize),
    /// A handoff asked for one transfer too many.
    TransferLimit,
}

/// What became of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EdgeStatus {
    /// Its source has not ended.
    Pending,
    /// It carried its source's output.
    Delivered,
    /// It was not taken.
    Skipped,
    /// Its source failed.
    Failed,
    /// Its target no longer needed it.
    Cancelled,
}
