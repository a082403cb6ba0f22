//! The lowest version of the stored format that can hold a record.
//!
//! A record is written in that version, so that a program which uses nothing newer can be rolled back.

use super::StopReason;
use super::record::{Change, Record};
use super::state::{RunStatus, State};
use super::task_state::TaskState;
use crate::error::ErrorKind;
use crate::problem::Problem;

pub(super) const NEWEST: u32 = 2;

pub(super) fn of(record: &Record) -> u32 {
    1 + u32::from(needs_version_2(record))
}

fn needs_version_2(record: &Record) -> bool {
    match record {
        Record::Started { shape, .. } => shape.as_ref().is_some_and(|shape| shape.version() > 1),
        Record::Task(task) => is_new_change(&task.change),
        Record::Interrupted { error } => is_new_error(error),
        Record::Finished { reason, .. } => is_new_reason(reason),
        Record::Snapshot(state) => is_new_state(state),
        Record::Resumed { .. }
        | Record::Answered { .. }
        | Record::Injected { .. }
        | Record::StateSet { .. } => false,
    }
}

fn is_new_change(change: &Change) -> bool {
    match change {
        Change::Listed { .. } => true,
        Change::Failed { error } => is_new_error(error),
        Change::Completed { reason, .. } => reason.as_ref().is_some_and(is_new_reason),
        Change::Replied { .. }
        | Change::ToolFinished { .. }
        | Change::Paused { .. }
        | Change::Drained {}
        | Change::Repair { .. }
        | Change::Continued { .. }
        | Change::Restarted { .. } => false,
    }
}

fn is_new_state(state: &State) -> bool {
    state.run.as_ref().is_some_and(|run| {
        let is_new_status = match &run.status {
            RunStatus::Open => false,
            RunStatus::Interrupted(error) => is_new_error(error),
            RunStatus::Finished(reason) => is_new_reason(reason),
        };
        is_new_status || run.shape.version() > 1 || run.tasks.values().any(|task| is_new_task(task))
    })
}

fn is_new_task(task: &TaskState) -> bool {
    task.error.as_ref().is_some_and(is_new_error) || task.reason.as_ref().is_some_and(is_new_reason)
}

fn is_new_reason(reason: &StopReason) -> bool {
    matches!(reason, StopReason::Interrupted(error) if is_new_error(error))
}

fn is_new_error(error: &ErrorKind) -> bool {
    use ErrorKind::*;
    match error {
        MissingValue { .. } | TooManyItems { .. } => true,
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
