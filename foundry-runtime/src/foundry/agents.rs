//! From an agent's options to the agent: its client, its tool scope and its middleware.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Toolbox;
use super::declarations::FunctionDecl;
use crate::agent::{Agent, AgentOptions, Definition, ToolSource, check_tool_names};
use crate::client::ChatClient;
use crate::limits::MAX_ROUNDS;
use crate::middleware::{Middleware, Stack};
use crate::names;
use crate::problem::{Problem, Problems, Warning};
use crate::tool::{OfferedTool, Tool};
use crate::type_key::TypeKey;

/// What the application bound at start-up.
#[derive(Debug, Default)]
pub(super) struct Bindings {
    pub(super) toolbox: Toolbox,
    pub(super) default_client: Option<Arc<dyn ChatClient>>,
    pub(super) clients: HashMap<String, Arc<dyn ChatClient>>,
    pub(super) tool_sets: Vec<(String, Vec<Arc<dyn Tool>>)>,
    pub(super) replaced_tools: HashMap<String, Arc<dyn Tool>>,
    pub(super) middleware: Stack,
    pub(super) agent_middleware: Vec<(TypeKey, &'static str, Arc<dyn Middleware>)>,
    pub(super) max_rounds: Option<u32>,
    pub(super) fail_on_tool_error: bool,
}

/// The tools in one agent's scope, before any is made.
#[derive(Default)]
struct Scope<'a> {
    functions: Vec<&'a FunctionDecl>,
    tools: Vec<&'a Arc<dyn Tool>>,
}

impl Bindings {
    /// A declared agent comes with its key and the origin of its registry, whose groups are its own.
    pub(super) fn agent(
        &self,
        options: &AgentOptions,
        declared: Option<(TypeKey, &str)>,
    ) -> Result<Agent, Problems> {
        let (key, origin) = declared.unzip();
        let mut problems = Problems::default();
        if !names::is_acceptable(&options.name) {
            problems.add(Problem::InvalidName(options.name.clone()));
        }
        let tools = self.tools(options, origin, &mut problems);
        problems.take(check_tool_names(
            &options.name,
            tools.iter().map(|tool| tool.spec()),
        ));
        let client = match &options.client {
            Some(name) => self.clients.get(name).ok_or_else(|| {
                Problem::MissingClient(name.clone()).among(self.clients.keys().map(String::as_str))
            }),
            None => self
                .default_client
                .as_ref()
                .ok_or_else(|| Problem::MissingDefaultClient.into()),
        };
        let Some(client) = problems.take(client) else {
            return Err(problems);
        };
        problems.into_result()?;
        let warning = self.unlisted_approvals(options, origin, &tools);
        let agent = self.assemble(options, key, Arc::clone(client), tools);
        Ok(agent.warned(warning))
    }

    /// For a declared agent, the build has already spoken of the functions of its own registry.
    fn unlisted_approvals(
        &self,
        options: &AgentOptions,
        origin: Option<&str>,
        tools: &[Arc<dyn Tool>],
    ) -> Option<Warning> {
        if options.tools.is_some() {
            return None;
        }
        let registries = self.toolbox.registries.iter();
        let own = registries.filter(|registry| Some(registry.origin) == origin);
        let own = own.flat_map(|registry| &registry.functions);
        let specs = tools.iter().map(|tool| tool.spec());
        let guarded: Vec<_> = specs
            .filter(|spec| spec.requires_approval || spec.requires_approval_if_untrusted())
            .map(|spec| spec.name.as_str())
            .filter(|name| own.clone().all(|function| function.name != *name))
            .collect();
        (!guarded.is_empty()).then(|| {
            let (agent, guarded) = (&options.name, names::list(guarded));
            let message = format!("`{agent}` lists no tools, so it has every function, also those that require approval: {guarded}");
            let help = "list the tools that it needs; `functions = []` or `no_tools()` gives it none";
            Warning::new(Warning::UNLISTED_APPROVAL, message, help)
        })
    }

