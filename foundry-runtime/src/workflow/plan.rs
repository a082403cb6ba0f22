//! A shape, with the code that each of its nodes runs.

use std::sync::Arc;

use super::edge::Route;
use super::{Body, Node, Sees, check};
use crate::agent::Agent;
use crate::limits::{CHAT_TURNS, CONCURRENCY, TRANSFERS};
use crate::machine::{EdgeShape, Join, NodeShape, Routing, Shape, TopologyKind};
use crate::problem::{Problems, Warning};
use crate::spec::ToolSpec;
use crate::termination::TerminationCondition;
use crate::type_key::TypeKey;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) shape: Arc<Shape>,
    /// One for each node of the shape.
    pub(crate) nodes: Vec<PlanNode>,
    pub(crate) conditions: Vec<Arc<dyn TerminationCondition>>,
    pub(crate) restart_at_entry: bool,
    /// Its own, and those of the workflows that stand as nodes.
    pub(crate) warnings: Vec<Warning>,
}

#[derive(Clone, Debug)]
pub(crate) struct PlanNode {
    pub(crate) body: Body,
    pub(crate) sees: Option<Sees>,
    /// One for each edge, in a sequence or graph.
    pub(crate) routes: Vec<Route>,
    /// One for each edge, in a handoff.
    pub(crate) handoffs: Vec<Arc<ToolSpec>>,
}

impl PlanNode {
    pub(crate) fn agent(&self) -> Option<&Agent> {
        match &self.body {
            Body::Agent(agent) => Some(agent),
            _ => None,
        }
    }
}

impl Plan {
    /// A plan without edges. The first member is the entry.
    pub(super) fn new(kind: TopologyKind, name: String, members: Vec<Node>) -> Self {
        let node = |Node { body, .. }: &Node| NodeShape {
            name: body.name().to_owned(),
            kind: body.kind(),
            join: Join::default(),
            routing: Routing::default(),
            edges: Vec::new(),
        };
        let limit = match kind {
            TopologyKind::GroupChat => CHAT_TURNS,
            TopologyKind::Handoff => TRANSFERS,
            _ => 0,
        };
        let nodes = members.iter().map(node).collect();
        let mut warnings = Vec::new();
        for member in &members {
            if let Body::Workflow(nested) = &member.body {
                warnings.extend_from_slice(&nested.plan.warnings);
            }
        }
        let shape = Shape {
            kind,
            name,
            nodes,
            limit,
            max_concurrency: CONCURRENCY,
            share_tool_results: false,
        };
        let node = |Node { body, sees }| PlanNode {
            body,
            sees,
            routes: Vec::new(),
            handoffs: Vec::new(),
        };
        let nodes = members.into_iter().map(node).collect();
        Self {
            shape: Arc::new(shape),
            nodes,
            conditions: Vec::new(),
            restart_at_entry: false,
            warnings,
        }
    }

    pub(crate) fn single(agent: Agent) -> Self {
        Self::new(
            TopologyKind::Agent,
            agent.name().to_owned(),
            vec![agent.into()],
        )
    }

    /// A group chat or a sequence.
    pub(crate) fn in_order(
        kind: TopologyKind,
        name: String,
        members: Vec<Node>,
    ) -> Result<Self, Problems> {
        let mut plan = Self::new(kind, name, members);
        if kind == TopologyKind::Sequence {
            for target in 1..plan.nodes.len() {
                plan.node_mut(target - 1).edges.push(EdgeShape {
                    target,
                    ..EdgeShape::default()
                });
                plan.nodes[target - 1].routes.push(Route::default());
            }
        }
        check::plan(&plan, Problems::default())?;
        Ok(plan)
    }

    pub(super) fn node_mut(&mut self, index: usize) -> &mut NodeShape {
        &mut Arc::make_mut(&mut self.shape).nodes[index]
    }

    /// The types of the values that a run must be given, each once.
    pub(crate) fn needs(&self) -> Vec<TypeKey> {
        let mut all = Vec::new();
        let mut add = |needs: &[TypeKey]| {
            for key in needs {
                if !all.contains(key) {
                    all.push(*key);
                }
            }
        };
        for node in &self.nodes {
            match &node.body {
                Body::Agent(agent) => add(&agent.definition().needs),
                Body::Step(step) => add(&step.needs),
                Body::Workflow(nested) => add(&nested.plan.needs()),
                Body::Reducer(_) => {}
            }
        }
        all
    }

    /// Puts `agent` in the place of the one with its name.
    pub(crate) fn replace_agent(&mut self, agent: &Agent) -> Result<(), Problems> {
        for node in &mut self.nodes {
            match &mut node.body {
                Body::Agent(old) if old.name() == agent.name() => *old = agent.clone(),
                Body::Workflow(nested) => Arc::make_mut(&mut nested.plan).replace_agent(agent)?,
                _ => {}
            }
        }
        check::plan(self, Problems::default())
    }
}
