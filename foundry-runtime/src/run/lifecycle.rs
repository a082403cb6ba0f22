//! The records that open and close a run, whichever driver runs it.

use std::sync::Arc;

use super::scope::check_claim;
use super::{Input, RunResult, StopReason};
use crate::chat::Usage;
use crate::error::{Error, ErrorKind};
use crate::session::journal::nonce;
use crate::session::record::Record;
use crate::session::state::{RunState, RunStatus, State};
use crate::session::view::from_host;
use crate::session::{ApprovalAnswer, Session};
use crate::store::StoreError;
use crate::topology::{Machine, TopologyKind, Verdict};
use crate::workflow::Plan;

pub(super) enum Start {
    New(Input),
    Resume(Vec<ApprovalAnswer>),
}

pub(super) fn with_run<T>(
    session: &Session,
    read: impl FnOnce(&RunState) -> T,
) -> Result<T, Error> {
    session
        .journal()
        .state()
        .run
        .as_ref()
        .map(read)
        .ok_or_else(|| ErrorKind::NothingToResume.into())
}

/// Starts or resumes the session's run under `claim`. The caller holds the session's lock.
pub(super) async fn open(
    plan: &Plan,
    session: &Session,
    start: Start,
    claim: &str,
) -> Result<(), Error> {
    session.journal().refresh().await?;
    match start {
        Start::New(input) => begin(plan, session, input, claim).await,
        Start::Resume(answers) => resume(plan, session, &answers, claim).await,
    }
}

async fn begin(plan: &Plan, session: &Session, input: Input, claim: &str) -> Result<(), Error> {
    let claim = claim.to_owned();
    let record = Record::Started {
        nonce: nonce(),
        claim,
        shape: None,
        entry: 0,
        input: from_host(input.0)?,
    };
    let prepare = |state: &State, record: &mut Record| {
        if let Record::Started { shape, entry, .. } = record {
            let is_known = state
                .run
                .as_ref()
                .is_some_and(|run| run.shape == plan.shape);
            *shape = (!is_known).then(|| Arc::clone(&plan.shape));
            *entry = first_speaker(plan, state);
        }
        Ok(true)
    };
    session.journal().append(record, prepare).await
}

fn first_speaker(plan: &Plan, state: &State) -> usize {
    if plan.shape.kind != TopologyKind::Handoff || plan.restart_at_entry {
        return 0;
    }
    state
        .latest_speaker()
        .and_then(|name| plan.shape.position(name))
        .unwrap_or(0)
}

async fn resume(
    plan: &Plan,
    session: &Session,
    answers: &[ApprovalAnswer],
    claim: &str,
) -> Result<(), Error> {
    if with_run(session, RunState::is_finished)? {
        return if answers.is_empty() {
            Ok(())
        } else {
            Err(ErrorKind::NothingToResume.into())
        };
    }
    let prepare = |state: &State, record: &mut Record| {
        let run = state.run.as_ref().filter(|run| !run.is_finished());
        let run = run.ok_or(StoreError::Conflict)?;
        let retry = match run.status {
            RunStatus::Interrupted(_) => run.machine().fatal_failures(),
            _ => Vec::new(),
        };
        let mut outcomes = run.outcomes.clone();
        outcomes.retain(|outcome| !retry.contains(&outcome.task));
        check_shape(
            plan,
            run,
            &Machine::replay(Arc::clone(&run.shape), run.entry, &outcomes),
        )?;
        *record = Record::Resumed {
            claim: claim.to_owned(),
            retry,
        };
        Ok(true)
    };
    let record = Record::Resumed {
        claim: String::new(),
        retry: Vec::new(),
    };
    session.journal().append(record, prepare).await?;
    let dropped = session.record_answers(answers).await?.len();
    if dropped > 0 {
        tracing::warn!(
            dropped,
            "dropped approval answers that match no pending request"
        );
    }
    Ok(())
}

pub(super) fn check_shape(plan: &Plan, run: &RunState, machine: &Machine) -> Result<(), Error> {
    if run.shape == plan.shape {
        return Ok(());
    }
    match run.shape.difference(&plan.shape, &machine.unfinished()) {
        Some(difference) => Err(ErrorKind::Changed { difference }.into()),
        None => Ok(()),
    }
}

/// Records how the run ended, if it has, and returns what the caller gets. `spent` also counts the
/// tokens of work that was cut off before its record.
pub(super) async fn close(
    session: &Session,
    claim: &str,
    machine: &Machine,
    interruption: Option<Error>,
    spent: Option<Usage>,
) -> Result<RunResult, Error> {
    let ending = match (interruption, machine.verdict()) {
        (Some(error), _) => Some(Err(error)),
        (None, Some(verdict)) => Some(with_run(session, |run| ending(run, verdict))?),
        (None, None) => None,
    };
    let append = |record| {
        let prepare = |state: &State, _: &mut Record| check_claim(state, claim).map(|()| true);
        session.journal().append(record, prepare)
    };
    let error = match ending {
        None => None,
        Some(Ok(record)) => append(record).await.err(),
        // These two leave the run exactly as it is, for when the store or the old code is back.
        Some(Err(error))
            if matches!(
                error.kind(),
                ErrorKind::Store(_) | ErrorKind::Changed { .. }
            ) =>
        {
            Some(error)
        }
        Some(Err(error)) => {
            // The first error is the one to report, and an unrecorded end is only a crash.
            let _ = append(Record::Interrupted {
                error: error.kind().clone(),
            })
            .await;
            Some(error)
        }
    };
    let is_ours = with_run(session, |run| run.claim == claim)?;
    let result = || {
        with_run(session, |run| {
            RunResult::new(session, run, machine).with_usage(spent)
        })
    };
    match error {
        None if is_ours => result(),
        None => Err(StoreError::Conflict.into()),
        Some(error) if is_ours => Err(error.with_partial_result(result()?)),
        Some(error) => Err(error),
    }
}

fn ending(run: &RunState, verdict: &Verdict) -> Result<Record, Error> {
    let (answer, usual) = match verdict {
        Verdict::Completed(answer) => (answer.clone(), StopReason::Completed),
        Verdict::Terminated(task) => (vec![*task], StopReason::Completed),
        Verdict::LastTurn(task) => (vec![*task], StopReason::LastTurn),
        Verdict::TransferLimit => Err(ErrorKind::TransferLimit {
            limit: run.shape.limit,
        })?,
        Verdict::Failed(task) => {
            let error = run.tasks.get(task).and_then(|task| task.error.clone());
            return Err(error.unwrap_or(ErrorKind::Cancelled).into());
        }
    };
    let reason = answer
        .iter()
        .find_map(|task| run.tasks.get(task)?.reason.clone());
    Ok(Record::Finished {
        reason: reason.unwrap_or(usual),
        answer,
    })
}
