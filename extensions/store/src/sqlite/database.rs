//! The statements.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foundry_runtime::store::{SessionInfo, SessionKey, StoreError, StoredRecord};
use rusqlite::{
    Connection, ErrorCode, OptionalExtension as _, Params, Row, Transaction, TransactionBehavior,
    params,
};

use crate::sql::{Log, child_ids, column};

const CREATE: &str = "
    INSERT INTO foundry_sessions (owner, id, next_position, updated_at) VALUES (?1, ?2, ?3 + 1, ?4)
    ON CONFLICT DO NOTHING RETURNING number";
const ADVANCE: &str = "
    UPDATE foundry_sessions SET next_position = ?3 + 1, updated_at = ?4
    WHERE owner = ?1 AND id = ?2 AND next_position = ?3 RETURNING number";
const INSERT: &str = "INSERT INTO foundry_records (session, position, data) VALUES (?1, ?2, ?3)";
const PRUNE: &str = "DELETE FROM foundry_records WHERE session = ?1";
const DELETE: &str = "DELETE FROM foundry_sessions WHERE owner = ?1 AND id = ?2";
const READ: &str = "
    SELECT next_position, position, data FROM foundry_sessions
    LEFT JOIN foundry_records ON session = number AND position >= ?3
    WHERE owner = ?1 AND id = ?2 ORDER BY position";
const LIST: &str = "SELECT id, updated_at FROM foundry_sessions WHERE owner = ?1";
const CHILDREN: &str = "
    SELECT id, updated_at FROM foundry_sessions WHERE owner = ?1 AND id >= ?2 AND id < ?3";

pub(super) struct Database {
    pub(super) connection: Connection,
    pub(super) lock_file: PathBuf,
}

pub(super) enum Write {
    Add {
        key: SessionKey,
        position: u64,
        data: String,
        prune: bool,
    },
    Delete(SessionKey),
}

pub(super) fn failure(error: rusqlite::Error) -> StoreError {
    let reason = error.to_string();
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => StoreError::Full { reason },
        Some(ErrorCode::TooBig) => StoreError::TooLarge { reason },
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            StoreError::Corrupt { reason }
        }
        _ => StoreError::Unavailable { reason },
    }
}

impl Database {
    /// Commits `writes` together, and returns the outcome of each.
    pub(super) fn write(&self, writes: &[Write]) -> Vec<Result<(), StoreError>> {
        if writes.is_empty() {
            return Vec::new();
        }
        let begun = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate);
        let transaction = match begun {
            Ok(transaction) => transaction,
            Err(error) => return vec![Err(failure(error)); writes.len()],
        };
        let applied: Result<Vec<_>, _> = writes.iter().map(|write| self.apply(write)).collect();
        match applied.and_then(|outcomes| transaction.commit().map(|()| outcomes)) {
            Ok(outcomes) => outcomes,
            Err(error) if writes.len() == 1 => vec![Err(failure(error))],
            // One write that does not fit must not fail the others.
            Err(_) => writes.chunks(1).flat_map(|one| self.write(one)).collect(),
        }
    }

    /// Applies one write. The outer error fails the whole transaction, and the inner one refuses
    /// only this write, which has changed nothing.
    fn apply(&self, write: &Write) -> rusqlite::Result<Result<(), StoreError>> {
        match write {
            Write::Delete(key) => self.execute(DELETE, [key.owner(), key.id()])?,
            Write::Add {
                key,
                position,
                data,
                prune,
            } => {
                let position = column(*position);
                let Some(session) = self.advance(key, position)? else {
                    return Ok(Err(StoreError::Conflict));
                };
                if *prune {
                    self.execute(PRUNE, [session])?;
                }
                self.execute(INSERT, params![session, position, data])?;
            }
        }
        Ok(Ok(()))
    }

    /// Moves the session past `position` if that is its next, and returns its number.
    fn advance(&self, key: &SessionKey, position: i64) -> rusqlite::Result<Option<i64>> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let now = i64::try_from(now.unwrap_or_default().as_micros()).unwrap_or(i64::MAX);
        let sql = if position == 0 { CREATE } else { ADVANCE };
        let values = params![key.owner(), key.id(), position, now];
        let mut statement = self.connection.prepare_cached(sql)?;
        statement.query_one(values, |row| row.get(0)).optional()
    }

    fn execute(&self, sql: &str, values: impl Params) -> rusqlite::Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        statement.execute(values).map(drop)
    }

    fn query<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let mut statement = self.connection.prepare_cached(sql).map_err(failure)?;
        let rows = statement.query_map(values, read).map_err(failure)?;
        rows.collect::<Result<_, _>>().map_err(failure)
    }

    pub(super) fn read(
        &self,
        key: &SessionKey,
        from: u64,
    ) -> Result<Vec<StoredRecord>, StoreError> {
        let mut log = Log::new(from);
        self.query(READ, params![key.owner(), key.id(), column(from)], |row| {
            // What is no longer text fails its checksum, and the records before it stay readable.
            let data = String::from_utf8_lossy(row.get_ref(2)?.as_bytes().unwrap_or_default());
            log.push(row.get(0)?, row.get(1)?, data.into_owned());
            Ok(())
        })?;
        Ok(log.finish())
    }

    pub(super) fn list(&self, owner: &str) -> Result<Vec<SessionInfo>, StoreError> {
        self.query(LIST, [owner], session_info)
    }

    pub(super) fn children(&self, key: &SessionKey) -> Result<Vec<SessionInfo>, StoreError> {
        let (first, end) = child_ids(key);
        self.query(CHILDREN, [key.owner(), &first, &end], session_info)
    }
}

fn session_info(row: &Row<'_>) -> rusqlite::Result<SessionInfo> {
    let age = Duration::from_micros(row.get::<_, i64>(1)?.try_into().unwrap_or(0));
    let updated_at = UNIX_EPOCH.checked_add(age).unwrap_or(UNIX_EPOCH);
    Ok(SessionInfo::new(row.get(0)?, updated_at))
}
