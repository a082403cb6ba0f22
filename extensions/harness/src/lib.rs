//! Wraps any Foundry agent with todos, modes, memory, skills, approval rules, compaction and
//! background agents. Each feature has a switch, and no switch has a default.
//!
//! ```
//! use foundry_harness::{HarnessConfig, HarnessFeatureSelections, Workspace};
//! use foundry_runtime::testing::ScriptedClient;
//! use foundry_runtime::{AgentOptions, Foundry, Registry};
//!
//! # #[tokio::main] async fn main() -> Result<(), foundry_runtime::Error> {
//! let client = ScriptedClient::new().script("helper", ["Done."]);
//! let foundry = Foundry::builder(Registry::default()).chat_client(client).build()?;
//! let features = HarnessFeatureSelections {
//!     enable_agent_mode_provider: false,
//!     enable_agent_skills: false,
//!     enable_approval_not_required_function_bypassing: true,
//!     enable_approval_response_binding: true,
//!     enable_background_agents: false,
//!     enable_compaction: false,
//!     enable_file_memory: true,
//!     enable_hybrid_compaction: false,
//!     enable_loop_evaluation: false,
//!     enable_open_telemetry: true,
//!     enable_todo_provider: true,
//!     enable_tool_auto_approval: true,
//!     enable_web_search: false,
//! };
//! let harness = HarnessConfig::new(foundry.create_agent(AgentOptions::new("helper"))?, features)
//!     .file_memory_store(Workspace::in_memory())
//!     .build()?;
//! assert_eq!(harness.run("Tidy my notes.").await?.text(), "Done.");
//! # Ok(()) }
//! ```
//!
//! Each feature is middleware and tools on the runtime's own agent loop, and keeps its state in the
//! session. [`iterative`] is a separate way to run, for work whose state lives in files.

mod approval;
mod background;
mod base;
mod built_in;
mod callback;
pub mod compaction;
mod config;
mod dropped_files;
mod evaluation;
mod exposure;
mod features;
mod files;
mod harness;
pub mod hybrid;
pub mod iterative;
mod locks;
mod mode;
mod notices;
mod report;
mod side_call;
mod size;
mod skills;
mod text;
mod todo;
mod web_search;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}

pub use approval::{ApprovalRule, AutoApprove, GuardedCall};
pub use background::{BackgroundAgent, BackgroundTask, TaskStatus};
pub use base::DEFAULT_HARNESS_INSTRUCTIONS;
pub use config::{ConfigError, ConfigProblem, Fault, HarnessConfig};
pub use evaluation::{Judge, LoopContext, LoopDecision, LoopEvaluator};
pub use features::{HarnessFeatureSelections, SelectionsFileError};
pub use files::{
    FileAccessOptions, FileEntry, FileError, FileErrorKind, FilePath, FileStore, Workspace,
};
pub use harness::Harness;
pub use mode::{AgentMode, AgentModes};
pub use report::{
    Backing, Effective, Feature, FeatureReport, Requested, describe_effective_defaults,
};
pub use skills::{ScriptCall, Skill, SkillError, SkillWarning, Skills, SkippedSkill};
pub use todo::TodoItem;
