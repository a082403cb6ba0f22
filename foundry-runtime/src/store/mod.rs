//! The [`Store`] seam: an append-only log for each session.

mod error;
mod key;
mod memory;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

pub use error::StoreError;
pub use key::SessionKey;
pub use memory::MemoryStore;

use crate::future::BoxFuture;

/// Keeps sessions, each as a log of records that mean nothing to the store.
///
/// A session's positions count up from 0 without gaps. After a prune they start at the snapshot.
/// A record is text without U+0000, of up to 256 MiB. It carries its own checksum, so a store
/// returns a damaged one as it finds it. Any method's future may be dropped at any time: the change
/// then happens whole or not at all.
pub trait Store: Send + Sync + 'static {
    /// Durably adds a record at `position`, creating the session if that is 0.
    ///
    /// # Errors
    /// [`StoreError::Conflict`] unless `position` is the session's next.
    fn append<'a>(
        &'a self,
        key: &'a SessionKey,
        position: u64,
        data: &'a str,
    ) -> BoxFuture<'a, Result<(), StoreError>>;

    /// The records at and after `from`, in order. An unknown session has none.
    fn read<'a>(
        &'a self,
        key: &'a SessionKey,
        from: u64,
    ) -> BoxFuture<'a, Result<Vec<StoredRecord>, StoreError>>;

    /// Appends `snapshot` and removes every record before it, as one change.
    ///
    /// # Errors
    /// [`StoreError::Conflict`] unless `position` is the session's next.
    fn prune<'a>(
        &'a self,
        key: &'a SessionKey,
        position: u64,
        snapshot: &'a str,
    ) -> BoxFuture<'a, Result<(), StoreError>>;

    /// The sessions of `owner`, in any order.
    fn list<'a>(&'a self, owner: &'a str) -> BoxFuture<'a, Result<Vec<SessionInfo>, StoreError>>;

    /// The sessions of `key`'s owner whose ids start with its [`child_prefix`], in any order.
    ///
    /// As provided, this filters [`list`](Self::list). A store with an index can do better.
    ///
    /// [`child_prefix`]: SessionKey::child_prefix
    fn list_children<'a>(
        &'a self,
        key: &'a SessionKey,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>, StoreError>> {
        Box::pin(async move {
            let (mut sessions, prefix) = (self.list(key.owner()).await?, key.child_prefix());
            sessions.retain(|session| session.id.starts_with(&prefix));
            Ok(sessions)
        })
    }

    /// Removes a session, if it exists, and no other.
    fn delete<'a>(&'a self, key: &'a SessionKey) -> BoxFuture<'a, Result<(), StoreError>>;

    /// Takes the lock on `key`, which need not be a session yet, without waiting.
    ///
    /// The lock excludes only other locks, in any process. It ends when it is released or dropped,
    /// and when its process dies.
    ///
    /// # Errors
    /// [`StoreError::Conflict`] if it is held.
    fn lock<'a>(
        &'a self,
        key: &'a SessionKey,
    ) -> BoxFuture<'a, Result<Box<dyn StoreLock>, StoreError>>;
}

/// A held [`Store::lock`].
pub trait StoreLock: Send + Sync + 'static {
    /// Ends the lock, and returns once another caller can take it.
    fn release(self: Box<Self>) -> BoxFuture<'static, ()>;
}

/// One record of a session's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredRecord {
    /// Its place in the log.
    pub position: u64,
    /// What was appended.
    pub data: String,
}

impl StoredRecord {
    /// A record that a store has read.
    pub fn new(position: u64, data: String) -> Self {
        Self { position, data }
    }
}

/// One line of a list of sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionInfo {
    /// The session's id.
    pub id: String,
    /// When its last record was added.
    pub updated_at: SystemTime,
}

impl SessionInfo {
    /// A session that a store has found.
    pub fn new(id: String, updated_at: SystemTime) -> Self {
        Self { id, updated_at }
    }
}

impl fmt::Debug for dyn Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Store")
    }
}

impl<S: Store + ?Sized> Store for Arc<S> {
    fn append<'a>(
        &'a self,
        key: &'a SessionKey,
        position: u64,
        data: &'a str,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        (**self).append(key, position, data)
    }

    fn read<'a>(
        &'a self,
        key: &'a SessionKey,
        from: u64,
    ) -> BoxFuture<'a, Result<Vec<StoredRecord>, StoreError>> {
        (**self).read(key, from)
    }

    fn prune<'a>(
        &'a self,
        key: &'a SessionKey,
        position: u64,
        snapshot: &'a str,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        (**self).prune(key, position, snapshot)
    }

    fn list<'a>(&'a self, owner: &'a str) -> BoxFuture<'a, Result<Vec<SessionInfo>, StoreError>> {
        (**self).list(owner)
    }

    fn list_children<'a>(
        &'a self,
        key: &'a SessionKey,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>, StoreError>> {
        (**self).list_children(key)
    }

    fn delete<'a>(&'a self, key: &'a SessionKey) -> BoxFuture<'a, Result<(), StoreError>> {
        (**self).delete(key)
    }

    fn lock<'a>(
        &'a self,
        key: &'a SessionKey,
    ) -> BoxFuture<'a, Result<Box<dyn StoreLock>, StoreError>> {
        (**self).lock(key)
    }
}
