//! Loops: starting another pass, and holding the edges that leave until the last one.

use super::{Delivery, Duty, Graph, NEVER, NodeStatus, Pass, Tick};
use crate::machine::loops::{self, LoopBody};
use crate::machine::{Command, EdgeStatus, Shape, Task};

/// What makes an edge a `repeat` edge.
#[derive(Clone, Copy, Debug)]
pub(super) struct Repeat {
    /// An index into the graph's loops.
    of_loop: usize,
    bound: u32,
    taken: u32,
}

impl Repeat {
    pub(super) fn is_spent(self) -> bool {
        self.taken >= self.bound
    }
}

#[derive(Clone, Debug)]
pub(super) struct Loop {
    pub(super) body: LoopBody,
    pub(super) repeats: Vec<usize>,
    /// The edges that leave the body. The `repeat` edge of a loop around this one is such an edge.
    exits: Vec<usize>,
    /// How many of its `repeat` edges may still be taken in this pass.
    undecided: usize,
    /// Counted from 1, each time that the loop is entered.
    pub(super) pass: u32,
    /// The target's task in the pass before, and what the `repeat` edge delivered.
    pub(super) feedback: Option<(Task, Delivery)>,
    pub(super) ended_at: Tick,
    /// The task whose failure reached a `repeat` edge, so that nobody knows if this pass is the last.
    cause: Option<usize>,
    is_cancelled: bool,
}

impl Loop {
    /// Whether it had run to its end by `tick`. One that failed or was cancelled never does.
    pub(super) fn had_finished(&self, tick: Tick) -> bool {
        self.ended_at <= tick && self.cause.is_none() && !self.is_cancelled
    }

    fn open_pass(&mut self, pass: u32, feedback: Option<(Task, Delivery)>) {
        (self.pass, self.feedback) = (pass, feedback);
        (self.undecided, self.ended_at) = (self.repeats.len(), NEVER);
        (self.cause, self.is_cancelled) = (None, false);
    }
}

impl Graph {
    pub(super) fn find_loops(&mut self, shape: &Shape) {
        for (of_loop, body) in loops::bodies(shape).into_iter().enumerate() {
            let (mut repeats, mut exits) = (Vec::new(), Vec::new());
            for &node in &body.nodes {
                self.nodes[node].loops.push(of_loop);
                let outgoing = self.nodes[node].outgoing.clone();
                for (index, edge) in outgoing.zip(&shape.nodes[node].edges) {
                    if let Some(bound) = edge.repeat.filter(|_| edge.target == body.target) {
                        self.edges[index].repeat = Some(Repeat {
                            of_loop,
                            bound,
                            taken: 0,
                        });
                        repeats.push(index);
                    } else if !body.contains(edge.target) {
                        exits.push(index);
                    }
                }
            }
            self.loops.push(Loop {
                body,
                undecided: repeats.len(),
                repeats,
                exits,
                pass: 1,
                feedback: None,
                ended_at: NEVER,
                cause: None,
                is_cancelled: false,
            });
        }
    }

    /// The loops around `inside` that do not hold `outside`, innermost first.
    pub(super) fn loops_between(
        &self,
        inside: usize,
        outside: usize,
    ) -> impl Iterator<Item = usize> {
        let around = self.nodes[inside].loops.iter().copied();
        around.filter(move |&index| !self.loops[index].body.contains(outside))
    }

    pub(super) fn leaves_open_loop(&self, edge: usize) -> bool {
        let edge = &self.edges[edge];
        self.loops_between(edge.source, edge.target)
            .any(|index| self.loops[index].ended_at == NEVER)
    }

    /// The task that failed a loop which `edge` leaves. Such a loop has no last pass to deliver.
    pub(super) fn failure_of_left_loop(&self, edge: usize) -> Option<usize> {
        let edge = &self.edges[edge];
        self.loops_between(edge.source, edge.target)
            .find_map(|index| self.loops[index].cause)
    }

    pub(super) fn can_repeat(&self, edge: usize) -> bool {
        let edge = &self.edges[edge];
        edge.status == EdgeStatus::Pending && edge.repeat.is_some_and(|repeat| !repeat.is_spent())
    }

