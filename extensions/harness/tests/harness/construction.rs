use std::time::Duration;

use foundry_harness::compaction::{Trigger, Truncation};
use foundry_harness::hybrid::{HybridCompaction, TrimOldest};
use foundry_harness::{
    AgentMode, AgentModes, AutoApprove, BackgroundAgent, Fault, FileAccessOptions, HarnessConfig,
    LoopEvaluator, Skills, Workspace, describe_effective_defaults,
};
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::{AgentOptions, Foundry, Registry};

use crate::support::{Ran, agent, config, hybrid};

/// Construction and the report fail alike, with one problem, which names the setting.
#[track_caller]
fn refused(config: HarnessConfig, setting: &str) -> Fault {
    let reported = describe_effective_defaults(&config).unwrap_err();
    let error = config.build().unwrap_err();
    assert_eq!(error, reported);
    assert!(
        error.to_string().starts_with(&format!("`{setting}` ")),
        "{error}"
    );
    error.problems()[0].fault.clone()
}

#[track_caller]
fn fails(config: HarnessConfig, setting: &str, fault: Fault) {
    assert_eq!(refused(config, setting), fault);
}

fn child(name: &str) -> BackgroundAgent {
    BackgroundAgent::new(name, "", agent(ScriptedClient::new()))
}

fn strategy() -> Truncation {
    Truncation::new(Trigger::always())
}

fn marker() -> LoopEvaluator {
    LoopEvaluator::completion_marker("DONE")
}

#[test]
fn blank_names() {
    fails(config(on!()).id(" "), "id", Fault::Blank);
    fails(
        config(on!()).tool(Ran::default().tool(" ")),
        "tool",
        Fault::Blank,
    );
    let source = config(on!(enable_open_telemetry)).telemetry_source("");
    fails(source, "telemetry_source", Fault::Blank);
    let children = config(on!(enable_background_agents)).background_agent(child(" "));
    fails(children, "background_agent", Fault::Blank);
    // The harness has the agent's name, and no agent has a blank one.
    let foundry = Foundry::builder(Registry::default()).chat_client(ScriptedClient::new());
    let error = foundry
        .build()
        .unwrap()
        .create_agent(AgentOptions::new(" "));
    assert!(error.unwrap_err().to_string().contains("the name \" \""));
}

#[test]
fn zero_limits() {
    let looping = config(on!(enable_loop_evaluation)).loop_evaluator(marker());
    let approving = config(on!(enable_tool_auto_approval));
    let compacting = config(on!(enable_compaction)).max_output_tokens(1);
    let parent = || config(on!(enable_background_agents)).background_agent(child("a"));
    for (config, setting) in [
        (looping.max_iterations(0), "max_iterations"),
        (
            approving.max_auto_approval_iterations(0),
            "max_auto_approval_iterations",
        ),
        (
            compacting.max_context_window_tokens(0),
            "max_context_window_tokens",
        ),
        (config(on!()).max_output_tokens(0), "max_output_tokens"),
        (parent().max_background_tasks(0), "max_background_tasks"),
        (
            parent().background_task_timeout(Duration::ZERO),
            "background_task_timeout",
        ),
    ] {
        fails(config, setting, Fault::Zero);
    }
}

#[test]
fn names_that_are_taken_or_refused() {
    let tool = |name| Ran::default().tool(name);
    let twice = config(on!()).tool(tool("a")).tool(tool("a"));
    fails(twice, "tool", Fault::Duplicate("a".into()));
    config(on!()).tool(tool("todos_add")).build().unwrap();
    let taken = config(on!(enable_todo_provider)).tool(tool("todos_add"));
    fails(
        taken,
        "enable_todo_provider",
        Fault::Collision("todos_add".into()),
    );
    assert!(matches!(
        refused(config(on!()).tool(tool("a b")), "tool"),
        Fault::Refused(_)
    ));
    let parent = config(on!(enable_background_agents)).background_agent(child("Scout"));
    fails(
        parent.background_agent(child("sCOUT")),
        "background_agent",
        Fault::Duplicate("scout".into()),
    );
}

#[test]
fn settings_for_a_feature_that_is_off() {
    let off = || config(on!());
    let (approval, children) = ("enable_tool_auto_approval", "enable_background_agents");
    let (looping, compaction) = ("enable_loop_evaluation", "enable_compaction");
    for (config, setting, switch) in [
        (
            off().modes(AgentModes::default()),
            "modes",
            "enable_agent_mode_provider",
        ),
        (off().skills(Skills::new()), "skills", "enable_agent_skills"),
        (
            off().file_memory_store(Workspace::in_memory()),
            "file_memory_store",
            "enable_file_memory",
        ),
        (
            off().auto_approve(AutoApprove::everything()),
            "auto_approve",
            approval,
        ),
        (
            off().max_auto_approval_iterations(1),
            "max_auto_approval_iterations",
            approval,
        ),
        (
            off().background_agent(child("a")),
            "background_agent",
            children,
        ),
        (
            off().max_background_tasks(1),
            "max_background_tasks",
            children,
        ),
        (
            off().background_task_timeout(Duration::MAX),
            "background_task_timeout",
            children,
        ),
        (off().loop_evaluator(marker()), "loop_evaluator", looping),
        (off().max_iterations(1), "max_iterations", looping),
        (
            off().fresh_context_per_iteration(true),
            "fresh_context_per_iteration",
            looping,
        ),
        (
            off().compaction_strategy(strategy()),
            "compaction_strategy",
            compaction,
        ),
        (
            off().max_context_window_tokens(9),
            "max_context_window_tokens",
            compaction,
        ),
        (off().tokenizer(str::len), "tokenizer", compaction),
        (
            off().hybrid_compaction(hybrid(TrimOldest, 9)),
            "hybrid_compaction",
            "enable_hybrid_compaction",
        ),
        (
            off().telemetry_source("a"),
            "telemetry_source",
            "enable_open_telemetry",
        ),
        (
            off().record_content(true),
            "record_content",
            "enable_open_telemetry",
        ),
    ] {
        fails(config, setting, Fault::Disabled(switch));
    }
}

