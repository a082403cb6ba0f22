use std::sync::Arc;

use foundry_runtime::{Agent, AgentOptions, Foundry, Tool, ToolSpec};
use serde::Serialize;

use crate::plugin::Function;
use crate::published::Published;
use crate::{Error, ErrorKind, Invocation, Prompt, limits, names};

/// Plugins, ready to be called directly, from templates and by models.
///
/// It is cheap to clone and holds no conversation. Arguments are anything that serialises to a map,
/// such as `json!({ "city": "Oslo" })` or a struct, or `()` for none.
#[derive(Clone, Debug)]
pub struct Kernel {
    foundry: Foundry,
    functions: Arc<[Function]>,
    /// How many prompt functions this handle is inside of.
    depth: usize,
}

impl Kernel {
    pub(crate) fn new(foundry: Foundry, functions: Vec<Function>) -> Self {
        Self {
            foundry,
            functions: functions.into(),
            depth: 0,
        }
    }

    /// Calls one function. That is the host's own act, so it waits for no approval.
    pub fn invoke(&self, plugin: &str, function: &str, arguments: impl Serialize) -> Invocation {
        Invocation::new(self, plugin, function, arguments)
    }

    /// Renders `template` and sends it to the model, as one user message.
    pub fn invoke_prompt(&self, template: &str, arguments: impl Serialize) -> Prompt {
        Prompt::new(self, template, arguments)
    }

    /// Each function, with the name of its plugin.
    pub fn functions(&self) -> impl Iterator<Item = (&str, &ToolSpec)> {
        self.all()
            .map(|function| (function.plugin.as_str(), function.spec()))
    }

    /// The functions as tools named `Plugin-function`, for an agent's `external_tools` or a server.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.all()
            .map(|function| Arc::new(Published::new(self, function)) as _)
            .collect()
    }

    /// An agent that has these [`tools`](Self::tools), beside any that `options` names.
    ///
    /// # Errors
    /// If its client is missing, or a tool's name is taken or over 64 characters.
    pub fn agent(&self, options: AgentOptions) -> Result<Agent, Error> {
        self.prompt_agent(options, true)
    }

    pub(crate) fn prompt_agent(
        &self,
        options: AgentOptions,
        calls_functions: bool,
    ) -> Result<Agent, Error> {
        let tools = if calls_functions {
            self.tools()
        } else {
            Vec::new()
        };
        let options = tools
            .into_iter()
            .fold(options.no_tools(), AgentOptions::tool);
        Ok(self.foundry.create_agent(options)?)
    }

    /// The handle for what a prompt function calls.
    pub(crate) fn nested(&self) -> Result<Self, ErrorKind> {
        if self.depth >= limits::NESTING {
            return Err(ErrorKind::TooDeep {
                limit: limits::NESTING,
            });
        }
        Ok(Self {
            depth: self.depth + 1,
            ..self.clone()
        })
    }

    pub(crate) fn all(&self) -> std::slice::Iter<'_, Function> {
        self.functions.iter()
    }

    /// Finds a function. If no plugin is named, exactly one plugin must have a function of this
    /// name.
    pub(crate) fn find(
        &self,
        plugin: Option<&str>,
        function: &str,
    ) -> Result<&Function, ErrorKind> {
        let in_plugin = match plugin {
            Some(plugin) => names::matching(plugin, self.all(), |function| &function.plugin),
            None => self.all().collect(),
        };
        let name = || plugin.map_or(function.to_owned(), |plugin| format!("{plugin}.{function}"));
        match &names::matching(function, in_plugin, |function| &function.spec().name)[..] {
            [only] => Ok(only),
            [] => Err(ErrorKind::UnknownFunction {
                name: name(),
                known: self.all().map(Function::name).collect(),
            }),
            several => Err(ErrorKind::AmbiguousFunction {
                name: name(),
                candidates: several.iter().map(|function| function.name()).collect(),
            }),
        }
    }
}
