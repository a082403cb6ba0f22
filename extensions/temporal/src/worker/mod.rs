//! A process that runs turns and steps.

mod activities;
mod events;
mod runs;

use std::collections::HashMap;
use std::fmt;
use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use foundry_runtime::topology::TopologyKind;
use foundry_runtime::{CancellationToken, Foundry, Runner};
use serde::de::DeserializeOwned;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

pub(crate) use self::activities::Activities;
use self::activities::HEARTBEAT_INTERVAL;
use self::runs::Runs;
use crate::value::Decoders;
use crate::workflow::FoundryRun;
use crate::{Error, Temporal};

const ACTION: &str = "run the worker";
const WORKFLOW_SLOTS: usize = 100;
/// How long a run waits for the worker that has it cached, which may be dead.
const STICKY_TIMEOUT: Duration = Duration::from_secs(2);

type Runners = HashMap<(TopologyKind, String), Vec<Runner>>;

/// Takes work from a task queue. Start any number, on any machines that reach the store.
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    temporal: Temporal,
    runners: Runners,
    decoders: Decoders,
    max_concurrent_tasks: usize,
    shutdown_grace: Duration,
}

fn key(runner: &Runner) -> (TopologyKind, String) {
    (runner.shape().kind, runner.name().to_owned())
}

impl Worker {
    pub(crate) fn new(temporal: Temporal, foundry: &Foundry) -> Self {
        let mut runners = Runners::new();
        let workflows = foundry.workflows().map(Runner::from);
        for runner in workflows.chain(foundry.agents().map(Runner::from)) {
            runners.entry(key(&runner)).or_default().push(runner);
        }
        Self {
            temporal,
            runners,
            decoders: Decoders::default(),
            max_concurrent_tasks: 100,
            shutdown_grace: Duration::from_secs(20),
        }
    }

    /// Adds an agent or workflow that was made at run time, in place of any of its kind and name.
    pub fn register(mut self, runner: impl Into<Runner>) -> Self {
        let runner = runner.into();
        self.runners.insert(key(&runner), vec![runner]);
        self
    }

    /// Passes callers' [values](crate::RemoteRun::value) of this name on to tools, as a `T`. A run
    /// with a value that is not accepted fails.
    pub fn accept<T>(mut self, name: impl Into<String>) -> Self
    where
        T: DeserializeOwned + Send + Sync + 'static,
    {
        self.decoders.add::<T>(name.into());
        self
    }

    /// The most turns and steps that this worker runs at once, at least 1. The default is 100.
    pub fn max_concurrent_tasks(mut self, tasks: usize) -> Self {
        self.max_concurrent_tasks = tasks.max(1);
        self
    }

    /// How long turns may go on after a shutdown, before they are handed to other workers. The
    /// default is 20 s.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.shutdown_grace = grace;
        self
    }

    /// Works until the future is dropped, and then shuts down in the background.
    ///
    /// # Errors
    /// If the namespace does not exist, or Temporal refuses the worker.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(pending::<()>()).await
    }

    /// Works until `shutdown` completes, and then until its turns have ended or been handed on.
    ///
    /// # Errors
    /// If the namespace does not exist, or Temporal refuses the worker.
    pub async fn run_until(self, shutdown: impl Future) -> Result<(), Error> {
        let stop = CancellationToken::new();
        let _stop_on_drop = stop.clone().drop_guard();
        // The SDK's worker is not `Send`, and must outlive this future to shut down in good order.
        // So it has a thread and a runtime of its own, and hands activities to the caller's.
        let (host, stopped) = (Handle::current(), stop.clone());
        let (sender, work) = oneshot::channel();
        let run = move || {
            let own = Builder::new_current_thread().enable_all().build();
            let own = own.map_err(|error| Error::temporal(ACTION, error));
            let _ = sender.send(own.and_then(|own| own.block_on(self.work(host, stopped))));
        };
        let thread = std::thread::Builder::new().name("foundry-temporal".to_owned());
        thread
            .spawn(run)
            .map_err(|error| Error::temporal(ACTION, error))?;
        let shutdown = async {
            shutdown.await;
            stop.cancel();
        };
        let worked = beside(work, shutdown).await;
        worked.map_err(|error| Error::temporal(ACTION, error))?
    }

    async fn work(self, host: Handle, stop: CancellationToken) -> Result<(), Error> {
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(slots(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(slots(self.max_concurrent_tasks))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1))
            .build();
        let activities = Activities {
            host,
            runs: Runs::new(self.temporal.clone()),
            runners: self.runners,
            decoders: self.decoders,
        };
        let options = WorkerOptions::new(self.temporal.task_queue.as_ref())
            .tuner(tuner)
            .graceful_shutdown_period(self.shutdown_grace)
            .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
            // A cancellation arrives as the reply to a heartbeat.
            .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
            .register_activities(activities)
            .register_workflow::<FoundryRun>()
            .map_err(|error| Error::temporal(ACTION, error))?
            .build();
        let runtime = Runtime::from_current_tokio(Default::default())
            .map_err(|error| Error::temporal(ACTION, error))?;
        let mut worker = temporalio_sdk::Worker::new(&runtime, self.temporal.client, options)
            .map_err(|error| Error::temporal(ACTION, error))?;
        let shut_down = worker.shutdown_handle();
        let shutdown = async {
            stop.cancelled().await;
            shut_down();
        };
        let worked = beside(worker.run(), shutdown).await;
        worked.map_err(|error| Error::temporal(ACTION, error))
    }
}

/// Runs `side` for as long as `main` lasts.
async fn beside<T>(main: impl Future<Output = T>, side: impl Future<Output = ()>) -> T {
    let mut main = pin!(main);
    tokio::select! {
        output = &mut main => output,
        () = side => main.await,
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("temporal", &self.temporal)
            .finish_non_exhaustive()
    }
}
