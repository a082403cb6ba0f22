//! A run whose tasks another engine schedules.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;

use super::start::Start;
use super::task::{Assigner, Report};
use super::{Input, Progress, Runner};
use crate::error::{Error, ErrorKind};
use crate::machine::Task;
use crate::message::{Source, first_source};
use crate::session::record::Change;
use crate::session::state::{RunState, RunStatus};
use crate::session::{RunResult, Session};
use crate::store::StoreError;
use crate::turn::{Event, EventKind, Scope, Settings, Turn};
use tokio_util::sync::CancellationToken;

/// A run whose tasks another engine schedules, in any process that can reach the session.
///
/// The engine opens the run, feeds a [`Machine`](crate::topology::Machine) the outcomes in each
/// [`Progress`], runs the tasks that it commands, and closes the run. Every method can be called
/// again after a crash.
#[derive(Clone)]
pub struct ExternalRun {
    session: Session,
    claim: String,
    settings: Settings,
    max_attempts: u32,
    events: Option<UnboundedSender<Event>>,
}

impl ExternalRun {
    /// The run in `session` that the engine knows as `claim`. Once another run takes the session,
    /// nothing more is written under this claim.
    pub fn new(session: &Session, claim: impl Into<String>) -> Self {
        Self {
            session: session.clone(),
            claim: claim.into(),
            settings: Settings {
                is_external: true,
                ..Settings::default()
            },
            max_attempts: 1,
            events: None,
        }
    }

    /// The session's latest run, whichever driver opened it.
    ///
    /// # Errors
    /// If the session cannot be read.
    pub async fn latest(session: &Session) -> Result<Option<Self>, Error> {
        session.refresh().await?;
        let claim = session.with_run(|run| run.claim.clone()).ok();
        Ok(claim.map(|claim| Self::new(session, claim)))
    }

    /// What the engine knows the run as.
    pub fn claim(&self) -> &str {
        &self.claim
    }

    /// The session that the run is in.
    pub fn session(&self) -> &Session {
        &self.session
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

    /// How often a model call may fail transiently before that fails its task. The default is 1.
    #[must_use]
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.max_attempts = attempts;
        self
    }

    /// Stops a task, without an outcome, when `token` is cancelled.
    #[must_use]
    pub fn cancellation(mut self, token: CancellationToken) -> Self {
        self.settings.cancellation = token;
        self
    }

    /// Sends the events of [`open`](Self::open) and of tasks to `events`.
    #[must_use]
    pub fn events(mut self, events: UnboundedSender<Event>) -> Self {
        self.events = Some(events);
        self
    }

    /// As [`Run::nested_events`](super::Run::nested_events).
    #[must_use]
    pub fn nested_events(mut self) -> Self {
        self.settings.nested_events = true;
        self
    }

    /// As [`Run::requests_expire_in`](super::Run::requests_expire_in).
    #[must_use]
    pub fn requests_expire_in(mut self, time: Duration) -> Self {
        self.settings.requests_expire_in = Some(time);
        self
    }

    /// Starts a run on `input`, or with none resumes the session's.
    ///
    /// # Errors
    /// As the start of a local run, and [`ErrorKind::NothingToResume`] if the run had finished.
    pub async fn open(&self, runner: &Runner, input: Option<Input>) -> Result<Progress, Error> {
        let lock = self.session.lock().await?;
        let opened = async {
            if self.progress().await?.is_some() {
                return Ok(());
            }
            let start = input.map_or(Start::Resume(Vec::new()), Start::New);
            start
                .open(&runner.0, &self.session, &self.claim, &self.settings, None)
                .await
        };
        let opened = opened.await;
        lock.release().await;
        opened?;
        let progress = self.read(Progress::of).ok_or(ErrorKind::NothingToResume)?;
        if let Some(events) = &self.events {
            let topology = progress.shape.kind;
            let kind = EventKind::WorkflowStarted { topology };
            let _ = events.send(Event::of_run(&progress.shape.name, &[], kind));
        }
        Ok(progress)
    }

    /// How far the run has come, unless another has taken the session.
    ///
    /// # Errors
    /// If the session cannot be read.
    pub async fn progress(&self) -> Result<Option<Progress>, Error> {
        self.session.refresh().await?;
        Ok(self.read(Progress::of))
    }

    /// Runs a task, or the rest of it, unless it has ended or is no longer needed.
    ///
    /// Chat clients do not retry: the engine does, by calling again with the same `failures`, which
    /// starts at 0 and counts the failed attempts at the task's current model call.
    ///
    /// # Errors
    /// A [transient](ErrorKind::is_transient) one is worth another call, and so is a cancellation
    /// that the engine asked for. Pass any other to [`close`](Self::close).
    pub async fn run_task(
        &self,
        runner: &Runner,
        task: Task,
        failures: &mut u32,
    ) -> Result<(), Error> {
        if !self.needs(task).await? {
            return Ok(());
        }
        match self.attempt(runner, task, failures).await {
            Err(error) if self.needs(task).await.unwrap_or(true) => Err(error),
            _ => Ok(()),
        }
    }

