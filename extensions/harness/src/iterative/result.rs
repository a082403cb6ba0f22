use std::time::Duration;

use foundry_runtime::{Error, Message, Role, RunResult, StopReason, ToolCall, ToolResult, Usage};

/// What an [`IterativeLoop`](super::IterativeLoop) did.
#[derive(Clone, Debug)]
#[must_use = "the loop may have been interrupted; see `stop_reason`"]
#[non_exhaustive]
pub struct LoopResult {
    /// One record for each iteration that started.
    pub iterations: Vec<IterationRecord>,
    /// Why it stopped.
    pub stop_reason: LoopStop,
}

/// Why an [`IterativeLoop`](super::IterativeLoop) stopped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LoopStop {
    /// The completion predicate held.
    Completed,
    /// The model went through an iteration without calling a tool, so nothing would change.
    Answered,
    /// It reached `max_iterations`.
    IterationLimit,
    /// It reached `max_tool_calls`.
    ToolCallLimit,
    /// This run waits for approval, and the loop has nobody to ask.
    Paused(Box<RunResult>),
    /// A run, the prompt factory or the predicate failed, or the run was cancelled.
    Interrupted(Error),
}

/// What one iteration did.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct IterationRecord {
    /// Which it is, from 1.
    pub number: u32,
    /// The last reply's text.
    pub text: String,
    /// How many replies the model gave.
    pub model_calls: usize,
    /// The tools that it called.
    pub tool_calls: Vec<ToolCall>,
    /// What they returned, for each batch that ended.
    pub tool_results: Vec<ToolResult>,
    /// The tokens that it used.
    pub usage: Usage,
    /// How long it took.
    pub duration: Duration,
    /// It was interrupted or paused.
    pub is_partial: bool,
}

impl LoopResult {
    /// The tokens that all iterations used.
    pub fn usage(&self) -> Usage {
        self.iterations.iter().map(|record| record.usage).sum()
    }

    /// The latest text that the model wrote.
    pub fn text(&self) -> &str {
        let mut texts = self.iterations.iter().map(|record| record.text.as_str());
        texts.rfind(|text| !text.is_empty()).unwrap_or_default()
    }
}

impl IterationRecord {
    pub(super) fn new(number: u32, run: Option<&RunResult>) -> Self {
        let Some(run) = run else {
            return Self {
                number,
                is_partial: true,
                ..Self::default()
            };
        };
        let results = run.messages().flat_map(Message::tool_results);
        Self {
            number,
            text: run.text().to_owned(),
            model_calls: run.messages().filter(|m| m.role == Role::Assistant).count(),
            tool_calls: run
                .messages()
                .flat_map(Message::tool_calls)
                .cloned()
                .collect(),
            tool_results: results.cloned().collect(),
            usage: run.usage(),
            duration: run.duration(),
            is_partial: matches!(
                run.stop_reason(),
                StopReason::Paused | StopReason::Interrupted(_) | StopReason::Unfinished
            ),
        }
    }
}
