//! One task as its records add up to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ApprovalRequest;
use super::CallUsage;
use super::TaskOutput;
use super::batch::Batch;
use super::done::Done;
use super::record::{Approval, Change, Handoff, List, Timestamp, Values};
use super::state::OutOfPlace;
use super::{StopReason, ToolFailure};
use crate::chat::{FinishReason, Usage};
use crate::error::ErrorKind;
use crate::machine::TaskEnd;
use crate::message::{Message, Source, first_source};

/// Past the end of any log.
const UNREACHED_POSITION: u64 = 1 << 48;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TaskState {
    pub(crate) node: usize,
    pub(crate) started_at: Timestamp,
    pub(crate) updated_at: Timestamp,
    /// How many records the task has written, which shows a second writer.
    pub(crate) writes: u64,
    pub(crate) phase: Phase,
    pub(crate) messages: Vec<Message>,
    pub(crate) inbox: Vec<Message>,
    pub(crate) approvals: Vec<Approval>,
    /// The ids of the requests that the task is paused for, answered or not.
    pub(crate) awaited: Vec<String>,
    pub(crate) handoff: Option<Handoff>,
    /// The index of the last reply in `messages`, unless that was empty.
    pub(crate) last_reply: Option<usize>,
    pub(crate) finish_reason: Option<FinishReason>,
    pub(crate) iteration: u32,
    pub(crate) rounds: u32,
    pub(crate) failing_rounds: u32,
    pub(crate) repaired: bool,
    /// The indices in `messages` of what middleware sent between iterations.
    feedback: Vec<usize>,
    /// Of the messages before this index, the model sees only the feedback.
    context_start: usize,
    /// The agent's values as they were before the task changed them.
    original_values: BTreeMap<String, Option<Arc<Value>>>,
    pub(crate) usage: Usage,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) calls: Vec<CallUsage>,
    /// The calls of each child session that are in `usage`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) nested_calls: BTreeMap<String, Vec<CallUsage>>,
    pub(crate) tool_failures: Vec<ToolFailure>,
    pub(crate) output: Option<Arc<str>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_string: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) spent: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) list: Option<Box<List>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) exposed_by: Option<Source>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) quarantined: bool,
    /// Its approved calls that have a result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) done: Vec<Done>,
    pub(crate) reason: Option<StopReason>,
    pub(crate) error: Option<ErrorKind>,
}

/// What an agent's turn does next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    #[default]
    CallModel,
    RunTools(Batch),
    ToolsDone,
    Answered,
}

impl TaskState {
    pub(super) fn new(node: usize, started_at: Timestamp) -> Self {
        Self {
            node,
            started_at,
            ..Self::default()
        }
    }

    /// Returns how the task ended, if this change ends it.
    pub(super) fn apply(
        &mut self,
        name: &str,
        position: u64,
        at: Timestamp,
        change: Change,
    ) -> Result<Option<TaskEnd>, OutOfPlace> {
        self.updated_at = at;
        self.writes += 1;
        match change {
            Change::Replied {
                message,
                finish_reason,
                handoff,
            } => {
                self.reply(position, message, finish_reason);
                self.handoff = handoff;
            }
            Change::ToolFinished {
                call,
                result,
                cause,
                by_rule,
            } => {
                self.note_if_approved(name, call, &result, by_rule);
                self.finish_call(name, call, result, cause)?;
            }
            Change::Paused {
                approvals: mut waiting,
            } => {
                self.awaited = waiting
                    .iter()
                    .map(|new| new.request.id().to_owned())
                    .collect();
                // An answer may have arrived since the task looked.
                self.withdraw_requests();
                waiting.retain(|new| {
                    self.approvals
                        .iter()
                        .all(|old| old.request.id() != new.request.id())
                });
                date_requests(&mut waiting, at);
                self.approvals.append(&mut waiting);
            }
            Change::Drained {} => {
                self.exposed_by = self.exposed_by.take().or_else(|| first_source(&self.inbox));
                self.messages.append(&mut self.inbox);
                // A transfer that is due still happens.
                self.phase = if self.handoff.is_some() {
                    Phase::Answered
                } else {
                    Phase::CallModel
                };
            }
            Change::Repair { message } => {
                self.messages.push(message.with_author(name));
                (self.repaired, self.phase) = (true, Phase::CallModel);
            }
            Change::Continued { messages } => self.iterate(name, messages),
            Change::Restarted { messages } => {
                self.context_start = self.messages.len();
                self.iterate(name, messages);
            }
            Change::Completed {
                output,
                is_string,
                quarantined,
                edges,
                spent,
                reason,
            } => {
                self.quarantined = quarantined;
                (self.is_string, self.spent) = (is_string, spent);
                self.output = Some(output.unwrap_or_else(|| self.text().into()));
                let terminated = matches!(reason, Some(StopReason::Terminated { .. }));
                self.reason = reason;
                return Ok(Some(if terminated {
                    TaskEnd::Terminated
                } else {
                    TaskEnd::Completed(edges)
                }));
            }
            Change::Listed { list } => {
                let end = TaskEnd::Listed(list.items.len());
                self.list = Some(Box::new(list));
                return Ok(Some(end));
            }
            Change::Failed { error } => {
                self.error = Some(error);
                self.withdraw_requests();
                return Ok(Some(TaskEnd::Failed));
            }
        }
        Ok(None)
    }

