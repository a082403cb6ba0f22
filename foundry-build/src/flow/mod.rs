//! What follows from the shape of a sequence or a graph: its loops, and who has finished when.
//! And, across all workflows, where untrusted text can go.

mod channels;
mod exposure;
mod loops;
mod progress;

pub(crate) use exposure::{Exposure, Trail};
pub(crate) use loops::Loop;
pub(crate) use progress::Progress;

use crate::digest::HashMap;
use crate::model::{Edge, Model, TypeId, Workflow, WorkflowKind};

/// An index into a workflow's members, of which the first is the entry.
pub(crate) type Node = usize;

#[derive(Clone, Copy)]
pub(crate) struct Link<'m> {
    pub(crate) from: Node,
    pub(crate) to: Node,
    /// Absent in a sequence.
    pub(crate) edge: Option<&'m Edge>,
}

/// The members that a workflow's entry leads to, and the edges among them.
pub(crate) struct Flow<'m> {
    model: &'m Model,
    workflow: &'m Workflow,
    nodes: HashMap<TypeId, Node>,
    /// For each node, without `repeat` edges.
    pub(crate) incoming: Vec<Vec<Link<'m>>>,
    outgoing: Vec<Vec<Link<'m>>>,
    repeats: Vec<Link<'m>>,
    /// Each node comes after all that are upstream of it.
    order: Vec<Node>,
    /// Each node's place in `order`.
    rank: Vec<usize>,
}

impl<'m> Flow<'m> {
    /// `None` for a conversation, and for a graph with a cycle that has no `repeat` edge.
    pub(crate) fn of(model: &'m Model, workflow: &'m Workflow) -> Option<Self> {
        let count = workflow.members.len();
        let nodes: HashMap<_, _> = workflow.members.iter().copied().zip(0..).collect();
        let mut links = Vec::new();
        for (from, id) in workflow.members.iter().enumerate() {
            match workflow.kind {
                WorkflowKind::Handoff | WorkflowKind::GroupChat => return None,
                WorkflowKind::Sequence => {
                    links.extend((from + 1 < count).then_some(Link {
                        from,
                        to: from + 1,
                        edge: None,
                    }));
                }
                WorkflowKind::Graph => {
                    links.extend(model.types[*id].edges_in(&workflow.name.text).filter_map(
                        |edge| {
                            let to = nodes[&edge.target.declared()?];
                            Some(Link {
                                from,
                                to,
                                edge: Some(edge),
                            })
                        },
                    ));
                }
            }
        }
        let (repeats, forward): (Vec<_>, Vec<_>) = links
            .into_iter()
            .partition(|link| link.edge.is_some_and(|edge| edge.repeat.is_some()));
        let (mut incoming, mut outgoing) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for link in forward {
            incoming[link.to].push(link);
            outgoing[link.from].push(link);
        }

        let mut waiting: Vec<_> = incoming.iter().map(Vec::len).collect();
        let mut order: Vec<_> = (0..count).filter(|node| waiting[*node] == 0).collect();
        let (mut rank, mut done) = (vec![0; count], 0);
        while let Some(&node) = order.get(done) {
            rank[node] = done;
            for link in &outgoing[node] {
                waiting[link.to] -= 1;
                order.extend((waiting[link.to] == 0).then_some(link.to));
            }
            done += 1;
        }
        (done == count).then_some(Self {
            model,
            workflow,
            nodes,
            incoming,
            outgoing,
            repeats,
            order,
            rank,
        })
    }

    pub(crate) fn node(&self, id: TypeId) -> Option<Node> {
        self.nodes.get(&id).copied()
    }

    /// The edge that runs `node` once for each item, if there is one.
    pub(crate) fn each_into(&self, node: Node) -> Option<&'m Edge> {
        let mut edges = self.incoming[node].iter().filter_map(|link| link.edge);
        edges.find(|edge| edge.each.is_some())
    }
}
