//! The thread that owns the connection. It works in order, and finishes what callers abandon.

use std::sync::mpsc::{Receiver, Sender, channel};

use foundry_runtime::store::StoreError;
use tokio::sync::oneshot;

use super::SqliteStoreBuilder;
use super::database::{Database, Write};
use super::open::open;
use crate::sql::unavailable;

/// The most writes that share one transaction, and so one wait for the disk.
const MAX_BATCH: usize = 256;

type Reply<T> = oneshot::Sender<Result<T, StoreError>>;

enum Job {
    Write(Write, Reply<()>),
    Other(Box<dyn FnOnce(&Database) + Send>),
}

/// The thread ends with the last clone.
#[derive(Clone)]
pub(super) struct Worker(Sender<Job>);

impl Worker {
    pub(super) async fn start(settings: SqliteStoreBuilder) -> Result<Self, StoreError> {
        let (jobs, queue) = channel();
        let (opened, outcome) = oneshot::channel();
        std::thread::Builder::new()
            .name("foundry-sqlite".into())
            .spawn(move || match open(&settings) {
                Ok(database) => {
                    let _ = opened.send(Ok(()));
                    serve(&database, &queue);
                }
                Err(error) => drop(opened.send(Err(error))),
            })
            .map_err(|error| unavailable(format!("its thread cannot start: {error}")))?;
        receive(outcome).await.map(|()| Self(jobs))
    }

    pub(super) async fn write(&self, write: Write) -> Result<(), StoreError> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.0.send(Job::Write(write, reply));
        receive(outcome).await
    }

    pub(super) async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, outcome) = oneshot::channel();
        self.post(move |database| drop(reply.send(work(database))));
        receive(outcome).await
    }

    pub(super) fn post(&self, work: impl FnOnce(&Database) + Send + 'static) {
        // A job that cannot be sent drops its reply, which tells whoever waits.
        let _ = self.0.send(Job::Other(Box::new(work)));
    }
}

async fn receive<T>(outcome: oneshot::Receiver<Result<T, StoreError>>) -> Result<T, StoreError> {
    let stopped = |_| Err(unavailable("its thread has stopped"));
    outcome.await.unwrap_or_else(stopped)
}

fn serve(database: &Database, queue: &Receiver<Job>) {
    while let Ok(first) = queue.recv() {
        let (mut writes, mut replies, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for job in [first].into_iter().chain(queue.try_iter()).take(MAX_BATCH) {
            match job {
                Job::Write(write, reply) => {
                    writes.push(write);
                    replies.push(reply);
                }
                Job::Other(work) => others.push(work),
            }
        }
        // Writes go first, so that a read or an unlock follows every write queued before it.
        for (reply, outcome) in replies.into_iter().zip(database.write(&writes)) {
            let _ = reply.send(outcome);
        }
        others.into_iter().for_each(|work| work(database));
    }
}
