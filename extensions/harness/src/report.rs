//! The effective-defaults report: what a configuration really turns on, and with what.

use std::fmt;

use foundry_runtime::WebSearch;
use serde::Serialize;

use crate::config::Parts;
use crate::text::list;
use crate::{ConfigError, HarnessConfig, HarnessFeatureSelections};

/// The parts of a harness: those with a switch, those that are always on, and three others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Feature {
    /// `enable_agent_mode_provider`.
    AgentMode,
    /// `enable_agent_skills`.
    Skills,
    /// `enable_approval_not_required_function_bypassing`.
    ApprovalBypass,
    /// `enable_approval_response_binding`.
    ApprovalBinding,
    /// `enable_background_agents`.
    BackgroundAgents,
    /// `enable_compaction`.
    Compaction,
    /// `enable_file_memory`.
    FileMemory,
    /// `enable_hybrid_compaction`.
    HybridCompaction,
    /// `enable_loop_evaluation`.
    LoopEvaluation,
    /// `enable_open_telemetry`.
    OpenTelemetry,
    /// `enable_todo_provider`.
    Todo,
    /// `enable_tool_auto_approval`.
    ToolAutoApproval,
    /// `enable_web_search`.
    WebSearch,
    /// The runtime's agent loop.
    FunctionInvocation,
    /// The session's message queue.
    MessageInjection,
    /// The session's history.
    HistoryPersistence,
    /// On when it has a store.
    FileAccess,
    /// On unless they are replaced by empty text.
    HarnessInstructions,
    /// On when the caller has added any.
    AdditionalProviders,
}

impl Feature {
    const ALL: [Self; 19] = [
        Self::AgentMode,
        Self::Skills,
        Self::ApprovalBypass,
        Self::ApprovalBinding,
        Self::BackgroundAgents,
        Self::Compaction,
        Self::FileMemory,
        Self::HybridCompaction,
        Self::LoopEvaluation,
        Self::OpenTelemetry,
        Self::Todo,
        Self::ToolAutoApproval,
        Self::WebSearch,
        Self::FunctionInvocation,
        Self::MessageInjection,
        Self::HistoryPersistence,
        Self::FileAccess,
        Self::HarnessInstructions,
        Self::AdditionalProviders,
    ];

    /// The name and value of its switch, if it has one.
    pub(crate) fn switch(self, on: &HarnessFeatureSelections) -> Option<(&'static str, bool)> {
        macro_rules! switch {
            ($field:ident) => {
                Some((stringify!($field), on.$field))
            };
        }
        match self {
            Self::AgentMode => switch!(enable_agent_mode_provider),
            Self::Skills => switch!(enable_agent_skills),
            Self::ApprovalBypass => switch!(enable_approval_not_required_function_bypassing),
            Self::ApprovalBinding => switch!(enable_approval_response_binding),
            Self::BackgroundAgents => switch!(enable_background_agents),
            Self::Compaction => switch!(enable_compaction),
            Self::FileMemory => switch!(enable_file_memory),
            Self::HybridCompaction => switch!(enable_hybrid_compaction),
            Self::LoopEvaluation => switch!(enable_loop_evaluation),
            Self::OpenTelemetry => switch!(enable_open_telemetry),
            Self::Todo => switch!(enable_todo_provider),
            Self::ToolAutoApproval => switch!(enable_tool_auto_approval),
            Self::WebSearch => switch!(enable_web_search),
            _ => None,
        }
    }

    fn limitation(self) -> Option<&'static str> {
        Some(match self {
            Self::FunctionInvocation => {
                "It cannot be turned off. If one call of a batch needs approval, none runs until \
                 the batch is answered."
            }
            Self::MessageInjection => {
                "It cannot be turned off. A message waits for the next model call."
            }
            Self::HistoryPersistence => {
                "It cannot be turned off. Only a session from a durable store outlasts the process."
            }
            Self::Compaction => "It runs once a turn, so it does not bound a tool loop.",
            Self::HybridCompaction => {
                "It counts bytes, not tokens, and never shrinks the stored history."
            }
            _ => return None,
        })
    }
}

/// What the caller asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Requested {
    /// There is no setting.
    NotConfigurable,
    /// The setting was left out.
    NotRequested,
    /// On.
    RequestedEnabled,
    /// Off.
    RequestedDisabled,
}

/// What the harness does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effective {
    /// The feature contributes nothing.
    Disabled,
    /// It is on.
    Enabled,
    /// It is on in every harness.
    AlwaysOn,
}

/// What a feature works with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Backing {
    /// It is off, or needs nothing.
    NotApplicable,
    /// This, since the caller gave nothing.
    Default(String),
    /// This, which the caller gave.
    CallerSupplied(String),
}

/// One row of the report. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FeatureReport {
    /// What the row is about.
    pub feature: Feature,
    /// What the caller asked for.
    pub requested: Requested,
    /// What the harness does.
    pub effective: Effective,
    /// What the feature works with.
    pub backing: Backing,
    /// What it does not do. The always-on parts have one, and so has compaction that is on.
    pub limitation: Option<&'static str>,
}

