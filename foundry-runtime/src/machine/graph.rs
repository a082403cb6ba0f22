//! Joins, skips, failures and cancellation in a graph. A sequence is a graph that never forks.
//!
//! Every edge changes status once, so a whole run costs time in proportion to the graph.

use std::ops::Range;

use super::{Command, EdgeStatus, Join, Outcome, Shape, Task, TaskEnd, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeStatus {
    Waiting,
    Running,
    Completed,
    Failed,
    Skipped,
    Cancelled,
}

#[derive(Clone, Debug)]
struct Node {
    status: NodeStatus,
    incoming: Vec<usize>,
    outgoing: Range<usize>,
    pending_in: usize,
    pending_out: usize,
    delivered: bool,
    /// A required edge has delivered.
    required: bool,
    /// The task whose failure reached this node.
    cause: Option<usize>,
    /// The driver has been told to start it.
    announced: bool,
}

#[derive(Clone, Debug)]
struct Edge {
    source: usize,
    target: usize,
    optional: bool,
    status: EdgeStatus,
}

#[derive(Clone, Debug)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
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
                status: NodeStatus::Waiting,
                incoming: Vec::new(),
                outgoing: edges.len()..edges.len() + node.edges.len(),
                pending_in: 0,
                pending_out: node.edges.len(),
                delivered: false,
                required: source == entry,
                cause: None,
                announced: false,
            });
            edges.extend(node.edges.iter().map(|edge| Edge {
                source,
                target: edge.target,
                optional: edge.optional,
                status: EdgeStatus::Pending,
            }));
        }
        for (index, edge) in edges.iter().enumerate() {
            nodes[edge.target].incoming.push(index);
            nodes[edge.target].pending_in += 1;
        }
        // Nodes that nothing leads to are skipped at once, so that they block no join.
        let to_visit = (0..nodes.len())
            .filter(|&node| nodes[node].pending_in == 0)
            .collect();
        let mut graph = Self {
            nodes,
            edges,
            running: 0,
            to_visit,
            decided: vec![],
            fatal: None,
        };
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
        let node = outcome.task;
        if self.nodes.get(node)?.status != NodeStatus::Running {
            return None;
        }
        self.running -= 1;
        match &outcome.end {
            TaskEnd::Terminated => {
                self.nodes[node].status = NodeStatus::Completed;
                self.cancel_all(commands);
                return Some(Verdict::Terminated(node));
            }
            TaskEnd::Completed(chosen) => {
                let outgoing = self.nodes[node].outgoing.clone();
                for edge in chosen
                    .iter()
                    .filter_map(|&index| outgoing.clone().nth(index))
                {
                    self.end_edge(edge, EdgeStatus::Delivered);
                }
                self.end_node(node, NodeStatus::Completed, EdgeStatus::Skipped);
            }
            TaskEnd::Failed if self.nodes[node].required => self.fail(node, node),
            TaskEnd::Failed => self.end_node(node, NodeStatus::Failed, EdgeStatus::Skipped),
        }
        self.settle(shape, commands);
        match self.fatal {
            Some(cause) => Some(Verdict::Failed(cause)),
            None => (self.running == 0).then(|| Verdict::Completed(self.answer(shape))),
        }
    }

    /// Spreads ended edges forward, then cancels backward what is no longer needed.
    fn settle(&mut self, shape: &Shape, commands: &mut Vec<Command>) {
        let mut visited = 0;
        while let Some(&node) = self.to_visit.get(visited) {
            self.visit(node, shape.nodes[node].join);
            visited += 1;
        }
        self.to_visit.clear();
        if self.fatal.is_some() {
            return self.cancel_all(commands);
        }
        let mut visited = 0;
        while let Some(&node) = self.decided.get(visited) {
            self.release_inputs(node, commands);
            visited += 1;
        }
        for id in self.decided.drain(..) {
            let node = &mut self.nodes[id];
            if node.status == NodeStatus::Running && !node.announced {
                node.announced = true;
                commands.push(Command::Start(Task { id, node: id }));
            }
        }
    }

    fn visit(&mut self, index: usize, join: Join) {
        let node = &self.nodes[index];
        if node.status != NodeStatus::Waiting {
            return;
        }
        let all_ended = node.pending_in == 0;
        match (join, node.cause) {
            (Join::WaitAny, _) if node.delivered => self.start(index),
            (Join::WaitAll, Some(cause)) => self.fail(index, cause),
            _ if !all_ended => {}
            (_, Some(cause)) => self.fail(index, cause),
            _ if node.delivered => self.start(index),
            _ => self.end_node(index, NodeStatus::Skipped, EdgeStatus::Skipped),
        }
    }

    fn start(&mut self, node: usize) {
        self.nodes[node].status = NodeStatus::Running;
        self.running += 1;
        self.decided.push(node);
    }

    fn fail(&mut self, node: usize, cause: usize) {
        self.nodes[node].cause = Some(cause);
        if self.nodes[node].outgoing.is_empty() {
            self.fatal.get_or_insert(cause);
        }
        self.decided.push(node);
        self.end_node(node, NodeStatus::Failed, EdgeStatus::Failed);
    }

    fn end_node(&mut self, node: usize, status: NodeStatus, remaining_edges: EdgeStatus) {
        self.nodes[node].status = status;
        for edge in self.nodes[node].outgoing.clone() {
            self.end_edge(edge, remaining_edges);
        }
    }

    fn end_edge(&mut self, index: usize, status: EdgeStatus) {
        let edge = &mut self.edges[index];
        if edge.status != EdgeStatus::Pending {
            return;
        }
        edge.status = status;
        self.nodes[edge.source].pending_out -= 1;
        let cause = self.nodes[edge.source].cause;
        let target = &mut self.nodes[edge.target];
        target.pending_in -= 1;
        match status {
            EdgeStatus::Delivered => {
                target.delivered = true;
                target.required |= !edge.optional;
            }
            EdgeStatus::Failed => target.cause = target.cause.or(cause),
            _ => {}
        }
        if status != EdgeStatus::Cancelled {
            self.to_visit.push(edge.target);
        }
    }

    fn release_inputs(&mut self, node: usize, commands: &mut Vec<Command>) {
        for position in 0..self.nodes[node].incoming.len() {
            let edge = self.nodes[node].incoming[position];
            if self.edges[edge].status == EdgeStatus::Pending {
                self.end_edge(edge, EdgeStatus::Cancelled);
                let source = self.edges[edge].source;
                if self.nodes[source].pending_out == 0 {
                    self.cancel(source, commands);
                    self.decided.push(source);
                }
            }
        }
    }

    fn cancel(&mut self, id: usize, commands: &mut Vec<Command>) {
        let node = &mut self.nodes[id];
        if node.status == NodeStatus::Running {
            self.running -= 1;
            if node.announced {
                commands.push(Command::Cancel(Task { id, node: id }));
            }
        }
        node.status = NodeStatus::Cancelled;
    }

    fn cancel_all(&mut self, commands: &mut Vec<Command>) {
        for node in self.unfinished().collect::<Vec<_>>() {
            self.cancel(node, commands);
        }
        (0..self.edges.len()).for_each(|edge| self.end_edge(edge, EdgeStatus::Cancelled));
    }

    fn answer(&self, shape: &Shape) -> Vec<usize> {
        let is_last = |&node: &usize| self.edge_statuses(node).all(|s| s == EdgeStatus::Skipped);
        let mut answer: Vec<_> = self
            .with_status(NodeStatus::Completed)
            .filter(is_last)
            .collect();
        answer.sort_by_key(|&node| &shape.nodes[node].name);
        answer
    }

    fn with_status(&self, status: NodeStatus) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(move |&node| self.nodes[node].status == status)
    }

    pub(super) fn running(&self) -> impl Iterator<Item = Task> {
        self.with_status(NodeStatus::Running)
            .map(|id| Task { id, node: id })
    }

    pub(super) fn unfinished(&self) -> impl Iterator<Item = usize> {
        self.with_status(NodeStatus::Running)
            .chain(self.with_status(NodeStatus::Waiting))
    }

    pub(super) fn required_failures(&self) -> impl Iterator<Item = usize> {
        self.with_status(NodeStatus::Failed)
            .filter(|&node| self.nodes[node].cause == Some(node))
    }

    pub(crate) fn status(&self, node: usize) -> NodeStatus {
        self.nodes[node].status
    }

    pub(crate) fn edge_statuses(&self, node: usize) -> impl Iterator<Item = EdgeStatus> {
        self.edges[self.nodes[node].outgoing.clone()]
            .iter()
            .map(|edge| edge.status)
    }

    /// The edges that delivered to `node`, each as its source and its index among the source's.
    pub(crate) fn deliveries(&self, node: usize) -> impl Iterator<Item = (usize, usize)> {
        let incoming = self.nodes[node]
            .incoming
            .iter()
            .map(|&index| (index, &self.edges[index]));
        incoming
            .filter(|(_, edge)| edge.status == EdgeStatus::Delivered)
            .map(|(index, edge)| (edge.source, index - self.nodes[edge.source].outgoing.start))
    }
}
