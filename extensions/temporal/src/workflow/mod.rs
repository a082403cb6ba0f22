//! The Temporal workflow, which turns a [`Machine`]'s commands into activities.
//!
//! It is replayed from history, so it must stay deterministic, and a change to what it schedules
//! needs `WorkflowContext::patched`. The recorded histories in the tests guard that.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use foundry_runtime::topology::{Command, Machine, Outcome, Task};
use futures::FutureExt as _;
use futures::future::LocalBoxFuture;
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, ApplicationFailure, ContinueAsNewOptions,
    SyncWorkflowContext, TimerOptions, WorkflowCancellationToken, WorkflowContext, WorkflowResult,
    WorkflowTermination,
};

use crate::protocol::{Assignment, Close, Ending, Interruption, Load, Report, Start, label};
use crate::worker::Activities;

/// Heartbeats find a lost worker, so this only has to be longer than any turn.
const LONGEST_TASK: Duration = Duration::from_secs(7 * 24 * 3600);
const LONGEST_STORE_CALL: Duration = Duration::from_secs(60);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(30);
/// A paused run looks for answers that came without a signal, at waits that double between these.
const FIRST_RECHECK: Duration = Duration::from_secs(60);
const LONGEST_RECHECK: Duration = Duration::from_secs(3600);
/// The server allows a workflow 2,000 pending activities, and each repeats the outcomes beside it.
const MOST_ACTIVE: usize = 256;
/// Keeps a run that is always told to continue as new from doing nothing else.
const FEWEST_EVENTS_BEFORE_CONTINUING: u32 = 50;

#[workflow]
#[derive(Default)]
pub(crate) struct FoundryRun {
    answers: u64,
}

#[workflow_methods]
impl FoundryRun {
    #[run(name = "foundry.run")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, start: Start) -> WorkflowResult<()> {
        let failure = match Driver::new(ctx, &start).drive().await? {
            Ending::Finished => return Ok(()),
            Ending::Cancelled | Ending::Superseded => return Err(WorkflowTermination::cancelled()),
            Ending::Failed(kind) => ApplicationFailure::builder("the session holds the cause")
                .type_name(kind)
                .build(),
            Ending::Refused(error) => ApplicationFailure::builder(error.to_string())
                .type_name(label(&error))
                .details(error)
                .build(),
        };
        Err(WorkflowTermination::Failed(failure.into()))
    }

    /// The answer itself is in the store.
    #[signal(name = "answered")]
    pub(crate) fn answered(&mut self, _ctx: &mut SyncWorkflowContext<Self>) {
        self.answers += 1;
    }
}

type Reported = Result<Report, ActivityExecutionError>;

struct Active<'a> {
    task: Task,
    /// How many answers had been signalled when it was scheduled.
    answers: u64,
    cancellation: WorkflowCancellationToken,
    report: LocalBoxFuture<'a, Reported>,
}

struct Timer<'a> {
    cancellation: WorkflowCancellationToken,
    fired: LocalBoxFuture<'a, ()>,
}

#[allow(clippy::large_enum_variant, reason = "one exists at a time")]
enum Wake {
    Interrupted(Interruption),
    Reported(usize, Reported),
    Answered,
    Recheck,
}

struct Driver<'a> {
    ctx: &'a WorkflowContext<FoundryRun>,
    start: &'a Start,
    machine: Machine,
    /// How many of the log's outcomes have been fetched, and how many it is known to hold.
    seen: usize,
    total: usize,
    unapplied: VecDeque<Outcome>,
    /// Each with whether it had paused.
    queued: VecDeque<(Task, bool)>,
    active: Vec<Active<'a>>,
    /// Each with its [`Active::answers`].
    paused: Vec<(Task, u64)>,
    deadline: Option<Timer<'a>>,
    recheck: Option<Timer<'a>>,
    recheck_wait: Duration,
}

