//! What the workflow asks of workers. Each can run again after a crash at any point.

use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::store::StoreError;
use foundry_runtime::topology::{ExternalRun, Progress, Shape, Task};
use foundry_runtime::{CancellationToken, Error, ErrorKind, Runner};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::runtime::Handle;

use super::runs::{KnownRun, Runs};
use super::{Runners, beside, events};
use crate::EventDetail;
use crate::protocol::{Assignment, Close, Ending, Interruption, Load, Page, Report, RunRef, label};
use crate::value::Decoders;

pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// About 200 KB, a tenth of Temporal's limit for a payload.
const OUTCOMES_IN_A_PAGE: usize = 5000;
/// Under 1 MB. A task that is left out runs again, and finds that it has no answer.
const MOST_UNANSWERED: usize = 100_000;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub(crate) struct Activities {
    /// The application's runtime, where its store, clients and tools run.
    pub(super) host: Handle,
    pub(super) runs: Runs,
    pub(super) runners: Runners,
    pub(super) decoders: Decoders,
}

#[activities]
impl Activities {
    /// Runs one turn, step or reducer.
    #[activity(name = "foundry.task")]
    pub(crate) async fn task(
        self: Arc<Self>,
        ctx: ActivityContext,
        assignment: Assignment,
    ) -> Result<Report, ActivityError> {
        // Temporal's own count of attempts includes lost workers and the store's outages, so the
        // model's failures are counted in the heartbeats, which the next attempt is given.
        let so_far = ctx.heartbeat_details().deserialize::<u32>();
        let so_far = so_far.ok().flatten().unwrap_or(0);
        let cancellation = CancellationToken::new();
        let heartbeat = async {
            loop {
                let _ = ctx.record_heartbeat(so_far).await;
                tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            }
        };
        let cancel = async {
            ctx.cancelled().await;
            cancellation.cancel();
        };
        let is_first_attempt = ctx.info().attempt == 1;
        let (this, token) = (Arc::clone(&self), cancellation.clone());
        let work = self.host.spawn(async move {
            let mut failures = so_far;
            let report = this
                .work(&assignment, is_first_attempt, &token, &mut failures)
                .await;
            match report {
                Err(_) if token.is_cancelled() => (Err(ActivityError::cancelled()), failures),
                report => (this.settle(&assignment.run, report), failures),
            }
        });
        let (report, failures) = beside(beside(work, cancel), heartbeat).await?;
        if failures != so_far && report.is_err() {
            let _ = ctx.record_heartbeat(failures).await;
        }
        report
    }

    /// Fetches the outcomes that a resumed or continued run starts from.
    #[activity(name = "foundry.load")]
    pub(crate) async fn load(
        self: Arc<Self>,
        _ctx: ActivityContext,
        load: Load,
    ) -> Result<Report, ActivityError> {
        let this = Arc::clone(&self);
        let loaded = self.host.spawn(async move {
            let loaded = async {
                let run = &this.runs.get(&load.run)?.run;
                let progress = run.progress().await?;
                let asked_for = progress.as_ref().filter(|_| load.with_unanswered);
                let (unanswered, expires_in) = asked_for.map(unanswered).unwrap_or_default();
                Ok(match report(run, progress, load.seen, None) {
                    Report::Going(page) => Report::Going(Page {
                        unanswered,
                        expires_in,
                        ..page
                    }),
                    ended => ended,
                })
            };
            this.settle(&load.run, loaded.await)
        });
        loaded.await?
    }

    /// Records how the run ended.
    #[activity(name = "foundry.close")]
    pub(crate) async fn close(
        self: Arc<Self>,
        _ctx: ActivityContext,
        close: Close,
    ) -> Result<Ending, ActivityError> {
        let interruption = close.interruption.map(|interruption| match interruption {
            Interruption::Cancelled => ErrorKind::Cancelled,
            Interruption::Deadline => ErrorKind::Deadline,
        });
        let run = self.runs.get(&close.run);
        let ending = self
            .host
            .spawn(async move { end(&run?.run, interruption).await });
        let ending = ending.await?;
        self.runs.forget(&close.run);
        ending.or_else(retry_or_refuse)
    }
}

impl Activities {
    fn settle(&self, run: &RunRef, report: Result<Report, Error>) -> Result<Report, ActivityError> {
        let report = report.or_else(|error| retry_or_refuse(error).map(Report::Ended))?;
        if matches!(report, Report::Ended(_)) {
            self.runs.forget(run);
        }
        Ok(report)
    }

    async fn work(
        &self,
        assignment: &Assignment,
        is_first_attempt: bool,
        cancellation: &CancellationToken,
        failures: &mut u32,
    ) -> Result<Report, Error> {
        let Assignment { task, seen, .. } = *assignment;
        let known = self.runs.get(&assignment.run)?;
        let run = &known.run;
        let Some(before) = run.progress().await? else {
            return Ok(Report::Ended(Ending::Superseded));
        };
        // An earlier attempt may have paused and been lost before it announced the request.
        if assignment.was_paused && is_first_attempt && before.paused.contains(&task) {
            return Ok(report(run, Some(before), seen, Some(task)));
        }
        match self
            .run_task(&known, &before.shape, task, cancellation, failures)
            .await
        {
            Ok(()) => {}
            Err(error) if error.kind().is_transient() || cancellation.is_cancelled() => Err(error)?,
            Err(error) => return Ok(Report::Ended(end(run, Some(error.kind().clone())).await?)),
        }
        match run.progress().await? {
            Some(after) if assignment.is_alone && after.running.is_empty() => {
                Ok(Report::Ended(end(run, None).await?))
            }
            after => Ok(report(run, after, seen, Some(task))),
        }
    }

