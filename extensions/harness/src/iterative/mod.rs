//! The iterative loop, for work whose state lives in files.
//!
//! Each iteration is a new conversation, with a prompt that is built from the workspace. So the
//! cost of one does not grow with their number.

mod gate;
mod result;

use std::sync::Arc;

use foundry_runtime::{
    Agent, ApprovalAnswer, ApprovalRequest, BoxFuture, Error, Message, Run, RunResult, StopReason,
    Tool, ToolResult,
};
pub use result::{IterationRecord, LoopResult, LoopStop};

use self::gate::Gate;
use crate::built_in::Tools;
use crate::callback::Callback;
use crate::config::Problems;
use crate::{ConfigError, Fault, FileAccessOptions, Workspace};

type Hook<A, T> = Callback<dyn Fn(A) -> BoxFuture<'static, Result<T, Error>> + Send + Sync>;

fn hook<A, T, F>(body: impl Fn(A) -> F + Send + Sync + 'static) -> Hook<A, T>
where
    F: Future<Output = Result<T, Error>> + Send + 'static,
{
    Callback(Arc::new(move |argument| Box::pin(body(argument))))
}

/// What the prompt factory and the completion predicate are given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Iteration {
    /// The files that hold the state of the work.
    pub workspace: Workspace,
    /// Which iteration it is, from 1.
    pub number: u32,
    /// The results of the latest batch of tool calls.
    pub last_tool_results: Vec<ToolResult>,
}

/// How often tool results go back to the model within one iteration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolResultMode {
    /// Not at all: an iteration is one model call, and the next prompt can quote the results.
    Never,
    /// Once. Tools that the second reply calls still run.
    #[default]
    Once,
    /// For up to 5 rounds.
    MultiRound,
}

/// Runs an agent again and again on a workspace, which tools reach by `context.get::<Workspace>()`.
#[derive(Clone, Debug)]
#[must_use]
pub struct IterativeLoop {
    agent: Agent,
    workspace: Workspace,
    prompt: Hook<Iteration, String>,
    instructions: String,
    tools: Tools,
    file_access: Option<FileAccessOptions>,
    max_iterations: u32,
    max_tool_calls: Option<usize>,
    tool_results: ToolResultMode,
    is_complete: Option<Hook<Iteration, bool>>,
    check_after_tools: bool,
    approver: Option<Hook<ApprovalRequest, ApprovalAnswer>>,
    configure: Callback<dyn Fn(Run) -> Run + Send + Sync>,
}

impl IterativeLoop {
    /// A loop in which `agent`, with its instructions and tools, answers what `prompt` builds.
    pub fn new<F>(
        agent: impl Into<Agent>,
        workspace: Workspace,
        prompt: impl Fn(Iteration) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, Error>> + Send + 'static,
    {
        Self {
            agent: agent.into(),
            workspace,
            prompt: hook(prompt),
            instructions: String::new(),
            tools: Vec::new(),
            file_access: None,
            max_iterations: 25,
            max_tool_calls: None,
            tool_results: ToolResultMode::default(),
            is_complete: None,
            check_after_tools: false,
            approver: None,
            configure: Callback(Arc::new(|run| run)),
        }
    }

    /// Instructions that follow the agent's own.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = instructions.into();
        self
    }

    /// Adds a tool to the agent's own.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Adds the file-access tools, on the workspace.
    pub fn file_access(mut self, options: FileAccessOptions) -> Self {
        self.file_access = Some(options);
        self
    }

    /// The most iterations: 25 unless set.
    pub fn max_iterations(mut self, iterations: u32) -> Self {
        self.max_iterations = iterations;
        self
    }

    /// The most tool calls in all iterations together. Calls past it are refused.
    pub fn max_tool_calls(mut self, calls: usize) -> Self {
        self.max_tool_calls = Some(calls);
        self
    }

    /// How often tool results go back to the model within one iteration.
    pub fn tool_results(mut self, mode: ToolResultMode) -> Self {
        self.tool_results = mode;
        self
    }