    /// Notes that a `repeat` edge was not taken. The last such edge ends the loop.
    pub(super) fn close_repeat(
        &mut self,
        Repeat { of_loop, .. }: Repeat,
        status: EdgeStatus,
        cause: Option<usize>,
    ) {
        let this = &mut self.loops[of_loop];
        match status {
            EdgeStatus::Failed => this.cause = this.cause.or(cause),
            EdgeStatus::Cancelled => this.is_cancelled = true,
            _ => {}
        }
        this.undecided = this.undecided.saturating_sub(1);
        if this.undecided > 0 {
            return;
        }
        this.ended_at = self.now;
        for position in 0..this.exits.len() {
            let edge = self.loops[of_loop].exits[position];
            if let Some(status) = self.edges[edge].held {
                self.end_edge(edge, status);
            }
        }
    }

    /// Stops each loop that the cancelled `edge` leaves, if nothing else waits for that loop.
    pub(super) fn cancel_unneeded_loops(&mut self, edge: usize, commands: &mut Vec<Command>) {
        let (source, target) = (self.edges[edge].source, self.edges[edge].target);
        let is_unneeded = |this: &&Loop| {
            let is_cancelled = |&exit: &usize| self.edges[exit].status == EdgeStatus::Cancelled;
            this.exits.iter().all(is_cancelled)
                && !this.body.nodes.iter().any(|&node| self.is_leaf(node))
        };
        let left = self.loops_between(source, target);
        let unneeded = left.map(|index| &self.loops[index]).filter(is_unneeded);
        for repeat in unneeded
            .flat_map(|this| this.repeats.clone())
            .collect::<Vec<_>>()
        {
            self.cancel_edge(repeat, commands);
        }
    }

    /// Takes the `repeat` edge `taken`, whose source has just completed.
    pub(super) fn repeat(&mut self, taken: usize, commands: &mut Vec<Command>) {
        let (source, target) = (self.edges[taken].source, self.edges[taken].target);
        let Some(repeat) = &mut self.edges[taken].repeat else {
            return;
        };
        repeat.taken += 1;
        let of_loop = repeat.of_loop;
        self.nodes[source].pass.status = NodeStatus::Completed;
        for edge in self.nodes[source].outgoing.clone() {
            self.edges[edge].held = Some(match edge == taken {
                true => EdgeStatus::Delivered,
                false => EdgeStatus::Skipped,
            });
        }
        let feedback = (self.task(target, Duty::Whole), self.delivery(taken));
        let required = self.nodes[target].pass.required;
        for position in 0..self.loops[of_loop].body.nodes.len() {
            self.forget_pass(self.loops[of_loop].body.nodes[position], of_loop, commands);
        }
        for position in 0..self.loops[of_loop].body.nodes.len() {
            self.reset_inner_loop(self.loops[of_loop].body.nodes[position], of_loop);
        }
        let this = &mut self.loops[of_loop];
        this.open_pass(this.pass.saturating_add(1), Some(feedback));
        self.nodes[target].pass.required = required;
        self.start(target);
    }

    /// Cancels what is left of the node's pass, and makes it and its edges wait for the next.
    fn forget_pass(&mut self, index: usize, of_loop: usize, commands: &mut Vec<Command>) {
        self.cancel(index, commands);
        if self.nodes[index].pass.announced {
            let pass = &mut self.nodes[index].pass;
            pass.ended_at = pass.ended_at.min(self.now);
            let mut past = std::mem::take(&mut self.past);
            self.add_views(&mut past, index, EdgeStatus::Cancelled);
            self.past = past;
        }
        let used_ids = self.nodes[index].used_ids + self.ids_in_pass(index);
        let (node, body) = (&mut self.nodes[index], &self.loops[of_loop].body);
        (node.used_ids, node.pass, node.pending_out) = (used_ids, Pass::WAITING, 0);
        node.pending_in = node.incoming.len();
        for edge in &mut self.edges[node.outgoing.clone()] {
            edge.held = None;
            if body.contains(edge.target) {
                edge.status = EdgeStatus::Pending;
            }
            node.pending_out += usize::from(edge.status == EdgeStatus::Pending);
        }
    }

    /// Lets the loop that starts at `node`, if one does inside `outer`, be entered afresh.
    fn reset_inner_loop(&mut self, node: usize, outer: usize) {
        let starts_here =
            |&&index: &&usize| index != outer && self.loops[index].body.target == node;
        let Some(&inner) = self.nodes[node].loops.iter().find(starts_here) else {
            return;
        };
        let this = &mut self.loops[inner];
        this.open_pass(1, None);
        for &edge in &this.repeats {
            if let Some(repeat) = &mut self.edges[edge].repeat {
                repeat.taken = 0;
            }
        }
    }
}
