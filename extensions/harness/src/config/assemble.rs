//! Puts the enabled features on the agent.

use std::sync::Arc;

use foundry_runtime::middleware::{Middleware, Telemetry};
use foundry_runtime::{Agent, Error, ToolSpec, WebSearch};

use super::{ConfigError, HarnessConfig, Settings, validate};
use crate::approval::{self, Approvals, Automatic};
use crate::background::tools::BackgroundTools;
use crate::background::{self, Supervisor};
use crate::base::Base;
use crate::built_in::{Tools, respecified, tools_of};
use crate::compaction::{Compaction, within_budget};
use crate::evaluation::{self, Evaluation};
use crate::exposure::bookkeeping;
use crate::files::access::FileAccessInstructions;
use crate::files::memory::FileMemory;
use crate::hybrid::Assembler;
use crate::mode::{ModeGate, Modes};
use crate::notices::Notices;
use crate::skills::tools::SkillIndex;
use crate::todo::Todos;
use crate::web_search::HostedSearch;
use crate::{DEFAULT_HARNESS_INSTRUCTIONS, Harness, skills};

/// The features that have tools, and the agent with those tools.
pub(crate) struct Parts {
    agent: Agent,
    modes: Option<Modes>,
    memory: Option<FileMemory>,
    background: Option<Supervisor>,
}

impl Parts {
    pub(crate) fn checked(config: &HarnessConfig) -> Result<Self, ConfigError> {
        let (on, settings) = (&config.features, &config.settings);
        let modes = || Modes(Arc::new(settings.modes.clone().unwrap_or_default()));
        let supervisor = || {
            let (most, timeout) = (
                settings.max_background_tasks,
                settings.background_task_timeout,
            );
            Supervisor::new(
                &settings.background_agent,
                most.unwrap_or(background::MAX_CONCURRENT_TASKS),
                timeout.unwrap_or(background::TASK_TIMEOUT),
            )
        };
        let store = settings.file_memory_store.clone();
        let mut parts = Self {
            agent: config.agent.clone(),
            modes: on.enable_agent_mode_provider.then(modes),
            memory: store.filter(|_| on.enable_file_memory).map(FileMemory),
            background: on.enable_background_agents.then(supervisor),
        };
        let tools = parts.tools(config).map_err(ConfigError::refused("tool"))?;
        parts.agent = validate::check(config, &tools)?;
        Ok(parts)
    }

    /// The built-in tools, by the setting that brings them.
    fn tools(&self, config: &HarnessConfig) -> Result<Vec<(&'static str, Tools)>, Error> {
        let (on, settings, mut all) = (&config.features, &config.settings, Vec::new());
        if on.enable_todo_provider {
            all.push((
                "enable_todo_provider",
                bookkeeping(tools_of(Arc::new(Todos))?),
            ));
        }
        if let Some(modes) = &self.modes {
            all.push(("enable_agent_mode_provider", modes.tools()?));
        }
        if let Some(memory) = self.memory.clone() {
            all.push((
                "enable_file_memory",
                bookkeeping(tools_of(Arc::new(memory))?),
            ));
        }
        if let Some(store) = &settings.file_access_store {
            let options = settings.file_access_options.unwrap_or_default();
            all.push(("file_access_store", options.tools(store)?));
        }
        if let Some(skills) = settings.skills.as_ref().filter(|_| on.enable_agent_skills) {
            all.push(("enable_agent_skills", skills::tools::tools(skills)?));
        }
        if let Some(supervisor) = self.background.clone() {
            let tools = tools_of(Arc::new(BackgroundTools(supervisor)))?;
            all.push(("enable_background_agents", bookkeeping(tools)));
        }
        if on.enable_web_search
            && let WebSearch::Tool(tool) = config.agent.client().web_search()
        {
            let tool = match settings.untrusted_web_search {
                true => respecified(tool, ToolSpec::untrusted),
                false => tool,
            };
            all.push(("enable_web_search", vec![tool]));
        }
        Ok(all)
    }

