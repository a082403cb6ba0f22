//! Drives a topology on tokio. All its tasks run inside one future, so dropping that ends them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::{Either, select};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;
use tracing::Instrument as _;

use super::Run;
use super::active::Active;
use super::start::Start;
use super::task::{Assigner, Report};
use crate::error::{Error, ErrorKind};
use crate::machine::{Command, Machine, Shape, Task, TopologyKind, Verdict};
use crate::random;
use crate::session::state::RunState;
use crate::session::{RunResult, Session};
use crate::turn::{Event, EventKind, Scope, Turn};
use tokio_util::sync::CancellationToken;

pub(super) async fn run(
    mut run: Run,
    events: Option<UnboundedSender<Event>>,
) -> Result<RunResult, Error> {
    let session = run.session.take().unwrap_or_default();
    let span = workflow_span(&run.plan.shape);
    let lock = session.lock().await?;
    let ended = run_locked(run, &session, events)
        .instrument(span.clone())
        .await;
    if let Err(error) = &ended {
        span.record("otel.status_code", "error")
            .record("error.type", error.type_name());
    }
    lock.release().await;
    ended
}

fn workflow_span(shape: &Shape) -> tracing::Span {
    if shape.kind == TopologyKind::Agent {
        return tracing::Span::none();
    }
    tracing::info_span!(
        target: "foundry_runtime::telemetry",
        "invoke_workflow",
        otel.status_code = tracing::field::Empty,
        "error.type" = tracing::field::Empty,
        otel.name = format!("invoke_workflow {}", shape.name),
        gen_ai.operation.name = "invoke_workflow",
        gen_ai.workflow.name = shape.name,
    )
}

async fn run_locked(
    Run {
        plan,
        start,
        deadline,
        mut settings,
        ..
    }: Run,
    session: &Session,
    events: Option<UnboundedSender<Event>>,
) -> Result<RunResult, Error> {
    let claim = random::id();
    let is_resumed = matches!(start, Start::Resume(_));
    if let Err(missing) = settings.values.require(&plan.needs()) {
        session.refresh().await?;
        // A finished run gives its recorded result, and needs nothing for that.
        if !is_resumed || !session.with_run(RunState::is_finished)? {
            return Err(missing.into());
        }
    }
    start
        .open(&plan, session, &claim, &settings, deadline)
        .await?;
    if let Some(events) = &events {
        let kind = EventKind::WorkflowStarted {
            topology: plan.shape.kind,
        };
        let _ = events.send(Event::of_run(&plan.shape.name, settings.path(), kind));
    }
    let (machine, seen, shape) =
        session.with_run(|run| (run.machine(), run.outcomes.len(), Arc::clone(&run.shape)))?;
    if session.with_run(RunState::is_finished)? {
        return session.with_run(|run| RunResult::new(session, run, &machine));
    }
    settings.cancellation = settings.cancellation.child_token();
    let token = settings.cancellation.clone();
    // Tells work that outlives its future, such as a blocking tool, that the run is over.
    let cancel_on_drop = token.clone().drop_guard();
    let scope = Arc::new(Scope::new(
        session.clone(),
        claim,
        settings,
        events,
        is_resumed,
    ));
    let mut driver = Driver {
        scope: &scope,
        machine,
        seen,
        queued: VecDeque::new(),
        paused: Vec::new(),
        turns: BTreeMap::new(),
    };
    let assigner = Assigner::new(&plan, &shape, &scope);
    let interruption = {
        let (stopped, driving) = (
            pin!(stopped(&token, deadline)),
            pin!(driver.drive(&assigner)),
        );
        match select(stopped, driving).await {
            Either::Left((error, _)) => Some(error.into()),
            Either::Right((driven, _)) => driven.err(),
        }
    };
    if !interruption.as_ref().is_some_and(leaves_the_run_as_it_is) {
        for turn in driver.turns.values().filter(|t| t.has_unrecorded_usage()) {
            // If this is lost, as in a crash, a resume finds the tokens in the child sessions.
            let _ = Box::pin(turn.record_usage()).await;
        }
    }
    let spent = Some(scope.take_spent());
    let ended = session
        .close_run(&scope.claim, &driver.machine, interruption, spent)
        .await;
    if ended.is_ok() {
        cancel_on_drop.disarm();
    }
    ended
}

fn leaves_the_run_as_it_is(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Store(_) | ErrorKind::Changed { .. }
    )
}

async fn stopped(token: &CancellationToken, deadline: Option<Instant>) -> ErrorKind {
    let passed = async {
        match deadline {
            Some(deadline) if deadline > Instant::now() => tokio::time::sleep_until(deadline).await,
            Some(_) => {}
            None => pending().await,
        }
    };
    match select(pin!(token.cancelled()), pin!(passed)).await {
        Either::Left(_) => ErrorKind::Cancelled,
        Either::Right(_) => ErrorKind::Deadline,
    }
}

