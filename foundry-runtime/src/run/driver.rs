//! Drives a topology on tokio. All its tasks run inside one future, so dropping that ends them.

use std::collections::{HashMap, VecDeque};
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::StreamExt as _;
use futures_util::future::{Either, select};
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;
use tracing::Instrument as _;

use super::Run;
use super::task::{Assigner, Report};
use crate::error::{Error, ErrorKind};
use crate::machine::{Command, Machine, Shape, Task, TopologyKind, Verdict};
use crate::random;
use crate::session::state::RunState;
use crate::session::{RunResult, Session};
use crate::turn::{Event, EventKind, Scope};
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
    start.open(&plan, session, &claim).await?;
    if let Some(events) = &events {
        let kind = EventKind::WorkflowStarted {
            topology: plan.shape.kind,
        };
        let _ = events.send(Event {
            source: plan.shape.name.clone(),
            graph: None,
            kind,
        });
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
    let scope = Arc::new(Scope::new(session.clone(), claim, settings, events));
    let mut driver = Driver {
        scope: &scope,
        machine,
        seen,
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
    let spent = Some(*scope.usage.lock());
    let ended = session
        .close_run(&scope.claim, &driver.machine, interruption, spent)
        .await;
    if ended.is_ok() {
        cancel_on_drop.disarm();
    }
    ended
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
}

impl Driver<'_> {
    /// Returns when the run has its verdict, or all that is left waits for approval.
    async fn drive(&mut self, assigner: &Assigner<'_>) -> Result<(), Error> {
        let mut queued = VecDeque::new();
        let mut paused: Vec<(Task, Vec<String>)> = Vec::new();
        let mut tokens: HashMap<usize, CancellationToken> = HashMap::new();
        let mut errors: HashMap<usize, Error> = HashMap::new();
        let mut active = FuturesUnordered::new();
        loop {
            for command in self.machine.take_commands() {
                match command {
                    Command::Start(task) => queued.push_back(task),
                    Command::Cancel(task) => match tokens.get(&task.id) {
                        Some(token) => token.cancel(),
                        None => {
                            queued.retain(|other| *other != task);
                            paused.retain(|(other, _)| *other != task);
                        }
                    },
                }
            }
            match self.machine.verdict() {
                Some(Verdict::Failed(task)) => return errors.remove(task).map_or(Ok(()), Err),
                Some(_) => return Ok(()),
                None => {}
            }
            while active.len() < assigner.max_concurrency()
                && let Some(task) = queued.pop_front()
            {
                let assignment = assigner.assign(&self.machine, task)?;
                tokens.insert(task.id, assignment.cancellation().clone());
                // Boxed, because the set also allocates a spare node of the size of its futures.
                active.push(Box::pin(async move { (task, assignment.run(false).await) }));
            }
            self.scope
                .active_tasks
                .store(active.len(), Ordering::Relaxed);
            let Some((task, report)) = active.next().await else {
                // The tasks may have seen a cancellation before the run has.
                if self.scope.settings.cancellation.is_cancelled() {
                    return Err(ErrorKind::Cancelled.into());
                }
                if self.requeue_answered(&mut paused, &mut queued).await? {
                    continue;
                }
                return Ok(());
            };
            tokens.remove(&task.id);
            // A halt is dropped only after the machine has seen the outcome that it is for.
            let _halt = match report? {
                Report::Completed(halt) => halt,
                Report::Cancelled => None,
                Report::Failed(error) => {
                    errors.insert(task.id, error);
                    None
                }
                Report::Paused(requests) => {
                    paused.push((task, requests));
                    None
                }
            };
            self.take_outcomes()?;
        }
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

    /// Finds the paused tasks that were answered while other branches ran.
    async fn requeue_answered(
        &self,
        paused: &mut Vec<(Task, Vec<String>)>,
        queued: &mut VecDeque<Task>,
    ) -> Result<bool, Error> {
        self.scope.session.refresh().await?;
        let state = self.scope.session.known();
        let answered = paused.extract_if(.., |(task, requests)| {
            let mut approvals = state
                .task(task.id)
                .into_iter()
                .flat_map(|task| &task.approvals);
            approvals.any(|a| a.answer.is_some() && requests.iter().any(|id| id == a.request.id()))
        });
        queued.extend(answered.map(|(task, _)| task));
        Ok(!queued.is_empty())
    }
}
