//! What a workflow says and cannot do. `foundry-build` finds the same in declarations.

use super::{Body, Plan, PlanNode};
use crate::agent::Agent;
use crate::machine::{Join, NodeShape, Routing, TopologyKind};
use crate::names;
use crate::problem::Warning;
use crate::termination::TerminationCondition;

/// The names of the runtime's own middleware, none of which adds a tool.
const WITHOUT_TOOLS: [&str; 7] = [
    "fallback",
    "retry",
    "session_budget",
    "turn_budget",
    "telemetry",
    "timeout",
    "tool_results",
];

fn may_gain_tools(agent: &Agent) -> bool {
    agent.definition().middleware.iter().any(|middleware| {
        let name = middleware.name().unwrap_or_default();
        middleware.as_redact().is_none() && !WITHOUT_TOOLS.contains(&name)
    })
}

fn tool_names(node: &PlanNode) -> impl Iterator<Item = &str> {
    let own = node.agent().into_iter().flat_map(Agent::tools);
    let handoffs = node.handoffs.iter().map(|spec| &**spec);
    own.map(|tool| tool.spec())
        .chain(handoffs)
        .map(|spec| spec.name.as_str())
}

impl Plan {
    /// Reports `warning`, and keeps it for [`Workflow::warnings`](super::Workflow::warnings).
    pub(crate) fn warn(&mut self, warning: Warning) {
        warning.report();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Visits each condition with its plan, also in the workflows that stand as nodes.
    pub(crate) fn each_condition(&self, visit: &mut impl FnMut(&Self, &dyn TerminationCondition)) {
        for condition in &self.conditions {
            visit(self, &**condition);
        }
        for node in &self.nodes {
            if let Body::Workflow(nested) = &node.body {
                nested.plan.each_condition(visit);
            }
        }
    }

    /// The warning for a condition that no turn of this workflow can fire.
    pub(crate) fn dead_condition(&self, condition: &dyn TerminationCondition) -> Option<Warning> {
        let (cause, help) = self.why_dead(condition)?;
        let (workflow, what) = (&self.shape.name, condition.describe());
        let message = format!("`{workflow}` can never stop on {what}: {cause}");
        Some(Warning::new(Warning::DEAD_CONDITION, message, help))
    }

    fn why_dead(&self, condition: &dyn TerminationCondition) -> Option<(String, String)> {
        let agents = self.nodes.iter().filter_map(PlanNode::agent);
        let speaker = condition.listens_to();
        let is_heard = |agent: &Agent| speaker.is_none_or(|name| name == agent.name());
        if !agents.clone().any(is_heard) {
            return Some(match speaker {
                Some(name) => (
                    format!("`for_agent` names `{name}`, which is none of its agents"),
                    names::guess(name, agents.map(Agent::name)),
                ),
                None => (
                    "conditions see only its own agents' turns, and it has no agent".to_owned(),
                    "put the condition on the nested workflow, or route with an edge".to_owned(),
                ),
            });
        }
        let tool = condition.waits_for_tool()?;
        let heard = || {
            self.nodes
                .iter()
                .filter(|n| n.agent().is_some_and(is_heard))
        };
        let tools: Vec<_> = heard().flat_map(tool_names).collect();
        // What middleware adds is unknown until a turn starts, so there only a slip of one letter counts.
        let is_open = heard().filter_map(PlanNode::agent).any(may_gain_tools);
        if tools.contains(&tool) || is_open && !tools.iter().any(|name| names::is_slip(tool, name))
        {
            return None;
        }
        let cause = match speaker {
            Some(name) => format!("`{name}` has no such tool"),
            None => "none of its agents has such a tool".to_owned(),
        };
        Some((cause, names::guess(tool, tools)))
    }

    /// Warns of the nodes of a sequence or graph that was made at run time. For a declared one the
    /// build has done so, where `#[foundry_allow]` has a say.
    pub(super) fn review_nodes(mut self) -> Self {
        let mut incoming = vec![0_usize; self.nodes.len()];
        let edges = self.shape.nodes.iter().flat_map(|node| &node.edges);
        for edge in edges.filter(|edge| edge.repeat.is_none()) {
            incoming[edge.target] += 1;
        }
        let mut found = Vec::new();
        for (index, (wiring, node)) in self.shape.nodes.iter().zip(&self.nodes).enumerate() {
            found.extend(self.typed_answer(wiring, node));
            let mut idle = |setting: &str, cause: &str, help: &str| {
                let (name, workflow) = (&wiring.name, &self.shape.name);
                let message =
                    format!("`{setting}` does nothing on `{name}` in `{workflow}`, which {cause}");
                found.push(Warning::new(Warning::IDLE_SETTING, message, help));
            };
            if wiring.join == Join::WaitAny && incoming[index] < 2 {
                let help = "set it on the node where the branches meet";
                idle("join", "fewer than two edges lead to", help);
            }
            if node.sees.is_some() && matches!(node.body, Body::Step(_) | Body::Reducer(_)) {
                let help = "remove it: a step names what it reads with `reads`";
                idle("sees", "is not an agent or a workflow", help);
            }
            if matches!(&node.body, Body::Step(step) if step.trust.has_untrusted_input) && index > 0
            {
                let help = "put it on the first member, or mark this step `untrusted`";
                idle("untrusted_input", "is not where a run starts", help);
            }
        }
        if self.shape.kind == TopologyKind::Graph {
            found.extend(self.unreachable());
        }
        found.into_iter().for_each(|warning| self.warn(warning));
        self
    }

    fn unreachable(&self) -> impl Iterator<Item = Warning> {
        let nodes = &self.shape.nodes;
        let (mut is_reached, mut work) = (vec![false; nodes.len()], vec![0]);
        while let Some(index) = work.pop() {
            if !std::mem::replace(&mut is_reached[index], true) {
                work.extend(nodes[index].edges.iter().map(|edge| edge.target));
            }
        }
        let lost = nodes.iter().zip(is_reached).filter(|(_, is)| !is);
        lost.map(|(NodeShape { name, .. }, _)| {
            let graph = &self.shape.name;
            let message = format!("`{name}` cannot be reached from the entry of `{graph}`");
            let help = "add an edge that leads to it, or take it out of the graph";
            Warning::new(Warning::UNREACHABLE, message, help)
        })
    }

    /// A node that takes no edge gives the answer, and that of a typed agent is JSON.
    fn typed_answer(&self, wiring: &NodeShape, node: &PlanNode) -> Option<Warning> {
        let schema = node.agent()?.output_schema()?;
        let edges = wiring.edges.iter().zip(&node.routes);
        let mut forward = edges.filter(|(edge, _)| edge.repeat.is_none()).peekable();
        forward.peek()?;
        // Where the next node gives the same type, ending early gives a proper answer.
        let is_gate = forward.all(|(edge, route)| {
            let next = self.nodes[edge.target].agent();
            route.condition.is_some() && next.and_then(Agent::output_schema) != Some(schema)
        });
        let may_take_none = matches!(
            wiring.routing,
            Routing::FirstMatching | Routing::AllMatching
        ) && !wiring.edges.iter().any(|edge| edge.otherwise);
        (is_gate && may_take_none).then(|| {
            let (name, graph) = (&wiring.name, &self.shape.name);
            let message =
                format!("if no condition of `{name}` holds, its JSON is the answer of `{graph}`");
            let help =
                "add an `otherwise` edge, or route by `ExclusiveChoice` to fail in that case";
            Warning::new(Warning::NO_OTHERWISE, message, help)
        })
    }
}
