//! A task queue of a test's own, and worker processes for it.

use std::env;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use foundry_runtime::store::Store;
use foundry_runtime::{Error as RunError, ErrorKind, Foundry, RunResult};
use foundry_store::PostgresStore;
use foundry_temporal::temporalio_client::{Client, UntypedWorkflow, WorkflowHandle};
use foundry_temporal::{Error, RunHandle, Temporal};
use foundry_temporal_app::{Call, Caller, Probe};
use prost::Message;
use tempfile::TempDir;

use crate::{flows, people};

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(400);

pub(crate) async fn store() -> PostgresStore {
    let url = env::var("FOUNDRY_TEST_POSTGRES_URL").expect("run these with `make test-temporal`");
    let builder = PostgresStore::builder(url + "?sslmode=disable");
    let builder = builder.max_connections(4).timeout(PATIENCE);
    builder.connect().await.unwrap()
}

async fn connect(probe: &Probe) -> (Temporal, Foundry, String) {
    env::var("FOUNDRY_TEST_TEMPORAL_PID").expect("run these with `make test-temporal`");
    let name = probe.0.file_name().unwrap().to_str().unwrap().to_owned();
    let temporal = Temporal::from_env(store().await).await.unwrap();
    let foundry = foundry_temporal_app::foundry(probe, foundry_temporal_app::model(probe));
    (temporal.task_queue(&name), foundry, name)
}

pub(crate) struct Fleet {
    pub(crate) temporal: Temporal,
    pub(crate) foundry: Foundry,
    pub(crate) probe: Probe,
    /// An owner of sessions that no other test has.
    pub(crate) owner: String,
    _folder: TempDir,
}

impl Fleet {
    pub(crate) async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let probe = Probe(folder.path().to_owned());
        let (temporal, foundry, owner) = connect(&probe).await;
        Self {
            temporal,
            foundry,
            probe,
            owner,
            _folder: folder,
        }
    }

    /// Starts this program again, as a worker that runs at most `slots` tasks at once.
    pub(crate) fn worker(&self, slots: usize) -> WorkerProcess {
        let child = Command::new(env::current_exe().unwrap())
            .args([
                "--exact",
                "fleet::worker_process",
                "--ignored",
                "--nocapture",
            ])
            .env("WORKER_FOLDER", &self.probe.0)
            .env("WORKER_SLOTS", slots.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn();
        WorkerProcess(child.unwrap())
    }

    /// The same queue, for a worker in this process with another store.
    pub(crate) fn with_store(&self, store: impl Store) -> Temporal {
        Temporal::new(self.temporal.client().clone(), store).task_queue(&self.owner)
    }

    pub(crate) async fn wait_for_calls(&self, name: &str, count: usize) -> Vec<Call> {
        patiently(async {
            loop {
                let calls = self.probe.calls(name);
                if calls.len() >= count {
                    return calls;
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        })
        .await
    }

    pub(crate) async fn wait_for_event(&self, run: &RunHandle, kind: &str) {
        patiently(async {
            loop {
                let history = self.workflow(run).fetch_history(Default::default());
                let events = history.into_events().await.unwrap();
                if events
                    .iter()
                    .any(|e| format!("{:?}", e.event_type()) == kind)
                {
                    return;
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        })
        .await;
    }

    /// The history as it is on the wire, where payloads stand as plain JSON.
    pub(crate) async fn history_bytes(&self, run: &RunHandle) -> Vec<u8> {
        let workflow = self.workflow(run);
        let _ = patiently(workflow.get_result(Default::default())).await;
        let events = workflow
            .fetch_history(Default::default())
            .into_events()
            .await;
        let events = events.unwrap();
        events.iter().flat_map(Message::encode_to_vec).collect()
    }

    pub(crate) fn workflow(&self, run: &RunHandle) -> WorkflowHandle<Client, UntypedWorkflow> {
        self.temporal
            .client()
            .get_workflow_handle(run.workflow_id())
    }
}

pub(crate) async fn patiently<T>(future: impl IntoFuture<Output = T>) -> T {
    let ended = tokio::time::timeout(PATIENCE, future).await;
    ended.expect("it should have ended by now")
}

pub(crate) fn run_error(ended: Result<RunResult, Error>) -> RunError {
    match ended {
        Err(Error::Run(error)) => error,
        other => panic!("expected the run's own error, and got {other:?}"),
    }
}

pub(crate) fn kind(ended: Result<RunResult, Error>) -> ErrorKind {
    run_error(ended).kind().clone()
}

/// Dropping it sends SIGKILL.
pub(crate) struct WorkerProcess(Child);

impl WorkerProcess {
    pub(crate) fn id(&self) -> u32 {
        self.0.id()
    }

    pub(crate) fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.id());
        assert!(
            Command::new("sh")
                .args(["-c", &script])
                .status()
                .unwrap()
                .success()
        );
    }

    pub(crate) async fn shut_down(mut self) {
        drop(self.0.stdin.take());
        let exited = tokio::task::spawn_blocking(move || self.0.wait());
        assert!(patiently(exited).await.unwrap().unwrap().success());
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test]
#[ignore = "the body of the worker processes that other tests start"]
async fn worker_process() {
    let probe = Probe(env::var_os("WORKER_FOLDER").unwrap().into());
    let (temporal, foundry, _) = connect(&probe).await;
    let input_closed = tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin()));
    let worker = temporal
        .worker(&foundry)
        .register(flows::inbox(&foundry))
        .register(people::desk(&foundry))
        .accept::<Caller>("caller")
        .max_concurrent_tasks(env::var("WORKER_SLOTS").unwrap().parse().unwrap())
        .shutdown_grace(Duration::from_millis(1));
    worker.run_until(input_closed).await.unwrap();
}
