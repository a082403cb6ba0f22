//! What a driver or a result reads from a graph.

use std::ops::Range;

use super::{Duty, Edge, Graph, NEVER, NodeStatus, Tick};
use crate::machine::{EdgeStatus, Task};

/// An edge that carried an output.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delivery {
    /// The task whose output it is.
    pub(crate) from: Task,
    /// The edge's index among its source's.
    pub(crate) edge: usize,
}

/// What became of a task, or of a node that has none yet.
#[derive(Clone, Debug)]
pub(crate) struct TaskView {
    pub(crate) task: Task,
    pub(crate) duty: Duty,
    pub(crate) status: NodeStatus,
    pub(crate) pass: Option<u32>,
    /// Where [`Views::edges`] has one status for each of the node's edges. An item has none.
    pub(crate) edges: Range<usize>,
    ended_at: Tick,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Views {
    pub(crate) tasks: Vec<TaskView>,
    pub(crate) edges: Vec<EdgeStatus>,
}

/// A loop, as of the last time that it was entered.
pub(crate) struct LoopView {
    pub(crate) target: usize,
    pub(crate) passes: u32,
    /// Each `repeat` edge, with its source's task in the latest pass.
    pub(crate) repeats: Vec<Delivery>,
}

impl Graph {
    pub(crate) fn running(&self) -> impl Iterator<Item = Task> {
        self.with_status(NodeStatus::Running)
            .flat_map(|node| self.tasks_of(node))
    }

    /// The nodes that may still run, in this pass or a later one.
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = usize> {
        let open = self.loops.iter().filter(|this| this.ended_at == NEVER);
        self.with_status(NodeStatus::Running)
            .chain(self.with_status(NodeStatus::Waiting))
            .chain(open.flat_map(|this| this.body.nodes.iter().copied()))
    }

    /// The tasks that failed where a required edge had led.
    pub(crate) fn required_failures(&self) -> impl Iterator<Item = usize> {
        self.with_status(NodeStatus::Failed).filter_map(|node| {
            let cause = self.nodes[node].pass.cause?;
            (cause % self.nodes.len() == node).then_some(cause)
        })
    }

    /// The pass of the innermost loop around `node`, counted from 1.
    pub(crate) fn pass(&self, node: usize) -> Option<u32> {
        Some(self.loops[*self.nodes[node].loops.first()?].pass)
    }

    pub(super) fn delivery(&self, edge: usize) -> Delivery {
        let source = self.edges[edge].source;
        Delivery {
            from: self.task(source, Duty::Whole),
            edge: edge - self.nodes[source].outgoing.start,
        }
    }

    pub(crate) fn deliveries(&self, node: usize) -> impl Iterator<Item = Delivery> {
        let incoming = self.nodes[node].incoming.iter();
        incoming
            .filter(|&&edge| self.edges[edge].status == EdgeStatus::Delivered)
            .map(|&edge| self.delivery(edge))
    }

    /// For a loop's target after the first pass: its own task in the pass before, and what the
    /// `repeat` edge delivered.
    pub(crate) fn feedback(&self, node: usize) -> Option<(Task, Delivery)> {
        let mut around = self.nodes[node].loops.iter().map(|&at| &self.loops[at]);
        around.find(|this| this.body.target == node)?.feedback
    }

    /// The task that has the output of `node`, if that was final when `reader` became ready.
    pub(crate) fn read(&self, reader: usize, node: usize) -> Option<Task> {
        let (ready_at, pass) = (self.nodes[reader].pass.ready_at, &self.nodes[node].pass);
        let mut loops = self.loops_between(node, reader);
        let is_final = pass.status == NodeStatus::Completed
            && pass.ended_at <= ready_at
            && loops.all(|index| self.loops[index].had_finished(ready_at));
        is_final.then(|| self.task(node, Duty::Whole))
    }

    /// The node's `repeat` edges that have reached their bounds, by their indices among its edges.
    pub(crate) fn spent_edges(&self, node: usize) -> impl Iterator<Item = usize> {
        let edges = self.outgoing(node).iter().enumerate();
        edges.filter_map(|(index, edge)| edge.repeat?.is_spent().then_some(index))
    }

    pub(crate) fn loops(&self) -> impl Iterator<Item = LoopView> {
        self.loops.iter().map(|this| {
            let was_entered = self.nodes[this.body.target].pass.announced;
            LoopView {
                target: this.body.target,
                passes: if was_entered { this.pass } else { 0 },
                repeats: this.repeats.iter().map(|&at| self.delivery(at)).collect(),
            }
        })
    }

    /// Every task and node: those that ended, in that order, and then the rest.
    pub(crate) fn views(&self) -> Views {
        let mut views = self.past.clone();
        views.tasks.reserve(self.nodes.len());
        for node in 0..self.nodes.len() {
            self.add_views(&mut views, node, EdgeStatus::Pending);
        }
        views.tasks.sort_by_key(|view| view.ended_at);
        views
    }

    /// Adds the node's items and then the node. An edge that has yet to end is shown as `undecided`.
    pub(super) fn add_views(&self, views: &mut Views, index: usize, undecided: EdgeStatus) {
        let node = &self.nodes[index];
        let view = move |duty, status, ended_at: Tick, edges| TaskView {
            task: self.task(index, duty),
            duty,
            status,
            pass: self.pass(index),
            edges,
            ended_at: ended_at.min(node.pass.ended_at),
        };
        let items = node.pass.items.iter().flat_map(|items| &items.each);
        let items = items.enumerate().map(move |(item, &(status, ended_at))| {
            let is_left = status == NodeStatus::Running && node.pass.status != NodeStatus::Running;
            let status = if is_left {
                NodeStatus::Cancelled
            } else {
                status
            };
            view(Duty::Item(item), status, ended_at, 0..0)
        });
        views.tasks.extend(items);
        let duty = match (node.is_fanned_out, &node.pass.items) {
            (false, _) => Duty::Whole,
            (true, None) => Duty::List,
            (true, Some(_)) => Duty::Gather,
        };
        let status = |edge: &Edge| match edge.status {
            EdgeStatus::Pending => edge.held.unwrap_or(undecided),
            ended => ended,
        };
        let start = views.edges.len();
        views.edges.extend(self.outgoing(index).iter().map(status));
        let edges = start..views.edges.len();
        views.tasks.push(view(duty, node.pass.status, NEVER, edges));
    }
}