impl<'a> Driver<'a> {
    fn new(ctx: &'a WorkflowContext<FoundryRun>, start: &'a Start) -> Self {
        let left = start.deadline.zip(ctx.workflow_time());
        let left = left.map(|(deadline, now)| deadline.duration_since(now).unwrap_or_default());
        Self {
            ctx,
            start,
            machine: Machine::new(Arc::clone(&start.shape), start.entry),
            seen: 0,
            total: 0,
            unapplied: VecDeque::new(),
            queued: VecDeque::new(),
            active: Vec::new(),
            paused: Vec::new(),
            deadline: left.map(|left| Timer::start(ctx, left)),
            recheck: None,
            recheck_wait: FIRST_RECHECK,
        }
    }

    async fn drive(mut self) -> WorkflowResult<Ending> {
        if self.start.is_under_way
            && let Some(ending) = self.load().await?
        {
            return Ok(ending);
        }
        let earliest_continuation = self.ctx.history_length() + FEWEST_EVENTS_BEFORE_CONTINUING;
        loop {
            while self.seen < self.total {
                if let Some(ending) = self.load().await? {
                    return Ok(ending);
                }
            }
            self.apply_outcomes();
            if self.machine.verdict().is_some() {
                return self.close(None).await;
            }
            if let Some(interruption) = poll_fn(|cx| Poll::Ready(self.interruption(cx))).await {
                return self.close(Some(interruption)).await;
            }
            if !self.ctx.continue_as_new_suggested()
                || self.ctx.history_length() < earliest_continuation
            {
                self.schedule();
            } else if self.active.is_empty() {
                let next = Start {
                    is_under_way: true,
                    ..self.start.clone()
                };
                self.ctx
                    .continue_as_new(next, ContinueAsNewOptions::default())?;
            }
            match poll_fn(|cx| self.poll_wake(cx)).await {
                Wake::Interrupted(interruption) => return self.close(Some(interruption)).await,
                Wake::Reported(index, report) => {
                    let Active { task, answers, .. } = self.active.remove(index);
                    let report = report?;
                    if matches!(&report, Report::Going(page) if page.is_paused) {
                        self.paused.push((task, answers));
                    }
                    if let Some(ending) = self.take(report) {
                        return Ok(ending);
                    }
                }
                Wake::Answered => self.wake_paused(),
                Wake::Recheck => {
                    self.recheck_wait = (self.recheck_wait * 2).min(LONGEST_RECHECK);
                    self.recheck = None;
                    self.wake_paused();
                }
            }
        }
    }

    async fn load(&mut self) -> WorkflowResult<Option<Ending>> {
        let (run, seen) = (self.start.run.clone(), self.seen);
        let load = Load { run, seen };
        let report = self
            .ctx
            .execute_activity(Activities::load, load, store_call());
        Ok(self.take(report.await?))
    }

    fn take(&mut self, report: Report) -> Option<Ending> {
        let page = match report {
            Report::Going(page) => page,
            Report::Ended(ending) => return Some(ending),
        };
        let known = self.seen.saturating_sub(page.from);
        for outcome in page.outcomes.into_iter().skip(known) {
            self.unapplied.push_back(outcome);
            self.seen += 1;
        }
        self.total = self.total.max(page.total);
        None
    }

    /// Feeds the machine in the log's order, which alone says who won a `wait_any`. An outcome waits
    /// for its own activity to return, so that its events are recorded before those that it causes.
    fn apply_outcomes(&mut self) {
        loop {
            for command in self.machine.take_commands() {
                match command {
                    Command::Start(task) => self.queued.push_back((task, false)),
                    Command::Cancel(task) => {
                        let cancelled = self.active.extract_if(.., |active| active.task == task);
                        cancelled.for_each(|active| active.cancellation.cancel());
                        self.queued.retain(|(other, _)| *other != task);
                        self.paused.retain(|(other, _)| *other != task);
                    }
                }
            }
            let is_active = |id| self.active.iter().any(|active| active.task.id == id);
            let Some(outcome) = self.unapplied.pop_front_if(|next| !is_active(next.task)) else {
                return;
            };
            self.queued.retain(|(task, _)| task.id != outcome.task);
            self.paused.retain(|(task, _)| task.id != outcome.task);
            self.machine.apply(&outcome);
        }
    }

