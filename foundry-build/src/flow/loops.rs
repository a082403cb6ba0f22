//! The bodies of a graph's loops.

use super::{Flow, Link, Node};
use std::collections::{BTreeMap, BTreeSet};

/// The `repeat` edges that share a target.
pub(crate) struct Loop<'m> {
    pub(crate) target: Node,
    /// Every node on a path from the target to the source of one of the edges. An edge whose
    /// source is not in it does not lead back.
    pub(crate) body: BTreeSet<Node>,
    pub(crate) repeats: Vec<Link<'m>>,
}

impl Loop<'_> {
    /// The most passes each time that the loop is entered. Each edge has a count of its own.
    pub(crate) fn most_passes(&self) -> u64 {
        let bounds = self
            .repeats
            .iter()
            .filter_map(|link| link.edge?.repeat.as_ref());
        1 + bounds.map(|(times, _)| u64::from(*times)).sum::<u64>()
    }
}

impl<'m> Flow<'m> {
    /// A loop comes before those inside it.
    pub(crate) fn loops(&self) -> Vec<Loop<'m>> {
        let mut by_rank: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for link in &self.repeats {
            by_rank.entry(self.rank[link.to]).or_default().push(*link);
        }
        let loops = by_rank.into_iter().map(|(rank, repeats)| {
            // Going backwards first keeps the search from running on past the loop.
            let mut before = BTreeSet::new();
            let mut work: Vec<_> = repeats.iter().map(|link| link.from).collect();
            while let Some(node) = work.pop() {
                if self.rank[node] >= rank && before.insert(node) {
                    work.extend(self.incoming[node].iter().map(|link| link.from));
                }
            }
            let (target, mut body) = (self.order[rank], BTreeSet::new());
            work.push(target);
            while let Some(node) = work.pop() {
                if before.contains(&node) && body.insert(node) {
                    work.extend(self.outgoing[node].iter().map(|link| link.to));
                }
            }
            Loop {
                target,
                body,
                repeats,
            }
        });
        loops.collect()
    }
}
