//! An agent: a model with instructions, tools and middleware.

mod approvals;
mod gate;
mod handoff;
mod instructions;
mod options;
mod reply;
mod tool_call;
mod tool_round;
mod turn;
mod turn_loop;

use std::sync::Arc;

pub use options::AgentOptions;

pub(crate) use self::approvals::pause;
pub(crate) use self::handoff::handoff_spec;
use self::instructions::ExtraInstructions;
pub(crate) use self::options::ToolSource;
pub(crate) use self::turn_loop::{History, Place, take_turn};
use crate::chat::OutputSchema;
use crate::client::ChatClient;
use crate::error::Error;
use crate::middleware::{Middleware, Stack};
use crate::names;
use crate::output::OutputType;
use crate::problem::{Problem, Problems, Warning};
use crate::spec::ToolSpec;
use crate::tool::{OfferedTool, Tool};
use crate::trust::Trust;
use crate::type_key::TypeKey;

/// A type with `#[foundry_agent]`. The generated code implements it.
pub trait DeclaredAgent: 'static {
    /// The published name.
    const NAME: &'static str;
}

/// A model with instructions, tools and middleware. It is cheap to clone and holds no conversation.
#[derive(Clone, Debug)]
pub struct Agent(Arc<Definition>);

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) instructions: String,
    pub(crate) extra_instructions: Option<ExtraInstructions>,
    /// The values that its instructions and its listed tools must be given.
    pub(crate) needs: Vec<TypeKey>,
    pub(crate) trust: Trust,
    pub(crate) client: Arc<dyn ChatClient>,
    pub(crate) tools: Vec<OfferedTool>,
    pub(crate) output: Option<OutputType>,
    pub(crate) temperature: Option<f64>,
    pub(crate) max_output_tokens: Option<u32>,
    pub(crate) max_rounds: u32,
    pub(crate) fail_on_tool_error: bool,
    pub(crate) middleware: Stack,
    pub(crate) warnings: Vec<Warning>,
}

impl Agent {
    pub(crate) fn new(definition: Definition) -> Self {
        Self(Arc::new(definition))
    }

    pub(crate) fn definition(&self) -> &Definition {
        &self.0
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The published name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What it is for.
    pub fn description(&self) -> &str {
        &self.0.description
    }

    /// Its system prompt, before middleware adds to it.
    pub fn instructions(&self) -> &str {
        &self.0.instructions
    }

    /// The client that it calls.
    pub fn client(&self) -> &Arc<dyn ChatClient> {
        &self.0.client
    }

    /// Its tools, before middleware or a handoff adds to them.
    pub fn tools(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.0.tools.iter().map(|offered| &offered.tool)
    }

    /// The schema of its answers, if they are typed.
    pub fn output_schema(&self) -> Option<&OutputSchema> {
        self.0.output.as_ref().map(|output| &*output.schema)
    }

    /// What was probably not meant in how it was set up.
    pub fn warnings(&self) -> Vec<Warning> {
        self.0.warnings.clone()
    }

    /// Reports `warnings`, and keeps them.
    pub(crate) fn warned(mut self, warnings: impl IntoIterator<Item = Warning>) -> Self {
        for warning in warnings {
            warning.report();
            Arc::make_mut(&mut self.0).warnings.push(warning);
        }
        self
    }

    /// This agent with one more middleware.
    #[must_use]
    pub fn with_middleware(mut self, middleware: impl Middleware) -> Self {
        Arc::make_mut(&mut self.0)
            .middleware
            .add(Arc::new(middleware));
        self
    }

    /// This agent without the middleware of that [name](Middleware::name).
    #[must_use]
    pub fn without_middleware(mut self, name: &str) -> Self {
        Arc::make_mut(&mut self.0).middleware.remove(name);
        self
    }

    /// This agent with one more tool.
    ///
    /// # Errors
    /// If the tool's name is taken, or is one that providers refuse.
    pub fn with_tool(mut self, tool: impl Tool) -> Result<Self, Error> {
        let definition = Arc::make_mut(&mut self.0);
        definition.needs.extend(&tool.spec().needs);
        definition.tools.push(OfferedTool::new(Arc::new(tool)));
        check_tool_names(
            &definition.name,
            definition.tools.iter().map(|tool| &*tool.spec),
        )?;
        Ok(self)
    }
}

pub(crate) fn check_tool_names<'a>(
    agent: &str,
    tools: impl IntoIterator<Item = &'a ToolSpec>,
) -> Result<(), Problems> {
    let mut problems = Problems::default();
    let mut names: Vec<_> = tools.into_iter().map(|spec| spec.name.as_str()).collect();
    names.sort_unstable();
    for same in names.chunk_by(PartialEq::eq) {
        if !names::is_acceptable(same[0]) {
            problems.add(Problem::InvalidName(same[0].to_owned()));
        } else if same.len() > 1 {
            problems.add(Problem::DuplicateTool {
                agent: agent.into(),
                tool: same[0].into(),
            });
        }
    }
    problems.into_result()
}
