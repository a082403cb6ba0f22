use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::message::Redaction;

/// The host's answer to an [`ApprovalRequest`](super::ApprovalRequest) or a
/// [`Question`](super::Question). It names the request, and cannot change which tool is called.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApprovalAnswer {
    id: String,
    approved: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    remember: Option<Remember>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) given: Option<Given>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    expired: bool,
    /// The session above took it in time, so it holds however late it arrives here.
    #[serde(skip)]
    pub(super) is_passed_down: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Given {
    Arguments(Value),
    Value(Value),
    /// It could not be written as JSON, for this reason. No session takes it.
    Unwritable(String),
}

/// The later calls that an [`ApprovalAnswer`] should also hold for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remember {
    /// Every call of this tool.
    Tool,
    /// Calls of this tool with exactly these arguments.
    ExactArguments,
}

impl ApprovalAnswer {
    /// Approves the request with this [id](super::ApprovalRequest::id).
    pub fn approve(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            approved: true,
            reason: None,
            remember: None,
            given: None,
            expired: false,
            is_passed_down: false,
        }
    }

    /// Denies the request with this [id](super::ApprovalRequest::id). The model is told the reason.
    pub fn deny(id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            approved: false,
            reason: Some(reason.into()),
            ..Self::approve(id)
        }
    }

    /// Approves the request with this id, with these arguments in place of the model's. It makes no
    /// standing rule.
    pub fn approve_with(id: impl Into<String>, arguments: impl Serialize) -> Self {
        Self::giving(id, Given::Arguments, arguments)
    }

    /// Answers the question with this [id](super::Question::id).
    pub fn answer_with(id: impl Into<String>, value: impl Serialize) -> Self {
        Self::giving(id, Given::Value, value)
    }

    fn giving(id: impl Into<String>, kind: fn(Value) -> Given, value: impl Serialize) -> Self {
        let unwritable = |error: serde_json::Error| Given::Unwritable(error.to_string());
        Self {
            given: Some(serde_json::to_value(value).map_or_else(unwritable, kind)),
            ..Self::approve(id)
        }
    }

    /// What stands for the answer that did not come in time.
    pub(super) fn expiry(id: &str) -> Self {
        Self {
            expired: true,
            is_passed_down: true,
            ..Self::deny(id, "Nobody answered before the request expired.")
        }
    }

    /// Asks for a standing rule. It takes middleware that keeps rules, such as the harness's tool
    /// auto-approval; without one the answer counts once.
    #[must_use]
    pub fn remember(mut self, scope: Remember) -> Self {
        self.remember = Some(scope);
        self
    }

    /// The request that it answers.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether the call may run.
    pub fn is_approved(&self) -> bool {
        self.approved
    }

    /// Why the call was denied.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// The standing rule that was asked for.
    pub fn remembered(&self) -> Option<Remember> {
        self.remember.filter(|_| self.given.is_none())
    }

    /// The corrected arguments.
    pub fn arguments(&self) -> Option<&Value> {
        match &self.given {
            Some(Given::Arguments(arguments)) if self.approved => Some(arguments),
            _ => None,
        }
    }

    /// The answer to a question.
    pub fn value(&self) -> Option<&Value> {
        match &self.given {
            Some(Given::Value(value)) if self.approved => Some(value),
            _ => None,
        }
    }

    /// Whether it is the denial that was recorded because the request expired.
    pub fn is_expired(&self) -> bool {
        self.expired
    }

    /// The same answer, for the request `id` of a child session.
    pub(crate) fn passed_down(&self, id: &str) -> Self {
        Self {
            is_passed_down: true,
            ..self.readdressed(id)
        }
    }

    pub(super) fn redacted(&self, redaction: &Redaction) -> Self {
        let mut answer = self.clone();
        if let Some(reason) = &mut answer.reason {
            redaction.text(reason);
        }
        if let Some(Given::Arguments(value) | Given::Value(value)) = &mut answer.given {
            redaction.value(value);
        }
        answer
    }

    pub(super) fn readdressed(&self, id: &str) -> Self {
        Self {
            id: id.to_owned(),
            is_passed_down: false,
            ..self.clone()
        }
    }
}
