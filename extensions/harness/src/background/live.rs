//! The tasks that this process is driving.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foundry_runtime::store::SessionKey;
use foundry_runtime::{CancellationToken, Error, ErrorKind, EventKind, Run, Turn};
use futures_util::future::{Either, select};

use super::task::Entry;

/// A fork has its original's entries, so the session is part of the key.
type Key = (Option<SessionKey>, String);

fn key(turn: &Turn, entry: &Entry) -> Key {
    (turn.session().key().cloned(), entry.started_by.clone())
}

#[derive(Clone, Debug)]
pub(super) struct Driven {
    pub(super) cancel: CancellationToken,
    pub(super) ended: CancellationToken,
}

#[derive(Debug, Default)]
struct Table {
    driven: HashMap<Key, Driven>,
    /// The failures that a task's session does not record.
    failures: HashMap<Key, ErrorKind>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Live(Arc<Mutex<Table>>);

/// Takes a task out of the table however it ends, the shutdown of the executor included.
struct Registration(Live, Key);

impl Drop for Registration {
    fn drop(&mut self) {
        let removed = self.0.table().driven.remove(&self.1);
        removed.inspect(|driven| driven.ended.cancel());
    }
}

impl Driven {
    /// Makes a later turn's cancellation reach a task that an earlier turn started.
    pub(super) fn follow(self, turn: &Turn) {
        let parent = turn.cancellation().clone();
        tokio::spawn(async move {
            let (cancelled, ended) = (pin!(parent.cancelled()), pin!(self.ended.cancelled()));
            if let Either::Left(_) = select(cancelled, ended).await {
                self.cancel.cancel();
            }
        });
    }
}

impl Live {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get(&self, turn: &Turn, entry: &Entry) -> Option<Driven> {
        self.table().driven.get(&key(turn, entry)).cloned()
    }

    pub(super) fn take_failure(&self, turn: &Turn, entry: &Entry) -> Option<ErrorKind> {
        self.table().failures.remove(&key(turn, entry))
    }

    /// Drives `run` beside the turn. It returns once the run is on record in its session.
    pub(super) async fn launch(&self, turn: &Turn, entry: &Entry, run: Run) -> Result<(), Error> {
        let cancel = turn.cancellation().child_token();
        let mut events = run.beside(turn).cancellation(cancel.clone()).stream();
        let first = events.next_event().await.map(|event| event.kind);
        if !matches!(first, Some(EventKind::WorkflowStarted { .. })) {
            return events.into_result().await.map(drop);
        }
        let (key, ended) = (key(turn, entry), CancellationToken::new());
        let driven = Driven { cancel, ended };
        self.table().driven.insert(key.clone(), driven);
        let registration = Registration(self.clone(), key);
        tokio::spawn(async move {
            let Registration(live, key) = &registration;
            if let Err(error) = events.into_result().await
                && matches!(
                    error.kind(),
                    ErrorKind::Store(_) | ErrorKind::Changed { .. }
                )
            {
                live.table()
                    .failures
                    .insert(key.clone(), error.kind().clone());
            }
        });
        Ok(())
    }
}
