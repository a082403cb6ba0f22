//! What a runner holds, beyond the names in its shape. Coverage is measured against it.

use crate::agent::Agent;
use crate::run::Runner;
use crate::workflow::PlanNode;

impl Runner {
    /// The agents among its own members.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.0.nodes.iter().filter_map(PlanNode::agent)
    }
}

impl Agent {
    /// The agents and workflows that are its tools. What a tool's own code runs is not known.
    pub fn delegates(&self) -> impl Iterator<Item = Runner> {
        self.tools().filter_map(|tool| {
            let plan = tool.spec().delegate.0.as_ref()?.upgrade()?;
            plan.downcast().ok().map(Runner)
        })
    }
}
