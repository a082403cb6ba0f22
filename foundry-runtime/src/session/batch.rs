//! The tool calls of a task's last reply, until each has its result.

use serde::{Deserialize, Serialize};

use super::ToolFailure;
use super::done::Done;
use super::record::{Approval, Subject};
use super::state::OutOfPlace;
use super::task_state::{Phase, TaskState};
use crate::message::{Message, Part, Role, Source, ToolCall, ToolResult};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Batch {
    /// The reply's place in the log.
    pub(crate) position: u64,
    pub(crate) calls: Vec<(ToolCall, Option<ToolResult>)>,
    pub(super) failed: usize,
    /// That of the request which the reply answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) exposed_by: Option<Source>,
}

impl TaskState {
    /// The latest request for approval of the open batch's call itself.
    pub(crate) fn approval_of(&self, call: usize) -> Option<&Approval> {
        let mut own = self
            .approvals
            .iter()
            .filter(|approval| approval.call == Some(call));
        own.rfind(|approval| matches!(approval.subject, Subject::Call { .. }))
    }

    pub(super) fn note_if_approved(
        &mut self,
        name: &str,
        index: usize,
        result: &ToolResult,
        by_rule: bool,
    ) {
        let approval = self
            .approval_of(index)
            .filter(|approval| approval.is_approved());
        if let Phase::RunTools(batch) = &self.phase
            && let Some((call, _)) = batch.calls.get(index)
            && (by_rule || approval.is_some())
        {
            let done = Done::new(name, call, approval, result, self.exposed_by.clone());
            self.done.push(done);
        }
    }

    pub(super) fn finish_call(
        &mut self,
        name: &str,
        call: usize,
        result: ToolResult,
        cause: Option<String>,
    ) -> Result<(), OutOfPlace> {
        const NOT_OPEN: OutOfPlace = OutOfPlace("the tool call is not open");
        let Phase::RunTools(batch) = &mut self.phase else {
            return Err(NOT_OPEN);
        };
        let Some((_, slot @ None)) = batch.calls.get_mut(call) else {
            return Err(NOT_OPEN);
        };
        if let Some(cause) = cause {
            batch.failed += 1;
            self.tool_failures.push(ToolFailure {
                tool: result.name.clone(),
                cause,
            });
        }
        *slot = Some(result);
        self.awaited.clear();
        self.approvals
            .retain(|approval| approval.call != Some(call));
        if batch.calls.iter().all(|(_, result)| result.is_some()) {
            let all_failed = batch.failed == batch.calls.len();
            self.failing_rounds = if all_failed {
                self.failing_rounds + 1
            } else {
                0
            };
            self.settle_open_calls(name);
        }
        Ok(())
    }

    /// Closes the batch, with an error for each call that has no result.
    pub(super) fn settle_open_calls(&mut self, name: &str) {
        let Phase::RunTools(batch) = std::mem::replace(&mut self.phase, Phase::ToolsDone) else {
            return;
        };
        let settle = |(index, (call, result)): (usize, (ToolCall, Option<ToolResult>))| {
            let unsettled = || ToolResult::failure(&call, &self.why_open(index), None);
            Part::ToolResult(result.unwrap_or_else(unsettled))
        };
        let results: Vec<_> = batch.calls.into_iter().enumerate().map(settle).collect();
        self.messages
            .push(Message::new(Role::Tool, results).with_author(name));
        self.approvals.clear();
    }

    /// What the model is told of a call that has no result.
    fn why_open(&self, call: usize) -> String {
        let answers = || {
            let approvals = self.approvals.iter();
            approvals.filter_map(|approval| Some((approval, approval.answer.as_ref()?)))
        };
        let denial = answers().find(|(approval, answer)| {
            let is_own = matches!(approval.subject, Subject::Call { .. });
            is_own && approval.call == Some(call) && !answer.is_approved()
        });
        let is_unanswered = |id: &String| answers().all(|(_, answer)| answer.id() != id);
        let is_open_question = |approval: &Approval| {
            let is_question = approval.request.question_text().is_some();
            is_question && approval.call == Some(call) && approval.answer.is_none()
        };
        if let Some((_, answer)) = denial {
            let reason = answer.reason().unwrap_or_default();
            format!("The call was not approved. {reason}")
                .trim_end()
                .into()
        } else if self.approvals.iter().any(is_open_question) {
            "The call did not finish: the user sent a new message instead of answering its question.".into()
        } else if self.awaited.iter().any(is_unanswered) {
            "The call was not approved: the user sent a new message instead.".into()
        } else {
            "The call was interrupted. It may or may not have taken effect.".into()
        }
    }
}
