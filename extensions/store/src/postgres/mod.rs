//! Sessions in a PostgreSQL database.

mod address;
mod locks;
mod migrate;
mod server;

use std::fmt;
use std::time::Duration;

use foundry_runtime::BoxFuture;
use foundry_runtime::store::{SessionInfo, SessionKey, Store, StoreError, StoreLock, StoredRecord};
use tokio_postgres::Row;

use self::locks::Locks;
use self::server::{Server, Value, failure};
use crate::sql::{Log, child_ids, column};

macro_rules! values {
    ($($value:expr),*) => { vec![$(Box::new($value.to_owned()) as Value),*] };
}

// Each change is one statement, so it is whole however its caller ends.
const CREATE: &str = "
    WITH created AS (
        INSERT INTO foundry_sessions (owner, id, next_position, updated_at)
        VALUES ($1, $2, 1, now()) ON CONFLICT DO NOTHING RETURNING number)
    INSERT INTO foundry_records (session, position, data)
    SELECT number, $3, $4 FROM created RETURNING position";
const APPEND: &str = "
    WITH advanced AS (
        UPDATE foundry_sessions SET next_position = next_position + 1, updated_at = now()
        WHERE owner = $1 AND id = $2 AND next_position = $3 RETURNING number)
    INSERT INTO foundry_records (session, position, data)
    SELECT number, $3, $4 FROM advanced RETURNING position";
const PRUNE: &str = "
    WITH advanced AS (
        UPDATE foundry_sessions SET next_position = next_position + 1, updated_at = now()
        WHERE owner = $1 AND id = $2 AND next_position = $3 RETURNING number),
    pruned AS (DELETE FROM foundry_records USING advanced WHERE session = number)
    INSERT INTO foundry_records (session, position, data)
    SELECT number, $3, $4 FROM advanced RETURNING position";
const DELETE: &str = "DELETE FROM foundry_sessions WHERE owner = $1 AND id = $2";
const READ: &str = "
    SELECT next_position, position, data FROM foundry_sessions
    LEFT JOIN foundry_records ON session = number AND position >= $3
    WHERE owner = $1 AND id = $2 ORDER BY position";
const LIST: &str = "SELECT id, updated_at FROM foundry_sessions WHERE owner = $1";
const CHILDREN: &str = "
    SELECT id, updated_at FROM foundry_sessions WHERE owner = $1 AND id >= $2 AND id < $3";

/// A [`Store`] in PostgreSQL, which processes on any number of machines can share.
///
/// Clones share a pool of connections, and one more that holds all their locks. Those are advisory
/// locks, so a pooler between the store and the server must be in session mode.
///
/// ```no_run
/// use foundry_runtime::Sessions;
/// use foundry_store::PostgresStore;
///
/// # #[tokio::main] async fn main() -> Result<(), foundry_runtime::Error> {
/// let sessions = Sessions::new(PostgresStore::connect("postgres://app@localhost/app").await?);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct PostgresStore {
    server: Server,
    locks: Locks,
}

/// The settings of a [`PostgresStore`].
#[derive(Clone)]
#[must_use]
pub struct PostgresStoreBuilder {
    url: String,
    schema: Option<String>,
    max_connections: usize,
    timeout: Duration,
    root_certificates: Option<Vec<u8>>,
}

impl PostgresStore {
    /// Connects to `url` with the default settings.
    ///
    /// # Errors
    /// As [`PostgresStoreBuilder::connect`].
    pub async fn connect(url: impl Into<String>) -> Result<Self, StoreError> {
        Self::builder(url).connect().await
    }

    /// Settings for the database at `url`, such as `postgres://user:password@host/database`.
    ///
    /// A server on another machine must offer TLS, unless the URL says `sslmode=disable`. One on
    /// this machine is asked for it by `sslmode=require`, `verify-ca` or `verify-full`. Under each
    /// of them the certificate and its host name are checked, against the system's roots or the
    /// file that `sslrootcert` names.
    pub fn builder(url: impl Into<String>) -> PostgresStoreBuilder {
        PostgresStoreBuilder {
            url: url.into(),
            schema: None,
            max_connections: 8,
            timeout: Duration::from_secs(30),
            root_certificates: None,
        }
    }

