//! From a declared topology to its workflow, through the same builders that users have.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::agents::Bindings;
use super::declarations::{AgentDecl, ConditionDecl, NodeBody, NodeDecl, TopologyDecl};
use super::flows::{NestedDecl, WorkflowId};
use crate::agent::{Agent, AgentOptions};
use crate::machine::TopologyKind;
use crate::names;
use crate::problem::{Problem, Problems, Warning};
use crate::run::Runner;
use crate::termination::TerminationCondition;
use crate::type_key::TypeKey;
use crate::workflow::{Node, Plan, Workflow};

/// Gives each declared workflow the warnings for its conditions. An agent brings its condition into
/// all of its workflows, so one that can fire in any of them is not a mistake.
pub(super) fn review_conditions(workflows: &mut [&mut Workflow]) {
    let (mut alive, mut dead) = (HashSet::new(), Vec::new());
    for (index, workflow) in workflows.iter().enumerate() {
        workflow.0.each_condition(&mut |plan, condition| {
            let key = (
                condition.describe(),
                condition.listens_to().map(str::to_owned),
            );
            match plan.dead_condition(condition) {
                Some(warning) => dead.push((index, key, warning)),
                None => drop(alive.insert(key)),
            }
        });
    }
    for workflow in workflows.iter_mut().filter(|w| !w.0.warnings.is_empty()) {
        Arc::make_mut(&mut workflow.0).warnings.clear();
    }
    for (index, _, warning) in dead.into_iter().filter(|(_, key, _)| !alive.contains(key)) {
        Arc::make_mut(&mut workflows[index].0)
            .warnings
            .push(warning);
    }
}

/// Reports a declared workflow's warnings as it is handed out. Until then, `replace_agent` may
/// still bring the tool that a condition waits for.
pub(super) fn reported(workflow: &Workflow) -> &Workflow {
    workflow.0.warnings.iter().for_each(Warning::report);
    workflow
}

/// Builds declared agents, each once, and the workflows that they are in.
pub(super) struct Assembly<'a> {
    bindings: &'a Bindings,
    /// Each with the origin of its registry.
    declarations: HashMap<TypeKey, (&'static str, &'a AgentDecl)>,
    pub(super) agents: HashMap<TypeKey, Agent>,
    topologies: HashMap<WorkflowId, &'a TopologyDecl>,
    workflows: HashMap<WorkflowId, Workflow>,
    /// The agents and nested workflows that are being built, each as part of the one before.
    open: Vec<TypeKey>,
}

impl<'a> Assembly<'a> {
    pub(super) fn new(bindings: &'a Bindings) -> Self {
        let mut assembly = Self {
            bindings,
            declarations: HashMap::new(),
            agents: HashMap::new(),
            topologies: HashMap::new(),
            workflows: HashMap::new(),
            open: Vec::new(),
        };
        let declared = assembly.declared_agents();
        assembly.declarations = declared.map(|found| (found.1.key, found)).collect();
        assembly.topologies = assembly.declared_workflows().collect();
        assembly
    }

