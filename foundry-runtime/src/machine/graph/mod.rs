//! Joins, skips, failures and cancellation in a graph. A sequence is a graph that never forks.
//!
//! Every edge changes status once in each pass, so a run costs time in proportion to its work.

mod passes;
mod tasks;
mod view;

use std::ops::Range;

use self::passes::Loop;
pub(crate) use self::tasks::Duty;
use self::tasks::Items;
use self::view::Views;
pub(crate) use self::view::{Delivery, TaskView};
use super::{Command, EdgeStatus, Join, Outcome, Shape, TaskEnd, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeStatus {
    Waiting,
    Running,
    Completed,
    Failed,
    Skipped,
    Cancelled,
}

/// Counts the outcomes that the graph has taken in.
type Tick = usize;

const NEVER: Tick = Tick::MAX;

#[derive(Clone, Debug)]
struct Node {
    /// Without `repeat` edges, which no join waits for.
    incoming: Vec<usize>,
    outgoing: Range<usize>,
    /// The loops around it, innermost first.
    loops: Vec<usize>,
    /// It runs once for each item of a list.
    is_fanned_out: bool,
    /// How many task ids its earlier passes have used.
    used_ids: usize,
    pending_in: usize,
    pending_out: usize,
    pass: Pass,
}

/// What a new pass of a loop forgets of a node.
#[derive(Clone, Debug)]
struct Pass {
    status: NodeStatus,
    delivered: bool,
    /// A required edge has delivered.
    required: bool,
    /// The task whose failure reached this node.
    cause: Option<usize>,
    /// The driver has been told to start it.
    announced: bool,
    ready_at: Tick,
    ended_at: Tick,
    items: Option<Box<Items>>,
}

impl Pass {
    const WAITING: Self = Self {
        status: NodeStatus::Waiting,
        delivered: false,
        required: false,
        cause: None,
        announced: false,
        ready_at: NEVER,
        ended_at: NEVER,
        items: None,
    };
}

#[derive(Clone, Debug)]
struct Edge {
    source: usize,
    target: usize,
    optional: bool,
    status: EdgeStatus,
    /// The status that it takes once every loop that it leaves has ended.
    held: Option<EdgeStatus>,
    repeat: Option<passes::Repeat>,
}

#[derive(Clone, Debug)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    loops: Vec<Loop>,
    /// The tasks of passes that were repeated.
    past: Views,
    now: Tick,
    /// How many nodes are running.
    running: usize,
    /// Nodes with a newly ended incoming edge.
    to_visit: Vec<usize>,
    /// Nodes that have just stopped waiting for their inputs.
    decided: Vec<usize>,
    /// The cause of the first leaf's failure.
    fatal: Option<usize>,
}

impl Graph {
    pub(super) fn new(shape: &Shape, entry: usize, commands: &mut Vec<Command>) -> Self {
        let mut nodes = Vec::with_capacity(shape.nodes.len());
        let mut edges = Vec::new();
        for (source, node) in shape.nodes.iter().enumerate() {
            nodes.push(Node {
                incoming: Vec::new(),
                outgoing: edges.len()..edges.len() + node.edges.len(),
                loops: Vec::new(),
                is_fanned_out: false,
                used_ids: 0,
                pending_in: 0,
                pending_out: node.edges.len(),
                pass: Pass::WAITING,
            });
            edges.extend(node.edges.iter().map(|edge| Edge {
                source,
                target: edge.target,
                optional: edge.optional,
                status: EdgeStatus::Pending,
                held: None,
                repeat: None,
            }));
        }
        let all_edges = shape.nodes.iter().flat_map(|node| &node.edges).enumerate();
        for (index, edge) in all_edges.filter(|(_, edge)| edge.repeat.is_none()) {
            let target = &mut nodes[edge.target];
            target.incoming.push(index);
            target.pending_in += 1;
            target.is_fanned_out |= edge.each.is_some();
        }
        // Nodes that nothing leads to are skipped at once, so that they block no join.
        let to_visit = (0..nodes.len())
            .filter(|&node| nodes[node].pending_in == 0)
            .collect();
        let mut graph = Self {
            nodes,
            edges,
            loops: Vec::new(),
            past: Views::default(),
            now: 0,
            running: 0,
            to_visit,
            decided: vec![],
            fatal: None,
        };
        graph.find_loops(shape);
        graph.nodes[entry].pass.required = true;
        graph.start(entry);
        graph.settle(shape, commands);
        graph
    }

