//! A place in a log, with what it takes to read on from there.

use super::codec::{Codec, Encoded};
use super::record::{Record, Timestamp};
use super::seal;
use super::state::State;
use crate::store::{StoreError, StoredRecord};

#[derive(Default)]
pub(super) struct Cursor {
    pub(super) next: u64,
    /// Of the last record. It shows a session that was deleted and made again.
    pub(super) checksum: Option<u32>,
    pub(super) codec: Codec,
    /// The size of the records that it has passed.
    pub(super) bytes: usize,
}

impl Cursor {
    /// Reads the next record. A log starts at 0, or with a snapshot.
    pub(super) fn read(
        &mut self,
        stored: &StoredRecord,
    ) -> Result<(Timestamp, Record), StoreError> {
        let decoded = self.codec.decode(stored.position, &stored.data);
        let stands_alone = matches!(
            decoded,
            Ok((_, Record::Snapshot(_))) | Err(StoreError::NewerVersion { .. })
        );
        // What cannot be read at the start of a log may have been a snapshot.
        let may_be_first = self.next == 0 && decoded.is_err();
        if stored.position != self.next && !stands_alone && !may_be_first {
            return Err(StoreError::Damaged {
                position: self.next,
                reason: "it is missing".into(),
            });
        }
        let decoded = decoded?;
        self.advance(stored.position, &stored.data);
        Ok(decoded)
    }

    /// Moves past a record that was just written.
    pub(super) fn wrote(&mut self, encoded: Encoded) {
        self.advance(self.next, &encoded.data);
        self.codec.remember(encoded);
    }

    fn advance(&mut self, position: u64, data: &str) {
        (self.next, self.checksum) = (position.saturating_add(1), seal::checksum(data));
        self.bytes = self.bytes.saturating_add(data.len());
    }

    pub(super) fn fold(
        &mut self,
        state: &mut State,
        records: &[StoredRecord],
    ) -> Result<(), StoreError> {
        for stored in records {
            let (at, record) = self.read(stored)?;
            apply(state, stored.position, at, record)?;
        }
        Ok(())
    }
}

pub(super) fn apply(
    state: &mut State,
    position: u64,
    at: Timestamp,
    record: Record,
) -> Result<(), StoreError> {
    let applied = state.apply(position, at, record);
    applied.map_err(|reason| StoreError::Damaged {
        position,
        reason: reason.0.to_owned(),
    })
}