    fn reply(&mut self, position: u64, message: Message, finish_reason: FinishReason) {
        let calls: Vec<_> = message
            .tool_calls()
            .map(|call| (call.clone(), None))
            .collect();
        self.phase = if !calls.is_empty() {
            Phase::RunTools(Batch {
                position,
                calls,
                failed: 0,
                exposed_by: message.exposed_by.clone(),
            })
        } else if finish_reason == FinishReason::Paused {
            Phase::CallModel
        } else {
            Phase::Answered
        };
        self.rounds = self.rounds.saturating_add(1);
        self.finish_reason = Some(finish_reason);
        self.last_reply = (!message.parts.is_empty()).then_some(self.messages.len());
        self.messages.extend(self.last_reply.map(|_| message));
    }

    pub(crate) fn unanswered(&self) -> impl Iterator<Item = &ApprovalRequest> {
        let unanswered = self
            .approvals
            .iter()
            .filter(|approval| approval.answer.is_none());
        unanswered.map(|approval| &approval.request)
    }

    fn iterate(&mut self, name: &str, feedback: Vec<Message>) {
        for message in feedback {
            self.feedback.push(self.messages.len());
            self.messages.push(message.with_author(name));
        }
        self.iteration = self.iteration.saturating_add(1);
        (self.rounds, self.failing_rounds, self.repaired) = (0, 0, false);
        (self.handoff, self.phase) = (None, Phase::CallModel);
    }

    pub(super) fn retry(&mut self) {
        (self.error, self.rounds, self.failing_rounds, self.repaired) = (None, 0, 0, false);
    }

    pub(super) fn fork(&mut self, id: usize) {
        self.awaited.clear();
        self.approvals.clear();
        if let Phase::RunTools(batch) = &mut self.phase {
            // The reply's old position comes again in the fork's log, and keys must not.
            batch.position = UNREACHED_POSITION + id as u64;
        }
    }

    pub(super) fn withdraw_requests(&mut self) {
        self.approvals.retain(|approval| approval.answer.is_some());
    }

    pub(super) fn set_values(&mut self, values: &mut Values, changed: Values) {
        for (key, value) in changed {
            let before = values.insert(key.clone(), value);
            self.original_values.entry(key).or_insert(before);
        }
    }

    pub(super) fn restore_values(&mut self, values: &mut Values) {
        for (key, original) in std::mem::take(&mut self.original_values) {
            match original {
                Some(value) => values.insert(key, value),
                None => values.remove(&key),
            };
        }
    }

    /// The task's own messages that the model sees.
    pub(crate) fn context(&self) -> impl Iterator<Item = &Message> {
        let feedback = self
            .feedback
            .iter()
            .filter(|&&index| index < self.context_start);
        let current = self.messages.iter().skip(self.context_start);
        feedback
            .filter_map(|&index| self.messages.get(index))
            .chain(current)
    }

    pub(crate) fn handed_on(&self) -> Option<TaskOutput> {
        Some(TaskOutput {
            text: self.output.clone()?,
            is_string: self.is_string,
            exposed_by: self.exposed_by.clone().filter(|_| !self.quarantined),
        })
    }

    /// Its output, or while it runs its last reply.
    pub(crate) fn text(&self) -> String {
        match (
            &self.output,
            self.last_reply.and_then(|index| self.messages.get(index)),
        ) {
            (Some(output), _) => String::from(&**output),
            (None, reply) => reply.map(Message::text).unwrap_or_default(),
        }
    }
}

/// Gives requests that were stored without their time the nearest that is known.
pub(super) fn date_requests(approvals: &mut [Approval], at: Timestamp) {
    for approval in approvals.iter_mut().filter(|a| a.request.made_at == 0) {
        approval.request.made_at = at;
    }
}
