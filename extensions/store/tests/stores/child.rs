//! Real second processes. Each is this test program again, with a job in its environment.

use std::io::{BufRead as _, BufReader, Lines, Write as _};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use foundry_runtime::BoxFuture;
use foundry_runtime::store::{SessionInfo, SessionKey, Store, StoreError, StoreLock, StoredRecord};
use serde::{Deserialize, Serialize};

use crate::place::Place;
use crate::scenario::{self, Call, Scenario};

const VARIABLE: &str = "FOUNDRY_TEST_JOB";
/// Any test that starts with [`do_job_if_given_one`].
const ENTRY: &str = "conformance::keeps_every_rule::sqlite";
const PREFIX: &str = "news: ";

#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    /// Finishes a scenario, or stands still at the [`News::Boundary`] with this number.
    Run(Scenario, Option<usize>),
    /// On a signal, resumes a scenario. Each call waits for another signal.
    Resume(Scenario),
    /// Holds this many locks.
    Lock(usize),
    /// On a signal, opens the store and writes a record.
    Open,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum News {
    Call(Call),
    /// Just before or just after the append of a record that [is progress](is_progress).
    Boundary,
    Waiting,
    Done,
    Failed(StoreError),
}

pub(crate) struct Child {
    process: std::process::Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Child {
    pub(crate) fn start(place: &Place, owner: &str, job: Job) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", ENTRY, "--nocapture"])
            .env(VARIABLE, serde_json::json!([place, owner, job]).to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, lines }
    }

    pub(crate) fn id(&self) -> u32 {
        self.process.id()
    }

    pub(crate) fn signal(&mut self) {
        writeln!(self.process.stdin.as_ref().unwrap()).unwrap();
    }

    /// Sends SIGKILL. What the child had said can still be read.
    pub(crate) fn kill(&mut self) {
        self.process.kill().unwrap();
        let status = self.process.wait().unwrap();
        #[cfg(unix)]
        assert_eq!(
            std::os::unix::process::ExitStatusExt::signal(&status),
            Some(9)
        );
    }
}

impl Iterator for Child {
    type Item = News;

    fn next(&mut self) -> Option<News> {
        let parse = |line: String| serde_json::from_str(line.split_once(PREFIX)?.1).ok();
        self.lines.by_ref().map_while(Result::ok).find_map(parse)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Waits until the database has noticed that the lock's holder is dead.
pub(crate) async fn wait_for_lock(store: &dyn Store, key: &SessionKey) {
    for _ in 0..12_000 {
        match store.lock(key).await {
            Ok(lock) => return lock.release().await,
            Err(error) => assert_eq!(error, StoreError::Conflict),
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("the lock outlived its process");
}

fn tell(news: &News) {
    println!("{PREFIX}{}", serde_json::json!(news));
}

/// Ends the process if the parent has gone.
fn wait_for_signal() {
    if std::io::stdin().lines().next().is_none() {
        std::process::exit(1);
    }
}

fn stand_still() {
    tell(&News::Waiting);
    wait_for_signal();
}

/// Returns only in the parent.
pub(crate) async fn do_job_if_given_one() {
    let Ok(job) = std::env::var(VARIABLE) else {
        return;
    };
    let (place, owner, job): (Place, String, Job) = serde_json::from_str(&job).unwrap();
    tell(&match work(&place, &owner, job).await {
        Ok(()) => News::Done,
        Err(error) => News::Failed(scenario::store_error(Err::<(), _>(error))),
    });
    loop {
        wait_for_signal();
    }
}

async fn work(place: &Place, owner: &str, job: Job) -> Result<(), foundry_runtime::Error> {
    if matches!(job, Job::Open) {
        stand_still();
    }
    let store = place.try_open().await?;
    match job {
        Job::Run(kind, stop) => {
            let passed = AtomicUsize::new(0);
            let store: Arc<dyn Store> = Arc::new(Tripwire {
                store,
                passed,
                stop,
            });
            let runner = scenario::runner(kind, |call| tell(&News::Call(call)));
            scenario::finish(&runner, &scenario::session(&store, owner)).await?;
        }
        Job::Resume(kind) => {
            let runner = scenario::runner(kind, |call| {
                tell(&News::Call(call));
                wait_for_signal();
            });
            stand_still();
            scenario::finish(&runner, &scenario::session(&store, owner)).await?;
        }
        Job::Lock(count) => {
            let keys: Result<Vec<_>, _> = (0..count)
                .map(|n| SessionKey::new(owner, n.to_string()))
                .collect();
            let keys = keys?;
            let locks = keys.iter().map(|key| store.lock(key));
            let _held = futures_util::future::try_join_all(locks).await?;
            stand_still();
        }
        Job::Open => scenario::session(&store, owner).inject("hello").await?,
    }
    Ok(())
}

/// Every process starts by recording that it has resumed the run, however far that has come.
pub(crate) fn is_progress(record: &str) -> bool {
    !record.contains(r#""resumed":"#)
}

struct Tripwire {
    store: Arc<dyn Store>,
    passed: AtomicUsize,
    stop: Option<usize>,
}

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

impl Tripwire {
    fn pass(&self) {
        tell(&News::Boundary);
        if self.stop == Some(self.passed.fetch_add(1, Ordering::Relaxed)) {
            stand_still();
        }
    }
}

impl Store for Tripwire {
    fn append<'a>(&'a self, key: &'a SessionKey, at: u64, data: &'a str) -> Answer<'a, ()> {
        if !is_progress(data) {
            return self.store.append(key, at, data);
        }
        Box::pin(async move {
            self.pass();
            self.store.append(key, at, data).await.map(|()| self.pass())
        })
    }

    fn read<'a>(&'a self, key: &'a SessionKey, from: u64) -> Answer<'a, Vec<StoredRecord>> {
        self.store.read(key, from)
    }

    fn prune<'a>(&'a self, key: &'a SessionKey, at: u64, data: &'a str) -> Answer<'a, ()> {
        self.store.prune(key, at, data)
    }

    fn list<'a>(&'a self, owner: &'a str) -> Answer<'a, Vec<SessionInfo>> {
        self.store.list(owner)
    }

    fn delete<'a>(&'a self, key: &'a SessionKey) -> Answer<'a, ()> {
        self.store.delete(key)
    }

    fn lock<'a>(&'a self, key: &'a SessionKey) -> Answer<'a, Box<dyn StoreLock>> {
        self.store.lock(key)
    }
}