    /// Ends the loop once `is_complete` says so. It is asked after each iteration.
    pub fn until<F>(mut self, is_complete: impl Fn(Iteration) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<bool, Error>> + Send + 'static,
    {
        self.is_complete = Some(hook(is_complete));
        self
    }

    /// Asks that predicate after each batch of tool calls too, which saves the next model call.
    pub fn check_after_tool_calls(mut self) -> Self {
        self.check_after_tools = true;
        self
    }

    /// Answers approval requests. Without it the first request ends the loop.
    pub fn on_approval<F>(
        mut self,
        answer: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ApprovalAnswer, Error>> + Send + 'static,
    {
        self.approver = Some(hook(answer));
        self
    }

    /// Gives each iteration's run its cancellation token, deadline, budget or values.
    pub fn configure_runs(
        mut self,
        configure: impl Fn(Run) -> Run + Send + Sync + 'static,
    ) -> Self {
        self.configure = Callback(Arc::new(configure));
        self
    }

    /// Runs the loop. A failure or a cancellation is a [`LoopStop::Interrupted`], beside the records
    /// of what was done.
    ///
    /// # Errors
    /// If a limit is zero, a tool's name is taken, or there is no predicate to check.
    pub async fn run(&self) -> Result<LoopResult, ConfigError> {
        let (agent, mut iterations) = (self.checked_agent()?, Vec::new());
        let stop_reason = match self.iterate(&agent, &mut iterations).await {
            Ok(stop_reason) => stop_reason,
            Err(error) => LoopStop::Interrupted(error),
        };
        Ok(LoopResult {
            iterations,
            stop_reason,
        })
    }

    fn checked_agent(&self) -> Result<Agent, ConfigError> {
        let mut problems = Problems::default();
        problems.add_if(self.max_iterations == 0, "max_iterations", Fault::Zero);
        problems.add_if(
            self.max_tool_calls == Some(0),
            "max_tool_calls",
            Fault::Zero,
        );
        let no_predicate = self.check_after_tools && self.is_complete.is_none();
        let fault = Fault::Missing("check_after_tool_calls");
        problems.add_if(no_predicate, "until", fault);
        problems.into_result()?;
        let with_tools = || {
            let files = self.file_access.map(|how| how.tools(&self.workspace));
            let files = files.transpose()?.unwrap_or_default();
            let mut tools = self.tools.iter().cloned().chain(files);
            tools.try_fold(self.agent.clone(), Agent::with_tool)
        };
        with_tools().map_err(ConfigError::refused("tool"))
    }

    async fn iterate(
        &self,
        agent: &Agent,
        records: &mut Vec<IterationRecord>,
    ) -> Result<LoopStop, Error> {
        let mut calls_left = self.max_tool_calls.unwrap_or(usize::MAX);
        let mut iteration = Iteration {
            workspace: self.workspace.clone(),
            number: 0,
            last_tool_results: Vec::new(),
        };
        let mut source: Option<String> = None;
        for number in 1..=self.max_iterations {
            iteration.number = number;
            let mut prompt = Message::user((self.prompt)(iteration.clone()).await?);
            // The prompt is built from files and results that an exposed iteration may have
            // written.
            if let Some(source) = &source {
                prompt = prompt.untrusted(source.as_str());
            }
            let gate = Gate::new(self, &iteration, calls_left);
            let agent = agent.clone().with_middleware(gate);
            let ended = self.converse(&agent, prompt).await;
            let so_far = ended.as_ref().map_or_else(Error::partial_result, Some);
            let record = IterationRecord::new(number, so_far);
            let calls = record.tool_calls.len();
            records.push(record);
            let result = ended?;
            let of_a_reply = || result.messages().find_map(Message::exposed_by);
            source = source.or_else(|| result.exposed_by().or_else(of_a_reply).map(str::to_owned));
            calls_left = calls_left.saturating_sub(calls);
            iteration.last_tool_results = gate::last_results(result.messages());
            match result.stop_reason() {
                StopReason::Paused => return Ok(LoopStop::Paused(Box::new(result))),
                reason if gate::is_completion(reason) => return Ok(LoopStop::Completed),
                _ => {}
            }
            if let Some(is_complete) = &self.is_complete
                && is_complete(iteration.clone()).await?
            {
                return Ok(LoopStop::Completed);
            }
            match (calls, calls_left) {
                (0, _) => return Ok(LoopStop::Answered),
                (_, 0) => return Ok(LoopStop::ToolCallLimit),
                _ => {}
            }
        }
        Ok(LoopStop::IterationLimit)
    }

    async fn converse(&self, agent: &Agent, prompt: Message) -> Result<RunResult, Error> {
        let configured = |run: Run| (self.configure)(run.value(self.workspace.clone()));
        let mut result = configured(agent.run(prompt)).await?;
        while let (Some(approver), [request, ..]) = (&self.approver, result.pending_approvals()) {
            let answered = async {
                let answer = approver(request.clone()).await?;
                result.session().answer(answer).await
            };
            if let Err(error) = answered.await {
                return Err(error.with_partial_result(result));
            }
            result = configured(agent.resume(result.session())).await?;
        }
        Ok(result)
    }
}
