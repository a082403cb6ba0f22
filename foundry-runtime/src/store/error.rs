use serde::{Deserialize, Serialize};

/// A session could not be read or written. What was stored before is untouched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StoreError {
    /// Another writer has the session.
    #[error("the session is in use by another run; try again when that has ended")]
    Conflict,
    /// The store cannot be reached or opened.
    #[error("the session store is unavailable: {reason}")]
    Unavailable {
        /// What the database said.
        reason: String,
    },
    /// The store was given settings that cannot work.
    #[error("the session store's settings are wrong: {reason}")]
    Settings {
        /// Which setting, and what it should be.
        reason: String,
    },
    /// The database's own files are damaged, or are not a database.
    #[error("the session store is corrupt: {reason}")]
    Corrupt {
        /// What the database said.
        reason: String,
    },
    /// The store has no room.
    #[error("the session store is full: {reason}")]
    Full {
        /// What the database said.
        reason: String,
    },
    /// A record is not what was written.
    #[error("record {position} of the session is damaged: {reason}")]
    Damaged {
        /// The record's place in the log.
        position: u64,
        /// What is wrong with it.
        reason: String,
    },
    /// A later release wrote the record, or the database's schema.
    #[error(
        "the stored format is version {found}, and this program reads up to {supported}; upgrade it"
    )]
    NewerVersion {
        /// The stored version.
        found: u32,
        /// The newest that this release reads.
        supported: u32,
    },
    /// A record is past the limit of size or nesting.
    #[error("the record cannot be stored: {reason}")]
    TooLarge {
        /// Which limit.
        reason: String,
    },
    /// An owner or id is empty, too long, or has a control character.
    #[error("a session's {part} must be 1 to 256 bytes, without control characters")]
    InvalidKey {
        /// Which of the two.
        part: String,
    },
    /// The session has no such checkpoint.
    #[error("the session has no checkpoint {position}")]
    NoCheckpoint {
        /// The position that was asked for.
        position: u64,
    },
    /// A fork's id is taken.
    #[error("the session `{id}` already exists")]
    Exists {
        /// The id.
        id: String,
    },
}
