//! The thirteen switches.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Which features a harness has. There is no default and no preset: every choice is written down.
///
/// ```
/// let features = foundry_harness::HarnessFeatureSelections {
///     enable_agent_mode_provider: false,
///     enable_agent_skills: false,
///     enable_approval_not_required_function_bypassing: true,
///     enable_approval_response_binding: true,
///     enable_background_agents: false,
///     enable_compaction: false,
///     enable_file_memory: false,
///     enable_hybrid_compaction: false,
///     enable_loop_evaluation: false,
///     enable_open_telemetry: true,
///     enable_todo_provider: true,
///     enable_tool_auto_approval: false,
///     enable_web_search: false,
/// };
/// ```
///
/// The same without its last line does not compile:
///
/// ```compile_fail,E0063
/// let features = foundry_harness::HarnessFeatureSelections {
///     enable_agent_mode_provider: false,
///     enable_agent_skills: false,
///     enable_approval_not_required_function_bypassing: true,
///     enable_approval_response_binding: true,
///     enable_background_agents: false,
///     enable_compaction: false,
///     enable_file_memory: false,
///     enable_hybrid_compaction: false,
///     enable_loop_evaluation: false,
///     enable_open_telemetry: true,
///     enable_todo_provider: true,
///     enable_tool_auto_approval: false,
/// };
/// ```
///
/// Nor is there a default to fill it in from:
///
/// ```compile_fail,E0277
/// let features: foundry_harness::HarnessFeatureSelections = Default::default();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HarnessFeatureSelections {
    /// Modes such as `plan` and `execute`: see [`AgentModes`](crate::AgentModes).
    pub enable_agent_mode_provider: bool,
    /// Instructions that are loaded on demand: see [`Skills`](crate::Skills).
    pub enable_agent_skills: bool,
    /// When a call needs approval, the calls beside it that need none are not asked about.
    ///
    /// Calls of unknown tools still are.
    pub enable_approval_not_required_function_bypassing: bool,
    /// An answer must name its request. When off, the tool call's id will also do.
    pub enable_approval_response_binding: bool,
    /// Tasks that other agents work on meanwhile: see [`BackgroundAgent`](crate::BackgroundAgent).
    pub enable_background_agents: bool,
    /// Shrinks the history that is carried between turns: see [`compaction`](crate::compaction).
    pub enable_compaction: bool,
    /// Files that the agent keeps for one session.
    pub enable_file_memory: bool,
    /// Bounds the size of every request: see [`hybrid`](crate::hybrid).
    pub enable_hybrid_compaction: bool,
    /// Runs the agent again until it is done: see [`LoopEvaluator`](crate::LoopEvaluator).
    pub enable_loop_evaluation: bool,
    /// The runtime's spans and metrics for this agent.
    pub enable_open_telemetry: bool,
    /// A todo list that the agent keeps.
    pub enable_todo_provider: bool,
    /// Standing rules and predicates that answer approval requests: see
    /// [`AutoApprove`](crate::AutoApprove).
    pub enable_tool_auto_approval: bool,
    /// The provider's web search.
    pub enable_web_search: bool,
}

/// A file of switches that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
#[non_exhaustive]
pub struct SelectionsFileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: Box<dyn std::error::Error + Send + Sync>,
}

impl HarnessFeatureSelections {
    /// Reads a file that holds the thirteen keys: TOML if its name ends in `.toml`, and otherwise
    /// YAML or JSON. To keep them inside a file of your own, use their `Deserialize`.
    ///
    /// # Errors
    /// If the file cannot be read, or a key is missing, unknown, repeated or not a boolean.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, SelectionsFileError> {
        let path = path.as_ref();
        let read = || -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
            let text = std::fs::read_to_string(path)?;
            Ok(match path.extension() {
                Some(ending) if ending.eq_ignore_ascii_case("toml") => toml::from_str(&text)?,
                _ => serde_saphyr::from_str(&text)?,
            })
        };
        read().map_err(|cause| SelectionsFileError {
            path: path.to_owned(),
            cause,
        })
    }
}