    pub(super) fn apply(
        &mut self,
        shape: &Shape,
        outcome: &Outcome,
        commands: &mut Vec<Command>,
    ) -> Option<Verdict> {
        let (task, duty) = (outcome.task, self.duty(outcome.task)?);
        let node = task % self.nodes.len();
        self.now += 1;
        if self.advance_items(node, duty, &outcome.end, commands) {
            return None;
        }
        self.running -= 1;
        self.nodes[node].pass.ended_at = self.now;
        match &outcome.end {
            TaskEnd::Terminated => {
                self.nodes[node].pass.status = match duty {
                    Duty::Item(_) => NodeStatus::Cancelled,
                    _ => NodeStatus::Completed,
                };
                self.cancel_all(commands);
                return Some(Verdict::Terminated(task));
            }
            TaskEnd::Completed(chosen) => self.complete(node, chosen, commands),
            _ if self.nodes[node].pass.required => self.fail(node, task),
            _ => self.end_node(node, NodeStatus::Failed, EdgeStatus::Skipped),
        }
        self.settle(shape, commands);
        match self.fatal {
            Some(cause) => Some(Verdict::Failed(cause)),
            None => (self.running == 0).then(|| Verdict::Completed(self.answer(shape))),
        }
    }

    fn complete(&mut self, node: usize, chosen: &[usize], commands: &mut Vec<Command>) {
        let outgoing = self.nodes[node].outgoing.clone();
        let chosen = chosen.iter().filter_map(|&at| outgoing.clone().nth(at));
        if let Some(edge) = chosen.clone().find(|&edge| self.can_repeat(edge)) {
            return self.repeat(edge, commands);
        }
        for edge in chosen {
            if self.edges[edge].repeat.is_none() {
                self.end_edge(edge, EdgeStatus::Delivered);
            }
        }
        self.end_node(node, NodeStatus::Completed, EdgeStatus::Skipped);
    }

    /// Spreads ended edges forward, then cancels backward what is no longer needed.
    fn settle(&mut self, shape: &Shape, commands: &mut Vec<Command>) {
        let mut released = 0;
        // A cancellation can end a loop, whose held edges then spread in turn.
        while !self.to_visit.is_empty() || released < self.decided.len() || self.fatal.is_some() {
            let mut visited = 0;
            while let Some(&node) = self.to_visit.get(visited) {
                self.visit(node, shape.nodes[node].join);
                visited += 1;
            }
            self.to_visit.clear();
            if self.fatal.is_some() {
                return self.cancel_all(commands);
            }
            while let Some(&node) = self.decided.get(released) {
                self.release_inputs(node, commands);
                released += 1;
            }
        }
        for position in 0..self.decided.len() {
            let node = self.decided[position];
            let pass = &mut self.nodes[node].pass;
            if pass.status == NodeStatus::Running && !std::mem::replace(&mut pass.announced, true) {
                commands.extend(self.tasks_of(node).map(Command::Start));
            }
        }
        self.decided.clear();
    }

    fn visit(&mut self, index: usize, join: Join) {
        let Node {
            pass, pending_in, ..
        } = &self.nodes[index];
        if pass.status != NodeStatus::Waiting {
            return;
        }
        match (join, pass.cause) {
            (Join::WaitAny, _) if pass.delivered => self.start(index),
            (Join::WaitAll, Some(cause)) => self.fail(index, cause),
            _ if *pending_in > 0 => {}
            (_, Some(cause)) => self.fail(index, cause),
            _ if pass.delivered => self.start(index),
            _ => self.end_node(index, NodeStatus::Skipped, EdgeStatus::Skipped),
        }
    }

    fn start(&mut self, node: usize) {
        let pass = &mut self.nodes[node].pass;
        (pass.status, pass.ready_at) = (NodeStatus::Running, self.now);
        self.running += 1;
        self.decided.push(node);
    }

    fn fail(&mut self, node: usize, cause: usize) {
        self.nodes[node].pass.cause = Some(cause);
        if self.is_leaf(node) {
            self.fatal.get_or_insert(cause);
        }
        self.decided.push(node);
        self.end_node(node, NodeStatus::Failed, EdgeStatus::Failed);
    }

