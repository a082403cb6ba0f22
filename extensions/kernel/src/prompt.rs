use std::fmt;
use std::sync::Arc;

use foundry_runtime::middleware::{Middleware, TurnEnd};
use foundry_runtime::{
    Agent, AgentOptions, BoxFuture, CallUsage, Message, Run, RunResult, RunStream, ToolContext,
    Turn,
};
use serde::Serialize;

use crate::arguments::Arguments;
use crate::plan::{Plan, Planner};
use crate::render::Renderer;
use crate::template::Template;
use crate::{Error, Kernel};

/// A template on its way to the model. Await it for the whole reply, or [`stream`](Self::stream) it.
///
/// A malformed template, an unknown function, and a missing variable, argument or client are all
/// reported before any function runs.
///
/// # Template rules
///
/// - Space inside the braces is ignored, and names match in any letter case.
/// - Inside single or double quotes, `\'`, `\"` and `\\` stand for their second character. Any
///   other backslash stays.
/// - A call has at most one positional argument, which comes first. A named one that fits no
///   parameter is an error, except for prompt functions and closures over a map.
/// - Text converts to the parameter's type, so `'3'` serves as a number.
/// - A string is inserted as it is, null as nothing, and any other value as JSON. Files that a
///   function attaches are sent with the prompt.
/// - Functions run one after another, in the order written. The first failure ends the rendering,
///   and is not retried.
/// - A prompt function that a template calls also sees that template's variables. One that a model
///   calls gets only its parameters.
/// - A byte order mark is dropped, and CRLF is read as LF.
#[must_use = "a prompt does nothing until it is awaited or streamed"]
pub struct Prompt {
    kernel: Kernel,
    plan: Result<Plan, Error>,
    options: AgentOptions,
    calls_functions: bool,
    context: ToolContext,
}

impl Prompt {
    pub(crate) fn new(kernel: &Kernel, template: &str, arguments: impl Serialize) -> Self {
        let plan = || {
            let template = Arc::new(Template::parse(None, template)?);
            Planner::default().template(kernel, &template, &Arguments::new(arguments)?)
        };
        Self {
            kernel: kernel.clone(),
            plan: plan(),
            options: AgentOptions::new("prompt"),
            calls_functions: false,
            context: ToolContext::new(),
        }
    }

    /// Sets the system prompt, client, temperature, output type and so on of the agent that sends
    /// it. That agent has only the tools that `options` names, and is otherwise named `prompt`.
    pub fn options(self, options: AgentOptions) -> Self {
        Self { options, ..self }
    }

    /// Lets the model call the kernel's functions, as `Plugin-function`.
    pub fn call_functions(self) -> Self {
        Self {
            calls_functions: true,
            ..self
        }
    }

    /// Gives its values and its cancellation token to every function, and to the model's run. If
    /// untrusted text reaches the prompt or its reply, `context` is exposed.
    pub fn context(self, context: ToolContext) -> Self {
        Self { context, ..self }
    }

    /// Runs the template's functions and returns the text, without sending it. Their files and
    /// their exposure to untrusted text go to the [`context`](Self::context).
    ///
    /// # Errors
    /// If the template cannot be rendered.
    pub async fn render(self) -> Result<String, Error> {
        let message = Renderer::default()
            .render(self.plan?, &self.context)
            .await?;
        message
            .files()
            .for_each(|file| self.context.attach(file.clone()));
        Ok(message.text())
    }

    /// Renders the template, and streams the reply as the runtime's events.
    ///
    /// # Errors
    /// As [`into_run`](Self::into_run).
    pub async fn stream(self) -> Result<RunStream, Error> {
        Ok(self.into_run().await?.stream())
    }

    /// Renders the template, and returns the run that sends it, to be given a session, a deadline
    /// or a budget. Its usage starts at what the template's prompt functions used.
    ///
    /// # Errors
    /// If the template cannot be rendered, or the client is missing.
    pub async fn into_run(self) -> Result<Run, Error> {
        let (context, (agent, message)) = (self.context.clone(), self.prepare().await?);
        let agent = agent.with_middleware(ExposeCaller(context.clone()));
        Ok(agent.run(message).beside(context.turn()))
    }

    async fn prepare(self) -> Result<(Agent, Message), Error> {
        let plan = self.plan?;
        let mut agent = self
            .kernel
            .prompt_agent(self.options, self.calls_functions)?;
        let mut renderer = Renderer::default();
        let message = renderer.render(plan, &self.context).await?;
        if !renderer.usage.is_empty() {
            agent = agent.with_middleware(RenderingUsage(renderer.usage));
        }
        Ok((agent, message))
    }
}

impl IntoFuture for Prompt {
    type Output = Result<RunResult, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let (context, (agent, message)) = (self.context.clone(), self.prepare().await?);
            let result = agent.run(message).beside(context.turn()).await?;
            result
                .exposed_by()
                .inspect(|&source| context.expose(source));
            Ok(result)
        })
    }
}

impl fmt::Debug for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prompt")
            .field("calls_functions", &self.calls_functions)
            .finish_non_exhaustive()
    }
}

/// Counts the tokens of rendering towards the run's usage and budget.
struct RenderingUsage(Vec<CallUsage>);

impl Middleware for RenderingUsage {
    fn around_run<'a>(
        &'a self,
        turn: &'a Turn,
        run: BoxFuture<'a, Result<TurnEnd, foundry_runtime::Error>>,
    ) -> BoxFuture<'a, Result<TurnEnd, foundry_runtime::Error>> {
        turn.add_usage_by_call(&self.0);
        run
    }
}

/// Passes a run's exposure on to the caller's context. It is for runs that the caller drives
/// itself, whose result the kernel never sees.
struct ExposeCaller(ToolContext);

impl Middleware for ExposeCaller {
    fn around_run<'a>(
        &'a self,
        turn: &'a Turn,
        run: BoxFuture<'a, Result<TurnEnd, foundry_runtime::Error>>,
    ) -> BoxFuture<'a, Result<TurnEnd, foundry_runtime::Error>> {
        Box::pin(async move {
            let ended = run.await;
            turn.exposed_by().inspect(|&source| self.0.expose(source));
            ended
        })
    }
}
