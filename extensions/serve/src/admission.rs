//! Which runs may start, and waiting for them all to end.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use axum::http::StatusCode;
use foundry_runtime::store::SessionKey;
use tokio::sync::watch;

use crate::Rejection;
use crate::failure::BUSY;

/// A client that stops a run and sends its next message at once can overtake the stop.
pub(crate) const WIND_DOWN: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(crate) struct Admission {
    runs: watch::Sender<Runs>,
    max_runs: usize,
    max_runs_per_owner: usize,
}

#[derive(Debug, Default)]
struct Runs {
    /// The ids of each owner's running threads.
    threads: HashMap<String, HashSet<String>>,
    count: usize,
    closed: bool,
}

impl Runs {
    fn has(&self, key: &SessionKey) -> bool {
        let threads = self.threads.get(key.owner());
        threads.is_some_and(|threads| threads.contains(key.id()))
    }
}

/// A run's place among those that are going.
#[derive(Debug)]
pub(crate) struct Permit {
    runs: watch::Sender<Runs>,
    key: SessionKey,
}

impl Admission {
    pub(crate) fn new(max_runs: usize, max_runs_per_owner: usize) -> Self {
        Self {
            runs: watch::Sender::default(),
            max_runs,
            max_runs_per_owner,
        }
    }

    pub(crate) async fn admit(&self, key: SessionKey) -> Result<Permit, Rejection> {
        self.is_running(&key).await;
        let mut admitted = Ok(());
        self.runs.send_if_modified(|runs| {
            admitted = self.check(runs, &key);
            if admitted.is_ok() {
                let threads = runs.threads.entry(key.owner().to_owned()).or_default();
                threads.insert(key.id().to_owned());
                runs.count += 1;
            }
            // Nothing waits for a run to start.
            false
        });
        admitted?;
        let runs = self.runs.clone();
        Ok(Permit { runs, key })
    }

    fn check(&self, runs: &Runs, key: &SessionKey) -> Result<(), Rejection> {
        let owned = runs.threads.get(key.owner()).map_or(0, HashSet::len);
        let (status, message) = if runs.closed {
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "The server is shutting down.",
            )
        } else if runs.has(key) {
            (StatusCode::CONFLICT, BUSY.message)
        } else if owned >= self.max_runs_per_owner {
            (
                StatusCode::TOO_MANY_REQUESTS,
                "You have too many runs going. Wait for one to end.",
            )
        } else if runs.count >= self.max_runs {
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "The server has too many runs going. Try again shortly.",
            )
        } else {
            return Ok(());
        };
        Err(Rejection::try_later(status, message))
    }

    /// Whether the thread has a run here, once one that is just ending has had time to.
    pub(crate) async fn is_running(&self, key: &SessionKey) -> bool {
        !self.wait(WIND_DOWN, |runs| !runs.has(key)).await
    }

    pub(crate) fn close(&self) {
        self.runs.send_modify(|runs| runs.closed = true);
    }

    /// Whether every run ended within `patience`.
    pub(crate) async fn drain(&self, patience: Duration) -> bool {
        self.wait(patience, |runs| runs.count == 0).await
    }

    async fn wait(&self, patience: Duration, until: impl FnMut(&Runs) -> bool) -> bool {
        let mut runs = self.runs.subscribe();
        let waited = tokio::time::timeout(patience, runs.wait_for(until)).await;
        waited.is_ok()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.runs.send_modify(|runs| {
            runs.count -= 1;
            if let Some(threads) = runs.threads.get_mut(self.key.owner()) {
                threads.remove(self.key.id());
                if threads.is_empty() {
                    runs.threads.remove(self.key.owner());
                }
            }
        });
    }
}
