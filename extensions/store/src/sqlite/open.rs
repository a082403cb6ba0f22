//! Creates, configures and migrates the file, however many processes do so at once.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use foundry_runtime::store::StoreError;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use super::SqliteStoreBuilder;
use super::database::{Database, failure};
use crate::sql::{pending_migrations, unavailable};

/// The schema's migrations, of which the first makes version 1. Append to them, and never edit one.
const MIGRATIONS: &[&str] = &[include_str!("migration-1.sql")];

/// SQLite counts the timeout in 32 bits of milliseconds.
const MAX_BUSY_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

pub(super) fn open(settings: &SqliteStoreBuilder) -> Result<Database, StoreError> {
    let named = |reason: String| format!("{}: {reason}", settings.path.display());
    let path = create(&settings.path).map_err(|error| unavailable(named(error.to_string())))?;
    let connection = connect(&path, settings).map_err(|error| match failure(error) {
        StoreError::Unavailable { reason } => unavailable(named(reason)),
        StoreError::Corrupt { reason } => StoreError::Corrupt {
            reason: named(reason),
        },
        other => other,
    })?;
    migrate(&connection)?;
    let mut lock_file = path.into_os_string();
    lock_file.push("-locks");
    Ok(Database {
        connection,
        lock_file: lock_file.into(),
    })
}

/// Returns the one path that every process knows the file by.
fn create(path: &Path) -> io::Result<PathBuf> {
    // Closing a file ends this process's locks on it, so no connection may open in between.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock().unwrap_or_else(PoisonError::into_inner);
    if !path.try_exists()? {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.append(true).create(true).open(path)?;
    }
    path.canonicalize()
}

fn connect(path: &Path, settings: &SqliteStoreBuilder) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(settings.busy_timeout.min(MAX_BUSY_TIMEOUT))?;
    // SQLite does not wait by itself when two connections switch a new file at once.
    let started = Instant::now();
    while let Err(error) = connection.pragma_update(None, "journal_mode", "wal") {
        let is_busy = error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
        if !is_busy || started.elapsed() >= settings.busy_timeout {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    connection.execute_batch(
        "PRAGMA synchronous = full; PRAGMA foreign_keys = on; PRAGMA secure_delete = on;
         PRAGMA journal_size_limit = 16777216;",
    )?;
    if let Some(bytes) = settings.max_bytes {
        let page: u32 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
        let pages = u32::try_from(bytes / u64::from(page)).unwrap_or(u32::MAX);
        connection.pragma_update(None, "max_page_count", pages.max(1))?;
    }
    Ok(connection)
}

fn version(connection: &Connection) -> rusqlite::Result<u32> {
    // A query, because the connection's own copy of the schema can lag behind another process.
    let has_tables = "SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'foundry_migrations'";
    if !connection.query_one(has_tables, [], |row| row.get::<_, bool>(0))? {
        return Ok(0);
    }
    let latest = "SELECT coalesce(max(version), 0) FROM foundry_migrations";
    connection.query_one(latest, [], |row| row.get(0))
}

fn migrate(connection: &Connection) -> Result<(), StoreError> {
    let pending = || pending_migrations(MIGRATIONS, version(connection).map_err(failure)?);
    if pending()?.next().is_none() {
        return Ok(());
    }
    let transaction =
        Transaction::new_unchecked(connection, TransactionBehavior::Immediate).map_err(failure)?;
    // Asked again, because another process may have been first.
    for (version, sql) in pending()? {
        let record = "INSERT INTO foundry_migrations (version) VALUES (?1)";
        transaction.execute_batch(sql).map_err(failure)?;
        transaction.execute(record, [version]).map_err(failure)?;
    }
    transaction.commit().map_err(failure)
}