    fn outgoing(&self, node: usize) -> &[Edge] {
        &self.edges[self.nodes[node].outgoing.clone()]
    }

    fn is_leaf(&self, node: usize) -> bool {
        self.outgoing(node).iter().all(|edge| edge.repeat.is_some())
    }

    fn end_node(&mut self, node: usize, status: NodeStatus, remaining_edges: EdgeStatus) {
        self.nodes[node].pass.status = status;
        for edge in self.nodes[node].outgoing.clone() {
            self.end_edge(edge, remaining_edges);
        }
    }

    fn end_edge(&mut self, index: usize, status: EdgeStatus) {
        if self.edges[index].status != EdgeStatus::Pending {
            return;
        }
        let is_held = self.leaves_open_loop(index);
        let loop_failure = self.failure_of_left_loop(index);
        let edge = &mut self.edges[index];
        let status = match status {
            EdgeStatus::Cancelled => status,
            _ if is_held => {
                edge.held.get_or_insert(status);
                return;
            }
            _ if loop_failure.is_some() => EdgeStatus::Failed,
            _ => edge.held.unwrap_or(status),
        };
        edge.status = status;
        self.nodes[edge.source].pending_out -= 1;
        let cause = loop_failure.or(self.nodes[edge.source].pass.cause);
        if let Some(repeat) = edge.repeat {
            return self.close_repeat(repeat, status, cause);
        }
        let target = &mut self.nodes[edge.target];
        target.pending_in = target.pending_in.saturating_sub(1);
        match status {
            EdgeStatus::Delivered => {
                target.pass.delivered = true;
                target.pass.required |= !edge.optional;
            }
            EdgeStatus::Failed => target.pass.cause = target.pass.cause.or(cause),
            _ => {}
        }
        if status != EdgeStatus::Cancelled {
            self.to_visit.push(edge.target);
        }
    }

    fn release_inputs(&mut self, node: usize, commands: &mut Vec<Command>) {
        for position in 0..self.nodes[node].incoming.len() {
            self.cancel_edge(self.nodes[node].incoming[position], commands);
        }
    }

    /// Withdraws an edge that is still awaited, and the work that was only for it.
    fn cancel_edge(&mut self, edge: usize, commands: &mut Vec<Command>) {
        if self.edges[edge].status != EdgeStatus::Pending {
            return;
        }
        self.end_edge(edge, EdgeStatus::Cancelled);
        let source = self.edges[edge].source;
        if self.nodes[source].pending_out == 0 {
            self.cancel(source, commands);
            self.decided.push(source);
        }
        self.cancel_unneeded_loops(edge, commands);
    }

    fn cancel(&mut self, node: usize, commands: &mut Vec<Command>) {
        let pass = &self.nodes[node].pass;
        match pass.status {
            NodeStatus::Waiting => {}
            NodeStatus::Running => {
                self.running -= 1;
                if pass.announced {
                    commands.extend(self.tasks_of(node).map(Command::Cancel));
                }
            }
            // It has ended, and a loop held its edges.
            _ => return,
        }
        self.nodes[node].pass.status = NodeStatus::Cancelled;
    }

    fn cancel_all(&mut self, commands: &mut Vec<Command>) {
        for status in [NodeStatus::Running, NodeStatus::Waiting] {
            for node in self.with_status(status).collect::<Vec<_>>() {
                self.cancel(node, commands);
            }
        }
        for edge in &mut self.edges {
            if edge.status == EdgeStatus::Pending {
                edge.status = EdgeStatus::Cancelled;
            }
        }
    }

    fn answer(&self, shape: &Shape) -> Vec<usize> {
        let is_skipped = |edge: &Edge| edge.status == EdgeStatus::Skipped;
        let is_last = |&node: &usize| self.outgoing(node).iter().all(is_skipped);
        let mut answer: Vec<_> = self
            .with_status(NodeStatus::Completed)
            .filter(is_last)
            .collect();
        answer.sort_by_key(|&node| &shape.nodes[node].name);
        let id = |node| self.task(node, Duty::Whole).id;
        answer.into_iter().map(id).collect()
    }

    fn with_status(&self, status: NodeStatus) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(move |&node| self.nodes[node].pass.status == status)
    }
}
