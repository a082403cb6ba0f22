//! Workflows: agents, steps and reducers, wired in one of four topologies.

mod check;
mod edge;
mod graph;
mod handoff;
mod inputs;
mod middleware;
mod node;
mod plan;
mod step;
mod warnings;

use std::sync::Arc;

pub use edge::Edge;
pub use graph::GraphBuilder;
pub use handoff::HandoffBuilder;
pub use inputs::{Inputs, Item, OutputOf};
pub use node::{Node, Reducer, Sees};
pub use step::Step;

pub(crate) use self::inputs::RunInput;
pub(crate) use self::node::{Body, Nested};
pub(crate) use self::plan::{Plan, PlanNode};
use crate::agent::Agent;
use crate::error::Error;
use crate::machine::{Shape, TopologyKind};
use crate::problem::Warning;
use crate::termination::TerminationCondition;

/// Several members, wired together. It is cheap to clone and holds no conversation.
///
/// Declared workflows come from the generated `Workflows` trait. The constructors here make the
/// same at run time, with the same checks.
#[derive(Clone, Debug)]
pub struct Workflow(pub(crate) Arc<Plan>);

impl Workflow {
    /// Starts a handoff workflow, which is named after its `entry`.
    pub fn handoff(entry: &Agent) -> HandoffBuilder {
        HandoffBuilder::new(entry)
    }

    /// A chat in which `members` speak in turn.
    ///
    /// # Errors
    /// If there are fewer than two, or two have one name.
    pub fn group_chat(
        name: impl Into<String>,
        members: impl IntoIterator<Item = Agent>,
    ) -> Result<Self, Error> {
        let members = members.into_iter().map(Node::from).collect();
        Ok(Plan::in_order(TopologyKind::GroupChat, name.into(), members)?.into())
    }

    /// A pipeline in which each member gets the input and the output of the one before.
    ///
    /// # Errors
    /// If there is no member, one is a reducer, or two have one name.
    pub fn sequence(
        name: impl Into<String>,
        members: impl IntoIterator<Item = impl Into<Node>>,
    ) -> Result<Self, Error> {
        let members = members.into_iter().map(Into::into).collect();
        let plan = Plan::in_order(TopologyKind::Sequence, name.into(), members)?;
        Ok(plan.review_nodes().into())
    }

    /// Starts a graph that begins at `entry`.
    pub fn graph(name: impl Into<String>, entry: impl Into<Node>) -> GraphBuilder {
        GraphBuilder::new(name.into(), entry.into())
    }

    /// Its name. A handoff's is that of its entry agent.
    pub fn name(&self) -> &str {
        &self.0.shape.name
    }

    /// How it is wired.
    pub fn shape(&self) -> &Arc<Shape> {
        &self.0.shape
    }

    /// What it says and cannot do, such as a condition that can never fire.
    pub fn warnings(&self) -> Vec<Warning> {
        Warning::distinct(&self.0.warnings)
    }

    /// Adds a condition that ends the run.
    #[must_use]
    pub fn terminate_when(mut self, condition: impl TerminationCondition) -> Self {
        let plan = Arc::make_mut(&mut self.0);
        if let Some(warning) = plan.dead_condition(&condition) {
            plan.warn(warning);
        }
        plan.conditions.push(Arc::new(condition));
        self
    }

    /// The turns in a group chat: 10 unless set, and at least 1.
    #[must_use]
    pub fn max_iterations(mut self, turns: u32) -> Self {
        if self.takes("max_iterations", &[TopologyKind::GroupChat]) {
            self.shape_mut().limit = turns.max(1);
        }
        self
    }

    /// The most transfers in one run of a handoff: 16 unless set.
    #[must_use]
    pub fn max_transfers(mut self, transfers: u32) -> Self {
        if self.takes("max_transfers", &[TopologyKind::Handoff]) {
            self.shape_mut().limit = transfers;
        }
        self
    }

    /// The most nodes of a graph that run at once: 16 unless set, and at least 1.
    #[must_use]
    pub fn max_concurrency(mut self, nodes: usize) -> Self {
        self.takes("max_concurrency", &[TopologyKind::Graph]);
        self.shape_mut().max_concurrency = nodes.max(1);
        self
    }

    /// Whether the agents of a handoff or group chat see each other's tool results. Off unless set.
    #[must_use]
    pub fn share_tool_results(mut self, share: bool) -> Self {
        if share {
            let conversations = [TopologyKind::Handoff, TopologyKind::GroupChat];
            self.takes("share_tool_results", &conversations);
        }
        self.shape_mut().share_tool_results = share;
        self
    }

    /// Whether each run of a handoff starts at the entry, and not with whoever spoke last in the
    /// session. Off unless set.
    #[must_use]
    pub fn restart_at_entry(mut self, restart: bool) -> Self {
        if restart {
            self.takes("restart_at_entry", &[TopologyKind::Handoff]);
        }
        Arc::make_mut(&mut self.0).restart_at_entry = restart;
        self
    }

    /// Whether it is one of the `kinds` that read `setting`. If not, it warns.
    fn takes(&mut self, setting: &str, kinds: &[TopologyKind]) -> bool {
        let (noun, instead) = match self.0.shape.kind {
            kind if kinds.contains(&kind) => return true,
            // The stand-in for a workflow whose registry is missing fails with that cause.
            TopologyKind::Agent => return false,
            TopologyKind::Handoff => ("handoff", "`max_transfers` bounds a handoff"),
            TopologyKind::GroupChat => ("group chat", "`max_iterations` bounds a group chat"),
            TopologyKind::Sequence => ("sequence", "a sequence runs each member once, in order"),
            TopologyKind::Graph => ("graph", "`repeat` on an edge bounds a graph's loop"),
        };
        let message = format!("`{setting}` does nothing in the {noun} `{}`", self.name());
        let help = format!("remove it: {instead}, and `max_rounds` bounds an agent's turn");
        Arc::make_mut(&mut self.0).warn(Warning::new(Warning::IDLE_SETTING, message, help));
        false
    }

    fn shape_mut(&mut self) -> &mut Shape {
        Arc::make_mut(&mut Arc::make_mut(&mut self.0).shape)
    }
}

impl From<Plan> for Workflow {
    fn from(plan: Plan) -> Self {
        Self(Arc::new(plan))
    }
}
