//! Who runs next. Nothing here does I/O, reads a clock or spawns.

mod graph;
pub(crate) mod loops;
mod shape;
mod task;
mod turns;

use std::sync::Arc;

pub use shape::{EdgeShape, Join, NodeKind, NodeShape, Routing, Shape, TopologyKind};
pub use task::{Command, EdgeStatus, Outcome, Task, TaskEnd, Verdict};

pub(crate) use self::graph::{Delivery, Duty, Graph, NodeStatus, TaskView};
use self::turns::Turns;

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

    /// What `task` does for its node, if it is running.
    pub(crate) fn duty(&self, task: Task) -> Option<Duty> {
        match (&self.verdict, &self.state) {
            (Some(_), _) => None,
            (None, State::Turns(turns)) => (turns.current() == task).then_some(Duty::Whole),
            (None, State::Graph(graph)) => graph.duty(task.id),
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