    /// The settings are checked, so each that is present belongs to a feature that is on.
    pub(super) fn assemble(self, config: HarnessConfig) -> Harness {
        let (on, s) = (config.features, config.settings);
        let request_limit = s.hybrid_compaction.as_ref().map(|h| h.hard_limit_bytes);
        let instructions = s.harness_instructions.as_deref();
        let base = Base {
            instructions: instructions.unwrap_or(DEFAULT_HARNESS_INSTRUCTIONS).into(),
            max_output_tokens: s.max_output_tokens,
        };
        let evaluation = on.enable_loop_evaluation.then(|| Evaluation {
            evaluators: s.loop_evaluator.clone(),
            max_iterations: s.max_iterations.unwrap_or(evaluation::MAX_ITERATIONS),
            fresh_context: s.fresh_context_per_iteration.unwrap_or(false),
            modes: self.modes.clone(),
            background: self.background.clone(),
            request_limit,
        });
        let approvals = Approvals {
            binding: on.enable_approval_response_binding,
            bypass: on.enable_approval_not_required_function_bypassing,
            automatic: on.enable_tool_auto_approval.then(|| automatic(&s)),
        };
        let is_hosted = matches!(self.agent.client().web_search(), WebSearch::Hosted);
        let search = HostedSearch {
            is_untrusted: s.untrusted_web_search,
        };
        let has_notices = on.enable_todo_provider
            || on.enable_agent_mode_provider
            || on.enable_file_memory
            || on.enable_background_agents;
        // Within a layer, the first is outermost.
        let Stack(agent) = Stack(self.agent.without_middleware(Telemetry::NAME))
            .with(evaluation)
            .with(self.modes.clone().map(ModeGate))
            .with(Some(approvals))
            .with(Some(base))
            .with((on.enable_web_search && is_hosted).then_some(search))
            .with(on.enable_todo_provider.then_some(Todos))
            .with(self.modes.clone())
            .with(self.memory.clone())
            .with(s.file_access_store.as_ref().map(|_| FileAccessInstructions))
            .with(s.skills.as_ref().and_then(SkillIndex::new))
            .with(self.background)
            .with(compaction(&s, request_limit))
            .with(has_notices.then_some(Notices))
            .with(on.enable_open_telemetry.then(|| telemetry(&s)))
            .with(s.hybrid_compaction.map(Assembler));
        let agent = s.provider.iter().fold(agent, |agent, add| add(agent));
        Harness::new(agent, self.modes, self.memory)
    }
}

struct Stack(Agent);

impl Stack {
    fn with(self, middleware: Option<impl Middleware>) -> Self {
        match middleware {
            Some(middleware) => Self(self.0.with_middleware(middleware)),
            None => self,
        }
    }
}

fn automatic(s: &Settings) -> Automatic {
    let most = s.max_auto_approval_iterations;
    Automatic {
        predicates: s.auto_approve.clone(),
        max_iterations: most.unwrap_or(approval::MAX_ITERATIONS),
        skills: s.skills.clone(),
    }
}

fn compaction(s: &Settings, request_limit: Option<usize>) -> Option<Compaction> {
    let strategy = s.compaction_strategy.clone().or_else(|| {
        let budget = s.max_context_window_tokens? - s.max_output_tokens?;
        Some(Arc::new(within_budget(budget as usize)))
    })?;
    Some(Compaction {
        strategy,
        tokenizer: s.tokenizer.clone(),
        request_limit,
    })
}

fn telemetry(s: &Settings) -> Telemetry {
    let telemetry = Telemetry::new().record_content(s.record_content.unwrap_or(false));
    let telemetry = s.telemetry_source.iter().fold(telemetry, Telemetry::source);
    s.id.iter().fold(telemetry, Telemetry::agent_id)
}
