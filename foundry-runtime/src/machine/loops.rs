//! Which nodes a graph's `repeat` edges run again.

use std::collections::BTreeMap;

use super::Shape;

/// The nodes on a path from a loop's target to a source of one of its `repeat` edges.
#[derive(Clone, Debug)]
pub(crate) struct LoopBody {
    pub(crate) target: usize,
    /// In ascending order. It has the target.
    pub(crate) nodes: Vec<usize>,
}

impl LoopBody {
    pub(crate) fn contains(&self, node: usize) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }
}

/// One body for each target of `repeat` edges, inner loops before those around them.
pub(crate) fn bodies(shape: &Shape) -> Vec<LoopBody> {
    let mut sources: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (source, node) in shape.nodes.iter().enumerate() {
        for edge in node.edges.iter().filter(|edge| edge.repeat.is_some()) {
            sources.entry(edge.target).or_default().push(source);
        }
    }
    if sources.is_empty() {
        return Vec::new();
    }
    let mut after = vec![Vec::new(); shape.nodes.len()];
    let mut before = after.clone();
    for (source, node) in shape.nodes.iter().enumerate() {
        for edge in node.edges.iter().filter(|edge| edge.repeat.is_none()) {
            after[source].push(edge.target);
            before[edge.target].push(source);
        }
    }
    let body = |(target, sources)| {
        let (downstream, upstream) = (reach(&after, vec![target]), reach(&before, sources));
        let is_inside = |&node: &usize| node == target || (downstream[node] && upstream[node]);
        let nodes = (0..shape.nodes.len()).filter(is_inside).collect();
        LoopBody { target, nodes }
    };
    let mut bodies: Vec<_> = sources.into_iter().map(body).collect();
    bodies.sort_by_key(|body| body.nodes.len());
    bodies
}

fn reach(neighbours: &[Vec<usize>], mut to_visit: Vec<usize>) -> Vec<bool> {
    let mut reached = vec![false; neighbours.len()];
    while let Some(node) = to_visit.pop() {
        if !std::mem::replace(&mut reached[node], true) {
            to_visit.extend(&neighbours[node]);
        }
    }
    reached
}
