//! Sessions in one SQLite file.

mod database;
mod locks;
mod open;
mod worker;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use foundry_runtime::BoxFuture;
use foundry_runtime::store::{SessionInfo, SessionKey, Store, StoreError, StoreLock, StoredRecord};

use self::database::Write;
use self::worker::Worker;

/// A [`Store`] in one SQLite file, which any number of processes on one machine can share.
///
/// A write returns once it is on the disk. The work happens on a thread of the store's own, which
/// clones share. The file must be on a local disk.
///
/// ```
/// use foundry_runtime::Sessions;
/// use foundry_store::SqliteStore;
///
/// # #[tokio::main] async fn main() -> Result<(), foundry_runtime::Error> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("sessions.db");
/// let sessions = Sessions::new(SqliteStore::open(path).await?);
/// let session = sessions.open("ada", "support-1")?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SqliteStore {
    path: PathBuf,
    worker: Worker,
}

/// The settings of a [`SqliteStore`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SqliteStoreBuilder {
    path: PathBuf,
    busy_timeout: Duration,
    max_bytes: Option<u64>,
}

impl SqliteStore {
    /// Opens the file at `path` with the default settings.
    ///
    /// # Errors
    /// As [`SqliteStoreBuilder::open`].
    pub async fn open(path: impl Into<PathBuf>) -> Result<Self, StoreError> {
        Self::builder(path).open().await
    }

    /// Settings for the file at `path`.
    pub fn builder(path: impl Into<PathBuf>) -> SqliteStoreBuilder {
        SqliteStoreBuilder {
            path: path.into(),
            busy_timeout: Duration::from_secs(30),
            max_bytes: None,
        }
    }

    fn add(
        &self,
        key: &SessionKey,
        position: u64,
        data: &str,
        prune: bool,
    ) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(self.worker.write(Write::Add {
            key: key.clone(),
            position,
            data: data.to_owned(),
            prune,
        }))
    }
}

impl SqliteStoreBuilder {
    /// How long to wait while another process writes (30 s).
    pub fn busy_timeout(mut self, timeout: Duration) -> Self {
        self.busy_timeout = timeout;
        self
    }

    /// Refuses, with [`StoreError::Full`], a write that would grow the database past this size.
    pub fn max_bytes(mut self, bytes: u64) -> Self {
        self.max_bytes = Some(bytes);
        self
    }

    /// Opens the file and brings its tables up to date. A missing file is created, with its folders,
    /// and on Unix only its owner can read it.
    ///
    /// # Errors
    /// If the file cannot be opened, is not a database, or was migrated by a later release.
    pub async fn open(self) -> Result<SqliteStore, StoreError> {
        let path = self.path.clone();
        let worker = Worker::start(self).await?;
        Ok(SqliteStore { path, worker })
    }
}

impl Store for SqliteStore {
    fn append<'a>(
        &'a self,
        key: &'a SessionKey,
        position: u64,
        data: &'a str,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        self.add(key, position, data, false)
    }

    fn read<'a>(
        &'a self,
        key: &'a SessionKey,
        from: u64,
    ) -> BoxFuture<'a, Result<Vec<StoredRecord>, StoreError>> {
        let key = key.clone();
        Box::pin(self.worker.call(move |database| database.read(&key, from)))
    }

    fn prune<'a>(
        &'a self,
        key: &'a SessionKey,
        position: u64,
        snapshot: &'a str,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        self.add(key, position, snapshot, true)
    }

    fn list<'a>(&'a self, owner: &'a str) -> BoxFuture<'a, Result<Vec<SessionInfo>, StoreError>> {
        let owner = owner.to_owned();
        Box::pin(self.worker.call(move |database| database.list(&owner)))
    }

    fn list_children<'a>(
        &'a self,
        key: &'a SessionKey,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>, StoreError>> {
        let key = key.clone();
        Box::pin(self.worker.call(move |database| database.children(&key)))
    }

    fn delete<'a>(&'a self, key: &'a SessionKey) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(self.worker.write(Write::Delete(key.clone())))
    }

    fn lock<'a>(
        &'a self,
        key: &'a SessionKey,
    ) -> BoxFuture<'a, Result<Box<dyn StoreLock>, StoreError>> {
        let (key, worker) = (key.clone(), self.worker.clone());
        Box::pin(self.worker.call(move |database| {
            let held = Some(locks::take(&database.lock_file, &key)?);
            Ok(Box::new(Lock { held, worker }) as Box<dyn StoreLock>)
        }))
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

/// A session's lock. Its release goes through the worker's queue, so that it follows any write that
/// its holder gave up waiting for.
struct Lock {
    held: Option<locks::Held>,
    worker: Worker,
}

impl StoreLock for Lock {
    fn release(self: Box<Self>) -> BoxFuture<'static, ()> {
        let worker = self.worker.clone();
        drop(self);
        // Without a worker the lock has ended already.
        Box::pin(async move { worker.call(|_| Ok(())).await.unwrap_or(()) })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let held = self.held.take();
        self.worker.post(move |_| drop(held));
    }
}
