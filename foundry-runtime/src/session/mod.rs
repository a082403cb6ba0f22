//! Conversations that last: history, state, approvals and checkpoints, as records in one log.

mod answer;
mod answering;
pub(crate) mod batch;
mod call_usage;
mod checkpoint;
pub(crate) mod children;
mod codec;
mod cursor;
pub(crate) mod done;
mod follower;
mod history;
mod journal;
mod lifecycle;
mod lock;
pub(crate) mod record;
mod redacting;
mod request;
mod reservation;
mod result;
mod seal;
mod sessions;
mod stage;
mod stages;
pub(crate) mod state;
mod task_output;
pub(crate) mod task_state;
mod version;
pub(crate) mod view;

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, MutexGuard};

pub use answer::{ApprovalAnswer, Remember};
pub use call_usage::CallUsage;
pub(crate) use call_usage::Spent;
pub use checkpoint::{Checkpoint, CheckpointKind};
pub use follower::{Follower, SessionUpdate};
pub use request::{ApprovalRequest, Question};
pub use reservation::Reservation;
pub use result::{RunResult, StopReason};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use sessions::Sessions;
pub use stage::{Branch, Loop, Stage, StageEdge, StageStatus, ToolFailure};
pub use task_output::DeclaredNode;
pub(crate) use task_output::{TaskOutput, decode as decode_output};

use self::journal::{Backing, Journal};
use self::record::Record;
use self::state::{RunState, RunStatus, State};
use crate::error::{Error, ErrorKind};
use crate::message::{Message, Redaction};
use crate::store::{SessionKey, StoreError};
use crate::sync::Mutex;

/// One conversation, over any number of runs.
///
/// It is a cheap handle, and clones are the same session. One run has it at a time: a second gets
/// [`StoreError::Conflict`](crate::store::StoreError::Conflict).
#[derive(Clone, Default)]
pub struct Session(Arc<Inner>);

#[derive(Default)]
struct Inner {
    journal: Journal,
    always_redacted: Option<Redaction>,
    /// Those patterns, and the latest run's.
    redaction: Mutex<Option<Redaction>>,
    /// A [`Reservation`] holds the store's lock for this handle.
    is_reserved: AtomicBool,
    // These two stand in for a store's locks and keys.
    running: Arc<tokio::sync::Mutex<()>>,
    children: Mutex<HashMap<String, Session>>,
}

impl Session {
    /// A session that lives in this handle. [`Sessions::open`] gives one that is stored.
    pub fn new() -> Self {
        Self::default()
    }

    fn stored(backing: Backing, redaction: Option<Redaction>) -> Self {
        Self(Arc::new(Inner {
            always_redacted: redaction.clone(),
            redaction: Mutex::new(redaction),
            journal: Journal::new(Some(backing)),
            ..Inner::default()
        }))
    }

    fn journal(&self) -> &Journal {
        &self.0.journal
    }

