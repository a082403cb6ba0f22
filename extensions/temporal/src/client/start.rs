//! Opens a run in the store, and then starts its workflow.

use std::any::type_name_of_val;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use foundry_runtime::store::StoreError;
use foundry_runtime::topology::{ExternalRun, Shape};
use foundry_runtime::{BoxFuture, ErrorKind, Input, RunResult, Runner, Session};
use serde::Serialize;
use temporalio_client::WorkflowStartOptions;
use temporalio_client::errors::WorkflowStartError;

use crate::feed::{Request, child_key};
use crate::protocol::{RunRef, Start, Wiring};
use crate::workflow::FoundryRun;
use crate::{Error, EventDetail, RunHandle, Temporal};

/// Temporal's limit for a payload is 2 MiB.
const MOST_SHAPE_BYTES: usize = 1 << 20;
/// Workers send a heartbeat each second.
const SHORTEST_HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(3);
/// Temporal's timers hold 100 years.
const LONGEST_WAIT: Duration = Duration::from_secs(50 * 365 * 24 * 3600);

/// A run that has not started. Await it for its result, or [`start`](Self::start) it for a handle.
#[must_use = "a run does nothing until it is awaited or started"]
pub struct RemoteRun {
    temporal: Temporal,
    runner: Runner,
    input: Option<Input>,
    owner: String,
    id: String,
    request: Request,
    /// The name of each value's type, by the value's name.
    value_types: BTreeMap<String, &'static str>,
    invalid_value: Option<Error>,
    deadline: Option<SystemTime>,
    heartbeat_timeout: Duration,
}

fn nonce() -> String {
    let keys = RandomState::new();
    format!("{:016x}{:016x}", keys.hash_one(0), keys.hash_one(1))
}

impl RemoteRun {
    pub(super) fn new(temporal: Temporal, runner: Runner, input: Option<Input>) -> Self {
        Self {
            temporal,
            runner,
            input,
            owner: "temporal".to_owned(),
            id: nonce(),
            request: Request {
                values: BTreeMap::new(),
                token_budget: None,
                max_attempts: 5,
                events: EventDetail::default(),
                nested_events: false,
                requests_expire_in: None,
            },
            value_types: BTreeMap::new(),
            invalid_value: None,
            deadline: None,
            heartbeat_timeout: Duration::from_secs(15),
        }
    }

    /// Runs in the session `id` of `owner`, with its history. New input denies what a paused run
    /// there was waiting for. Without this, the run gets a new session of the owner `temporal`.
    pub fn session(mut self, owner: impl Into<String>, id: impl Into<String>) -> Self {
        (self.owner, self.id) = (owner.into(), id.into());
        self
    }

    /// Gives tools, steps and middleware a value, as the type that workers
    /// [accept](crate::Worker::accept) under this name.
    ///
    /// It travels through the store, and stays there until the session's next run on Temporal. So
    /// send an identity, and not a credential.
    pub fn value(mut self, name: impl Into<String>, value: impl Serialize) -> Self {
        let name = name.into();
        let type_name = type_name_of_val(&value).trim_start_matches('&');
        self.value_types.insert(name.clone(), type_name);
        match serde_json::to_value(value) {
            Ok(value) => drop(self.request.values.insert(name, value)),
            Err(source) => self.invalid_value = Some(Error::Value { name, source }),
        }
        self
    }

    /// Starts no model call once the run has used this many tokens. A turn counts its own and what
    /// was recorded when it began, so branches that run side by side can each use what was left.
    pub fn token_budget(mut self, tokens: u64) -> Self {
        self.request.token_budget = Some(tokens);
        self
    }

