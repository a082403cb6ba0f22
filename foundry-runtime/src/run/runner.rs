use std::any::TypeId;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::start::Start;
use super::{Input, Run};
use crate::agent::{Agent, AgentOptions};
use crate::machine::{Shape, TopologyKind};
use crate::session::Session;
use crate::tool::{FunctionTool, ToolContext};
use crate::workflow::{Body, Plan, Workflow};

/// An agent or a workflow, for code that takes either.
#[derive(Clone, Debug)]
pub struct Runner(pub(crate) Arc<Plan>);

#[derive(Deserialize, JsonSchema)]
struct Request {
    /// The task, with everything that is needed to do it.
    input: String,
}

impl Runner {
    /// The agent's published name, or the workflow's name.
    pub fn name(&self) -> &str {
        &self.0.shape.name
    }

    /// How it is wired.
    pub fn shape(&self) -> &Arc<Shape> {
        &self.0.shape
    }

    /// The workflow that stands as the member with this published name, if one does.
    pub fn nested(&self, node: &str) -> Option<Self> {
        match &self.0.nodes[self.0.shape.position(node)?].body {
            Body::Workflow(nested) => Some(Self(Arc::clone(&nested.plan))),
            _ => None,
        }
    }

    /// A run on `input`. Nothing happens until it is awaited or streamed.
    pub fn run(&self, input: impl Into<Input>) -> Run {
        Run::new(Arc::clone(&self.0), Start::New(input.into()))
    }

    /// Goes on with the session's run after a pause, a failure, a cancellation or a crash. No
    /// recorded call runs again. A run that had finished gives its recorded result.
    pub fn resume(&self, session: &Session) -> Run {
        Run::new(Arc::clone(&self.0), Start::Resume(Vec::new())).session(session)
    }

    /// A tool through which another agent gives this one a task, as [`ToolContext::run`] does.
    pub fn as_tool(&self, name: impl Into<String>, description: impl Into<String>) -> FunctionTool {
        let runner = self.clone();
        let mut tool = FunctionTool::new(
            name,
            description,
            move |request: Request, context: ToolContext| {
                let runner = runner.clone();
                async move { Ok(context.run(runner, request.input).await?.text().to_owned()) }
            },
        );
        tool.spec.needs = self.0.needs();
        tool.spec.delegate.0 = Some(Arc::downgrade(&self.0) as _);
        tool.harmless()
    }

    /// The id and the name of each type that a run must be [given](Run::value) a value of.
    pub fn needed_values(&self) -> impl Iterator<Item = (TypeId, &'static str)> {
        self.0.needs().into_iter().map(|key| (key.id, key.name))
    }
}

impl AgentOptions {
    /// Adds an agent or a workflow as a tool of its own name, which takes a task and gives the answer.
    pub fn delegate(self, runner: impl Into<Runner>) -> Self {
        let runner = runner.into();
        let description = match (runner.shape().kind, runner.0.nodes[0].agent()) {
            (TopologyKind::Agent, Some(agent)) => agent.description().to_owned(),
            _ => format!("Runs the {} workflow on a task.", runner.name()),
        };
        self.tool(runner.as_tool(runner.name(), description))
    }
}

impl Agent {
    /// A run on `input`. Nothing happens until it is awaited or streamed.
    pub fn run(&self, input: impl Into<Input>) -> Run {
        Runner::from(self).run(input)
    }

    /// As [`Runner::resume`].
    pub fn resume(&self, session: &Session) -> Run {
        Runner::from(self).resume(session)
    }

    /// A tool, of this agent's name and description, through which another gives it a task.
    pub fn as_tool(&self) -> FunctionTool {
        Runner::from(self).as_tool(self.name(), self.description())
    }
}

impl Workflow {
    /// A run on `input`. Nothing happens until it is awaited or streamed.
    pub fn run(&self, input: impl Into<Input>) -> Run {
        Runner::from(self).run(input)
    }

    /// As [`Runner::resume`].
    pub fn resume(&self, session: &Session) -> Run {
        Runner::from(self).resume(session)
    }
}

impl From<Agent> for Runner {
    fn from(agent: Agent) -> Self {
        Self(Arc::new(Plan::single(agent)))
    }
}

impl From<&Agent> for Runner {
    fn from(agent: &Agent) -> Self {
        agent.clone().into()
    }
}

impl From<Workflow> for Runner {
    fn from(workflow: Workflow) -> Self {
        Self(workflow.0)
    }
}

impl From<&Workflow> for Runner {
    fn from(workflow: &Workflow) -> Self {
        workflow.clone().into()
    }
}

impl From<&Self> for Runner {
    fn from(runner: &Self) -> Self {
        runner.clone()
    }
}
