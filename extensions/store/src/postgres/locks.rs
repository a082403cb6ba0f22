//! Sessions' locks, as advisory locks on one connection. The server ends them when that closes.

use std::collections::HashSet;
use std::time::Duration;

use deadpool_postgres::ClientWrapper;
use foundry_runtime::BoxFuture;
use foundry_runtime::store::{SessionKey, StoreError, StoreLock};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::server::{Server, stopped};
use crate::sql::lock_number;

const LOCK: &str = "SELECT n FROM unnest($1::bigint[]) AS n WHERE pg_try_advisory_lock(n)";
const UNLOCK: &str = "SELECT n FROM unnest($1::bigint[]) AS n WHERE pg_advisory_unlock(n)";

/// The most requests that share a round trip.
const MAX_BATCH: usize = 1024;
/// How soon locks are taken again after their connection has closed.
const REPAIR_INTERVAL: Duration = Duration::from_millis(500);

type Grant = oneshot::Sender<Result<Lock, StoreError>>;

enum Request {
    /// The sender is for the lock to end itself with.
    Take(i64, Grant, UnboundedSender<Self>),
    /// The sender is dropped once the lock has ended.
    End(i64, Option<oneshot::Sender<()>>),
}

#[derive(Clone)]
pub(super) struct Locks {
    requests: UnboundedSender<Request>,
    /// Advisory locks span the database, and another schema's sessions are not ours.
    tables: u32,
}

impl Locks {
    /// Starts the task that owns the connection. It ends once every clone and every lock is
    /// dropped.
    pub(super) fn start(server: Server, tables: u32) -> Self {
        let (requests, queue) = unbounded_channel();
        let keeper = Keeper {
            server,
            client: None,
            held: HashSet::new(),
            lost: HashSet::new(),
        };
        tokio::spawn(keeper.serve(queue));
        Self { requests, tables }
    }

    pub(super) async fn take(&self, key: &SessionKey) -> Result<Box<dyn StoreLock>, StoreError> {
        let number = (lock_number(key) ^ u64::from(self.tables)).cast_signed();
        let (grant, outcome) = oneshot::channel();
        let request = Request::Take(number, grant, self.requests.clone());
        let _ = self.requests.send(request);
        Ok(Box::new(outcome.await.map_err(|_| stopped())??))
    }
}

/// A held lock. Dropping it releases it, even if its caller gave up before receiving it.
struct Lock {
    number: i64,
    requests: UnboundedSender<Request>,
    ended: Option<oneshot::Sender<()>>,
}

impl StoreLock for Lock {
    fn release(mut self: Box<Self>) -> BoxFuture<'static, ()> {
        let (ended, end) = oneshot::channel();
        self.ended = Some(ended);
        drop(self);
        Box::pin(async move { end.await.unwrap_or(()) })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self
            .requests
            .send(Request::End(self.number, self.ended.take()));
    }
}

struct Keeper {
    server: Server,
    client: Option<ClientWrapper>,
    /// What callers hold. The server would grant one connection the same lock twice.
    held: HashSet<i64>,
    /// The part of that which went with a connection, and has not been taken again.
    lost: HashSet<i64>,
}

impl Keeper {
    async fn serve(mut self, mut queue: UnboundedReceiver<Request>) {
        let mut batch = Vec::new();
        loop {
            let received = queue.recv_many(&mut batch, MAX_BATCH);
            let count = if self.held.is_empty() {
                Ok(received.await)
            } else {
                tokio::time::timeout(REPAIR_INTERVAL, received).await
            };
            if count == Ok(0) {
                return;
            }
            if self.client.as_ref().is_some_and(|c| c.is_closed()) {
                self.disconnect();
            }
            let (mut takes, mut ends) = (Vec::new(), Vec::new());
            for request in batch.drain(..) {
                match request {
                    Request::Take(number, grant, requests) => takes.push((number, grant, requests)),
                    Request::End(number, ended) => ends.push((number, ended)),
                }
            }
            self.end(ends.iter().map(|(number, _)| *number)).await;
            drop(ends);
            self.take(takes).await;
        }
    }

    async fn end(&mut self, numbers: impl Iterator<Item = i64>) {
        let on_server = |number: &i64| self.held.remove(number) && !self.lost.remove(number);
        let numbers: Vec<_> = numbers.filter(on_server).collect();
        // A failure closes the connection, which ends them too.
        let _ = self.run(UNLOCK, &numbers).await;
    }

    async fn take(&mut self, takes: Vec<(i64, Grant, UnboundedSender<Request>)>) {
        let asked = takes.iter().map(|(number, ..)| *number);
        let new = asked.filter(|number| !self.held.contains(number));
        let wanted: HashSet<_> = new.chain(self.lost.iter().copied()).collect();
        let mut granted = self.run(LOCK, &Vec::from_iter(wanted)).await;
        if let Ok(granted) = &mut granted {
            self.lost.retain(|number| !granted.remove(number));
        }
        for (number, grant, requests) in takes {
            let outcome = match granted.as_mut().map(|granted| granted.remove(&number)) {
                Ok(true) => {
                    self.held.insert(number);
                    Ok(Lock {
                        number,
                        requests,
                        ended: None,
                    })
                }
                Ok(false) => Err(StoreError::Conflict),
                Err(error) => Err(error.clone()),
            };
            let _ = grant.send(outcome);
        }
    }

    /// Returns the numbers that the server said yes to.
    async fn run(&mut self, sql: &str, numbers: &[i64]) -> Result<HashSet<i64>, StoreError> {
        if numbers.is_empty() {
            return Ok(HashSet::new());
        }
        let client = match &mut self.client {
            Some(client) => client,
            none => none.insert(self.server.connect().await?),
        };
        let rows = self.server.query_on(client, sql, &[&numbers]).await;
        // After a failure nobody knows which locks the connection has.
        let rows = rows.inspect_err(|_| self.disconnect())?;
        Ok(rows
            .iter()
            .flat_map(|row| row.try_get::<_, i64>(0))
            .collect())
    }

    fn disconnect(&mut self) {
        self.client = None;
        self.lost.clone_from(&self.held);
    }
}
