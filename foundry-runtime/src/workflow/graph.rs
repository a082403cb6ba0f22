use std::collections::HashMap;

use super::{Body, Edge, Node, Plan, Workflow, check};
use crate::error::Error;
use crate::machine::{EdgeShape, Join, Routing, TopologyKind};
use crate::problem::{Problem, Problems, Warning};

/// Builds a graph at run time. [`Workflow::graph`] starts one.
#[derive(Clone, Debug)]
#[must_use]
pub struct GraphBuilder {
    name: String,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    joins: Vec<(String, Join)>,
    routings: Vec<(String, Routing)>,
}

impl GraphBuilder {
    pub(super) fn new(name: String, entry: Node) -> Self {
        let (edges, joins, routings) = Default::default();
        Self {
            name,
            nodes: vec![entry],
            edges,
            joins,
            routings,
        }
    }

    /// Adds an agent, a step, a reducer or a whole workflow.
    pub fn node(mut self, node: impl Into<Node>) -> Self {
        self.nodes.push(node.into());
        self
    }

    /// Adds an edge. A node's edges are tried in the order that they are added.
    pub fn edge(mut self, edge: Edge) -> Self {
        self.edges.push(edge);
        self
    }

    /// Sets when `node` starts.
    pub fn join(mut self, node: impl Into<String>, join: Join) -> Self {
        self.joins.push((node.into(), join));
        self
    }

    /// Sets which edges `node` follows.
    pub fn routing(mut self, node: impl Into<String>, routing: Routing) -> Self {
        self.routings.push((node.into(), routing));
        self
    }

    /// Checks the graph.
    ///
    /// # Errors
    /// Names every unknown or repeated name, cycle, and routing that cannot work.
    pub fn build(self) -> Result<Workflow, Error> {
        let routed = self.routings.iter().map(|(node, _)| node);
        let is_leaf = |node: &&String| self.edges.iter().all(|edge| edge.from != **node);
        let idle = routed.filter(is_leaf).map(|node| {
            let graph = &self.name;
            let message =
                format!("`routing` does nothing on `{node}` in `{graph}`, which has no edge");
            let help = "set it on the node that the edges start from";
            Warning::new(Warning::IDLE_SETTING, message, help)
        });
        let idle: Vec<_> = idle.collect();
        let mut plan = self.plan()?.review_nodes();
        idle.into_iter().for_each(|warning| plan.warn(warning));
        Ok(plan.into())
    }

    pub(crate) fn plan(self) -> Result<Plan, Problems> {
        let indices: HashMap<_, _> = self
            .nodes
            .iter()
            .map(|node| node.body.name().to_owned())
            .zip(0..)
            .collect();
        let mut plan = Plan::new(TopologyKind::Graph, self.name, self.nodes);
        let mut problems = Problems::default();
        let mut find = |name: String| {
            let found = indices.get(&name).copied();
            let known = indices.keys().map(String::as_str);
            problems.take(found.ok_or_else(|| Problem::UnknownName(name).among(known)))
        };
        for (node, join) in self.joins {
            find(node)
                .into_iter()
                .for_each(|node| plan.node_mut(node).join = join);
        }
        for (node, routing) in self.routings {
            find(node)
                .into_iter()
                .for_each(|node| plan.node_mut(node).routing = routing);
        }
        for Edge {
            from,
            to,
            shape,
            mut route,
        } in self.edges
        {
            let (Some(from), Some(target)) = (find(from), find(to)) else {
                continue;
            };
            if plan.shape.nodes[from].routing == Routing::LlmChoice && route.when.is_empty() {
                route.when = match &plan.nodes[target].body {
                    _ if shape.otherwise => "None of the others fits.".to_owned(),
                    Body::Agent(agent) => agent.description().to_owned(),
                    _ => String::new(),
                };
            }
            plan.node_mut(from)
                .edges
                .push(EdgeShape { target, ..shape });
            plan.nodes[from].routes.push(route);
        }
        check::plan(&plan, problems)?;
        Ok(plan)
    }
}