    /// The state as of the last read or write.
    pub(crate) fn known(&self) -> MutexGuard<'_, State> {
        self.journal().state()
    }

    /// Reads the latest run as of the last read or write.
    pub(crate) fn with_run<T>(&self, read: impl FnOnce(&RunState) -> T) -> Result<T, Error> {
        let found = self.known().run.as_ref().map(read);
        found.ok_or_else(|| ErrorKind::NothingToResume.into())
    }

    /// Reads what other writers have added.
    pub(crate) fn refresh(&self) -> impl Future<Output = Result<(), StoreError>> {
        self.journal().refresh()
    }

    async fn read<T>(&self, read: impl FnOnce(&State) -> T) -> Result<T, Error> {
        self.journal().refresh().await?;
        Ok(read(&self.journal().state()))
    }

    async fn write(&self, record: Record) -> Result<(), Error> {
        self.journal().refresh().await?;
        self.journal().append(record, |_, _| Ok(true)).await
    }

    /// Its owner and id, if it is stored.
    pub fn key(&self) -> Option<&SessionKey> {
        self.journal().backing.as_ref().map(|backing| &backing.key)
    }

    /// The conversation so far. Of a sequence or graph it has the input and the answer.
    ///
    /// # Errors
    /// If the session cannot be read.
    pub async fn history(&self) -> Result<Vec<Message>, Error> {
        self.read(State::history).await
    }

    /// The latest run, as far as it has come. Its [`stop_reason`](RunResult::stop_reason) says
    /// whether it has ended.
    ///
    /// # Errors
    /// If the session cannot be read.
    pub async fn result(&self) -> Result<Option<RunResult>, Error> {
        self.read(|state| {
            state
                .run
                .as_ref()
                .map(|run| RunResult::new(self, run, &run.machine()))
        })
        .await
    }

    /// Queues a message. It reaches the next model call in this session, once, behind that call's
    /// input, and also while a run is going.
    ///
    /// # Errors
    /// If the message holds tool calls or results, or the session cannot be written.
    pub async fn inject(&self, message: impl Into<Message>) -> Result<(), Error> {
        let mut message = view::from_host(vec![message.into()])?.remove(0);
        if let Some(redaction) = self.redaction() {
            redaction.message(&mut message);
        }
        self.write(Record::Injected { message }).await
    }

    /// What the middleware and tools of `agent` keep under `key`.
    ///
    /// # Errors
    /// If the value is not a `T`, or the session cannot be read.
    pub async fn state<T: DeserializeOwned>(
        &self,
        agent: &str,
        key: &str,
    ) -> Result<Option<T>, Error> {
        let value = self
            .read(|state| state.values.get(agent)?.get(key).cloned())
            .await?;
        value.map(|value| decode_state(key, &value)).transpose()
    }

    /// Replaces what the middleware and tools of `agent` keep under `key`.
    ///
    /// # Errors
    /// If the value cannot be written as JSON, or the session cannot be written.
    pub async fn set_state(
        &self,
        agent: &str,
        key: &str,
        value: impl Serialize,
    ) -> Result<(), Error> {
        let value = encode_state(key, value)?;
        self.write(Record::StateSet {
            agent: agent.to_owned(),
            key: key.to_owned(),
            value,
        })
        .await
    }

    /// Gives up a paused or crashed run, and withdraws its approval requests. A run that is going
    /// in this program is stopped by its cancellation token instead.
    ///
    /// # Errors
    /// If a run has the session, or it cannot be written.
    pub async fn cancel(&self) -> Result<(), Error> {
        let lock = self.lock().await?;
        let cancelled = async {
            self.journal().refresh().await?;
            let is_open = |state: &State, _: &mut Record| {
                Ok(state
                    .run
                    .as_ref()
                    .is_some_and(|run| run.status == RunStatus::Open))
            };
            self.journal()
                .append(
                    Record::Interrupted {
                        error: ErrorKind::Cancelled,
                    },
                    is_open,
                )
                .await
        };
        let cancelled = cancelled.await;
        lock.release().await;
        cancelled
    }

    /// A session for work that this one starts. It has the same store and owner, is left out of
    /// lists, and is deleted with this one.
    ///
    /// # Errors
    /// If `name` is empty, over 256 bytes, or has a control character.
    pub fn child(&self, name: &str) -> Result<Self, Error> {
        SessionKey::check("name", name)?;
        Ok(match &self.journal().backing {
            Some(Backing { store, key }) => Self::stored(
                Backing {
                    store: Arc::clone(store),
                    key: key.child(name),
                },
                self.0.always_redacted.clone(),
            ),
            None => self
                .0
                .children
                .lock()
                .entry(name.to_owned())
                .or_default()
                .clone(),
        })
    }

    /// Removes the session and its children for good.
    ///
    /// # Errors
    /// If a run has the session, or it cannot be written.
    pub async fn delete(&self) -> Result<(), Error> {
        let lock = self.lock().await?;
        let deleted = self.delete_records().await;
        lock.release().await;
        deleted
    }

    async fn delete_records(&self) -> Result<(), Error> {
        if let Some(Backing { store, key }) = &self.journal().backing {
            // Children first, so that a failure leaves none that nothing leads to.
            for session in store.list_children(key).await? {
                store.delete(&key.sibling(session.id)).await?;
            }
            store.delete(key).await?;
        }
        self.0.children.lock().clear();
        self.journal().clear();
        Ok(())
    }
}

pub(crate) fn decode_state<T: DeserializeOwned>(key: &str, value: &Value) -> Result<T, Error> {
    T::deserialize(value).map_err(|error| Error::middleware(&format!("the state `{key}`"), error))
}

pub(crate) fn encode_state(key: &str, value: impl Serialize) -> Result<Arc<Value>, Error> {
    let value = serde_json::to_value(value);
    value
        .map(Arc::new)
        .map_err(|error| Error::middleware(&format!("the state `{key}`"), error))
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("key", &self.key())
            .finish_non_exhaustive()
    }
}