    /// Every declared agent, with the origin of its registry.
    pub(super) fn declared_agents(
        &self,
    ) -> impl Iterator<Item = (&'static str, &'a AgentDecl)> + use<'a> {
        let registries = self.bindings.toolbox.registries.iter();
        registries.flat_map(|registry| registry.agents.iter().map(|agent| (registry.origin, agent)))
    }

    pub(super) fn declared_workflows(
        &self,
    ) -> impl Iterator<Item = (WorkflowId, &'a TopologyDecl)> + use<'a> {
        self.bindings
            .toolbox
            .registries
            .iter()
            .flat_map(|registry| {
                let workflows = registry.workflows.iter();
                workflows.map(|w| ((registry.origin, w.topology.kind(), w.name), &w.topology))
            })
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
        let (mut options, mut problems) = (declaration.options.clone(), Problems::default());
        for &delegate in self.bindings.toolbox.flows.delegates_of(key) {
            let added = self.within(key, |this| this.delegate(options.clone(), delegate));
            options = problems.take(added).unwrap_or(options);
        }
        let agent = problems.take(self.bindings.agent(&options, Some((key, origin))));
        match agent {
            Some(agent) if problems.0.is_empty() => {
                Ok(self.agents.entry(key).or_insert(agent).clone())
            }
            _ => Err(problems),
        }
    }

    /// Builds a part of `key`. The build refuses what contains itself, but sees one crate at a time.
    fn within<T>(
        &mut self,
        key: TypeKey,
        build: impl FnOnce(&mut Self) -> Result<T, Problems>,
    ) -> Result<T, Problems> {
        if self.open.contains(&key) {
            return Err(Problem::SelfContaining(key.name.to_owned()).into());
        }
        self.open.push(key);
        let built = build(self);
        self.open.pop();
        built
    }

    fn delegate(&mut self, options: AgentOptions, key: TypeKey) -> Result<AgentOptions, Problems> {
        let Some(nested) = self.bindings.toolbox.flows.nested(key) else {
            return Ok(options.delegate(self.agent(key)?));
        };
        let description = match nested.description {
            "" => format!("Runs the {} workflow on a task.", nested.name),
            own => own.to_owned(),
        };
        let mut workflow = self.nested(nested)?;
        review_conditions(&mut [&mut workflow]);
        let runner = Runner::from(reported(&workflow));
        Ok(options.tool(runner.as_tool(nested.name, description)))
    }

    fn nested(&mut self, nested: &NestedDecl) -> Result<Workflow, Problems> {
        self.within(nested.key, |this| this.workflow(nested.workflow))
    }

    fn member(&mut self, key: TypeKey, workflow: WorkflowId) -> Result<Node, Problems> {
        let toolbox = &self.bindings.toolbox;
        let mut steps = toolbox
            .registries
            .iter()
            .flat_map(|registry| &registry.steps);
        let node = if self.declarations.contains_key(&key) {
            self.agent(key)?.into()
        } else if let Some(step) = steps.find(|step| step.key == key) {
            toolbox.make(step.make)?.into()
        } else if let Some(nested) = toolbox.flows.nested(key) {
            (nested.make)(&self.nested(nested)?, nested.name)
        } else {
            return Err(Problem::NotRegistered(key.name.to_owned()).into());
        };
        let mut views = toolbox.flows.views.iter();
        Ok(
            match views.find(|view| view.workflow == workflow && view.member == node.body.name()) {
                Some(view) => node.sees(view.sees()),
                None => node,
            },
        )
    }

    pub(super) fn workflow(&mut self, id: WorkflowId) -> Result<Workflow, Problems> {
        if let Some(workflow) = self.workflows.get(&id) {
            return Ok(workflow.clone());
        }
        let (.., name) = id;
        let topology = *self
            .topologies
            .get(&id)
            .ok_or_else(|| Problem::UnknownName(name.to_owned()))?;
        let keys = self.member_keys(topology);
        let mut problems = Problems::default();
        let members = keys
            .iter()
            .filter_map(|&key| Some((key, problems.take(self.member(key, id))?)));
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
                keys.iter().map(|key| members[key].clone()).collect(),
            )
        };
        let plan = match topology {
            TopologyDecl::GroupChat { .. } => in_order(TopologyKind::GroupChat),
            TopologyDecl::Sequence { .. } => in_order(TopologyKind::Sequence),
            TopologyDecl::Handoff { .. } => self.handoff(&keys),
            TopologyDecl::Graph { entry, nodes } => Self::graph(name, entry, nodes, &members),
        };
        let workflow = Plan {
            conditions,
            ..plan?
        }
        .into();
        Ok(self.workflows.entry(id).or_insert(workflow).clone())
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
                let mut reason =
                    format!("it listens to `{name}`, which is no agent's published name");
                let known = self
                    .declared_agents()
                    .map(|(_, agent)| &*agent.options.name);
                if let Some(near) = names::nearest(name, known) {
                    reason += &format!("; did you mean `{near}`?");
                }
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
        members: &HashMap<TypeKey, Node>,
    ) -> Result<Plan, Problems> {
        let body = |node: &NodeDecl| match &node.body {
            NodeBody::Member(key) => members[key].clone(),
            NodeBody::Reducer(reducer) => reducer.clone().into(),
        };
        let first = nodes
            .iter()
            .map(body)
            .find(|node: &Node| node.body.name() == entry);
        let first = first.ok_or_else(|| Problem::UnknownName(entry.to_owned()))?;
        let mut builder = Workflow::graph(name, first);
        for node in nodes {
            let member = body(node);
            let name = member.body.name().to_owned();
            builder = builder.join(&name, node.join).routing(&name, node.routing);
            builder = node
                .edges
                .iter()
                .cloned()
                .fold(builder, |builder, edge| builder.edge(edge));
            if name != entry {
                builder = builder.node(member);
            }
        }
        builder.plan()
    }
}
