//! Starts, resumes and settles the tasks of a session.

use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::middleware::{Layer, Middleware, RunSetup};
use foundry_runtime::store::StoreError;
use foundry_runtime::{
    ApprovalAnswer, BoxFuture, Error, ErrorKind, RunResult, Session, StopReason, ToolContext,
    ToolError, Turn,
};
use tokio::sync::MutexGuard;

use super::live::Live;
use super::requests::{PassedUp, Requests};
use super::task::{Entry, Tasks, result_key};
use super::{BackgroundAgent, BackgroundTask, TaskStatus};
use crate::exposure;
use crate::locks::Locks;
use crate::notices::Topic;
use crate::text::one_line;

/// In a child's session: the idempotency key of the last call whose input it has.
const LAST_CALL: &str = "harness.last_call";

#[derive(Clone, Debug)]
pub(crate) struct Supervisor {
    pub(super) children: Arc<[BackgroundAgent]>,
    pub(super) max_concurrent: usize,
    timeout: Duration,
    pub(super) live: Live,
    locks: Arc<Locks>,
}

/// A session's tasks, up to date and closed to the other calls of the batch.
pub(super) struct Current<'a> {
    pub(super) tasks: Tasks,
    _held: MutexGuard<'a, ()>,
}

pub(super) fn is_held_elsewhere(error: &Error) -> bool {
    *error.kind() == ErrorKind::Store(StoreError::Conflict)
}

impl Supervisor {
    pub(crate) fn new(children: &[BackgroundAgent], most: usize, timeout: Duration) -> Self {
        Self {
            children: children.into(),
            max_concurrent: most,
            timeout,
            live: Live::default(),
            locks: Arc::default(),
        }
    }

    pub(super) fn child(&self, name: &str) -> Option<&BackgroundAgent> {
        self.children.iter().find(|child| child.is_named(name))
    }

