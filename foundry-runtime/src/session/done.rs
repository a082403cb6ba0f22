//! The approved calls of earlier runs that the transcript does not hold.
//!
//! A sequence or graph leaves only its input and its answer there, and a nested run nothing. Told
//! nothing more, an agent that is asked again would pay again.

use std::fmt::Write as _;

use serde::{Deserialize, Serialize};

use super::Session;
use super::record::{Approval, Record, Subject};
use super::state::{RunState, State};
use super::task_state::TaskState;
use crate::error::Error;
use crate::message::{Message, Source, ToolCall, ToolResult};

/// A nested run reports a call to the outermost session as a state value under this key, which an
/// older release keeps and ignores.
pub(super) const REPORT_KEY: &str = "foundry.done";
const MOST_SHOWN: usize = 100;
const MOST_ARGUMENT_BYTES: usize = 2000;
const MOST_RESULT_BYTES: usize = 500;

/// An approved call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Done {
    agent: String,
    tool: String,
    /// The start of the arguments that the tool got.
    arguments: String,
    /// The start of what came of it. There is none if the run ended first.
    result: Option<String>,
    is_error: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) exposed_by: Option<Source>,
}

fn start_of(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    format!(
        "{}{}",
        &text[..end],
        if end < text.len() { "…" } else { "" }
    )
}

impl Done {
    /// `approval` is the host's, unless a rule approved the call.
    pub(crate) fn new(
        agent: &str,
        call: &ToolCall,
        approval: Option<&Approval>,
        result: &ToolResult,
        exposed_by: Option<Source>,
    ) -> Self {
        let approved = approval.map(|approval| approval.arguments().to_string());
        Self {
            agent: agent.to_owned(),
            tool: call.name.clone(),
            arguments: start_of(
                approved.as_ref().unwrap_or(&call.arguments),
                MOST_ARGUMENT_BYTES,
            ),
            result: Some(start_of(&result.content, MOST_RESULT_BYTES)),
            is_error: result.is_error,
            exposed_by,
        }
    }

    fn cut_off(approval: &Approval) -> Self {
        Self {
            agent: approval.request.agent().to_owned(),
            tool: approval.request.tool().to_owned(),
            arguments: start_of(&approval.arguments().to_string(), MOST_ARGUMENT_BYTES),
            result: None,
            is_error: false,
            exposed_by: approval.request.exposed_by().map(Source::from),
        }
    }

    fn is_same_call(&self, other: &Self) -> bool {
        (&self.agent, &self.tool, &self.arguments) == (&other.agent, &other.tool, &other.arguments)
    }
}

impl RunState {
    /// Takes out what later runs must be told.
    pub(super) fn take_done(&mut self) -> Vec<Done> {
        let is_conversation = self.shape.kind.is_conversation();
        let mut done = std::mem::take(&mut self.done);
        let reported = done.len();
        for task in self.tasks.values_mut() {
            if !is_conversation {
                done.append(&mut task.done);
            }
            for approval in task.approved_and_open() {
                let call = Done::cut_off(approval);
                let is_known = match approval.subject {
                    Subject::Forwarded { .. } => {
                        done[..reported].iter().any(|d| d.is_same_call(&call))
                    }
                    _ => is_conversation,
                };
                done.extend((!is_known).then_some(call));
            }
        }
        done
    }
}

impl TaskState {
    /// The calls that were approved, and may have started.
    fn approved_and_open(&self) -> impl Iterator<Item = &Approval> {
        let is_own = |approval: &Approval| matches!(approval.subject, Subject::Call { .. });
        let is_held = self
            .approvals
            .iter()
            .any(|a| is_own(a) && a.answer.is_none());
        let open = self
            .approvals
            .iter()
            .filter(move |approval| self.output.is_none() && !(is_held && is_own(approval)));
        open.filter(|approval| approval.is_approved() && approval.request.question_text().is_none())
    }
}

impl State {
    /// What `agent` is told of its approved calls in earlier runs, if there were any.
    pub(crate) fn done_notice(&self, agent: &str) -> Option<Message> {
        let done = self.done.get(agent)?;
        let (left_out, shown) = done.split_at(done.len().saturating_sub(MOST_SHOWN));
        let mut text = "These calls of yours were approved earlier in this conversation. Do not \
                        repeat one that took effect, unless you are asked for a further one."
            .to_owned();
        if !left_out.is_empty() {
            let _ = write!(text, "\n({} earlier ones are left out.)", left_out.len());
        }
        for call in shown {
            let _ = write!(text, "\n- {} {}: ", call.tool, call.arguments);
            let _ = match (&call.result, call.is_error) {
                (Some(result), false) => write!(text, "took effect, and returned {result:?}"),
                (Some(result), true) => write!(text, "failed with {result:?}"),
                (None, _) => write!(
                    text,
                    "was interrupted, and may or may not have taken effect"
                ),
            };
        }
        let mut notice = Message::user(text).with_author(agent);
        notice.exposed_by = shown.iter().find_map(|call| call.exposed_by.clone());
        Some(notice)
    }

    pub(super) fn keep_done(&mut self, done: Vec<Done>) {
        for call in done {
            self.done.entry(call.agent.clone()).or_default().push(call);
        }
    }
}

impl Session {
    /// Notes an approved call that a run nested in this session's has made.
    pub(crate) async fn report_done(&self, call: &Done) -> Result<(), Error> {
        let record = Record::StateSet {
            agent: call.agent.clone(),
            key: REPORT_KEY.to_owned(),
            value: super::encode_state(REPORT_KEY, call)?,
        };
        self.journal().append(record, |_, _| Ok(true)).await
    }
}
