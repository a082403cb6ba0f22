//! A run whose tasks another engine schedules.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;

use super::lifecycle::{self, Start, with_run};
use super::scope::{Scope, Settings, check_claim};
use super::task::{Assigner, Report};
use super::{Event, Input, RunResult, Runner};
use crate::session::state::{RunState, RunStatus};
use crate::store::StoreError;
use crate::topology::{Outcome, Shape, Task};
use crate::{CancellationToken, Error, ErrorKind, Session};

/// A run whose tasks another engine schedules, in any process that can reach the session.
///
/// The engine opens the run, feeds a [`Machine`](crate::topology::Machine) the outcomes in each
/// [`Progress`], runs the tasks that it commands, and closes the run. Every method can be called
/// again after a crash.
pub struct ExternalRun {
    runner: Runner,
    session: Session,
    claim: String,
    settings: Settings,
    events: Option<UnboundedSender<Event>>,
}

/// How far an [`ExternalRun`] has come. It holds no text of the conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The node that the run started at.
    pub entry: usize,
    /// Every outcome so far, in the log's order, which is the order to apply them in.
    pub outcomes: Vec<Outcome>,
    /// The ids of the tasks that wait for an answer. Run one again once it has any.
    pub paused: Vec<usize>,
}

impl ExternalRun {
    /// The run of `runner` in `session` that the engine knows as `claim`. Once another run takes the
    /// session, every write under this claim is a conflict.
    pub fn new(runner: impl Into<Runner>, session: &Session, claim: impl Into<String>) -> Self {
        let (runner, session, claim) = (runner.into(), session.clone(), claim.into());
        Self {
            runner,
            session,
            claim,
            settings: Settings::default(),
            events: None,
        }
    }

    /// As [`Run::value`](super::Run::value).
    #[must_use]
    pub fn value<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.settings.values.insert(value);
        self
    }

    /// As [`Run::token_budget`](super::Run::token_budget).
    #[must_use]
    pub fn token_budget(mut self, tokens: u64) -> Self {
        self.settings.budget = Some(tokens);
        self
    }

    /// Stops a task, without an outcome, when `token` is cancelled.
    #[must_use]
    pub fn cancellation(mut self, token: CancellationToken) -> Self {
        self.settings.cancellation = token;
        self
    }

    /// Sends tasks' events to `events`.
    #[must_use]
    pub fn events(mut self, events: UnboundedSender<Event>) -> Self {
        self.events = Some(events);
        self
    }

    /// Starts a run on `input`, or with none resumes the session's. Returns the shape to drive.
    ///
    /// # Errors
    /// As the start of a local run.
    pub async fn open(&self, input: Option<Input>) -> Result<(Arc<Shape>, Progress), Error> {
        let lock = self.session.lock().await?;
        let opened = async {
            self.session.journal().refresh().await?;
            if with_run(&self.session, |run| run.claim == self.claim).unwrap_or(false) {
                return Ok(());
            }
            let start = input.map_or(Start::Resume(Vec::new()), Start::New);
            lifecycle::open(&self.runner.0, &self.session, start, &self.claim).await
        };
        let opened = opened.await;
        lock.release().await;
        opened?;
        with_run(&self.session, |run| (Arc::clone(&run.shape), progress(run)))
    }

    /// Runs a task, or the rest of it, unless it has ended or is no longer needed. Clients do not
    /// retry: with `may_retry` a transient failure is returned, and without it is the outcome.
    ///
    /// # Errors
    /// A [transient](ErrorKind::is_transient) one is worth another call. Pass any other to
    /// [`close`](Self::close).
    pub async fn run_task(&self, task: Task, may_retry: bool) -> Result<Progress, Error> {
        let lock = self
            .session
            .child(&format!("task-{}", task.id))?
            .lock()
            .await?;
        let ran = self.run_locked(task, may_retry).await;
        lock.release().await;
        ran?;
        with_run(&self.session, progress)
    }

    async fn run_locked(&self, task: Task, may_retry: bool) -> Result<(), Error> {
        self.session.journal().refresh().await?;
        check_claim(&self.session.journal().state(), &self.claim)?;
        let (machine, shape) = with_run(&self.session, |run| (run.machine(), run.shape.clone()))?;
        let running = machine.running();
        if !running.contains(&task) {
            return Ok(());
        }
        with_run(&self.session, |run| {
            lifecycle::check_shape(&self.runner.0, run, &machine)
        })??;
        let settings = Settings {
            single_attempt: true,
            ..self.settings.clone()
        };
        let scope = Scope::new(
            self.session.clone(),
            self.claim.clone(),
            settings,
            self.events.clone(),
        );
        scope.active_tasks.store(running.len(), Ordering::Relaxed);
        let scope = Arc::new(scope);
        let assigner = Assigner::new(&self.runner.0, &shape, &scope);
        match assigner.assign(&machine, task)?.run(may_retry).await? {
            Report::Cancelled => Err(ErrorKind::Cancelled.into()),
            _ => Ok(()),
        }
    }

    /// Records the run's verdict, or the `interruption`, and returns what a local run would.
    ///
    /// # Errors
    /// The run's own, or the store's.
    pub async fn close(&self, interruption: Option<ErrorKind>) -> Result<RunResult, Error> {
        let session = &self.session;
        session.journal().refresh().await?;
        let (machine, status) = with_run(session, |run| (run.machine(), run.status.clone()))?;
        let result = || with_run(session, |run| RunResult::new(session, run, &machine));
        match status {
            RunStatus::Finished(_) => result(),
            _ if !with_run(session, |run| run.claim == self.claim)? => {
                Err(StoreError::Conflict.into())
            }
            RunStatus::Interrupted(error) => Err(Error::from(error).with_partial_result(result()?)),
            RunStatus::Open => {
                lifecycle::close(
                    session,
                    &self.claim,
                    &machine,
                    interruption.map(Into::into),
                    None,
                )
                .await
            }
        }
    }
}

fn progress(run: &RunState) -> Progress {
    let paused = run.tasks.iter().filter(|(_, task)| {
        let mut awaited = task
            .approvals
            .iter()
            .filter(|a| task.awaited.iter().any(|id| id == a.request.id()));
        awaited.clone().next().is_some() && awaited.all(|approval| approval.answer.is_none())
    });
    let paused = paused.map(|(&id, _)| id).collect();
    Progress {
        entry: run.entry,
        outcomes: run.outcomes.clone(),
        paused,
    }
}

impl fmt::Debug for ExternalRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExternalRun")
            .field("claim", &self.claim)
            .finish_non_exhaustive()
    }
}
