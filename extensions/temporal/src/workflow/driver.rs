//! Schedules the machine's tasks, and waits for their reports, for answers and for timers.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use foundry_runtime::topology::{Command, Machine, Outcome, Shape, Task};
use futures::FutureExt as _;
use futures::future::LocalBoxFuture;
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, ContinueAsNewOptions, WorkflowCancellationToken,
    WorkflowContext, WorkflowResult,
};

use super::FoundryRun;
use super::queue::Queue;
use super::waits::{LONGEST_TASK, Timer, store_call, until_done};
use crate::protocol::{Assignment, Close, Ending, Interruption, Load, Report, Start};
use crate::worker::Activities;

/// A paused run looks for answers that came without a signal, at waits that double between these.
const FIRST_RECHECK: Duration = Duration::from_secs(60);
const LONGEST_RECHECK: Duration = Duration::from_secs(3600);
/// The server allows a workflow 2,000 pending activities, and each repeats the outcomes beside it.
const MOST_ACTIVE: usize = 256;
/// Keeps a run that is always told to continue as new from doing nothing else.
const FEWEST_EVENTS_BEFORE_CONTINUING: u32 = 50;

type Reported = Result<Report, ActivityExecutionError>;

struct Active<'a> {
    task: Task,
    /// How many answers had been signalled when it was scheduled.
    answers: u64,
    cancellation: WorkflowCancellationToken,
    report: LocalBoxFuture<'a, Reported>,
}

#[allow(clippy::large_enum_variant, reason = "one exists at a time")]
enum Wake {
    Interrupted(Interruption),
    Reported(usize, Reported),
    Answered,
    Recheck,
    Expired,
}

