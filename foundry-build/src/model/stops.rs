//! Termination conditions.

use super::{Name, Workflow, WorkflowKind};

#[derive(Hash)]
pub(crate) struct Stop {
    pub(crate) is_for_chats: bool,
    pub(crate) expression: Name,
    /// The runtime's own conditions that the expression makes.
    pub(crate) built_ins: Vec<BuiltIn>,
    /// What it fires on, in words, if it is just one of those.
    pub(crate) meaning: Option<String>,
    pub(crate) workflow: Option<Name>,
    pub(crate) key: u64,
}

impl Stop {
    pub(crate) fn applies_to(&self, workflow: &Workflow) -> bool {
        (!self.is_for_chats || workflow.kind == WorkflowKind::GroupChat)
            && self
                .workflow
                .as_ref()
                .is_none_or(|name| name.text == workflow.name.text)
    }
}

/// Its arguments are absent where the scan cannot read them.
#[derive(Hash)]
pub(crate) struct BuiltIn {
    pub(crate) trigger: Trigger,
    /// The keyword, the pattern or the tool.
    pub(crate) subject: Option<String>,
    /// The argument of `for_agent`.
    pub(crate) speaker: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Trigger {
    Keyword,
    Verdict,
    Pattern,
    ToolCall,
}

impl BuiltIn {
    pub(crate) fn in_words(&self) -> Option<String> {
        let what = match self.trigger {
            Trigger::Keyword => "the word",
            Trigger::Verdict => "the verdict",
            Trigger::Pattern => "a match of",
            Trigger::ToolCall => "a call of",
        };
        let by = self.speaker.as_ref().map(|name| format!(" by {name}"));
        Some(format!(
            "{what} “{}”{}",
            self.subject.as_ref()?,
            by.unwrap_or_default()
        ))
    }
}