    async fn add(
        &self,
        sql: &'static str,
        key: &SessionKey,
        position: u64,
        data: &str,
    ) -> Result<(), StoreError> {
        let sql = if position == 0 { CREATE } else { sql };
        let (owner, id, position) = (key.owner(), key.id(), column(position));
        let added = self
            .server
            .query(sql, values![owner, id, position, data])
            .await?;
        added.first().map(drop).ok_or(StoreError::Conflict)
    }
}

impl PostgresStoreBuilder {
    /// Keeps the tables in this schema, which is created if it is missing. Without it they are in
    /// the role's default schema.
    pub fn schema(mut self, name: impl Into<String>) -> Self {
        self.schema = Some(name.into());
        self
    }

    /// The size of the pool (8). The locks take one more connection.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.max_connections = count.max(1);
        self
    }

    /// How long to wait for a connection, and then for a statement (30 s each).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Requires TLS, and trusts only the certificates in this PEM text.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificates = Some(pem.into());
        self
    }

    /// Connects and brings the tables up to date. The store works while this tokio runtime lives.
    ///
    /// # Errors
    /// If the settings are wrong, the server cannot be reached, or a later release has migrated the
    /// database. No error holds the password.
    pub async fn connect(self) -> Result<PostgresStore, StoreError> {
        let server = Server::new(&self)?;
        let tables = migrate::migrate(&server, self.schema.as_deref()).await?;
        let locks = Locks::start(server.clone(), tables);
        Ok(PostgresStore { server, locks })
    }
}

fn session_infos(rows: &[Row]) -> Result<Vec<SessionInfo>, StoreError> {
    let info = |row: &Row| Ok(SessionInfo::new(row.try_get(0)?, row.try_get(1)?));
    let infos: Result<_, _> = rows.iter().map(info).collect();
    infos.map_err(failure)
}

impl Store for PostgresStore {
    fn append<'a>(
        &'a self,
        key: &'a SessionKey,
        position: u64,
        data: &'a str,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(self.add(APPEND, key, position, data))
    }

    fn read<'a>(
        &'a self,
        key: &'a SessionKey,
        from: u64,
    ) -> BoxFuture<'a, Result<Vec<StoredRecord>, StoreError>> {
        Box::pin(async move {
            let (owner, id, first) = (key.owner(), key.id(), column(from));
            let mut log = Log::new(from);
            for row in self.server.query(READ, values![owner, id, first]).await? {
                let next = row.try_get(0).map_err(failure)?;
                let position = row.try_get(1).map_err(failure)?;
                // What is no longer text fails its checksum, and the records before it stay readable.
                log.push(next, position, row.try_get(2).unwrap_or_default());
            }
            Ok(log.finish())
        })
    }

    fn prune<'a>(
        &'a self,
        key: &'a SessionKey,
        position: u64,
        snapshot: &'a str,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(self.add(PRUNE, key, position, snapshot))
    }

    fn list<'a>(&'a self, owner: &'a str) -> BoxFuture<'a, Result<Vec<SessionInfo>, StoreError>> {
        Box::pin(async move { session_infos(&self.server.query(LIST, values![owner]).await?) })
    }

    fn list_children<'a>(
        &'a self,
        key: &'a SessionKey,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>, StoreError>> {
        Box::pin(async move {
            let (owner, (first, end)) = (key.owner(), child_ids(key));
            session_infos(
                &self
                    .server
                    .query(CHILDREN, values![owner, first, end])
                    .await?,
            )
        })
    }

    fn delete<'a>(&'a self, key: &'a SessionKey) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move {
            let (owner, id) = (key.owner(), key.id());
            self.server
                .query(DELETE, values![owner, id])
                .await
                .map(drop)
        })
    }

    fn lock<'a>(
        &'a self,
        key: &'a SessionKey,
    ) -> BoxFuture<'a, Result<Box<dyn StoreLock>, StoreError>> {
        Box::pin(self.locks.take(key))
    }
}

// Neither shows the URL, which can hold a password.
impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").finish_non_exhaustive()
    }
}

impl fmt::Debug for PostgresStoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStoreBuilder")
            .field("schema", &self.schema)
            .field("max_connections", &self.max_connections)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
