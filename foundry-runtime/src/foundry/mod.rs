//! Declarations, bound to clients and instances.

mod agents;
mod builder;
pub(crate) mod declarations;
pub(crate) mod flows;
mod instances;
mod toolbox;
mod unavailable;
mod workflows;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use builder::FoundryBuilder;
pub use toolbox::{PluginInfo, Registry, Toolbox};

use self::agents::Bindings;
use self::workflows::{Assembly, reported, review_conditions};
use crate::agent::{Agent, AgentOptions, DeclaredAgent};
use crate::error::{Error, ErrorKind};
use crate::machine::TopologyKind;
use crate::problem::{Problem, Problems, Warning};
use crate::type_key::TypeKey;
use crate::workflow::Workflow;

/// Every declared agent and workflow, ready to run. It is cheap to clone and holds no conversation.
#[derive(Clone, Debug)]
pub struct Foundry(Arc<Inner>);

#[derive(Clone, Debug)]
struct Inner {
    bindings: Arc<Bindings>,
    agents: Vec<(TypeKey, Agent)>,
    /// Each with the origin of its registry.
    workflows: Vec<(&'static str, Workflow)>,
    /// The agents that have been put in the place of declared ones.
    replaced: HashMap<TypeKey, Agent>,
}

impl Inner {
    /// Builds every declared agent and workflow, and adds what goes wrong to `problems`.
    fn assemble(
        bindings: Arc<Bindings>,
        replaced: HashMap<TypeKey, Agent>,
        mut problems: Problems,
    ) -> Result<Self, Problems> {
        let mut assembly = Assembly::new(&bindings);
        assembly.agents.clone_from(&replaced);
        let (mut agents, mut names) = (Vec::new(), HashSet::new());
        for (_, declaration) in assembly.declared_agents() {
            if !names.insert(&declaration.options.name) {
                problems.add(Problem::DuplicateName(declaration.options.name.clone()));
            }
            let agent = problems.take(assembly.agent(declaration.key));
            agents.extend(agent.map(|agent| (declaration.key, agent)));
        }
        let mut workflows = Vec::new();
        for (id @ (origin, ..), _) in assembly.declared_workflows() {
            let workflow = problems.take(assembly.workflow(id));
            workflows.extend(workflow.map(|workflow| (origin, workflow)));
        }
        problems.into_result()?;
        let mut inner = Self {
            bindings,
            agents,
            workflows,
            replaced,
        };
        inner.review();
        Ok(inner)
    }

    fn review(&mut self) {
        let workflows = self.workflows.iter_mut().map(|(_, workflow)| workflow);
        review_conditions(&mut workflows.collect::<Vec<_>>());
    }
}

impl Foundry {
    /// Starts from a crate's `generated::registry()`, or from `Registry::default()`.
    pub fn builder(registry: Registry) -> FoundryBuilder {
        FoundryBuilder::new(registry)
    }

    /// A declared agent. If its crate's registry was not added, running it fails and says so.
    pub fn agent<A: DeclaredAgent>(&self) -> Agent {
        let wanted = TypeKey::of::<A>();
        match self.0.agents.iter().find(|(key, _)| *key == wanted) {
            Some((_, agent)) => agent.clone(),
            None => unavailable::agent(A::NAME),
        }
    }

    /// The declared agent with this published name.
    ///
    /// # Errors
    /// If there is none.
    pub fn agent_named(&self, name: &str) -> Result<Agent, Error> {
        only(name, self.agents(), |agent| agent.name())
    }

    /// The declared workflow with this name.
    ///
    /// # Errors
    /// If there is none, or workflows of several kinds or crates share the name.
    pub fn workflow_named(&self, name: &str) -> Result<Workflow, Error> {
        let all = self.0.workflows.iter().map(|(_, workflow)| workflow);
        let workflow = only(name, all, |workflow| workflow.name())?;
        reported(&workflow);
        Ok(workflow)
    }

    /// The declared agents.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> + Clone {
        self.0.agents.iter().map(|(_, agent)| agent)
    }

    /// The declared workflows.
    pub fn workflows(&self) -> impl Iterator<Item = &Workflow> + Clone {
        let workflows = self.0.workflows.iter();
        workflows.map(|(_, workflow)| reported(workflow))
    }

    /// What was probably not meant: the warnings of its toolbox, and of each declared agent and
    /// workflow. A test can assert that there are none.
    pub fn warnings(&self) -> Vec<Warning> {
        let agents = self.agents().flat_map(|agent| &agent.definition().warnings);
        let workflows = self.workflows().flat_map(|workflow| &workflow.0.warnings);
        let unused = self.toolbox().report_unused().iter();
        Warning::distinct(unused.chain(agents).chain(workflows))
    }

    /// The declared functions, on the instances that the agents use.
    pub fn toolbox(&self) -> &Toolbox {
        &self.0.bindings.toolbox
    }

    /// Makes an agent at run time, with the same clients, tools and middleware as declared ones.
    ///
    /// # Errors
    /// Names every missing client, instance or tool set, and each repeated or invalid name.
    pub fn create_agent(&self, options: AgentOptions) -> Result<Agent, Error> {
        Ok(self.0.bindings.agent(&options, None)?)
    }

    /// Puts `agent` in the place of the declared agent of its name, in every workflow and as a
    /// delegate too.
    ///
    /// # Errors
    /// If no declared agent has the name, or one of its tools has the name of a handoff.
    pub fn replace_agent(mut self, agent: Agent) -> Result<Self, Error> {
        let inner = Arc::make_mut(&mut self.0);
        let mut agents = inner.agents.iter_mut();
        let Some((key, declared)) = agents.find(|(_, declared)| declared.name() == agent.name())
        else {
            let known = inner.agents.iter().map(|(_, declared)| declared.name());
            return Err(Problem::UnknownName(agent.name().to_owned())
                .among(known)
                .into());
        };
        *declared = agent.clone();
        inner.replaced.insert(*key, agent.clone());
        if inner.bindings.toolbox.flows.delegates.is_empty() {
            for (_, workflow) in &mut inner.workflows {
                Arc::make_mut(&mut workflow.0).replace_agent(&agent)?;
            }
            inner.review();
        } else {
            // A delegate is held inside a tool, so whoever has one must be made again.
            let (bindings, replaced) = (Arc::clone(&inner.bindings), inner.replaced.clone());
            *inner = Inner::assemble(bindings, replaced, Problems::default())?;
        }
        Ok(self)
    }

    pub(crate) fn declared_workflow(
        &self,
        origin: &str,
        kind: TopologyKind,
        name: &str,
    ) -> Workflow {
        let mut same_crate = self.0.workflows.iter().filter(|(from, _)| *from == origin);
        let found = same_crate.find(|(_, w)| w.shape().kind == kind && w.name() == name);
        found.map_or_else(
            || unavailable::workflow(name),
            |(_, workflow)| reported(workflow).clone(),
        )
    }
}

fn only<'a, T: Clone + 'a>(
    name: &str,
    all: impl Iterator<Item = &'a T> + Clone,
    name_of: impl Fn(&T) -> &str,
) -> Result<T, Error> {
    let mut matching = all.clone().filter(|item| name_of(item) == name);
    if let (Some(only), None) = (matching.next(), matching.next()) {
        return Ok(only.clone());
    }
    let known = all.map(|item| name_of(item).to_owned()).collect();
    Err(ErrorKind::UnknownName {
        name: name.to_owned(),
        known,
    }
    .into())
}