struct Driver<'a> {
    scope: &'a Scope,
    machine: Machine,
    /// How many of the log's outcomes the machine has taken in.
    seen: usize,
    /// These two may hold tasks that were cancelled since, which are dropped when their turn comes.
    queued: VecDeque<Task>,
    /// Each with the ids of the requests that it waits for.
    paused: Vec<(Task, Vec<String>)>,
    /// By task id, the active turns, and those that ended with tokens that no record has.
    turns: BTreeMap<usize, Turn>,
}

impl Driver<'_> {
    /// Returns when the run has its verdict, or all that is left waits for the host.
    async fn drive(&mut self, assigner: &Assigner<'_>) -> Result<(), Error> {
        let scope = self.scope;
        let mut errors: HashMap<usize, Error> = HashMap::new();
        let mut active = Active::new();
        let mut next_answer = None;
        loop {
            for command in self.machine.take_commands() {
                match command {
                    Command::Start(task) => self.queued.push_back(task),
                    Command::Cancel(task) => {
                        if let Some(turn) = self.turns.get(&task.id) {
                            turn.cancellation().cancel();
                        }
                    }
                }
            }
            match self.machine.verdict() {
                Some(Verdict::Failed(task)) => return errors.remove(task).map_or(Ok(()), Err),
                Some(_) => return Ok(()),
                None => {}
            }
            while active.len() < assigner.max_concurrency()
                && let Some(task) = self.next_queued()
            {
                let assignment = assigner.assign(&self.machine, task)?;
                self.turns.insert(task.id, assignment.turn().clone());
                active.push(Box::pin(async move { (task, assignment.run(false).await) }));
            }
            scope.active_tasks.store(active.len(), Ordering::Relaxed);
            let ended = if self.paused.is_empty() || active.is_empty() {
                active.next().await
            } else {
                let answered =
                    next_answer.get_or_insert_with(|| Box::pin(scope.session.next_answer()));
                let Either::Right((ended, _)) = select(answered, active.next()).await else {
                    next_answer = None;
                    self.requeue_answered(0);
                    continue;
                };
                ended
            };
            let Some((task, report)) = ended else {
                // The tasks may have seen a cancellation before the run has.
                if scope.settings.cancellation.is_cancelled() {
                    return Err(ErrorKind::Cancelled.into());
                }
                next_answer = None;
                scope.session.look_for_answers().await?;
                self.requeue_answered(0);
                if self.queued.is_empty() {
                    return Ok(());
                }
                continue;
            };
            if let Entry::Occupied(turn) = self.turns.entry(task.id)
                && !turn.get().has_unrecorded_usage()
            {
                turn.remove();
            }
            // A halt is dropped only after the machine has seen the outcome that it is for.
            let _halt = match report? {
                Report::Completed(halt) => halt,
                Report::Cancelled => None,
                Report::Failed(error) => {
                    errors.insert(task.id, error);
                    None
                }
                Report::Paused(requests) => {
                    self.paused.push((task, requests));
                    // Its answer may have come before its report.
                    self.requeue_answered(self.paused.len() - 1);
                    None
                }
            };
            if self.paused.is_empty() {
                // A read of the store that nothing polls would keep its connection.
                next_answer = None;
            }
            self.take_outcomes()?;
        }
    }

    fn next_queued(&mut self) -> Option<Task> {
        let mut queued = std::iter::from_fn(|| self.queued.pop_front());
        queued.find(|&task| self.machine.duty(task).is_some())
    }

    /// Feeds the machine in the log's order, which a resume will repeat.
    fn take_outcomes(&mut self) -> Result<(), Error> {
        self.scope.session.with_run(|run| {
            if run.claim == self.scope.claim {
                let new = run.outcomes.get(self.seen..).unwrap_or_default();
                new.iter().for_each(|outcome| self.machine.apply(outcome));
                self.seen = run.outcomes.len();
            }
        })
    }

    /// Queues the paused tasks, from this index on, that have an answer now.
    fn requeue_answered(&mut self, from: usize) {
        let state = self.scope.session.known();
        let answered = self.paused.extract_if(from.., |(task, requests)| {
            let mut approvals = state
                .task(task.id)
                .into_iter()
                .flat_map(|task| &task.approvals);
            approvals.any(|a| a.answer.is_some() && requests.iter().any(|id| id == a.request.id()))
        });
        // They have waited their turn once, and someone is waiting to see them go on.
        for (task, _) in answered.collect::<Vec<_>>().into_iter().rev() {
            self.queued.push_front(task);
        }
    }
}
