//! The lowest version of the stored format that can hold a record.
//!
//! A record is written in that version, so that a program which uses nothing newer can be rolled back.

use super::batch::Batch;
use super::done::REPORT_KEY;
use super::record::{Approval, Change, Effects, Piece, Record};
use super::state::{RunState, RunStatus, State};
use super::task_state::{Phase, TaskState};
use super::{ApprovalAnswer, StopReason};
use crate::error::ErrorKind;
use crate::message::Message;
use crate::problem::Problem;

pub(super) const NEWEST: u32 = 2;

pub(super) fn of(record: &Record) -> u32 {
    1 + u32::from(needs_version_2(record))
}

fn needs_version_2(record: &Record) -> bool {
    match record {
        Record::Started { shape, input, .. } => {
            shape.as_ref().is_some_and(|shape| shape.version() > 1) || any_new(input)
        }
        Record::Task(task) => is_new_change(&task.change) || is_new_effect(&task.effects),
        Record::Answered { answers } => answers.iter().any(is_new_answer),
        Record::Injected { message } => any_new([message]),
        Record::Interrupted { error } => is_new_error(error),
        Record::Finished { reason, .. } => is_new_reason(reason),
        Record::Snapshot(state) => is_new_state(state),
        Record::StateSet { key, value, .. } => {
            key == REPORT_KEY && value.get("exposed_by").is_some()
        }
        Record::Resumed { .. } => false,
    }
}

fn any_new<'a>(messages: impl IntoIterator<Item = &'a Message>) -> bool {
    let is_new =
        |message: &Message| message.exposed_by.is_some() || message.files().next().is_some();
    messages.into_iter().any(is_new)
}

fn is_new_change(change: &Change) -> bool {
    match change {
        Change::Replied { message, .. } | Change::Repair { message } => any_new([message]),
        Change::Continued { messages } | Change::Restarted { messages } => any_new(messages),
        Change::ToolFinished { result, .. } => !result.files.is_empty(),
        Change::Paused { approvals } => approvals.iter().any(is_new_approval),
        Change::Completed { reason, .. } => reason.as_ref().is_some_and(is_new_reason),
        Change::Failed { error } => is_new_error(error),
        Change::Listed { .. } => true,
        Change::Drained {} => false,
    }
}

fn is_new_effect(effects: &Effects) -> bool {
    let mut pieces = effects.history.iter().flat_map(|edit| &edit.pieces);
    effects.exposed_by.is_some()
        || any_new(&effects.injected)
        || pieces.any(|piece| matches!(piece, Piece::New(message) if any_new([message])))
}

fn is_new_approval(
    Approval {
        request, answer, ..
    }: &Approval,
) -> bool {
    request.expires_at.is_some()
        || request.exposed_by().is_some()
        || request.question_text().is_some()
        || answer.as_ref().is_some_and(is_new_answer)
}

fn is_new_answer(answer: &ApprovalAnswer) -> bool {
    answer.given.is_some() || answer.is_expired()
}

fn is_new_state(state: &State) -> bool {
    let carried = state.carried.values().flat_map(|carried| &carried.messages);
    state.exposed_by.is_some()
        || !state.exposed.is_empty()
        || state
            .done
            .values()
            .flatten()
            .any(|call| call.exposed_by.is_some())
        || any_new(state.transcript.iter().chain(&state.inbox).chain(carried))
        || state.run.as_ref().is_some_and(is_new_run)
}

fn is_new_run(run: &RunState) -> bool {
    let is_new_status = match &run.status {
        RunStatus::Open => false,
        RunStatus::Interrupted(error) => is_new_error(error),
        RunStatus::Finished(reason) => is_new_reason(reason),
    };
    is_new_status
        || run.shape.version() > 1
        || run.done.iter().any(|call| call.exposed_by.is_some())
        || run.tasks.values().any(|task| is_new_task(task))
}

fn is_new_task(task: &TaskState) -> bool {
    let has_files = |batch: &Batch| {
        let mut results = batch.calls.iter().filter_map(|(_, result)| result.as_ref());
        results.any(|result| !result.files.is_empty())
    };
    task.error.as_ref().is_some_and(is_new_error)
        || task.reason.as_ref().is_some_and(is_new_reason)
        || task.approvals.iter().any(is_new_approval)
        || any_new(task.messages.iter().chain(&task.inbox))
        || matches!(&task.phase, Phase::RunTools(batch) if has_files(batch))
}

fn is_new_reason(reason: &StopReason) -> bool {
    matches!(reason, StopReason::Interrupted(error) if is_new_error(error))
}

fn is_new_error(error: &ErrorKind) -> bool {
    use ErrorKind::*;
    match error {
        InvalidAnswer { .. } | MissingValue { .. } | TooManyItems { .. } => true,
        InputRefused { .. } | AnswerRefused { .. } => true,
        Setup(problems) => problems.iter().any(is_new_problem),
        UnknownName { .. }
        | UnpairedToolCall
        | Chat(_)
        | Tool { .. }
        | Step { .. }
        | Output { .. }
        | Routing { .. }
        | Middleware { .. }
        | Panic { .. }
        | Cancelled
        | Deadline
        | Budget { .. }
        | RoundLimit { .. }
        | FailingRounds { .. }
        | TransferLimit { .. }
        | Store(_)
        | NothingToResume
        | UnknownApproval { .. }
        | Changed { .. } => false,
    }
}

fn is_new_problem(problem: &Problem) -> bool {
    use Problem::*;
    !matches!(
        problem,
        MissingInstance(_)
            | InvalidDefault { .. }
            | MissingDefaultClient
            | MissingClient(_)
            | MissingToolSet(_)
            | AmbiguousToolSet(_)
            | NotRegistered(_)
            | DuplicateName(_)
            | UnknownName(_)
            | InvalidName(_)
            | DuplicateTool { .. }
            | InvalidCondition(_)
            | TooFewMembers { .. }
            | MisplacedReducer(_)
            | RepeatedEdge(..)
            | Cycle(_)
            | Routing { .. }
    )
}