    fn schedule(&mut self) {
        while self.active.len() < self.start.shape.max_concurrency.min(MOST_ACTIVE)
            && let Some((task, was_paused)) = self.queued.pop_front()
        {
            let is_alone =
                self.active.is_empty() && self.queued.is_empty() && self.paused.is_empty();
            let assignment = Assignment {
                run: self.start.run.clone(),
                seen: self.seen,
                task,
                is_alone,
                was_paused,
            };
            let cancellation = WorkflowCancellationToken::new();
            let options = ActivityOptions::with_start_to_close_timeout(LONGEST_TASK)
                .heartbeat_timeout(self.start.heartbeat_timeout)
                .retry_policy(until_done())
                .cancellation_token(cancellation.clone())
                .summary(self.start.shape.nodes[task.node].name.clone())
                // Eager activities would all go to the worker that runs this workflow.
                .do_not_eagerly_execute(!is_alone)
                .build();
            let report = self
                .ctx
                .execute_activity(Activities::task, assignment, options);
            self.active.push(Active {
                task,
                answers: self.ctx.state(|run| run.answers),
                cancellation,
                report: report.boxed_local(),
            });
        }
        if !self.paused.is_empty() && self.recheck.is_none() {
            self.recheck = Some(Timer::start(self.ctx, self.recheck_wait));
        }
    }

    fn wake_paused(&mut self) {
        let woken = self.paused.drain(..).map(|(task, _)| (task, true));
        self.queued.extend(woken);
        if let Some(timer) = self.recheck.take() {
            timer.cancellation.cancel();
        }
    }

    fn interruption(&mut self, cx: &mut Context<'_>) -> Option<Interruption> {
        if self.ctx.cancellation_token().is_cancelled() {
            return Some(Interruption::Cancelled);
        }
        let passed = self.deadline.as_mut()?.fired.poll_unpin(cx).is_ready();
        passed.then_some(Interruption::Deadline)
    }

    /// Looks at everything in a fixed order, as a replay will.
    fn poll_wake(&mut self, cx: &mut Context<'_>) -> Poll<Wake> {
        for (index, active) in self.active.iter_mut().enumerate() {
            if let Poll::Ready(report) = active.report.poll_unpin(cx) {
                return Poll::Ready(Wake::Reported(index, report));
            }
        }
        if let Some(interruption) = self.interruption(cx) {
            return Poll::Ready(Wake::Interrupted(interruption));
        }
        if let Some(timer) = &mut self.recheck
            && timer.fired.poll_unpin(cx).is_ready()
        {
            return Poll::Ready(Wake::Recheck);
        }
        let paused = &self.paused;
        let is_answered = |run: &FoundryRun| paused.iter().any(|&(_, then)| then < run.answers);
        let answered = std::pin::pin!(self.ctx.wait_condition(is_answered));
        answered.poll(cx).map(|answered| match answered {
            Ok(()) => Wake::Answered,
            Err(_) => Wake::Interrupted(Interruption::Cancelled),
        })
    }

    async fn close(&mut self, interruption: Option<Interruption>) -> WorkflowResult<Ending> {
        for active in self.active.drain(..) {
            active.cancellation.cancel();
        }
        let run = self.start.run.clone();
        let close = Close { run, interruption };
        let ending = self
            .ctx
            .execute_activity(Activities::close, close, store_call());
        Ok(ending.await?)
    }
}

impl<'a> Timer<'a> {
    fn start(ctx: &'a WorkflowContext<FoundryRun>, wait: Duration) -> Self {
        let cancellation = WorkflowCancellationToken::new();
        // The server refuses a timer of no length.
        let mut options = TimerOptions::from(wait.max(Duration::from_millis(1)));
        options.cancellation_token = Some(cancellation.clone());
        let fired = ctx.timer(options).map(drop).boxed_local();
        Self {
            cancellation,
            fired,
        }
    }
}

/// An activity fails only for what may pass: it counts a model's failures itself, and reports every
/// lasting error as its result.
fn until_done() -> RetryPolicy {
    RetryPolicy::builder()
        .initial_interval(Duration::from_millis(500))
        .maximum_interval(LONGEST_RETRY_WAIT)
        .build()
}

fn store_call() -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(LONGEST_STORE_CALL)
        .retry_policy(until_done())
        // It also has to run after the workflow is cancelled.
        .cancellation_token(WorkflowCancellationToken::new())
        .build()
}
