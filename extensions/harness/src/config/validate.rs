//! The checks on a configuration. All run, so that one error names every problem.

use std::collections::HashSet;

use foundry_runtime::{Agent, WebSearch};

use super::{ConfigError, ConfigProblem, Fault, HarnessConfig, Settings};
use crate::built_in::Tools;
use crate::evaluation::Kind;
use crate::text::is_blank;
use crate::{Feature, web_search};

#[derive(Default)]
pub(crate) struct Problems(Vec<ConfigProblem>);

impl Problems {
    pub(crate) fn add_if(&mut self, is_wrong: bool, setting: &'static str, fault: Fault) {
        let problem = ConfigProblem { setting, fault };
        if is_wrong && !self.0.contains(&problem) {
            self.0.push(problem);
        }
    }

    /// Reports the names that are blank or repeated.
    fn check_names(&mut self, setting: &'static str, names: impl Iterator<Item = String>) {
        let mut seen = HashSet::new();
        for name in names {
            match is_blank(&name) {
                true => self.add_if(true, setting, Fault::Blank),
                false => self.add_if(!seen.insert(name.clone()), setting, Fault::Duplicate(name)),
            }
        }
    }

    pub(crate) fn into_result(self) -> Result<(), ConfigError> {
        if self.0.is_empty() {
            return Ok(());
        }
        Err(ConfigError(self.0))
    }
}

