//! The settings of a harness, their checks, and the agent that they make.

mod assemble;
mod error;
mod validate;

use std::sync::Arc;
use std::time::Duration;

pub use error::{ConfigError, ConfigProblem, Fault};
use foundry_runtime::middleware::Middleware;
use foundry_runtime::{Agent, Tool};

pub(crate) use self::assemble::Parts;
pub(crate) use self::validate::Problems;
use crate::callback::Callback;
use crate::compaction::{CompactionStrategy, Tokenizer};
use crate::hybrid::HybridCompaction;
use crate::{
    AgentModes, AutoApprove, BackgroundAgent, FileAccessOptions, Harness, HarnessFeatureSelections,
    LoopEvaluator, Skills, Workspace,
};

/// An agent, its switches, and what the enabled features need.
///
/// A setting for a feature that is off is an error, and so is a feature that lacks what it needs.
#[derive(Clone, Debug)]
#[must_use]
pub struct HarnessConfig {
    pub(crate) agent: Agent,
    pub(crate) features: HarnessFeatureSelections,
    pub(crate) settings: Settings,
}

/// Each field is named as its setter, and is empty unless the caller set it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) id: Option<String>,
    pub(crate) harness_instructions: Option<String>,
    pub(crate) tool: Vec<Arc<dyn Tool>>,
    pub(crate) provider: Vec<Callback<dyn Fn(Agent) -> Agent + Send + Sync>>,
    pub(crate) max_output_tokens: Option<u32>,
    pub(crate) modes: Option<AgentModes>,
    pub(crate) skills: Option<Skills>,
    pub(crate) file_memory_store: Option<Workspace>,
    pub(crate) file_access_store: Option<Workspace>,
    pub(crate) file_access_options: Option<FileAccessOptions>,
    pub(crate) auto_approve: Vec<AutoApprove>,
    pub(crate) max_auto_approval_iterations: Option<u32>,
    pub(crate) background_agent: Vec<BackgroundAgent>,
    pub(crate) max_background_tasks: Option<usize>,
    pub(crate) background_task_timeout: Option<Duration>,
    pub(crate) loop_evaluator: Vec<LoopEvaluator>,
    pub(crate) max_iterations: Option<u32>,
    pub(crate) fresh_context_per_iteration: Option<bool>,
    pub(crate) compaction_strategy: Option<Arc<dyn CompactionStrategy>>,
    pub(crate) max_context_window_tokens: Option<u32>,
    pub(crate) tokenizer: Option<Tokenizer>,
    pub(crate) hybrid_compaction: Option<HybridCompaction>,
    pub(crate) untrusted_web_search: bool,
    pub(crate) telemetry_source: Option<String>,
    pub(crate) record_content: Option<bool>,
}

impl HarnessConfig {
    /// A harness around `agent`, which keeps its name, model, tools and middleware.
    pub fn new(agent: Agent, features: HarnessFeatureSelections) -> Self {
        Self {
            agent,
            features,
            settings: Settings::default(),
        }
    }

    /// Makes the harness.
    ///
    /// # Errors
    /// Names every setting that is missing, invalid or for a feature that is off.
    pub fn build(self) -> Result<Harness, ConfigError> {
        Ok(Parts::checked(&self)?.assemble(self))
    }