    /// Records what has ended, and resumes what nothing drives any more.
    pub(super) async fn catch_up(&self, turn: &Turn) -> Result<Current<'_>, Error> {
        let _held = self.locks.lock(turn.session().key()).await;
        let mut tasks = Tasks::in_turn(turn)?;
        for entry in &mut tasks.entries {
            if !entry.task.is_running() || self.live.get(turn, entry).is_some() {
                continue;
            }
            let run = entry.session(turn.session())?.result().await?;
            entry.task.observe(run.as_ref());
            let can_go_on = run.as_ref().is_some_and(|run| match run.stop_reason() {
                // All its requests have expired, and no call can hold an answer that came in time.
                StopReason::Paused => Requests::of(run).is_empty() && entry.passed_up.is_none(),
                reason => *reason == StopReason::Unfinished,
            });
            match self.live.take_failure(turn, entry) {
                Some(error) if entry.task.is_running() => entry.task.fail(error),
                _ if can_go_on => {
                    self.resume(turn, entry, Vec::new()).await?;
                }
                _ => {}
            }
            if !entry.task.is_running() {
                // The task's result is about to enter the parent's state, so its exposure must too.
                if let Some(source) = run.as_ref().and_then(RunResult::exposed_by) {
                    turn.expose(source);
                    exposure::note(turn, source).await?;
                }
                turn.add_usage_by_call(run.as_ref().map_or(&[], RunResult::usage_by_call));
                entry.save(turn)?;
            }
        }
        Ok(Current { tasks, _held })
    }

    /// A task that cannot go on is marked so in `entry`.
    async fn resume(
        &self,
        turn: &Turn,
        entry: &mut Entry,
        answers: Vec<ApprovalAnswer>,
    ) -> Result<(), Error> {
        let Some(child) = self.child(&entry.task.agent) else {
            entry.task.status = TaskStatus::Lost;
            return Ok(());
        };
        let run = child.runner.resume(&entry.session(turn.session())?);
        let run = run.answers(answers).timeout(self.timeout);
        match self.live.launch(turn, entry, run).await {
            Err(error) if !is_held_elsewhere(&error) => entry.task.fail(error.kind().clone()),
            _ => {}
        }
        Ok(())
    }

    /// Sets a task going on `input`, which it gets once however often the call is repeated.
    pub(super) async fn give(
        &self,
        turn: &Turn,
        child: &BackgroundAgent,
        entry: &Entry,
        input: &str,
    ) -> Result<(), Error> {
        let session = entry.session(turn.session())?;
        let given: Option<String> = session.state("", LAST_CALL).await?;
        let run = match given.as_ref() == Some(&entry.last_call) {
            true => child.runner.resume(&session),
            false => child.runner.run(input).session(&session),
        };
        // A repeated call may find the task that its first attempt left running.
        if self.live.get(turn, entry).is_none() {
            let run = run.timeout(self.timeout);
            self.live.launch(turn, entry, run).await?;
        }
        entry.save(turn)?;
        session.set_state("", LAST_CALL, &entry.last_call).await
    }

    /// Resumes the paused tasks among `ids` that this call has answers for, or whose requests have
    /// expired, and returns the requests of the others.
    pub(super) async fn pass_answers_down(
        &self,
        context: &ToolContext,
        current: &mut Current<'_>,
        ids: &[u64],
    ) -> Result<Requests, ToolError> {
        let (turn, mut unanswered) = (context.turn(), Requests::default());
        for entry in &mut current.tasks.entries {
            let is_idle = entry.task.is_running() && self.live.get(turn, entry).is_none();
            if !is_idle || !ids.contains(&entry.task.id) {
                continue;
            }
            let run = entry.session(turn.session())?.result().await?;
            let Some(run) = run.filter(|run| *run.stop_reason() == StopReason::Paused) else {
                continue;
            };
            let call = context.idempotency_key().to_owned();
            let earlier = entry.passed_up.take().filter(|up| up.call == call);
            let requests = earlier.map_or_else(|| Requests::of(&run), |up| up.requests);
            let answers = requests.answers(context);
            if requests.is_empty() || !answers.is_empty() {
                self.resume(turn, entry, answers).await?;
            } else {
                unanswered.extend(requests.clone());
                entry.passed_up = requests.can_expire().then_some(PassedUp { call, requests });
            }
            entry.save(turn)?;
        }
        Ok(unanswered)
    }

    pub(crate) async fn running(&self, turn: &Turn) -> Result<Vec<BackgroundTask>, Error> {
        let Current { tasks, .. } = self.catch_up(turn).await?;
        Ok(tasks.running().map(|entry| entry.task.clone()).collect())
    }

    /// The host's view, which changes nothing.
    pub(crate) async fn tasks(
        session: &Session,
        agent: &str,
    ) -> Result<Vec<BackgroundTask>, Error> {
        let mut tasks = Vec::new();
        for entry in Tasks::in_session(session, agent).await?.entries {
            let mut task = entry.task.clone();
            if task.is_running() {
                task.observe(entry.session(session)?.result().await?.as_ref());
            } else {
                task.result = session.state(agent, &result_key(task.id)).await?.flatten();
            }
            tasks.push(task);
        }
        Ok(tasks)
    }
}

impl Middleware for Supervisor {
    fn name(&self) -> Option<&str> {
        Some("harness.background")
    }

    fn layer(&self) -> Layer {
        Layer::Context
    }

    fn before_run<'a>(
        &'a self,
        turn: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let mut text = "## Background agents\nThe `background_agents_` tools give tasks to \
                            these agents, who see only the input that you write. Start independent \
                            tasks together, wait for each and read its result before you answer, \
                            and clear those that you are done with."
                .to_owned();
            for child in self.children.iter() {
                text += &format!("\n- `{}`: {}", child.name, one_line(&child.description));
            }
            setup.add_instructions(&text);
            let Current { tasks, .. } = self.catch_up(turn).await?;
            let driven = tasks.running().filter_map(|e| self.live.get(turn, e));
            driven.for_each(|driven| driven.follow(turn));
            let lines: Vec<_> = tasks.entries.iter().map(|e| e.task.line()).collect();
            Topic::Tasks.list(setup, &lines.join("\n"));
            Ok(())
        })
    }
}
