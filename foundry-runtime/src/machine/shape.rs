use serde::{Deserialize, Serialize};

use crate::names;

/// How a runner is wired, as plain data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shape {
    /// Which topology it is.
    pub kind: TopologyKind,
    /// The workflow's name, or the agent's.
    pub name: String,
    /// The members. The first is the entry.
    pub nodes: Vec<NodeShape>,
    /// The most turns in a group chat, or transfers in a handoff.
    pub limit: u32,
    /// The most nodes that run at once.
    pub max_concurrency: usize,
    /// Agents see each other's tool results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub share_tool_results: bool,
}

/// One member of a [`Shape`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeShape {
    /// The published name.
    pub name: String,
    /// What does the work.
    pub kind: NodeKind,
    /// When it starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub join: Join,
    /// Which edges it follows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub routing: Routing,
    /// Its edges or handoffs, in the order they are tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<EdgeShape>,
}

/// One edge or handoff of a [`NodeShape`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EdgeShape {
    /// An index into [`Shape::nodes`].
    pub target: usize,
    /// The run can do without what the edge leads to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    /// It is taken when no other is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub otherwise: bool,
    /// Its condition's name, or its `when` text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// It leads back, and is taken at most this many times each time that its loop is entered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u32>,
    /// Its target runs once for each item of a list, which has at most this many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub each: Option<usize>,
}

fn forward_edges(node: &NodeShape) -> impl Iterator<Item = &EdgeShape> {
    node.edges.iter().filter(|edge| edge.repeat.is_none())
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The ways that agents work together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TopologyKind {
    /// One agent alone.
    Agent,
    /// Agents pass the conversation on.
    Handoff,
    /// Agents speak in turn.
    GroupChat,
    /// Each member works on the output of the one before.
    Sequence,
    /// Members start as their inputs arrive.
    Graph,
}

/// What does a node's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NodeKind {
    /// A model with tools.
    Agent,
    /// Plain code.
    Step,
    /// A pure function that merges outputs.
    Reducer,
}

/// When a graph node with several incoming edges starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Join {
    /// When all have ended and at least one delivered.
    #[default]
    WaitAll,
    /// On the first delivery.
    WaitAny,
}

/// Which of its edges a graph node follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Routing {
    /// Every edge that passes.
    #[default]
    AllMatching,
    /// The first that passes.
    FirstMatching,
    /// The only one that passes. Any other number fails the node.
    ExclusiveChoice,
    /// The one that a model picks by its `when` text.
    LlmChoice,
}

impl TopologyKind {
    /// Its members take turns in one shared transcript.
    pub(crate) fn is_conversation(self) -> bool {
        matches!(self, Self::Agent | Self::Handoff | Self::GroupChat)
    }
}

impl Shape {
    /// The newest [`version`](Self::version) that this release can run.
    pub const NEWEST_VERSION: u32 = 2;

    /// The lowest version of the stored format that can hold it: 2 with a loop or a fan-out over a
    /// list, and otherwise 1. An older release would read such a shape, and run it wrongly.
    pub fn version(&self) -> u32 {
        let mut edges = self.nodes.iter().flat_map(|node| &node.edges);
        1 + u32::from(edges.any(|edge| edge.repeat.is_some() || edge.each.is_some()))
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.nodes.iter().position(|node| node.name == name)
    }

    /// Whether every index is in range. A stored shape is checked before it is trusted.
    pub(crate) fn is_consistent(&self, entry: usize) -> bool {
        let mut edges = self.nodes.iter().flat_map(|node| &node.edges);
        entry < self.nodes.len() && edges.all(|edge| edge.target < self.nodes.len())
    }

    /// For each node, the first node of its branch: the stretch between a fork or join and the next.
    pub(crate) fn branch_heads(&self) -> Vec<usize> {
        let mut incoming = vec![0_usize; self.nodes.len()];
        for edge in self.nodes.iter().flat_map(forward_edges) {
            incoming[edge.target] += 1;
        }
        let next = |node: usize| {
            let mut edges = forward_edges(&self.nodes[node]);
            match (edges.next(), edges.next()) {
                (Some(only), None) if incoming[only.target] == 1 => Some(only.target),
                _ => None,
            }
        };
        let mut is_head = vec![true; self.nodes.len()];
        (0..self.nodes.len())
            .filter_map(next)
            .for_each(|node| is_head[node] = false);
        let mut heads: Vec<usize> = (0..self.nodes.len()).collect();
        for head in (0..self.nodes.len()).filter(|&node| is_head[node]) {
            std::iter::successors(next(head), |&node| next(node)).for_each(|n| heads[n] = head);
        }
        heads
    }

    /// How `now` differs from this shape in the `unfinished` nodes, if it does.
    pub(crate) fn difference(&self, now: &Self, unfinished: &[usize]) -> Option<String> {
        if (self.kind, &self.name) != (now.kind, &now.name) {
            let (was, is) = ((self.kind, &self.name), (now.kind, &now.name));
            return Some(format!(
                "it belongs to {:?} `{}`, not {:?} `{}`",
                was.0, was.1, is.0, is.1
            ));
        }
        unfinished.iter().find_map(|&index| {
            let was = &self.nodes[index];
            let name = &was.name;
            let Some(is) = now.position(name).map(|index| &now.nodes[index]) else {
                return Some(format!("`{name}` is gone"));
            };
            let (edges_were, edges_are) = (self.describe_edges(was), now.describe_edges(is));
            if was.kind != is.kind {
                Some(format!(
                    "`{name}` changed from {:?} to {:?}",
                    was.kind, is.kind
                ))
            } else if was.join != is.join {
                Some(format!(
                    "the join of `{name}` changed from {:?} to {:?}",
                    was.join, is.join
                ))
            } else if was.routing != is.routing {
                let (was, is) = (was.routing, is.routing);
                Some(format!(
                    "the routing of `{name}` changed from {was:?} to {is:?}"
                ))
            } else if edges_were != edges_are {
                Some(format!(
                    "the edges of `{name}` changed from {edges_were} to {edges_are}"
                ))
            } else {
                None
            }
        })
    }

    // Labels and bounds are left out: changing one strands nothing.
    fn describe_edges(&self, node: &NodeShape) -> String {
        let edges = node.edges.iter().map(|edge| {
            let optional = if edge.optional { " (optional)" } else { "" };
            let otherwise = if edge.otherwise { " (otherwise)" } else { "" };
            let repeat = edge.repeat.map_or("", |_| " (repeat)");
            let each = edge.each.map_or("", |_| " (each)");
            let target = &self.nodes[edge.target].name;
            format!("{target}{optional}{otherwise}{repeat}{each}")
        });
        names::list(edges.collect::<Vec<_>>().iter().map(String::as_str))
    }
}