#[test]
fn features_without_what_they_need() {
    for (features, setting, switch) in [
        (
            on!(enable_hybrid_compaction),
            "hybrid_compaction",
            "enable_hybrid_compaction",
        ),
        (
            on!(enable_background_agents),
            "background_agent",
            "enable_background_agents",
        ),
        (
            on!(enable_loop_evaluation),
            "loop_evaluator",
            "enable_loop_evaluation",
        ),
        (
            on!(enable_file_memory),
            "file_memory_store",
            "enable_file_memory",
        ),
        (on!(enable_agent_skills), "skills", "enable_agent_skills"),
    ] {
        fails(config(features), setting, Fault::Missing(switch));
    }
    let options = config(on!()).file_access_options(FileAccessOptions::new());
    fails(
        options,
        "file_access_store",
        Fault::Missing("file_access_options"),
    );
    fails(
        config(on!(enable_web_search)),
        "enable_web_search",
        Fault::NoWebSearch("scripted".into()),
    );
}

#[test]
fn compaction_budgets() {
    let (on, window) = (
        || config(on!(enable_compaction)),
        "max_context_window_tokens",
    );
    for partial in [
        on(),
        on().max_output_tokens(1),
        on().max_context_window_tokens(9),
    ] {
        fails(partial, "enable_compaction", Fault::NoStrategy);
    }
    let both = on()
        .compaction_strategy(strategy())
        .max_context_window_tokens(9);
    fails(both, window, Fault::Conflict("compaction_strategy"));
    let full = on().max_context_window_tokens(9).max_output_tokens(9);
    fails(full, "max_output_tokens", Fault::NotBelow(window));
    on().compaction_strategy(strategy())
        .max_output_tokens(9)
        .build()
        .unwrap();
}

#[test]
fn hybrid_options() {
    let with = |options| config(on!(enable_hybrid_compaction)).hybrid_compaction(options);
    let wide = with(hybrid(TrimOldest, 100).trigger_margin_bytes(100));
    fails(
        wide,
        "trigger_margin_bytes",
        Fault::NotBelow("hard_limit_bytes"),
    );
    assert_eq!(
        with(HybridCompaction::new(TrimOldest))
            .build()
            .unwrap_err()
            .to_string(),
        "4 settings need attention:\n\
         - `hard_limit_bytes` must be set to more than zero\n\
         - `trigger_margin_bytes` must be set to more than zero\n\
         - `recent_message_retention_count` must be set to more than zero\n\
         - `max_compaction_attempts` must be set to more than zero"
    );
}

#[test]
fn mode_lists() {
    let misspelt = AgentMode::plan().withhold(["mode_set", "wrtie"]);
    for (modes, fault) in [
        (AgentModes::new([]), Fault::Empty),
        (AgentModes::new([AgentMode::new(" ", "")]), Fault::Blank),
        (
            AgentModes::new([AgentMode::plan(), AgentMode::plan()]),
            Fault::Duplicate("plan".into()),
        ),
        (
            AgentModes::default().initial("rest"),
            Fault::Unknown("rest".into()),
        ),
        (AgentModes::new([misspelt]), Fault::Unknown("wrtie".into())),
    ] {
        fails(
            config(on!(enable_agent_mode_provider)).modes(modes),
            "modes",
            fault,
        );
    }
}

#[test]
fn evaluators_that_cannot_work() {
    let bare = on!(enable_loop_evaluation);
    let todos = on!(enable_loop_evaluation, enable_todo_provider);
    let modes = on!(
        enable_loop_evaluation,
        enable_todo_provider,
        enable_agent_mode_provider
    );
    for (features, evaluator, fault) in [
        (
            bare,
            LoopEvaluator::open_todos(),
            Fault::Disabled("enable_todo_provider"),
        ),
        (
            bare,
            LoopEvaluator::running_background_tasks(),
            Fault::Disabled("enable_background_agents"),
        ),
        (bare, LoopEvaluator::completion_marker(""), Fault::Blank),
        (
            todos,
            LoopEvaluator::open_todos_in(["plan"]),
            Fault::Disabled("enable_agent_mode_provider"),
        ),
        (
            modes,
            LoopEvaluator::open_todos_in(["rest"]),
            Fault::Unknown("rest".into()),
        ),
    ] {
        fails(
            config(features).loop_evaluator(evaluator),
            "loop_evaluator",
            fault,
        );
    }
}