impl fmt::Display for FeatureReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.feature.serialize(&mut *f)?;
        f.write_str(": ")?;
        self.effective.serialize(&mut *f)?;
        match &self.backing {
            Backing::NotApplicable => f.write_str(".")?,
            Backing::Default(what) => write!(f, ", by default with {what}.")?,
            Backing::CallerSupplied(what) => write!(f, ", with {what}.")?,
        }
        self.limitation.map_or(Ok(()), |text| write!(f, " {text}"))
    }
}

/// One row for each [`Feature`]. It makes no harness, and touches no file and no model.
///
/// # Errors
/// The same as [`HarnessConfig::build`].
pub fn describe_effective_defaults(
    config: &HarnessConfig,
) -> Result<Vec<FeatureReport>, ConfigError> {
    Parts::checked(config)?;
    let row = |feature: Feature| {
        let requested = requested(config, feature);
        let effective = match requested {
            Requested::NotConfigurable => Effective::AlwaysOn,
            Requested::RequestedEnabled => Effective::Enabled,
            Requested::NotRequested if feature == Feature::HarnessInstructions => {
                Effective::Enabled
            }
            Requested::NotRequested | Requested::RequestedDisabled => Effective::Disabled,
        };
        let is_on = effective != Effective::Disabled;
        let backing = backing(config, feature).filter(|_| is_on);
        FeatureReport {
            feature,
            requested,
            effective,
            backing: backing.unwrap_or(Backing::NotApplicable),
            limitation: feature.limitation().filter(|_| is_on),
        }
    };
    Ok(Feature::ALL.map(row).into())
}

fn requested(config: &HarnessConfig, feature: Feature) -> Requested {
    let s = &config.settings;
    let choice = match (feature.switch(&config.features), feature) {
        (Some((_, is_on)), _) => Some(is_on),
        (_, Feature::FileAccess) => s.file_access_store.as_ref().map(|_| true),
        (_, Feature::HarnessInstructions) => s.harness_instructions.as_ref().map(|t| !t.is_empty()),
        (_, Feature::AdditionalProviders) => s.provider.first().map(|_| true),
        _ => return Requested::NotConfigurable,
    };
    match choice {
        None => Requested::NotRequested,
        Some(true) => Requested::RequestedEnabled,
        Some(false) => Requested::RequestedDisabled,
    }
}

fn backing(config: &HarnessConfig, feature: Feature) -> Option<Backing> {
    let s = &config.settings;
    let counted = |count: usize, what: &str| match count {
        0 => None,
        1 => Some(format!("1 {what}")),
        _ => Some(format!("{count} {what}s")),
    };
    let (given, default) = match feature {
        Feature::AgentMode => (
            s.modes
                .as_ref()
                .map(|modes| format!("the modes {}", list(modes.names()))),
            "the modes `plan`, `execute`",
        ),
        Feature::Skills => {
            let names = s.skills.as_ref()?.iter().map(|skill| skill.name());
            (Some(format!("the skills {}", list(names))), "")
        }
        Feature::BackgroundAgents => {
            let names = s.background_agent.iter().map(|child| &child.name);
            (Some(format!("the agents {}", list(names))), "")
        }
        Feature::Compaction => (
            s.compaction_strategy.as_ref().map(|how| how.describe()),
            "tool collapse above 50% of the window less the output, and truncation above 80%",
        ),
        Feature::FileMemory => (Some(s.file_memory_store.as_ref()?.describe()), ""),
        Feature::FileAccess => (Some(s.file_access_store.as_ref()?.describe()), ""),
        Feature::HybridCompaction => {
            let options = s.hybrid_compaction.as_ref()?;
            let (reducer, limit) = (options.reducer.describe(), options.hard_limit_bytes);
            (Some(format!("{reducer} and a limit of {limit} bytes")), "")
        }
        Feature::LoopEvaluation => (counted(s.loop_evaluator.len(), "evaluator"), ""),
        Feature::OpenTelemetry => (
            match (&s.telemetry_source, s.record_content == Some(true)) {
                (Some(source), true) => Some(format!("the source `{source}` and message content")),
                (Some(source), false) => Some(format!("the source `{source}`")),
                (None, content) => content.then(|| "message content".to_owned()),
            },
            "no message content",
        ),
        Feature::ToolAutoApproval => (
            counted(s.auto_approve.len(), "predicate"),
            "standing rules alone",
        ),
        Feature::WebSearch => match config.agent.client().web_search() {
            WebSearch::Hosted => (None, "the provider's hosted search"),
            _ => (None, "the client's search tool"),
        },
        Feature::HarnessInstructions => (
            (s.harness_instructions.as_ref()).map(|_| "the caller's text".to_owned()),
            "advice to plan, verify, explain and summarise",
        ),
        Feature::AdditionalProviders => (counted(s.provider.len(), "provider"), ""),
        Feature::FunctionInvocation => (None, "the runtime's agent loop"),
        Feature::HistoryPersistence => (None, "memory, unless a run is given a stored session"),
        Feature::Todo | Feature::MessageInjection => (None, "the session"),
        Feature::ApprovalBypass | Feature::ApprovalBinding => return None,
    };
    Some(given.map_or_else(|| Backing::Default(default.into()), Backing::CallerSupplied))
}
