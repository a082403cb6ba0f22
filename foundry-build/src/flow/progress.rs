//! Whether one node has surely finished when another starts.
//!
//! A reader starts only after a chain of finished nodes has led to it from the entry. So a source has
//! finished if it is on every such chain. It has also finished if the reader's joins wait for it, and
//! skipping it would leave no chain by which the reader could start.
//!
//! `repeat` edges play no part. A pass in which one is taken is cancelled, and what leaves a loop
//! comes from the pass in which none was.

use super::{Flow, Link, Node};
use crate::model::{Join, Routing};

/// How far another node is when a node starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    NotUpstream,
    /// A `wait_any` on the way does not wait for it.
    MayBeRunning,
    /// It may have been skipped, or have failed where that is allowed.
    MayBeSkipped,
    Finished,
}

/// How many edges back [`Flow::is_just_before`] looks.
const NEAR: usize = 16;

impl Link<'_> {
    fn is_required(&self) -> bool {
        self.edge.is_none_or(|edge| edge.is_required)
    }

    fn is_unconditional(&self) -> bool {
        self.edge
            .is_none_or(|edge| edge.condition.is_none() && edge.otherwise.is_none())
    }
}

impl Flow<'_> {
    /// Whether a short chain without joins leads from `source` to `reader`. That settles most
    /// reads without a pass over the whole graph.
    pub(crate) fn is_just_before(&self, source: Node, reader: Node) -> bool {
        let before = |node: &Node| match self.incoming[*node][..] {
            [only] => Some(only.from),
            _ => None,
        };
        std::iter::successors(before(&reader), before)
            .take(NEAR)
            .any(|node| node == source)
    }

    /// The progress of `source` at the start of each node.
    pub(crate) fn progress_of(&self, source: Node) -> Vec<Progress> {
        let upstream = self.spread(source, |_, mut inputs| inputs.any(|is_set| is_set));
        let awaited = self.spread(source, |node, mut inputs| match self.join(node) {
            Join::WaitAll => inputs.any(|is_set| is_set),
            _ => inputs.all(|is_set| is_set),
        });
        let silent = self.silent_with(source);
        let without_source = self.reachable(|node| node != source);
        let without_silent = self.reachable(|node| !silent[node]);
        let progress = (0..self.order.len()).map(|node| {
            if node == source || !upstream[node] {
                Progress::NotUpstream
            } else if !without_source[node] || awaited[node] && !without_silent[node] {
                Progress::Finished
            } else if awaited[node] || without_silent[node] {
                Progress::MayBeSkipped
            } else {
                Progress::MayBeRunning
            }
        });
        progress.collect()
    }

    /// Sets `start`, and then each later node with inputs for which `rule` holds.
    fn spread(
        &self,
        start: Node,
        rule: impl Fn(Node, Box<dyn Iterator<Item = bool> + '_>) -> bool,
    ) -> Vec<bool> {
        let mut set = vec![false; self.order.len()];
        set[start] = true;
        for &node in &self.order[self.rank[start] + 1..] {
            let inputs = self.incoming[node].iter().map(|link| set[link.from]);
            set[node] = !self.incoming[node].is_empty() && rule(node, Box::new(inputs));
        }
        set
    }

    /// The nodes that can start if only those that `may_finish` do.
    fn reachable(&self, may_finish: impl Fn(Node) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.order.len()];
        for &node in &self.order {
            let mut inputs = self.incoming[node].iter();
            reached[node] =
                node == 0 || inputs.any(|link| reached[link.from] && may_finish(link.from));
        }
        reached
    }

    /// The nodes that gave no output, if `source` was skipped or failed where that is allowed.
    fn silent_with(&self, source: Node) -> Vec<bool> {
        let mut silent = vec![false; self.order.len()];
        // Whether a node is silent, and so none of its required inputs can have delivered. A
        // `wait_any` can start on an optional input, and fail, before a required one arrives.
        let mut unfed = silent.clone();
        for &node in self.order[..=self.rank[source]].iter().rev() {
            silent[node] = node == source
                || self.must_take_one(node, |link| link.is_required() && unfed[link.to]);
            unfed[node] = silent[node]
                && (self.join(node) == Join::WaitAll
                    || self.incoming[node].iter().all(Link::is_required));
        }
        silent
    }

    /// Whether `node` can finish without taking an edge, which makes its output part of the answer.
    pub(super) fn may_answer(&self, node: Node) -> bool {
        !self.must_take_one(node, |_| true)
    }

    /// Whether `node`, if it finishes, is sure to take an edge for which `among` holds.
    fn must_take_one(&self, node: Node, among: impl Fn(&Link<'_>) -> bool) -> bool {
        let links = &self.outgoing[node];
        let ty = &self.model.types[self.workflow.members[node]];
        let routing = match links.first() {
            None => return false,
            Some(Link { edge: None, .. }) => Routing::AllMatching,
            Some(_) => self.workflow.routing(self.model, ty),
        };
        if routing == Routing::AllMatching
            && links
                .iter()
                .any(|link| link.is_unconditional() && among(link))
        {
            return true;
        }
        let takes_one = matches!(routing, Routing::ExclusiveChoice | Routing::LlmChoice)
            || links
                .iter()
                .any(|link| link.edge.is_none_or(|edge| edge.condition.is_none()));
        takes_one && links.iter().all(among)
    }

    fn join(&self, node: Node) -> Join {
        match self.incoming[node].len() {
            // With one input there is nothing else to wait for.
            0 | 1 => Join::WaitAll,
            _ => self
                .workflow
                .join(&self.model.types[self.workflow.members[node]]),
        }
    }
}
