//! What a paused task asks of the host, on its way up through the parent's call.

use foundry_runtime::{
    ApprovalAnswer, ApprovalRequest, Question, RunResult, ToolContext, ToolError,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Requests {
    approvals: Vec<ApprovalRequest>,
    questions: Vec<Question>,
}

/// Requests that a call has passed up. The task stops listing one once it expires, although the
/// parent may hold an answer that came in time.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PassedUp {
    /// That call's idempotency key.
    pub(super) call: String,
    pub(super) requests: Requests,
}

impl Requests {
    pub(super) fn of(run: &RunResult) -> Self {
        Self {
            approvals: run.pending_approvals().to_vec(),
            questions: run.pending_questions().to_vec(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.approvals.is_empty() && self.questions.is_empty()
    }

    pub(super) fn can_expire(&self) -> bool {
        let approvals = self.approvals.iter().map(ApprovalRequest::expires_at);
        let mut expiries = approvals.chain(self.questions.iter().map(Question::expires_at));
        expiries.any(|expiry| expiry.is_some())
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.approvals.extend(other.approvals);
        self.questions.extend(other.questions);
    }

    /// The answers to the approvals once all have one, and likewise to the questions.
    pub(super) fn answers(&self, context: &ToolContext) -> Vec<ApprovalAnswer> {
        let approvals = context.forward_approvals(&self.approvals);
        let questions = context.forward_questions(&self.questions);
        [approvals, questions]
            .into_iter()
            .flatten()
            .flatten()
            .collect()
    }

    /// Pauses the call while any is unanswered.
    pub(super) fn ask(&self, context: &ToolContext) -> Result<(), ToolError> {
        context.forward_approvals(&self.approvals)?;
        context.forward_questions(&self.questions).map(drop)
    }
}
