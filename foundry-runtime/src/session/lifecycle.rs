//! The records that open, advance and close a run, whichever driver runs it.

use std::sync::Arc;

use super::answering::bind;
use super::record::{Record, TaskRecord};
use super::state::{RunState, RunStatus, State};
use super::view::from_host;
use super::{ApprovalAnswer, RunResult, Session, Spent, StopReason};
use crate::error::{Error, ErrorKind};
use crate::machine::{Machine, Shape, TopologyKind, Verdict};
use crate::message::{Message, mark_as_input};
use crate::random;
use crate::store::StoreError;

impl Session {
    /// Starts a run under `claim`. The caller holds the session's lock.
    pub(crate) async fn begin_run(
        &self,
        claim: &str,
        wiring: &Arc<Shape>,
        restart_at_entry: bool,
        mut input: Vec<Message>,
        has_untrusted_input: impl Fn(usize) -> bool,
    ) -> Result<(), Error> {
        self.refresh().await?;
        if has_untrusted_input(0) {
            mark_as_input(&mut input);
        }
        let record = Record::Started {
            nonce: random::id(),
            claim: claim.to_owned(),
            shape: None,
            entry: 0,
            input: from_host(input)?,
        };
        let prepare = |state: &State, record: &mut Record| {
            if let Record::Started {
                shape,
                entry,
                input,
                ..
            } = record
            {
                let is_known = state.run.as_ref().is_some_and(|run| run.shape == *wiring);
                *shape = (!is_known).then(|| Arc::clone(wiring));
                if wiring.kind == TopologyKind::Handoff && !restart_at_entry {
                    let speaker = state.latest_speaker();
                    *entry = speaker.and_then(|name| wiring.position(name)).unwrap_or(0);
                    if has_untrusted_input(*entry) {
                        mark_as_input(input);
                    }
                }
            }
            Ok(true)
        };
        self.journal().append(record, prepare).await
    }

    /// Takes the unfinished run over under `claim`. The caller holds the session's lock.
    pub(crate) async fn resume_run(
        &self,
        claim: &str,
        wiring: &Arc<Shape>,
        answers: &[ApprovalAnswer],
    ) -> Result<(), Error> {
        self.refresh().await?;
        if self.with_run(RunState::is_finished)? {
            return if answers.is_empty() {
                Ok(())
            } else {
                Err(ErrorKind::NothingToResume.into())
            };
        }
        let prepare = |state: &State, record: &mut Record| {
            let run = state.run.as_ref().filter(|run| !run.is_finished());
            let run = run.ok_or(StoreError::Conflict)?;
            bind(state, answers)?;
            let retry = match run.status {
                RunStatus::Interrupted(_) => run.machine().fatal_failures(),
                _ => Vec::new(),
            };
            let mut outcomes = run.outcomes.clone();
            outcomes.retain(|outcome| !retry.contains(&outcome.task));
            let machine = Machine::replay(Arc::clone(&run.shape), run.entry, &outcomes);
            run.check_shape(wiring, &machine)?;
            let claim = claim.to_owned();
            *record = Record::Resumed { claim, retry };
            Ok(true)
        };
        let record = Record::Resumed {
            claim: String::new(),
            retry: Vec::new(),
        };
        self.journal().append(record, prepare).await?;
        let dropped = self.record_answers(answers).await?.len();
        if dropped > 0 {
            tracing::warn!(
                dropped,
                "dropped approval answers that match no pending request"
            );
        }
        self.deny_expired().await
    }

    /// Adds a task's record, unless the task has more than the `writes` that its writer knows of.
    pub(crate) fn record_task(
        &self,
        claim: &str,
        writes: impl Fn() -> u64,
        record: TaskRecord,
    ) -> impl Future<Output = Result<(), Error>> {
        let id = record.id;
        self.journal()
            .append(Record::Task(record), move |state, _| {
                state.check_claim(claim)?;
                if state.task(id).map_or(0, |task| task.writes) != writes() {
                    return Err(StoreError::Conflict.into());
                }
                Ok(true)
            })
    }

    /// Records how the run ended, if it has, and returns what the caller gets. `spent` also counts
    /// the tokens of work that was cut off before its record.
    pub(crate) async fn close_run(
        &self,
        claim: &str,
        machine: &Machine,
        interruption: Option<Error>,
        spent: Option<Spent>,
    ) -> Result<RunResult, Error> {
        let ending = match (interruption, machine.verdict()) {
            (Some(error), _) => Some(Err(error)),
            (None, Some(verdict)) => Some(self.with_run(|run| ending(run, verdict))?),
            (None, None) => None,
        };
        let append = |record| {
            let prepare = |state: &State, _: &mut Record| state.check_claim(claim).map(|()| true);
            self.journal().append(record, prepare)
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
        let is_ours = self.with_run(|run| run.claim == claim)?;
        let result = || {
            self.with_run(|run| {
                let spent = spent.unwrap_or_else(|| run.spent());
                RunResult::having_spent(spent, self, run, machine)
            })
        };
        match error {
            None if is_ours => result(),
            None => Err(StoreError::Conflict.into()),
            Some(error) if is_ours => Err(error.with_partial_result(result()?)),
            Some(error) => Err(error),
        }
    }
}

impl State {
    /// Refuses a write once another driver has taken, ended or abandoned the run.
    pub(crate) fn check_claim(&self, claim: &str) -> Result<(), Error> {
        match &self.run {
            Some(run) if run.claim == claim && run.status == RunStatus::Open => Ok(()),
            _ => Err(StoreError::Conflict.into()),
        }
    }
}

impl RunState {
    /// Refuses code whose shape, `now`, differs in what the run has yet to do.
    pub(crate) fn check_shape(&self, now: &Arc<Shape>, machine: &Machine) -> Result<(), Error> {
        if self.shape == *now {
            return Ok(());
        }
        match self.shape.difference(now, &machine.unfinished()) {
            Some(difference) => Err(ErrorKind::Changed { difference }.into()),
            None => Ok(()),
        }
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
