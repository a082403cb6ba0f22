//! Asking the host before a tool runs.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::select;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Session;
use super::record::Record;
use super::state::State;
use crate::error::{Error, ErrorKind};
use crate::message::ToolCall;
use crate::random;

/// How often a run that has both paused and running tasks reads its store.
const LOOK_FOR_ANSWERS: Duration = Duration::from_millis(200);

/// A tool call that waits for the host's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    id: String,
    agent: String,
    tool: String,
    call_id: String,
    arguments: Value,
}

impl ApprovalRequest {
    pub(crate) fn new(agent: &str, call: &ToolCall, arguments: Value) -> Self {
        let (tool, call_id) = (call.name.clone(), call.id.clone());
        Self {
            id: random::id(),
            agent: agent.to_owned(),
            tool,
            call_id,
            arguments,
        }
    }

    /// The same request, as the session above asks it.
    pub(crate) fn forwarded(&self) -> Self {
        Self {
            id: random::id(),
            ..self.clone()
        }
    }

    /// Identifies this request and no other.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The agent that made the call.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// The tool's published name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The provider's id for the call, which other calls may share.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// The arguments that the tool will get.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// The answer that lets the call run.
    pub fn approve(&self) -> ApprovalAnswer {
        ApprovalAnswer::approve(&self.id)
    }

    /// The answer that refuses the call. The model is told the reason.
    pub fn deny(&self, reason: impl Into<String>) -> ApprovalAnswer {
        ApprovalAnswer::deny(&self.id, reason)
    }
}

/// The host's answer to an [`ApprovalRequest`]. It names the request and cannot change the call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApprovalAnswer {
    id: String,
    approved: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    remember: Option<Remember>,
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
    /// Approves the request with this [id](ApprovalRequest::id).
    pub fn approve(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            approved: true,
            reason: None,
            remember: None,
        }
    }

    /// Denies the request with this [id](ApprovalRequest::id). The model is told the reason.
    pub fn deny(id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            approved: false,
            reason: Some(reason.into()),
            remember: None,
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
        self.remember
    }

    pub(crate) fn readdressed(&self, id: &str) -> Self {
        Self {
            id: id.to_owned(),
            ..self.clone()
        }
    }
}

/// Splits answers into those that match a pending request, each once, and the ids of the rest.
fn bind(state: &State, answers: &[ApprovalAnswer]) -> (Vec<ApprovalAnswer>, Vec<String>) {
    let pending = state.pending_approvals();
    let (mut bound, mut unbound) = (Vec::<ApprovalAnswer>::new(), Vec::new());
    for answer in answers {
        let mut matching = pending.iter().filter(|approval| {
            approval.request.id == answer.id
                || (approval.by_call_id && approval.request.call_id == answer.id)
        });
        match (matching.next(), matching.next()) {
            (Some(only), None) if bound.iter().all(|known| known.id != only.request.id) => {
                bound.push(answer.readdressed(&only.request.id));
            }
            _ => unbound.push(answer.id.clone()),
        }
    }
    (bound, unbound)
}

impl Session {
    /// The requests that wait for an answer.
    ///
    /// # Errors
    /// If the session cannot be read.
    pub async fn pending_approvals(&self) -> Result<Vec<ApprovalRequest>, Error> {
        self.read(|state| {
            state
                .pending_approvals()
                .iter()
                .map(|a| a.request.clone())
                .collect()
        })
        .await
    }

    /// Records an answer, for the next [`resume`](crate::Runner::resume) to act on.
    ///
    /// # Errors
    /// [`ErrorKind::UnknownApproval`] if the request was never made, or is answered or withdrawn.
    pub async fn answer(&self, answer: ApprovalAnswer) -> Result<(), Error> {
        self.journal().refresh().await?;
        match self.record_answers(&[answer]).await?.pop() {
            Some(id) => Err(ErrorKind::UnknownApproval { id }.into()),
            None => Ok(()),
        }
    }

    /// Records the answers that match a pending request, and returns the ids of the rest.
    pub(crate) async fn record_answers(
        &self,
        answers: &[ApprovalAnswer],
    ) -> Result<Vec<String>, Error> {
        let mut unbound = Vec::new();
        let prepare = |state: &State, record: &mut Record| {
            let bound;
            (bound, unbound) = bind(state, answers);
            let any = !bound.is_empty();
            *record = Record::Answered { answers: bound };
            Ok(any)
        };
        self.journal()
            .append(
                Record::Answered {
                    answers: Vec::new(),
                },
                prepare,
            )
            .await?;
        self.journal().answered.notify_one();
        Ok(unbound)
    }

    /// Returns once an answer may have arrived: at once through this handle, and through any other
    /// at the next look at the store. Only the run's driver may wait here.
    pub(crate) async fn next_answer(&self) {
        let journal = self.journal();
        let look = async {
            while journal.backing.is_some() {
                tokio::time::sleep(LOOK_FOR_ANSWERS).await;
                // A store that is down shows at the run's next write.
                let _ = journal.refresh().await;
            }
            pending::<()>().await;
        };
        select(pin!(journal.answered.notified()), pin!(look)).await;
    }
}
