use std::sync::Arc;

use foundry_runtime::Turn;
use serde_json::Value;

use crate::callback::Callback;
use crate::{FileAccessOptions, skills};

/// A call that would wait for approval.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GuardedCall<'a> {
    /// The turn that made it, with the run's values.
    pub turn: &'a Turn,
    /// The tool's published name.
    pub tool: &'a str,
    /// The arguments that the tool would get.
    pub arguments: &'a Value,
    /// The `allowed-tools` of the skills that were loaded in this session. They grant nothing
    /// unless a predicate says so.
    pub skill_allowed_tools: &'a [&'a str],
    /// The source of the untrusted text that the agent had read when it made the call, if any.
    pub exposed_by: Option<&'a str>,
}

/// A predicate that approves calls which no standing rule settles.
#[derive(Clone, Debug)]
pub struct AutoApprove {
    predicate: Callback<dyn Fn(&GuardedCall<'_>) -> bool + Send + Sync>,
    even_if_exposed: bool,
}

impl AutoApprove {
    /// The calls that `predicate` accepts.
    pub fn when(predicate: impl Fn(&GuardedCall<'_>) -> bool + Send + Sync + 'static) -> Self {
        Self {
            predicate: Callback(Arc::new(predicate)),
            even_if_exposed: false,
        }
    }

    /// Says that the calls which it accepts are safe even if an outsider picked their arguments, as
    /// with mail to one customer only. Without this, an agent that has read untrusted text is asked
    /// about every call that is not harmless.
    #[must_use]
    pub fn even_if_exposed(mut self) -> Self {
        self.even_if_exposed = true;
        self
    }

    /// Every call.
    pub fn everything() -> Self {
        Self::when(|_| true)
    }

    /// The three file-access tools that change nothing.
    pub fn read_only_file_access() -> Self {
        Self::when(|call| FileAccessOptions::READING_TOOLS.contains(&call.tool))
    }

    /// All seven file-access tools.
    pub fn all_file_access() -> Self {
        Self::when(|call| {
            FileAccessOptions::READING_TOOLS.contains(&call.tool)
                || FileAccessOptions::WRITING_TOOLS.contains(&call.tool)
        })
    }

    /// `load_skill` and `read_skill_resource`.
    pub fn read_only_skill_tools() -> Self {
        Self::when(|call| skills::READING_TOOLS.contains(&call.tool))
    }

    /// Those two and `run_skill_script`.
    pub fn all_skill_tools() -> Self {
        Self::when(|call| {
            skills::READING_TOOLS.contains(&call.tool) || call.tool == skills::SCRIPT_TOOL
        })
    }

    pub(super) fn allows(&self, call: &GuardedCall<'_>, is_gated: bool) -> bool {
        (self.even_if_exposed || !is_gated) && (self.predicate)(call)
    }
}