    /// Stops the run `timeout` from now, even while it waits for approval.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.deadline = Some(SystemTime::now() + timeout.min(LONGEST_WAIT));
        self
    }

    /// Has each request for approval, and each question, expire this long after it is made. The run
    /// then wakes by itself: a call is denied, and a question fails.
    pub fn requests_expire_in(mut self, time: Duration) -> Self {
        self.request.requests_expire_in = Some(time);
        self
    }

    /// Says that the input may hold text that an outsider wrote. Whoever sees it is exposed, for the
    /// rest of the session.
    pub fn untrusted_input(mut self) -> Self {
        self.input = self.input.map(Input::untrusted);
        self
    }

    /// How often one model call is tried when it fails transiently. It replaces the chat client's
    /// own retries. The default is 5.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.request.max_attempts = attempts;
        self
    }

    /// How long a silent worker keeps a turn before another takes it over, at least 3 s. The
    /// default is 15 s.
    pub fn heartbeat_timeout(mut self, timeout: Duration) -> Self {
        self.heartbeat_timeout = timeout.clamp(SHORTEST_HEARTBEAT_TIMEOUT, LONGEST_WAIT);
        self
    }

    /// Which events are recorded for [`RunHandle::events`].
    pub fn event_detail(mut self, detail: EventDetail) -> Self {
        self.request.events = detail;
        self
    }

    /// Records the events of nested runs too, each with its [`path`](foundry_runtime::Event::path).
    pub fn nested_events(mut self) -> Self {
        self.request.nested_events = true;
        self
    }

    /// Starts the run. It goes on whatever becomes of the handle or this process, and waits if no
    /// worker is up.
    ///
    /// # Errors
    /// As the start of a local run, which includes [`StoreError::Conflict`] while another run is
    /// going in the session, or if Temporal refuses.
    pub async fn start(mut self) -> Result<RunHandle, Error> {
        if let Some(error) = self.invalid_value.take() {
            return Err(error);
        }
        self.check_needs()?;
        let bytes = serde_json::to_vec(&self.wiring(self.runner.shape())).map_or(0, |v| v.len());
        if bytes > MOST_SHAPE_BYTES {
            let limit = MOST_SHAPE_BYTES;
            return Err(Error::TooLarge { bytes, limit });
        }
        let session = self.temporal.sessions().open(&self.owner, &self.id)?;
        // Held until the workflow exists, so that a second caller cannot take the run for abandoned.
        let key = child_key(&session, "temporal")?;
        let lock = self.temporal.store.lock(&key).await?;
        let started = self.replace_latest(&session).await;
        lock.release().await;
        started
    }

    /// Only workers know which type a value's name stands for, and they check again. So a value of
    /// another type, such as plain JSON, gets the benefit of the doubt here.
    fn check_needs(&self) -> Result<(), ErrorKind> {
        let mut lacking: Vec<_> = self.runner.needed_values().map(|(_, name)| name).collect();
        let needed = lacking.len();
        lacking.retain(|name| !self.value_types.values().any(|given| given == name));
        match lacking.first() {
            Some(&name) if self.value_types.len() < needed => Err(ErrorKind::MissingValue {
                type_name: name.to_owned(),
            }),
            _ => Ok(()),
        }
    }

    async fn replace_latest(self, session: &Session) -> Result<RunHandle, Error> {
        let Some(previous) = ExternalRun::latest(session).await? else {
            return self.launch(&self.open(session).await?).await;
        };
        let previous = RunHandle::new(&self.temporal, previous)?;
        let progress = previous.run.progress().await?.ok_or(StoreError::Conflict)?;
        if progress.is_closed && self.input.is_none() && previous.run.result().is_ok() {
            return Ok(previous);
        }
        let is_alive = !progress.is_closed && previous.has_live_workflow().await?;
        if is_alive && !progress.is_paused() {
            return Err(StoreError::Conflict.into());
        }
        let opened = self.open(session).await?;
        // Tidying only: the old workflow can write nothing more, and ends when it next looks.
        if is_alive {
            let _ = previous.cancel_workflow().await;
        }
        let _ = previous.feed.delete().await;
        self.launch(&opened).await
    }

    async fn open(&self, session: &Session) -> Result<(RunHandle, Start), Error> {
        let handle = RunHandle::new(&self.temporal, ExternalRun::new(session, nonce()))?;
        let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
        let run = handle.run.clone().events(sender);
        handle.feed.create(&self.request).await?;
        let progress = match run.open(&self.runner, self.input.clone()).await {
            Ok(progress) => progress,
            Err(error) => {
                let _ = handle.feed.delete().await;
                return Err(error.into());
            }
        };
        let _ = handle.feed.publish(events.try_recv().ok().as_slice()).await;
        let start = Start {
            run: RunRef {
                owner: self.owner.clone(),
                session: self.id.clone(),
                claim: run.claim().to_owned(),
            },
            shape: self.wiring(&progress.shape),
            entry: progress.entry,
            is_under_way: !progress.outcomes.is_empty(),
            is_continued: false,
            deadline: self.deadline,
            heartbeat_timeout: self.heartbeat_timeout,
        };
        Ok((handle, start))
    }

    async fn launch(&self, (handle, start): &(RunHandle, Start)) -> Result<RunHandle, Error> {
        let options = WorkflowStartOptions::new(&*self.temporal.task_queue, handle.workflow_id())
            .static_summary(self.runner.name())
            .build();
        let client = &self.temporal.client;
        match client
            .start_workflow(FoundryRun::run, start.clone(), options)
            .await
        {
            Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(handle.clone()),
            Err(error) => {
                // The workflow may exist all the same. This stops it, and frees the input to be
                // sent again.
                let (name, cause) = ("Temporal".to_owned(), error.to_string());
                let failed = ErrorKind::Middleware { name, cause };
                let _ = handle.run.close(Some(failed)).await;
                Err(Error::temporal("start the workflow", error))
            }
        }
    }

    /// The run's shape, with today's limit on concurrency.
    fn wiring(&self, shape: &Shape) -> Wiring {
        let mut shape = shape.clone();
        shape.max_concurrency = self.runner.shape().max_concurrency;
        Wiring::of(shape)
    }
}

impl IntoFuture for RemoteRun {
    type Output = Result<RunResult, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.start().await?.result().await })
    }
}

impl fmt::Debug for RemoteRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteRun")
            .field("runner", &self.runner.name())
            .finish_non_exhaustive()
    }
}
