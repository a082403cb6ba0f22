use std::sync::Arc;

use super::{Node, Plan, Workflow, check};
use crate::agent::Agent;
use crate::agent::handoff_spec;
use crate::error::Error;
use crate::machine::{EdgeShape, TopologyKind};
use crate::problem::Problems;

/// Builds a handoff workflow at run time. [`Workflow::handoff`] starts one.
#[derive(Clone, Debug)]
#[must_use]
pub struct HandoffBuilder {
    agents: Vec<Agent>,
    edges: Vec<(usize, usize, String)>,
}

impl HandoffBuilder {
    pub(super) fn new(entry: &Agent) -> Self {
        Self {
            agents: vec![entry.clone()],
            edges: Vec::new(),
        }
    }

    /// Lets `from` hand the conversation to `to`, going by the description of `to`.
    pub fn edge(self, from: &Agent, to: &Agent) -> Self {
        self.edge_when(from, to, to.description())
    }

    /// Lets `from` hand the conversation to `to`, and tells it when to.
    pub fn edge_when(mut self, from: &Agent, to: &Agent, when: impl Into<String>) -> Self {
        let edge = (self.member(from), self.member(to), when.into());
        self.edges.push(edge);
        self
    }

    fn member(&mut self, agent: &Agent) -> usize {
        self.agents
            .iter()
            .position(|member| member.is(agent))
            .unwrap_or_else(|| {
                self.agents.push(agent.clone());
                self.agents.len() - 1
            })
    }

    /// Checks the workflow. Cycles are allowed.
    ///
    /// # Errors
    /// Names every repeated name or edge, and each handoff tool whose name is taken or too long.
    pub fn build(self) -> Result<Workflow, Error> {
        Ok(self.plan()?.into())
    }

    pub(crate) fn plan(self) -> Result<Plan, Problems> {
        let name = self.agents[0].name().to_owned();
        let members = self.agents.into_iter().map(Node::from).collect();
        let mut plan = Plan::new(TopologyKind::Handoff, name, members);
        for (from, target, when) in self.edges {
            let spec = handoff_spec(&plan.shape.nodes[target].name, &when);
            plan.nodes[from].handoffs.push(Arc::new(spec));
            let label = Some(when).filter(|when| !when.is_empty());
            plan.node_mut(from).edges.push(EdgeShape {
                target,
                label,
                ..EdgeShape::default()
            });
        }
        check::plan(&plan, Problems::default())?;
        Ok(plan)
    }
}
