use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::instructions::ExtraInstructions;
use crate::middleware::{Middleware, Stack};
use crate::output::OutputType;
use crate::tool::{Tool, ToolContext, ToolError};
use crate::trust::{Inert, Trust};
use crate::type_key::TypeKey;

/// What `#[foundry_agent]` says, for an agent that is only known at run time. Pass it to
/// [`Foundry::create_agent`](crate::Foundry::create_agent).
///
/// An agent that names no tools has every registered agent function. Otherwise it has the union of
/// those that it names.
#[derive(Clone, Debug)]
#[must_use]
pub struct AgentOptions {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) instructions: String,
    pub(crate) extra_instructions: Option<ExtraInstructions>,
    pub(crate) needs: Vec<TypeKey>,
    pub(crate) trust: Trust,
    pub(crate) tools: Option<Vec<ToolSource>>,
    pub(crate) output: Option<OutputType>,
    pub(crate) client: Option<String>,
    pub(crate) temperature: Option<f64>,
    pub(crate) max_output_tokens: Option<u32>,
    pub(crate) max_rounds: Option<u32>,
    pub(crate) middleware: Stack,
}

#[derive(Clone, Debug)]
pub(crate) enum ToolSource {
    Type(TypeKey),
    Function(TypeKey),
    Group(String),
    External(String),
    Tool(Arc<dyn Tool>),
}

impl AgentOptions {
    /// An agent with this published name: 1 to 64 of `A-Z a-z 0-9 _ -`.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: String::new(),
            instructions: String::new(),
            extra_instructions: None,
            needs: Vec::new(),
            trust: Trust::default(),
            tools: None,
            output: None,
            client: None,
            temperature: None,
            max_output_tokens: None,
            max_rounds: None,
            middleware: Stack::default(),
        }
    }

    /// What it is for. Other agents read this to decide on a handoff.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self {
            description: description.into(),
            ..self
        }
    }

    /// Its system prompt.
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        Self {
            instructions: instructions.into(),
            ..self
        }
    }

    /// Has `write` add to its instructions for each turn, and again on resume. The text comes last,
    /// so that providers can cache the rest. An error fails the turn.
    pub fn extra_instructions<F>(
        self,
        write: impl Fn(ToolContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        Self {
            extra_instructions: Some(ExtraInstructions::new(write)),
            ..self
        }
    }

    /// Has a run that was not [given](crate::Run::value) a `T` refused before it starts.
    pub fn needs<T: Send + Sync + 'static>(mut self) -> Self {
        self.needs.push(TypeKey::of::<T>());
        self
    }

    /// Gives it no tools but those that are named.
    pub fn no_tools(mut self) -> Self {
        self.tools.get_or_insert_default();
        self
    }

    /// Adds the agent functions of `T`.
    pub fn function_type<T: 'static>(self) -> Self {
        self.source(ToolSource::Type(TypeKey::of::<T>()))
    }

    /// Adds one agent function, given by its path.
    pub fn function<F: 'static>(self, function: F) -> Self {
        self.source(ToolSource::Function(TypeKey::of_function(function)))
    }

    /// Adds the agent functions in a group.
    pub fn function_group(self, group: impl Into<String>) -> Self {
        self.source(ToolSource::Group(group.into()))
    }

    /// Adds a set that is [bound at start-up](crate::FoundryBuilder::external_tools), or a group of
    /// another registry.
    pub fn external_tools(self, set: impl Into<String>) -> Self {
        self.source(ToolSource::External(set.into()))
    }

    /// Adds a tool.
    pub fn tool(self, tool: impl Tool) -> Self {
        self.source(ToolSource::Tool(Arc::new(tool)))
    }

    fn source(mut self, source: ToolSource) -> Self {
        self.tools.get_or_insert_default().push(source);
        self
    }

    /// Has it answer with a `T`. A reply that is not one gets one try to repair it.
    pub fn output<T: DeserializeOwned + JsonSchema>(self) -> Self {
        Self {
            output: Some(OutputType::of::<T>()),
            ..self
        }
    }

    /// Has it answer with a `T`, and lets nothing but that value leave it. Whatever untrusted text it
    /// has read then stops there, except in a conversation that others share.
    pub fn quarantine<T: Inert + DeserializeOwned + JsonSchema>(mut self) -> Self {
        self.trust = self.trust.quarantined::<T>();
        self.output::<T>()
    }

    /// Says that its extra instructions, or its answers, may hold text that an outsider wrote.
    pub fn untrusted(mut self) -> Self {
        self.trust.is_untrusted = true;
        self
    }

    /// Says that the input of a run that starts with it may hold text that an outsider wrote.
    pub fn untrusted_input(mut self) -> Self {
        self.trust.has_untrusted_input = true;
        self
    }

    /// Has it call a [named client](crate::FoundryBuilder::named_client) in place of the default.
    pub fn client(self, name: impl Into<String>) -> Self {
        Self {
            client: Some(name.into()),
            ..self
        }
    }

    /// The sampling temperature.
    pub fn temperature(self, temperature: f64) -> Self {
        Self {
            temperature: Some(temperature),
            ..self
        }
    }

    /// The longest reply.
    pub fn max_output_tokens(self, tokens: u32) -> Self {
        Self {
            max_output_tokens: Some(tokens),
            ..self
        }
    }

    /// The most model calls in one turn, in place of [the default](crate::FoundryBuilder::max_rounds).
    pub fn max_rounds(self, rounds: u32) -> Self {
        Self {
            max_rounds: Some(rounds),
            ..self
        }
    }

    /// Adds middleware for this agent alone.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.middleware.add(Arc::new(middleware));
        self
    }
}