    async fn needs(&self, task: Task) -> Result<bool, Error> {
        let progress = self.progress().await?;
        Ok(progress.is_some_and(|progress| progress.running.contains(&task)))
    }

    async fn attempt(&self, runner: &Runner, task: Task, failures: &mut u32) -> Result<(), Error> {
        let session = &self.session;
        session.known().check_claim(&self.claim)?;
        let (machine, shape) = session.with_run(|run| (run.machine(), run.shape.clone()))?;
        session.with_run(|run| run.check_shape(runner.shape(), &machine))??;
        self.settings.values.require(&runner.0.needs())?;
        session.redact_run(runner.0.redaction(None));
        session.look_for_answers().await?;
        let scope = Arc::new(Scope::new(
            session.clone(),
            self.claim.clone(),
            self.settings.clone(),
            self.events.clone(),
            true,
        ));
        let active = machine.running().len().min(runner.shape().max_concurrency);
        scope.active_tasks.store(active, Ordering::Relaxed);
        let writes = || session.known().task(task.id).map(|t| t.writes);
        let writes_before = writes();
        let assigner = Assigner::new(&runner.0, &shape, &scope);
        let assignment = assigner.assign(&machine, task)?;
        let turn = assignment.turn().clone();
        turn.expose_to(self.unmarked_source(runner));
        let report = assignment.run(true).await;
        if writes() != writes_before {
            *failures = 0;
        }
        let error = match report {
            Ok(Report::Cancelled) => return Err(ErrorKind::Cancelled.into()),
            Ok(_) => return Ok(()),
            Err(error) if matches!(error.kind(), ErrorKind::Chat(_)) => error,
            Err(error) => {
                let is_recorded = !matches!(
                    error.kind(),
                    ErrorKind::Store(_) | ErrorKind::Changed { .. }
                );
                if is_recorded && turn.has_unrecorded_usage() {
                    // If this is lost, as in a crash, a resume finds the tokens in the child sessions.
                    let _ = turn.record_usage().await;
                }
                return Err(error);
            }
        };
        *failures = failures.saturating_add(1);
        if *failures < self.max_attempts {
            return Err(error);
        }
        let turn = Turn::new(Arc::clone(&scope), task, None, None);
        let error = error.kind().clone();
        turn.commit(Change::Failed { error }).await
    }

    /// The process that opened the run may have had code without the entry's `untrusted_input`. It
    /// is too late to mark the stored input, so every task counts as having seen it.
    fn unmarked_source(&self, runner: &Runner) -> Option<Source> {
        let state = self.session.known();
        let run = state.run.as_ref()?;
        let entry = runner.shape().position(&run.shape.nodes[run.entry].name)?;
        let is_untrusted = |node: usize| runner.0.nodes[node].body.trust().has_untrusted_input;
        let is_unmarked = first_source(state.input()).is_none();
        (is_unmarked && (is_untrusted(0) || is_untrusted(entry))).then(|| "input".into())
    }

    /// Records the run's verdict, or the `interruption`, unless its end is recorded already.
    /// Returns what a local run would.
    ///
    /// # Errors
    /// The run's own, or the store's. [`progress`](Self::progress) says whether it was recorded.
    pub async fn close(&self, interruption: Option<ErrorKind>) -> Result<RunResult, Error> {
        self.session.refresh().await?;
        let open = self.read(|run| (run.status == RunStatus::Open).then(|| run.machine()));
        let Some(machine) = open.flatten() else {
            return self.result();
        };
        let interruption = interruption.map(Into::into);
        self.session
            .close_run(&self.claim, &machine, interruption, None)
            .await
    }

    /// What a local run would return, as of the last call that read the session.
    ///
    /// # Errors
    /// The run's own, or [`StoreError::Conflict`] if another run has taken the session.
    pub fn result(&self) -> Result<RunResult, Error> {
        let result = self.read(|run| {
            let result = RunResult::new(&self.session, run, &run.machine());
            match &run.status {
                RunStatus::Interrupted(error) => {
                    Err(Error::from(error.clone()).with_partial_result(result))
                }
                _ => Ok(result),
            }
        });
        result.unwrap_or_else(|| Err(StoreError::Conflict.into()))
    }

    /// The event that ends a stream on [`result`](Self::result), unless another run has taken the
    /// session.
    pub fn last_event(&self) -> Option<Event> {
        let shape = self.read(|run| Arc::clone(&run.shape))?;
        Some(Event::of_run(
            &shape.name,
            &[],
            EventKind::ending(&self.result()),
        ))
    }

    fn read<T>(&self, read: impl FnOnce(&RunState) -> T) -> Option<T> {
        let state = self.session.known();
        let run = state.run.as_ref().filter(|run| run.claim == self.claim);
        run.map(read)
    }
}

impl fmt::Debug for ExternalRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExternalRun")
            .field("claim", &self.claim)
            .finish_non_exhaustive()
    }
}