pub(super) struct Driver<'a> {
    ctx: &'a WorkflowContext<FoundryRun>,
    start: &'a Start,
    shape: Arc<Shape>,
    machine: Machine,
    /// How many of the log's outcomes have been fetched, and how many it is known to hold.
    seen: usize,
    total: usize,
    unapplied: VecDeque<Outcome>,
    /// Each with whether it had paused.
    queued: Queue<bool>,
    active: Vec<Active<'a>>,
    /// Each with its [`Active::answers`].
    paused: Queue<u64>,
    /// The ids that a load found unanswered, each with the signals that had come before it.
    unanswered: Vec<(usize, u64)>,
    deadline: Option<Timer<'a>>,
    recheck: Option<Timer<'a>>,
    recheck_wait: Duration,
    /// For the first request to expire, with when it is due. Woken tasks say when the next one does.
    expiry: Option<(SystemTime, Timer<'a>)>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        ctx: &'a WorkflowContext<FoundryRun>,
        start: &'a Start,
        shape: Arc<Shape>,
    ) -> Self {
        let left = start.deadline.zip(ctx.workflow_time());
        let left = left.map(|(deadline, now)| deadline.duration_since(now).unwrap_or_default());
        Self {
            ctx,
            start,
            machine: Machine::new(Arc::clone(&shape), start.entry),
            shape,
            seen: 0,
            total: 0,
            unapplied: VecDeque::new(),
            queued: Queue::default(),
            active: Vec::new(),
            paused: Queue::default(),
            unanswered: Vec::new(),
            deadline: left.map(|left| Timer::start(ctx, left)),
            recheck: None,
            recheck_wait: FIRST_RECHECK,
            expiry: None,
        }
    }

    pub(super) async fn drive(mut self) -> WorkflowResult<Ending> {
        if self.start.is_under_way
            && let Some(ending) = self.load(self.start.is_continued).await?
        {
            return Ok(ending);
        }
        let earliest_continuation = self.ctx.history_length() + FEWEST_EVENTS_BEFORE_CONTINUING;
        loop {
            while self.seen < self.total {
                if let Some(ending) = self.load(false).await? {
                    return Ok(ending);
                }
            }
            self.apply_outcomes();
            self.leave_unanswered_paused();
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
                    is_continued: true,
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
                        self.paused.push(task, answers);
                    }
                    if let Some(ending) = self.take(report) {
                        return Ok(ending);
                    }
                }
                wake @ (Wake::Answered | Wake::Recheck | Wake::Expired) => {
                    if matches!(wake, Wake::Recheck) {
                        self.recheck_wait = (self.recheck_wait * 2).min(LONGEST_RECHECK);
                        self.recheck = None;
                    } else if matches!(wake, Wake::Expired) {
                        self.expiry = None;
                    }
                    self.wake_paused();
                    if self.asks_who_is_answered()
                        && let Some(ending) = self.load(true).await?
                    {
                        return Ok(ending);
                    }
                }
            }
        }
    }

    /// A list can leave thousands of tasks paused. To run each again at every answer would cost the
    /// square of that, and more than one history holds. Version 1 does, as its histories expect.
    fn asks_who_is_answered(&self) -> bool {
        self.shape.version() > 1
    }

    async fn load(&mut self, with_unanswered: bool) -> WorkflowResult<Option<Ending>> {
        let load = Load {
            run: self.start.run.clone(),
            seen: self.seen,
            with_unanswered: with_unanswered && self.asks_who_is_answered(),
        };
        let answers = self.ctx.state(|run| run.answers);
        let report = self
            .ctx
            .execute_activity(Activities::load, load, store_call());
        let report = report.await?;
        if let Report::Going(page) = &report {
            self.unanswered
                .extend(page.unanswered.iter().map(|&id| (id, answers)));
        }
        Ok(self.take(report))
    }

    fn leave_unanswered_paused(&mut self) {
        for (id, answers) in self.unanswered.drain(..) {
            if let Some(task) = self.queued.remove(id) {
                self.paused.push(task, answers);
            }
        }
    }

    fn take(&mut self, report: Report) -> Option<Ending> {
        let page = match report {
            Report::Going(page) => page,
            Report::Ended(ending) => return Some(ending),
        };
        // A later expiry is heard of again, at a recheck.
        if let Some(wait) = page.expires_in.filter(|&wait| wait <= LONGEST_RECHECK) {
            self.wake_within(wait);
        }
        let known = self.seen.saturating_sub(page.from);
        for outcome in page.outcomes.into_iter().skip(known) {
            self.unapplied.push_back(outcome);
            self.seen += 1;
        }
        self.total = self.total.max(page.total);
        None
    }

    fn wake_within(&mut self, wait: Duration) {
        let due = self.ctx.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH) + wait;
        if self
            .expiry
            .as_ref()
            .is_some_and(|(set_for, _)| *set_for <= due)
        {
            return;
        }
        if let Some((_, later)) = self.expiry.replace((due, Timer::start(self.ctx, wait))) {
            later.cancellation.cancel();
        }
    }

    /// Feeds the machine in the log's order, which alone says who won a `wait_any`. An outcome waits
    /// for its own activity to return, so that its events are recorded before those that it causes.
    fn apply_outcomes(&mut self) {
        loop {
            for command in self.machine.take_commands() {
                match command {
                    Command::Start(task) => self.queued.push(task, false),
                    Command::Cancel(task) => {
                        let cancelled = self.active.extract_if(.., |active| active.task == task);
                        cancelled.for_each(|active| active.cancellation.cancel());
                        self.queued.remove(task.id);
                        self.paused.remove(task.id);
                    }
                }
            }
            let is_active = |id| self.active.iter().any(|active| active.task.id == id);
            let Some(outcome) = self.unapplied.pop_front_if(|next| !is_active(next.task)) else {
                return;
            };
            self.queued.remove(outcome.task);
            self.paused.remove(outcome.task);
            self.machine.apply(&outcome);
        }
    }

    fn schedule(&mut self) {
        while self.active.len() < self.shape.max_concurrency.min(MOST_ACTIVE)
            && let Some((task, was_paused)) = self.queued.pop()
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
                .summary(self.shape.nodes[task.node].name.clone())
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
        while let Some((task, _)) = self.paused.pop() {
            self.queued.push(task, true);
        }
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
        if let Some((_, timer)) = &mut self.expiry
            && timer.fired.poll_unpin(cx).is_ready()
        {
            return Poll::Ready(Wake::Expired);
        }
        let paused = &self.paused;
        let is_answered = |run: &FoundryRun| paused.notes().any(|&then| then < run.answers);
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
