//! What the two databases have in common.

use foundry_runtime::store::{SessionKey, StoreError, StoredRecord};
use siphasher::sip::SipHasher24;

pub(crate) fn unavailable(reason: impl Into<String>) -> StoreError {
    StoreError::Unavailable {
        reason: reason.into(),
    }
}

/// The number that stands for a session's lock. Two releases must agree on it during a deploy.
pub(crate) fn lock_number(key: &SessionKey) -> u64 {
    SipHasher24::new().hash(format!("{}\0{}", key.owner(), key.id()).as_bytes())
}

/// A position as the database's signed integer. It saturates, since no log is that long.
pub(crate) fn column(position: u64) -> i64 {
    position.try_into().unwrap_or(i64::MAX)
}

/// The ids of `key`'s children are at least the first of these, and less than the second.
pub(crate) fn child_ids(key: &SessionKey) -> (String, String) {
    // A space follows the separator, U+001F.
    (key.child_prefix(), format!("{} ", key.id()))
}

/// The migrations that a database at `version` still needs, each with the version that it makes.
pub(crate) fn pending_migrations(
    all: &'static [&'static str],
    version: u32,
) -> Result<impl Iterator<Item = (u32, &'static str)>, StoreError> {
    let supported = all.len() as u32;
    if version > supported {
        return Err(StoreError::NewerVersion {
            found: version,
            supported,
        });
    }
    Ok((1..).zip(all.iter().copied()).skip(version as usize))
}

/// Gathers the rows of a session's outer join with its records.
pub(crate) struct Log {
    from: u64,
    next: u64,
    records: Vec<StoredRecord>,
}

impl Log {
    pub(crate) fn new(from: u64) -> Self {
        Self {
            from,
            next: 0,
            records: Vec::new(),
        }
    }

    pub(crate) fn push(&mut self, next: i64, position: Option<i64>, data: String) {
        self.next = next.cast_unsigned();
        self.records
            .extend(position.map(|at| StoredRecord::new(at.cast_unsigned(), data)));
    }

    /// If the log's last records are missing, this adds an empty one, which is reported as damaged.
    /// Without it the loss would look like a crash, and recorded calls would run again.
    pub(crate) fn finish(mut self) -> Vec<StoredRecord> {
        let last = self.records.last();
        let end = last.map_or(self.from, |last| last.position.saturating_add(1));
        if end < self.next {
            self.records.push(StoredRecord::new(end, String::new()));
        }
        self.records
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_gets_only_the_migrations_that_it_lacks() {
        let pending = |version| pending_migrations(&["a", "b"], version).map(Vec::from_iter);
        assert_eq!(pending(0), Ok(vec![(1, "a"), (2, "b")]));
        assert_eq!(pending(1), Ok(vec![(2, "b")]));
        assert_eq!(pending(2), Ok(vec![]));
    }
}