    async fn run_task(
        &self,
        known: &KnownRun,
        shape: &Shape,
        task: Task,
        cancellation: &CancellationToken,
        failures: &mut u32,
    ) -> Result<(), Error> {
        let runner = self.runner(shape)?;
        let request = known.request().await?.ok_or_else(|| StoreError::Damaged {
            position: 0,
            reason: "the caller's request is missing".to_owned(),
        })?;
        let mut run = self.decoders.give(known.run.clone(), &request.values)?;
        run = run.max_attempts(request.max_attempts);
        run = run.cancellation(cancellation.clone());
        if let Some(tokens) = request.token_budget {
            run = run.token_budget(tokens);
        }
        if let Some(time) = request.requests_expire_in {
            run = run.requests_expire_in(time);
        }
        if request.nested_events {
            run = run.nested_events();
        }
        if request.events == EventDetail::Off {
            return run.run_task(runner, task, failures).await;
        }
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        let run = run.events(sender);
        let task = run.run_task(runner, task, failures);
        events::record(task, receiver, request.events, &known.feed).await
    }

    fn runner(&self, shape: &Shape) -> Result<&Runner, Error> {
        let key = (shape.kind, shape.name.clone());
        if let Some([only]) = self.runners.get(&key).map(Vec::as_slice) {
            return Ok(only);
        }
        let alike = self.runners.values().flatten();
        let alike = alike.filter(|runner| runner.shape().kind == shape.kind);
        let mut known: Vec<_> = alike.map(|runner| runner.name().to_owned()).collect();
        known.sort();
        Err(ErrorKind::UnknownName { name: key.1, known }.into())
    }
}

/// The ids of the paused tasks, and the time until one of them has a request expire.
fn unanswered(progress: &Progress) -> (Vec<usize>, Option<Duration>) {
    let ids = progress.paused.iter().map(|task| task.id);
    // A task with no time left is not paused, and runs without a timer.
    let times = progress.expiries.iter().map(|&(_, left)| left);
    (
        ids.take(MOST_UNANSWERED).collect(),
        times.filter(|left| !left.is_zero()).min(),
    )
}

fn report(run: &ExternalRun, now: Option<Progress>, seen: usize, task: Option<Task>) -> Report {
    let progress = match now {
        None => return Report::Ended(Ending::Superseded),
        Some(progress) if progress.is_closed => return Report::Ended(recorded_ending(run)),
        Some(progress) => progress,
    };
    let expiry = progress.expiries.iter().find(|(of, _)| Some(*of) == task);
    let total = progress.outcomes.len();
    let outcomes = progress.outcomes.into_iter().skip(seen);
    Report::Going(Page {
        from: seen,
        outcomes: outcomes.take(OUTCOMES_IN_A_PAGE).collect(),
        total,
        // Not `paused`: an answer may have come since the task stopped, and its signal wakes it.
        is_paused: task.is_some_and(|task| progress.running.contains(&task)),
        unanswered: Vec::new(),
        expires_in: expiry.map(|&(_, left)| left),
    })
}

async fn end(run: &ExternalRun, interruption: Option<ErrorKind>) -> Result<Ending, Error> {
    let Err(error) = run.close(interruption).await else {
        return Ok(Ending::Finished);
    };
    match run.progress().await? {
        None => Ok(Ending::Superseded),
        Some(progress) if progress.is_closed => Ok(recorded_ending(run)),
        Some(_) if is_never_recorded(error.kind()) => Err(error),
        Some(_) => Err(StoreError::Unavailable {
            reason: "the run's end was not recorded".to_owned(),
        })?,
    }
}

fn is_never_recorded(error: &ErrorKind) -> bool {
    matches!(error, ErrorKind::Store(_) | ErrorKind::Changed { .. })
}

fn recorded_ending(run: &ExternalRun) -> Ending {
    match run.result() {
        Ok(_) => Ending::Finished,
        Err(error) if *error.kind() == ErrorKind::Cancelled => Ending::Cancelled,
        Err(error) => Ending::Failed(label(error.kind())),
    }
}

fn retry_or_refuse(error: Error) -> Result<Ending, ActivityError> {
    let (message, wait) = match error.kind() {
        lasting if !lasting.is_transient() => return Ok(Ending::Refused(lasting.clone())),
        // A provider's own words can quote the request.
        ErrorKind::Chat(chat) => {
            let message = format!("a model call failed: {:?}", chat.kind);
            (message, chat.retry_after)
        }
        other => (other.to_string(), None),
    };
    let failure = ApplicationFailure::builder(message)
        .type_name(label(error.kind()))
        .maybe_next_retry_delay(wait.map(|wait| wait.min(LONGEST_RETRY_AFTER)))
        .build();
    Err(ActivityError::Application(Box::new(failure)))
}