/// Returns the agent with all its tools. `built_in` has those of each enabled feature.
pub(super) fn check(
    config: &HarnessConfig,
    built_in: &[(&'static str, Tools)],
) -> Result<Agent, ConfigError> {
    let mut problems = Problems::default();
    check_values(&config.settings, &mut problems);
    check_switches(config, &mut problems);
    check_compaction(config, &mut problems);
    check_evaluators(config, &mut problems);
    let tools = check_tools(config, built_in, &mut problems);
    check_modes(&config.settings, &tools, &mut problems);
    let mut agent = config.agent.clone();
    let added = built_in.iter().flat_map(|(_, tools)| tools);
    for tool in config.settings.tool.iter().chain(added) {
        match agent.clone().with_tool(tool.clone()) {
            Ok(with) => agent = with,
            Err(error) => {
                // Blank and repeated names have a better message already.
                let is_new = problems.0.is_empty();
                problems.add_if(is_new, "tool", Fault::Refused(error.kind().clone()));
            }
        }
    }
    problems.into_result().map(|()| agent)
}

fn check_values(s: &Settings, problems: &mut Problems) {
    for (setting, text) in [("id", &s.id), ("telemetry_source", &s.telemetry_source)] {
        problems.add_if(text.as_deref().is_some_and(is_blank), setting, Fault::Blank);
    }
    for (setting, number) in [
        ("max_output_tokens", s.max_output_tokens),
        ("max_context_window_tokens", s.max_context_window_tokens),
        ("max_iterations", s.max_iterations),
        (
            "max_auto_approval_iterations",
            s.max_auto_approval_iterations,
        ),
    ] {
        problems.add_if(number == Some(0), setting, Fault::Zero);
    }
    let no_time = s.background_task_timeout.is_some_and(|time| time.is_zero());
    problems.add_if(no_time, "background_task_timeout", Fault::Zero);
    let no_tasks = s.max_background_tasks == Some(0);
    problems.add_if(no_tasks, "max_background_tasks", Fault::Zero);
    let children = s.background_agent.iter();
    let names = children.map(|child| child.name.trim().to_lowercase());
    problems.check_names("background_agent", names);
    let stray = s.file_access_options.is_some() && s.file_access_store.is_none();
    let fault = Fault::Missing("file_access_options");
    problems.add_if(stray, "file_access_store", fault);
}

/// Each setting that belongs to a feature: whether it was given, and whether the feature needs it.
#[rustfmt::skip]
fn feature_settings(s: &Settings) -> [(Feature, &'static str, bool, bool); 18] {
    use Feature::*;
    [
        (AgentMode, "modes", s.modes.is_some(), false),
        (Skills, "skills", s.skills.is_some(), true),
        (FileMemory, "file_memory_store", s.file_memory_store.is_some(), true),
        (ToolAutoApproval, "auto_approve", !s.auto_approve.is_empty(), false),
        (ToolAutoApproval, "max_auto_approval_iterations", s.max_auto_approval_iterations.is_some(), false),
        (BackgroundAgents, "background_agent", !s.background_agent.is_empty(), true),
        (BackgroundAgents, "max_background_tasks", s.max_background_tasks.is_some(), false),
        (BackgroundAgents, "background_task_timeout", s.background_task_timeout.is_some(), false),
        (LoopEvaluation, "loop_evaluator", !s.loop_evaluator.is_empty(), true),
        (LoopEvaluation, "max_iterations", s.max_iterations.is_some(), false),
        (LoopEvaluation, "fresh_context_per_iteration", s.fresh_context_per_iteration.is_some(), false),
        (Compaction, "compaction_strategy", s.compaction_strategy.is_some(), false),
        (Compaction, "max_context_window_tokens", s.max_context_window_tokens.is_some(), false),
        (Compaction, "tokenizer", s.tokenizer.is_some(), false),
        (HybridCompaction, "hybrid_compaction", s.hybrid_compaction.is_some(), true),
        (Feature::WebSearch, "untrusted_web_search", s.untrusted_web_search, false),
        (OpenTelemetry, "telemetry_source", s.telemetry_source.is_some(), false),
        (OpenTelemetry, "record_content", s.record_content.is_some(), false),
    ]
}

fn check_switches(config: &HarnessConfig, problems: &mut Problems) {
    for (feature, setting, is_given, is_needed) in feature_settings(&config.settings) {
        if let Some((switch, is_on)) = feature.switch(&config.features) {
            problems.add_if(is_given && !is_on, setting, Fault::Disabled(switch));
            let is_missing = is_on && is_needed && !is_given;
            problems.add_if(is_missing, setting, Fault::Missing(switch));
        }
    }
    let client = config.agent.client();
    if config.features.enable_web_search
        && !matches!(client.web_search(), WebSearch::Hosted | WebSearch::Tool(_))
    {
        let fault = Fault::NoWebSearch(client.info().provider);
        problems.add_if(true, "enable_web_search", fault);
    }
}

fn check_compaction(config: &HarnessConfig, problems: &mut Problems) {
    const WINDOW: &str = "max_context_window_tokens";
    let s = &config.settings;
    let budgets = (s.max_context_window_tokens, s.max_output_tokens);
    match (&s.compaction_strategy, budgets) {
        _ if !config.features.enable_compaction => {}
        (Some(_), (window, _)) => {
            let fault = Fault::Conflict("compaction_strategy");
            problems.add_if(window.is_some(), WINDOW, fault);
        }
        (None, (Some(window), Some(output))) => {
            let is_full = window > 0 && output >= window;
            problems.add_if(is_full, "max_output_tokens", Fault::NotBelow(WINDOW));
        }
        (None, _) => problems.add_if(true, "enable_compaction", Fault::NoStrategy),
    }
    let Some(hybrid) = &s.hybrid_compaction else {
        return;
    };
    let (limit, margin) = (hybrid.hard_limit_bytes, hybrid.trigger_margin_bytes);
    for (setting, number) in [
        ("hard_limit_bytes", limit),
        ("trigger_margin_bytes", margin),
        (
            "recent_message_retention_count",
            hybrid.recent_message_retention_count,
        ),
        ("max_compaction_attempts", hybrid.max_compaction_attempts),
    ] {
        problems.add_if(number == 0, setting, Fault::Zero);
    }
    let fault = Fault::NotBelow("hard_limit_bytes");
    problems.add_if(limit > 0 && margin >= limit, "trigger_margin_bytes", fault);
}

fn check_evaluators(config: &HarnessConfig, problems: &mut Problems) {
    const SETTING: &str = "loop_evaluator";
    let needs = |problems: &mut Problems, feature: Feature| {
        if let Some((switch, is_on)) = feature.switch(&config.features) {
            problems.add_if(!is_on, SETTING, Fault::Disabled(switch));
        }
    };
    for evaluator in &config.settings.loop_evaluator {
        match &evaluator.0 {
            Kind::Marker(marker) => problems.add_if(is_blank(marker), SETTING, Fault::Blank),
            Kind::RunningTasks => needs(problems, Feature::BackgroundAgents),
            Kind::OpenTodos { modes } => {
                needs(problems, Feature::Todo);
                let Some(named) = modes else { continue };
                needs(problems, Feature::AgentMode);
                problems.add_if(named.is_empty(), SETTING, Fault::Empty);
                let all = config.settings.modes.clone().unwrap_or_default();
                for name in named {
                    let is_unknown = all.names().all(|known| known != name);
                    problems.add_if(is_unknown, SETTING, Fault::Unknown(name.clone()));
                }
            }
            Kind::Custom(_) | Kind::Judge(_) => {}
        }
    }
}

/// Returns the names of all tools that are known before a run.
fn check_tools<'a>(
    config: &'a HarnessConfig,
    built_in: &'a [(&'static str, Tools)],
    problems: &mut Problems,
) -> HashSet<&'a str> {
    let own = config.agent.tools().chain(&config.settings.tool);
    let own: Vec<_> = own.map(|tool| tool.spec().name.as_str()).collect();
    problems.check_names("tool", own.iter().map(|&name| name.to_owned()));
    let mut brought = Vec::new();
    for (setting, tools) in built_in {
        brought.extend(tools.iter().map(|t| (*setting, t.spec().name.as_str())));
    }
    let searches = config.features.enable_web_search;
    brought.extend(searches.then_some(("enable_web_search", web_search::TOOL)));
    for &(setting, name) in brought.iter().filter(|(_, name)| own.contains(name)) {
        problems.add_if(true, setting, Fault::Collision(name.to_owned()));
    }
    let brought = brought.into_iter().map(|(_, name)| name);
    brought.chain(own).collect()
}

fn check_modes(settings: &Settings, tools: &HashSet<&str>, problems: &mut Problems) {
    let Some(modes) = &settings.modes else { return };
    problems.add_if(modes.modes.is_empty(), "modes", Fault::Empty);
    problems.check_names("modes", modes.names().map(Into::into));
    if let Some(initial) = &modes.initial {
        let is_unknown = modes.names().all(|name| name != initial);
        problems.add_if(is_unknown, "modes", Fault::Unknown(initial.clone()));
    }
    // A misspelt name would leave the tool in. A provider's tools are only known in a run.
    for name in modes.modes.iter().flat_map(|mode| &mode.withheld) {
        let is_unknown = settings.provider.is_empty() && !tools.contains(name.as_str());
        problems.add_if(is_unknown, "modes", Fault::Unknown(name.clone()));
    }
}
