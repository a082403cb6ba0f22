//! A run's side log in the store: the caller's request, and then batches of events.
//!
//! It is a child of the session, so it is deleted with it and never contends with its records.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::store::{SessionKey, Store, StoreError, StoredRecord};
use foundry_runtime::topology::ExternalRun;
use foundry_runtime::{Error, Event, EventKind, Session};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Mutex;

/// Which events workers record for [`RunHandle::events`](crate::RunHandle::events).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventDetail {
    /// None. A stream has only the run's first and last event.
    Off,
    /// All but the pieces of text and reasoning.
    #[default]
    Steps,
    /// All of them, which costs up to ten appends a second for each turn that is streaming.
    Deltas,
}

impl EventDetail {
    pub(crate) fn includes(self, event: &Event) -> bool {
        use EventKind::{ReasoningDelta, TextDelta};
        self == Self::Deltas || !matches!(event.kind, TextDelta { .. } | ReasoningDelta { .. })
    }
}

/// What the caller chose, and Temporal should not see.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) values: BTreeMap<String, Value>,
    pub(crate) token_budget: Option<u64>,
    pub(crate) max_attempts: u32,
    pub(crate) events: EventDetail,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) nested_events: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) requests_expire_in: Option<Duration>,
}

pub(crate) fn child_key(session: &Session, name: &str) -> Result<SessionKey, Error> {
    let key = session.child(name)?.key().cloned();
    Ok(key.expect("every session here is opened in a store"))
}

pub(crate) struct Feed {
    store: Arc<dyn Store>,
    key: SessionKey,
    /// Where this process expects its next append to go.
    next: Mutex<u64>,
}

impl Feed {
    pub(crate) fn of(store: &Arc<dyn Store>, run: &ExternalRun) -> Result<Self, Error> {
        Ok(Self {
            store: Arc::clone(store),
            key: child_key(run.session(), &format!("temporal-{}", run.claim()))?,
            next: Mutex::new(1),
        })
    }

    pub(crate) async fn create(&self, request: &Request) -> Result<(), StoreError> {
        self.store.append(&self.key, 0, &encode(request)?).await
    }

    /// Nothing, if the run was not started on Temporal or another has followed it.
    pub(crate) async fn request(&self) -> Result<Option<Request>, StoreError> {
        let records = self.store.read(&self.key, 0).await?;
        *self.next.lock().await = records.len().max(1) as u64;
        records.first().map(decode).transpose()
    }

    pub(crate) async fn publish(&self, events: &[Event]) -> Result<(), StoreError> {
        let data = encode(events)?;
        let next = &mut *self.next.lock().await;
        loop {
            match self.store.append(&self.key, *next, &data).await {
                Err(StoreError::Conflict) => {
                    match self.store.read(&self.key, *next).await?.last() {
                        Some(last) => *next = last.position + 1,
                        // The feed was deleted.
                        None => return Ok(()),
                    }
                }
                appended => return appended.inspect(|()| *next += 1),
            }
        }
    }

    /// The events after the first `batches`, which it counts on.
    pub(crate) async fn read(&self, batches: &mut u64) -> Result<Vec<Event>, StoreError> {
        let records = self.store.read(&self.key, *batches + 1).await?;
        let events: Result<Vec<Vec<Event>>, _> = records.iter().map(decode).collect();
        *batches += records.len() as u64;
        Ok(events?.into_iter().flatten().collect())
    }

    pub(crate) async fn delete(&self) -> Result<(), StoreError> {
        self.store.delete(&self.key).await
    }
}

fn encode(value: impl Serialize) -> Result<String, StoreError> {
    serde_json::to_string(&value).map_err(|error| StoreError::TooLarge {
        reason: error.to_string(),
    })
}

fn decode<T: DeserializeOwned>(record: &StoredRecord) -> Result<T, StoreError> {
    serde_json::from_str(&record.data).map_err(|error| StoreError::Damaged {
        position: record.position,
        reason: error.to_string(),
    })
}