    /// An id for the agent in telemetry, as `gen_ai.agent.id`.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.settings.id = Some(id.into());
        self
    }

    /// Replaces the [instructions](crate::DEFAULT_HARNESS_INSTRUCTIONS) that precede the agent's
    /// own. Empty text removes them.
    pub fn harness_instructions(mut self, instructions: impl Into<String>) -> Self {
        self.settings.harness_instructions = Some(instructions.into());
        self
    }

    /// Adds a tool to the agent's own.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.settings.tool.push(Arc::new(tool));
        self
    }

    /// Adds middleware that gives each run instructions, tools or notices, after the built-in ones.
    ///
    /// Its notices are never stored, so they move with each turn.
    pub fn provider(mut self, provider: impl Middleware + Clone) -> Self {
        let add = move |agent: Agent| agent.with_middleware(provider.clone());
        self.settings.provider.push(Callback(Arc::new(add)));
        self
    }

    /// The longest reply. The default compaction strategy keeps this much of the window free.
    pub fn max_output_tokens(mut self, tokens: u32) -> Self {
        self.settings.max_output_tokens = Some(tokens);
        self
    }

    /// Modes in place of `plan` and `execute`.
    pub fn modes(mut self, modes: AgentModes) -> Self {
        self.settings.modes = Some(modes);
        self
    }

    /// The skills, which `enable_agent_skills` needs.
    pub fn skills(mut self, skills: Skills) -> Self {
        self.settings.skills = Some(skills);
        self
    }

    /// Where each session gets a folder of its own, which `enable_file_memory` needs.
    ///
    /// The folder is flat. The model is reminded of the first 50 names, with their descriptions. A
    /// forked session gets a copy of the files when it first runs.
    pub fn file_memory_store(mut self, store: Workspace) -> Self {
        self.settings.file_memory_store = Some(store);
        self
    }

    /// Turns file access on, over this tree, which all sessions share.
    pub fn file_access_store(mut self, store: Workspace) -> Self {
        self.settings.file_access_store = Some(store);
        self
    }

    /// Which file-access tools there are, and which need approval.
    pub fn file_access_options(mut self, options: FileAccessOptions) -> Self {
        self.settings.file_access_options = Some(options);
        self
    }

    /// Adds a predicate that approves calls which no standing rule settles.
    pub fn auto_approve(mut self, predicate: AutoApprove) -> Self {
        self.settings.auto_approve.push(predicate);
        self
    }

    /// How many batches are approved automatically before the host is asked anyway: 40 unless set.
    pub fn max_auto_approval_iterations(mut self, batches: u32) -> Self {
        self.settings.max_auto_approval_iterations = Some(batches);
        self
    }

    /// Adds a child to give tasks to. `enable_background_agents` needs at least one.
    pub fn background_agent(mut self, child: impl Into<BackgroundAgent>) -> Self {
        self.settings.background_agent.push(child.into());
        self
    }

    /// How many tasks of one session run at once: 8 unless set.
    pub fn max_background_tasks(mut self, tasks: usize) -> Self {
        self.settings.max_background_tasks = Some(tasks);
        self
    }

    /// How long a task may run from its start, or from when it is resumed: 30 minutes unless set.
    pub fn background_task_timeout(mut self, timeout: Duration) -> Self {
        self.settings.background_task_timeout = Some(timeout);
        self
    }

    /// Adds an evaluator. `enable_loop_evaluation` needs at least one.
    pub fn loop_evaluator(mut self, evaluator: LoopEvaluator) -> Self {
        self.settings.loop_evaluator.push(evaluator);
        self
    }

    /// The most times that the agent runs in one turn: 10 unless set.
    pub fn max_iterations(mut self, iterations: u32) -> Self {
        self.settings.max_iterations = Some(iterations);
        self
    }

    /// Starts each iteration from the history and state that the turn began with, and the feedback
    /// so far. Off unless set.
    pub fn fresh_context_per_iteration(mut self, fresh: bool) -> Self {
        self.settings.fresh_context_per_iteration = Some(fresh);
        self
    }

    /// How the history is compacted, in place of the default strategy and its window.
    pub fn compaction_strategy(mut self, strategy: impl CompactionStrategy) -> Self {
        self.settings.compaction_strategy = Some(Arc::new(strategy));
        self
    }

    /// The model's window. With [`max_output_tokens`](Self::max_output_tokens) it selects the
    /// default compaction strategy.
    pub fn max_context_window_tokens(mut self, tokens: u32) -> Self {
        self.settings.max_context_window_tokens = Some(tokens);
        self
    }

    /// Counts the tokens in a text for compaction, in place of a quarter of its bytes.
    pub fn tokenizer(mut self, count: impl Fn(&str) -> usize + Send + Sync + 'static) -> Self {
        self.settings.tokenizer = Some(Callback(Arc::new(count)));
        self
    }

    /// The options that `enable_hybrid_compaction` needs.
    pub fn hybrid_compaction(mut self, options: HybridCompaction) -> Self {
        self.settings.hybrid_compaction = Some(options);
        self
    }

    /// Says that search results are untrusted text. A hosted search need leave no trace in a reply,
    /// so the agent is exposed by the first reply that could search, and cannot search again.
    pub fn untrusted_web_search(mut self) -> Self {
        self.settings.untrusted_web_search = true;
        self
    }

    /// Marks this agent's spans with `foundry.source`.
    pub fn telemetry_source(mut self, source: impl Into<String>) -> Self {
        self.settings.telemetry_source = Some(source.into());
        self
    }

    /// Whether spans hold instructions, messages, and tools' arguments and results. Off unless set.
    pub fn record_content(mut self, record: bool) -> Self {
        self.settings.record_content = Some(record);
        self
    }
}