    pub(super) fn assemble(
        &self,
        options: &AgentOptions,
        key: Option<TypeKey>,
        client: Arc<dyn ChatClient>,
        tools: Vec<Arc<dyn Tool>>,
    ) -> Agent {
        let mut middleware = self.middleware.clone();
        for (owner, name, own) in &self.agent_middleware {
            // An agent that is made at run time stands in for the declared one of its name.
            if key.map_or(*name == options.name, |key| key == *owner) {
                middleware.add(Arc::clone(own));
            }
        }
        middleware.add_all(&options.middleware);
        let listed = tools.iter().filter(|_| options.tools.is_some());
        let needs = listed.flat_map(|tool| &tool.spec().needs);
        Agent::new(Definition {
            trust: options.trust,
            extra_instructions: options.extra_instructions.clone(),
            needs: needs.chain(&options.needs).copied().collect(),
            name: options.name.clone(),
            description: options.description.clone(),
            instructions: options.instructions.clone(),
            client,
            tools: tools.into_iter().map(OfferedTool::new).collect(),
            output: options.output.clone(),
            temperature: options.temperature,
            max_output_tokens: options.max_output_tokens,
            max_rounds: options
                .max_rounds
                .or(self.max_rounds)
                .unwrap_or(MAX_ROUNDS)
                .max(1),
            fail_on_tool_error: self.fail_on_tool_error,
            middleware,
            warnings: Vec::new(),
        })
    }

    fn tools(
        &self,
        options: &AgentOptions,
        origin: Option<&str>,
        problems: &mut Problems,
    ) -> Vec<Arc<dyn Tool>> {
        let mut scope = Scope::default();
        match &options.tools {
            None => scope.functions.extend(self.toolbox.agent_functions()),
            Some(sources) => {
                for source in sources {
                    if let Err(problem) = self.add_source(&mut scope, source, origin) {
                        let sets = self.tool_sets.iter().map(|(set, _)| set.as_str());
                        problems.add(problem.among(sets.chain(self.toolbox.group_names())));
                    }
                }
            }
        }
        // The scope is a union: a tool that two sources name is there once.
        let (mut keys, mut addresses) = (HashSet::new(), HashSet::new());
        scope.functions.retain(|function| keys.insert(function.key));
        scope
            .tools
            .retain(|tool| addresses.insert(Arc::as_ptr(tool).cast::<()>()));
        let replaced = |name: &str| self.replaced_tools.get(name).cloned();
        let declared = scope.functions.iter().filter_map(|function| {
            replaced(function.name).or_else(|| problems.take(self.toolbox.make(function.make)))
        });
        let given = scope
            .tools
            .iter()
            .map(|&t| replaced(&t.spec().name).unwrap_or_else(|| t.clone()));
        declared.chain(given).collect()
    }

    fn add_source<'a>(
        &'a self,
        scope: &mut Scope<'a>,
        source: &'a ToolSource,
        origin: Option<&str>,
    ) -> Result<(), Problem> {
        match source {
            ToolSource::Tool(tool) => scope.tools.push(tool),
            ToolSource::Type(key) | ToolSource::Function(key) => {
                scope.functions.extend(self.toolbox.functions_of(*key)?);
            }
            ToolSource::Group(name) => {
                let is_own = |other: &str| origin.is_none_or(|own| own == other);
                scope
                    .functions
                    .extend(self.toolbox.functions_in_group(name, is_own)?);
            }
            ToolSource::External(name) => {
                let group = self
                    .toolbox
                    .functions_in_group(name, |other| origin != Some(other));
                let mut bound = self.tool_sets.iter().filter(|(set, _)| set == name);
                match (bound.next(), bound.next(), group) {
                    (None, _, group) => scope.functions.extend(group?),
                    (Some((_, tools)), None, Err(Problem::MissingToolSet(_))) => {
                        scope.tools.extend(tools)
                    }
                    _ => return Err(Problem::AmbiguousToolSet(name.clone())),
                }
            }
        }
        Ok(())
    }
}
