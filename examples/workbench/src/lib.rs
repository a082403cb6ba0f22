//! The workbench's agent, and the harness around it.

use std::error::Error;
use std::path::Path;

use foundry_harness::hybrid::{HybridCompaction, TrimOldest};
use foundry_harness::{
    AgentMode, AgentModes, FileAccessOptions, HarnessConfig, HarnessFeatureSelections,
    LoopEvaluator, Skills, Workspace,
};
use foundry_runtime::ChatClient;
use foundry_runtime::prelude::*;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}

/// Works on the files in a folder.
#[foundry_agent(
    name = "workbench",
    instructions = "You help with the files in the user's folder. Be brief."
)]
struct Workbench;

/// Checks a draft for mistakes and gaps.
#[foundry_agent(
    name = "reviewer",
    instructions = "List the mistakes and gaps in this draft."
)]
struct Reviewer;

/// Where the example's own files are.
pub const HOME: &str = env!("CARGO_MANIFEST_DIR");

/// The skills in the folder's `.skills`, and then the example's own.
pub fn skills(folder: &Path) -> Result<Skills, Box<dyn Error>> {
    let roots = [folder.join(".skills"), Path::new(HOME).join("skills")];
    let mut roots = roots.iter().filter(|root| root.is_dir());
    Ok(roots.try_fold(Skills::new(), Skills::discover)?)
}

/// Gives each feature that is on what it needs.
pub fn configure(
    model: impl ChatClient,
    on: HarnessFeatureSelections,
    folder: Workspace,
    memory: Workspace,
    skills: Skills,
) -> Result<HarnessConfig, foundry_runtime::Error> {
    let foundry = Foundry::builder(generated::registry())
        .chat_client(model)
        .build()?;
    let mut config = HarnessConfig::new(foundry.agent::<Workbench>(), on)
        .file_access_store(folder)
        .file_access_options(FileAccessOptions::new().read_without_approval());
    if on.enable_agent_mode_provider {
        let plan = AgentMode::plan().withhold(FileAccessOptions::WRITING_TOOLS);
        config =
            config.modes(AgentModes::new([plan, AgentMode::execute()]).switch_needs_approval());
    }
    if on.enable_agent_skills {
        config = config.skills(skills.read_without_approval());
    }
    if on.enable_background_agents {
        config = config.background_agent(foundry.agent::<Reviewer>());
    }
    if on.enable_file_memory {
        config = config.file_memory_store(memory);
    }
    if on.enable_loop_evaluation {
        config = config.loop_evaluator(match on.enable_agent_mode_provider {
            true => LoopEvaluator::open_todos_in(["execute"]),
            false => LoopEvaluator::open_todos(),
        });
    }
    if on.enable_compaction {
        config = config
            .max_context_window_tokens(64_000)
            .max_output_tokens(8_000);
    }
    if on.enable_hybrid_compaction {
        let limits = HybridCompaction::new(TrimOldest)
            .hard_limit_bytes(320_000)
            .trigger_margin_bytes(40_000)
            .recent_message_retention_count(2)
            .max_compaction_attempts(1);
        config = config.hybrid_compaction(limits);
    }
    Ok(config)
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/harness.md")]
struct Manual;
