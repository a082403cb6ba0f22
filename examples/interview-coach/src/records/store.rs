//! The records' rows. Every query is limited to one owner's.

use foundry_runtime::ToolError;
use rusqlite::{OptionalExtension, Params, Transaction};

use super::record::Record;

const MAX_RECORD_BYTES: usize = 1 << 20;

/// The owner's records with their conversations' ids, newest first.
pub(super) fn all(
    database: &Transaction<'_>,
    owner: &str,
) -> Result<Vec<(String, Record)>, ToolError> {
    let query = "SELECT id, record, conversation FROM interviews WHERE owner = ? ORDER BY id DESC";
    let mut query = database.prepare(query)?;
    let rows = query.query_and_then([owner], |row| {
        Ok((row.get(2)?, decode((row.get(0)?, row.get(1)?))?))
    })?;
    rows.collect()
}

pub(super) fn by_id(
    database: &Transaction<'_>,
    owner: &str,
    id: i64,
) -> Result<Option<Record>, ToolError> {
    let query = "SELECT id, record FROM interviews WHERE owner = ? AND id = ?";
    find(database, query, (owner, id))
}

pub(super) fn of_conversation(
    database: &Transaction<'_>,
    owner: &str,
    conversation: &str,
) -> Result<Option<Record>, ToolError> {
    let query = "SELECT id, record FROM interviews WHERE owner = ? AND conversation = ?";
    find(database, query, (owner, conversation))
}

/// The conversation's record, which is created if there is none.
pub(super) fn open(
    database: &Transaction<'_>,
    owner: &str,
    conversation: &str,
) -> Result<Record, ToolError> {
    if let Some(record) = of_conversation(database, owner, conversation)? {
        return Ok(record);
    }
    let mut record = Record::default();
    let insert = "INSERT INTO interviews (owner, conversation, record) VALUES (?, ?, ?)";
    database.execute(
        insert,
        (owner, conversation, serde_json::to_string(&record)?),
    )?;
    record.id = database.last_insert_rowid();
    Ok(record)
}

pub(super) fn save(database: &Transaction<'_>, record: &Record) -> Result<(), ToolError> {
    let text = serde_json::to_string(record)?;
    if text.len() > MAX_RECORD_BYTES {
        return Err(
            ToolError::new("The record would be over 1 MiB.").with_suggestion("Write less.")
        );
    }
    let update = "UPDATE interviews SET record = ? WHERE id = ?";
    database.execute(update, (text, record.id))?;
    Ok(())
}

fn find(
    database: &Transaction<'_>,
    query: &str,
    key: impl Params,
) -> Result<Option<Record>, ToolError> {
    let row = database.query_row(query, key, |row| row.try_into());
    row.optional()?.map(decode).transpose()
}

fn decode((id, text): (i64, String)) -> Result<Record, ToolError> {
    let mut record: Record = serde_json::from_str(&text)?;
    record.id = id;
    Ok(record)
}
