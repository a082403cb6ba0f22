//! From a declared topology to its workflow, through the same builders that users have.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::agents::Bindings;
use super::declarations::{
    AgentDecl, ConditionDecl, NodeBody, NodeDecl, TopologyDecl, WorkflowDecl,
};
use crate::agent::Agent;
use crate::machine::TopologyKind;
use crate::problem::{Problem, Problems};
use crate::termination::TerminationCondition;
use crate::type_key::TypeKey;
use crate::workflow::{Body, Plan, Workflow};

/// Builds declared agents, each once, and the workflows that they are in.
pub(super) struct Assembly<'a> {
    bindings: &'a Bindings,
    /// Each with the origin of its registry.
    declarations: HashMap<TypeKey, (&'static str, &'a AgentDecl)>,
    agents: HashMap<TypeKey, Agent>,
}

impl<'a> Assembly<'a> {
    pub(super) fn new(bindings: &'a Bindings) -> Self {
        let mut assembly = Self {
            bindings,
            declarations: HashMap::new(),
            agents: HashMap::new(),
        };
        let declared = assembly.declared_agents();
        assembly.declarations = declared.map(|found| (found.1.key, found)).collect();
        assembly
    }

    /// Every declared agent, with the origin of its registry.
    pub(super) fn declared_agents(
        &self,
    ) -> impl Iterator<Item = (&'static str, &'a AgentDecl)> + use<'a> {
        let registries = self.bindings.toolbox.registries.iter();
        registries.flat_map(|registry| registry.agents.iter().map(|agent| (registry.origin, agent)))
    }

    fn declaration(&self, key: TypeKey) -> Result<(&'static str, &'a AgentDecl), Problem> {
        let found = self.declarations.get(&key).copied();
        found.ok_or_else(|| Problem::NotRegistered(key.name.to_owned()))
    }

    pub(super) fn agent(&mut self, key: TypeKey) -> Result<Agent, Problems> {
        if let Some(agent) = self.agents.get(&key) {
            return Ok(agent.clone());
        }
        let (origin, declaration) = self.declaration(key)?;
        let agent = self
            .bindings
            .agent(&declaration.options, Some((key, origin)))?;
        self.agents.insert(key, agent.clone());
        Ok(agent)
    }

    fn member(&mut self, key: TypeKey) -> Result<Body, Problems> {
        let toolbox = &self.bindings.toolbox;
        match toolbox
            .registries
            .iter()
            .flat_map(|r| &r.steps)
            .find(|step| step.key == key)
        {
            Some(step) => Ok(Body::Step(toolbox.make(step.make)?)),
            None => self.agent(key).map(Body::Agent),
        }
    }

    pub(super) fn workflow(&mut self, declaration: &WorkflowDecl) -> Result<Workflow, Problems> {
        let (name, topology) = (declaration.name, &declaration.topology);
        let keys = self.member_keys(topology);
        let mut problems = Problems::default();
        let members = keys
            .iter()
            .filter_map(|&key| Some((key, problems.take(self.member(key))?)));
        let members: HashMap<_, _> = members.collect();
        let is_chat = matches!(topology, TopologyDecl::GroupChat { .. });
        let agents = keys.iter().filter_map(|&key| self.declaration(key).ok());
        let conditions = agents
            .flat_map(|(_, agent)| &agent.conditions)
            .filter(|condition| {
                (is_chat || !condition.group_chats_only)
                    && condition.workflow.is_none_or(|w| w == name)
            });
        let made = conditions.map(|condition| self.condition(condition));
        let conditions = made
            .filter_map(|condition| problems.take(condition))
            .collect();
        problems.into_result()?;
        let in_order = |kind| {
            Plan::in_order(
                kind,
                name.into(),
                keys.iter().map(|key| members[key].clone().into()).collect(),
            )
        };
        let plan = match topology {
            TopologyDecl::GroupChat { .. } => in_order(TopologyKind::GroupChat),
            TopologyDecl::Sequence { .. } => in_order(TopologyKind::Sequence),
            TopologyDecl::Handoff { .. } => self.handoff(&keys),
            TopologyDecl::Graph { entry, nodes } => Self::graph(name, entry, nodes, &members),
        };
        Ok(Plan {
            conditions,
            ..plan?
        }
        .into())
    }

    fn condition(
        &self,
        declaration: &ConditionDecl,
    ) -> Result<Arc<dyn TerminationCondition>, Problem> {
        let condition = (declaration.make)().map_err(Problem::InvalidCondition)?;
        match condition.listens_to() {
            Some(name)
                if self
                    .declared_agents()
                    .all(|(_, agent)| agent.options.name != name) =>
            {
                let reason = format!("it listens to `{name}`, which is no agent's published name");
                Err(Problem::InvalidCondition(reason))
            }
            _ => Ok(condition),
        }
    }

    /// The agents and steps of a topology. Those of a handoff are all that its entry can reach.
    fn member_keys(&self, topology: &TopologyDecl) -> Vec<TypeKey> {
        match topology {
            TopologyDecl::GroupChat { members } | TopologyDecl::Sequence { members } => {
                members.clone()
            }
            TopologyDecl::Graph { nodes, .. } => {
                let key = |node: &NodeDecl| match node.body {
                    NodeBody::Member(key) => Some(key),
                    NodeBody::Reducer(_) => None,
                };
                nodes.iter().filter_map(key).collect()
            }
            TopologyDecl::Handoff { entry } => {
                let (mut keys, mut visited) = (vec![*entry], 0);
                let mut seen = HashSet::from([*entry]);
                while let Some(&key) = keys.get(visited) {
                    for handoff in self
                        .declaration(key)
                        .iter()
                        .flat_map(|(_, agent)| &agent.handoffs)
                    {
                        if seen.insert(handoff.target) {
                            keys.push(handoff.target);
                        }
                    }
                    visited += 1;
                }
                keys
            }
        }
    }

    fn handoff(&mut self, keys: &[TypeKey]) -> Result<Plan, Problems> {
        let mut builder = Workflow::handoff(&self.agent(keys[0])?);
        for &key in keys {
            for handoff in &self.declaration(key)?.1.handoffs {
                let (from, to) = (self.agent(key)?, self.agent(handoff.target)?);
                builder = builder.edge_when(&from, &to, handoff.when.unwrap_or(to.description()));
            }
        }
        builder.plan()
    }

    fn graph(
        name: &str,
        entry: &str,
        nodes: &[NodeDecl],
        members: &HashMap<TypeKey, Body>,
    ) -> Result<Plan, Problems> {
        let body = |node: &NodeDecl| match &node.body {
            NodeBody::Member(key) => members[key].clone(),
            NodeBody::Reducer(reducer) => Body::Reducer(reducer.clone()),
        };
        let first = nodes.iter().map(body).find(|body| body.name() == entry);
        let first = first.ok_or_else(|| Problem::UnknownName(entry.to_owned()))?;
        let mut builder = Workflow::graph(name, first);
        for node in nodes {
            let body = body(node);
            let name = body.name().to_owned();
            builder = builder.join(&name, node.join).routing(&name, node.routing);
            builder = node
                .edges
                .iter()
                .cloned()
                .fold(builder, |builder, edge| builder.edge(edge));
            if name != entry {
                builder = builder.node(body);
            }
        }
        builder.plan()
    }
}
