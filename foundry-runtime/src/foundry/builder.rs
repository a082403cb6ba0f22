use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::agents::Bindings;
use super::workflows::{Assembly, reported, review_conditions};
use super::{Foundry, Inner, Registry};
use crate::agent::{Agent, DeclaredAgent};
use crate::client::ChatClient;
use crate::error::Error;
use crate::middleware::Middleware;
use crate::problem::{Problem, Problems};
use crate::tool::Tool;
use crate::type_key::TypeKey;
use crate::workflow::Workflow;

/// Binds declarations to clients and instances. [`Foundry::builder`] starts one.
#[derive(Debug)]
#[must_use]
pub struct FoundryBuilder(Bindings);

impl FoundryBuilder {
    pub(super) fn new(registry: Registry) -> Self {
        let mut bindings = Bindings::default();
        bindings.middleware.add_default_telemetry();
        Self(bindings).registry(registry)
    }

    /// Adds another crate's registry.
    pub fn registry(mut self, registry: Registry) -> Self {
        self.0.toolbox = self.0.toolbox.registry(registry);
        self
    }

    /// Sets the client of every agent that names none.
    pub fn chat_client(mut self, client: impl ChatClient) -> Self {
        self.0.default_client = Some(Arc::new(client));
        self
    }

    /// Sets the client of the agents with `client = "name"`.
    pub fn named_client(mut self, name: impl Into<String>, client: impl ChatClient) -> Self {
        self.0.clients.insert(name.into(), Arc::new(client));
        self
    }

    /// Supplies the instance of a tool type or step that has no `Default`, or replaces the default.
    /// An `Arc` of the type serves as well. An instance that nothing takes is a [warning](Foundry::warnings).
    pub fn provide<T: Send + Sync + 'static>(self, instance: T) -> Self {
        self.provide_shared(Arc::new(instance))
    }

    /// As [`provide`](Self::provide), for an instance that the application keeps using.
    pub fn provide_shared<T: Send + Sync + 'static>(mut self, instance: Arc<T>) -> Self {
        self.0.toolbox = self.0.toolbox.provide_shared(instance);
        self
    }

    /// Binds the set that agents name in `external_tools`.
    pub fn external_tools(
        mut self,
        set: impl Into<String>,
        tools: impl IntoIterator<Item = impl Tool>,
    ) -> Self {
        let tools = tools.into_iter().map(|tool| Arc::new(tool) as _).collect();
        self.0.tool_sets.push((set.into(), tools));
        self
    }

    /// Gives agents `tool` in place of the one with its name, whose type then needs no instance.
    pub fn replace_tool(mut self, tool: impl Tool) -> Self {
        self.0
            .replaced_tools
            .insert(tool.spec().name.clone(), Arc::new(tool));
        self
    }

    /// Adds middleware to every agent.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.0.middleware.add(Arc::new(middleware));
        self
    }

    /// Adds middleware to one agent, also where it is in a workflow.
    pub fn agent_middleware<A: DeclaredAgent>(mut self, middleware: impl Middleware) -> Self {
        let entry = (TypeKey::of::<A>(), A::NAME, Arc::new(middleware) as _);
        self.0.agent_middleware.push(entry);
        self
    }

    /// The most model calls in one turn of an agent: 40 unless set, and at least 1.
    pub fn max_rounds(mut self, rounds: u32) -> Self {
        self.0.max_rounds = Some(rounds);
        self
    }

    /// Whether a tool's failure ends the run, and is not given to the model. Off unless set.
    pub fn fail_on_tool_error(mut self, fail: bool) -> Self {
        self.0.fail_on_tool_error = fail;
        self
    }

    /// Builds every declared agent and workflow.
    ///
    /// # Errors
    /// Names every missing instance, client and tool set, invalid condition and ambiguous name.
    pub fn build(self) -> Result<Foundry, Error> {
        let problems = self.unused_settings();
        self.0.toolbox.report_unused();
        Ok(Foundry(Arc::new(Inner::assemble(
            Arc::new(self.0),
            HashMap::new(),
            problems,
        )?)))
    }

    /// Builds one agent, which needs none of the others' dependencies.
    ///
    /// # Errors
    /// As [`build`](Self::build), for this agent alone.
    pub fn build_agent<A: DeclaredAgent>(self) -> Result<Agent, Error> {
        self.unused_settings().into_result()?;
        let unused = self.0.toolbox.warnings();
        Ok(Assembly::new(&self.0)
            .agent(TypeKey::of::<A>())?
            .warned(unused))
    }

    /// Builds the workflow with this name, which needs only its members' dependencies.
    ///
    /// # Errors
    /// As [`build`](Self::build), for this workflow alone, or if not exactly one has the name.
    pub fn build_workflow(self, name: &str) -> Result<Workflow, Error> {
        self.unused_settings().into_result()?;
        let mut assembly = Assembly::new(&self.0);
        let declared: Vec<_> = assembly.declared_workflows().map(|(id, _)| id).collect();
        let id = super::only(name, declared.iter(), |(.., name)| name)?;
        let mut workflow = assembly.workflow(id)?;
        review_conditions(&mut [&mut workflow]);
        let plan = Arc::make_mut(&mut workflow.0);
        plan.warnings.extend(self.0.toolbox.warnings());
        Ok(reported(&workflow).clone())
    }

    /// A replacement that replaces nothing would let a test run the real tool.
    fn unused_settings(&self) -> Problems {
        let declared = self
            .0
            .toolbox
            .agent_functions()
            .map(|function| function.name);
        let bound = self.0.tool_sets.iter().flat_map(|(_, tools)| tools);
        let known: HashSet<_> = declared
            .chain(bound.map(|tool| tool.spec().name.as_str()))
            .collect();
        let mut unknown: Vec<_> = self.0.replaced_tools.keys().collect();
        unknown.retain(|name| !known.contains(name.as_str()));
        unknown.sort();
        let mut problems = Problems::default();
        unknown.into_iter().for_each(|name| {
            problems.add(Problem::UnknownName(name.clone()).among(known.iter().copied()))
        });
        problems
    }
}
