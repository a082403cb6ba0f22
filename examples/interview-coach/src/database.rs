//! The SQLite file of interview records and uploads.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use foundry_runtime::ToolError;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use crate::Error;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS interviews (
        id INTEGER PRIMARY KEY,
        owner TEXT NOT NULL,
        conversation TEXT NOT NULL,
        record TEXT NOT NULL,
        UNIQUE (owner, conversation)
    );
    CREATE TABLE IF NOT EXISTS applied_calls (
        interview INTEGER NOT NULL,
        key TEXT NOT NULL,
        PRIMARY KEY (interview, key)
    );
    CREATE TABLE IF NOT EXISTS uploads (
        owner TEXT NOT NULL,
        name TEXT NOT NULL,
        content BLOB NOT NULL,
        PRIMARY KEY (owner, name)
    );
    CREATE TABLE IF NOT EXISTS upload_texts (
        owner TEXT NOT NULL,
        name TEXT NOT NULL,
        text TEXT NOT NULL,
        PRIMARY KEY (owner, name)
    );
    CREATE TABLE IF NOT EXISTS answer_origins (
        interview INTEGER NOT NULL,
        position INTEGER NOT NULL,
        replies INTEGER NOT NULL,
        message INTEGER NOT NULL,
        first_sent INTEGER NOT NULL,
        PRIMARY KEY (interview, position)
    );
";

#[derive(Clone, Debug)]
pub(crate) struct Database(Arc<Mutex<Connection>>);

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let open = || {
            let connection = Connection::open(path)?;
            connection.execute_batch(SCHEMA)?;
            Ok(Self(Arc::new(Mutex::new(connection))))
        };
        open().map_err(|cause| Error::Database {
            path: path.into(),
            cause,
        })
    }

    /// Does `work` off the executor, whole or not at all.
    pub(crate) async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let working = self.with_connection(|connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let outcome = work(&transaction)?;
            transaction.commit()?;
            Ok(outcome)
        });
        working.await
    }

    /// Empties the write-ahead log, which still holds what has been deleted.
    pub(crate) async fn empty_log(&self) -> Result<(), ToolError> {
        let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
        self.with_connection(|connection| Ok(connection.execute_batch(checkpoint)?))
            .await
    }

    async fn with_connection<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let connection = self.0.clone();
        let locked = move || work(&mut connection.lock().unwrap_or_else(PoisonError::into_inner));
        tokio::task::spawn_blocking(locked).await?
    }
}
