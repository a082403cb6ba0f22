use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Shape;
use super::graph::Graph;
use super::turns::Turns;

/// One agent turn, step or reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// Unique within a run: the node's index in a sequence or graph, else the turn's number.
    pub id: usize,
    /// An index into [`Shape::nodes`].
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

/// Says who runs next, given the outcomes so far. The same outcomes in the same order always give
/// the same commands.
#[derive(Clone, Debug)]
pub struct Machine {
    shape: Arc<Shape>,
    state: State,
    commands: Vec<Command>,
    verdict: Option<Verdict>,
}

#[derive(Clone, Debug)]
enum State {
    Turns(Turns),
    Graph(Graph),
}

impl Machine {
    /// A run that is about to start at the node `entry`.
    ///
    /// # Panics
    /// If `entry`, or an edge's target, is not a node of `shape`.
    pub fn new(shape: Arc<Shape>, entry: usize) -> Self {
        assert!(
            shape.is_consistent(entry),
            "the shape names a node that it does not have"
        );
        let mut commands = Vec::new();
        let state = if shape.kind.is_conversation() {
            State::Turns(Turns::new(entry, &mut commands))
        } else {
            State::Graph(Graph::new(&shape, entry, &mut commands))
        };
        Self {
            shape,
            state,
            commands,
            verdict: None,
        }
    }

    /// Takes in one outcome. That of a task which is not running is ignored.
    pub fn apply(&mut self, outcome: &Outcome) {
        if self.verdict.is_none() {
            self.verdict = match &mut self.state {
                State::Turns(turns) => turns.apply(&self.shape, outcome, &mut self.commands),
                State::Graph(graph) => graph.apply(&self.shape, outcome, &mut self.commands),
            };
        }
    }

    /// The commands that have come up since the last call.
    pub fn take_commands(&mut self) -> impl Iterator<Item = Command> {
        self.commands.drain(..)
    }

    /// The tasks that were started and have neither ended nor been cancelled.
    pub fn running(&self) -> Vec<Task> {
        match (&self.verdict, &self.state) {
            (Some(_), _) => Vec::new(),
            (None, State::Turns(turns)) => vec![turns.current()],
            (None, State::Graph(graph)) => graph.running().collect(),
        }
    }

    /// How the run ended, once it has.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.verdict.as_ref()
    }

    /// A machine that has taken in `outcomes`, with a command to start each task left running.
    pub fn replay(shape: Arc<Shape>, entry: usize, outcomes: &[Outcome]) -> Self {
        let mut machine = Self::new(shape, entry);
        outcomes.iter().for_each(|outcome| machine.apply(outcome));
        machine.commands = machine.running().into_iter().map(Command::Start).collect();
        machine
    }

    pub(crate) fn graph(&self) -> Option<&Graph> {
        match &self.state {
            State::Graph(graph) => Some(graph),
            State::Turns(_) => None,
        }
    }

    /// The nodes that may still run.
    pub(crate) fn unfinished(&self) -> Vec<usize> {
        match (&self.verdict, &self.state) {
            (Some(_), _) => Vec::new(),
            (None, State::Turns(turns)) => turns.unfinished(&self.shape),
            (None, State::Graph(graph)) => graph.unfinished().collect(),
        }
    }

    /// The failed tasks that a resume should try again.
    pub(crate) fn fatal_failures(&self) -> Vec<usize> {
        match (&self.verdict, &self.state) {
            (Some(Verdict::Failed(task)), State::Turns(_)) => vec![*task],
            (Some(Verdict::Failed(_)), State::Graph(graph)) => graph.required_failures().collect(),
            _ => Vec::new(),
        }
    }
}
