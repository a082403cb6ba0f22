//! Keeps a session's state in step with its log.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, MutexGuard};
use std::time::{SystemTime, UNIX_EPOCH};

use super::codec::Codec;
use super::record::{Record, Timestamp};
use super::state::State;
use crate::Error;
use crate::store::{SessionKey, Store, StoreError, StoredRecord};
use crate::sync::Mutex;

pub(crate) fn now() -> Timestamp {
    let elapsed = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    elapsed.as_micros().try_into().unwrap_or(u64::MAX)
}

/// 128 random bits, as text.
pub(crate) fn nonce() -> String {
    let keys = RandomState::new();
    format!("{:016x}{:016x}", keys.hash_one(0), keys.hash_one(1))
}

#[derive(Clone)]
pub(super) struct Backing {
    pub(super) store: Arc<dyn Store>,
    pub(super) key: SessionKey,
}

#[derive(Default)]
pub(crate) struct Journal {
    pub(super) backing: Option<Backing>,
    /// Held across a write, so that the state changes in the log's order.
    cursor: tokio::sync::Mutex<Cursor>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct Cursor {
    next: u64,
    /// Of the last record read. It shows a session that was deleted and made again.
    fingerprint: u64,
    codec: Codec,
}

fn fingerprint(data: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    // The start of a record holds its time.
    data.as_bytes()[..data.len().min(64)].hash(&mut hasher);
    hasher.finish()
}

impl Cursor {
    /// Reads the next record. A log starts at 0, or with a snapshot.
    pub(super) fn read(
        &mut self,
        stored: &StoredRecord,
    ) -> Result<(Timestamp, Record), StoreError> {
        let (at, record) = self.codec.decode(stored.position, &stored.data)?;
        if stored.position != self.next && !matches!(record, Record::Snapshot(_)) {
            return Err(StoreError::Damaged {
                position: self.next,
                reason: "it is missing".into(),
            });
        }
        Ok((at, record))
    }

    pub(super) fn advance(&mut self, position: u64, data: &str) {
        (self.next, self.fingerprint) = (position.saturating_add(1), fingerprint(data));
    }

    pub(super) fn fold(
        &mut self,
        state: &mut State,
        records: &[StoredRecord],
    ) -> Result<(), StoreError> {
        for stored in records {
            let (at, record) = self.read(stored)?;
            apply(state, stored.position, at, record)?;
            self.advance(stored.position, &stored.data);
        }
        Ok(())
    }
}

fn apply(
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

impl Journal {
    pub(super) fn new(backing: Option<Backing>) -> Self {
        Self {
            backing,
            ..Self::default()
        }
    }

    /// The state as of the last read or write.
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Reads what other writers have added.
    pub(crate) async fn refresh(&self) -> Result<(), StoreError> {
        match &self.backing {
            Some(backing) => self.catch_up(backing, &mut *self.cursor.lock().await).await,
            None => Ok(()),
        }
    }

    async fn catch_up(&self, backing: &Backing, cursor: &mut Cursor) -> Result<(), StoreError> {
        let Backing { store, key } = backing;
        if let Some(last) = cursor.next.checked_sub(1)
            && let [known, new @ ..] = store.read(key, last).await?.as_slice()
            && (known.position, fingerprint(&known.data)) == (last, cursor.fingerprint)
        {
            let folded = cursor.fold(&mut self.state(), new);
            if folded.is_err() {
                // A record that failed half-way has left the state unfit to build on.
                *cursor = Cursor::default();
            }
            return folded;
        }
        let (mut fresh, mut state) = (Cursor::default(), State::default());
        fresh.fold(&mut state, &store.read(key, 0).await?)?;
        (*cursor, *self.state()) = (fresh, state);
        Ok(())
    }

    /// Adds `record`, if `prepare` returns true for the state that it will follow. `prepare` may
    /// fill the record in, and runs again whenever another writer gets there first.
    pub(crate) async fn append(
        &self,
        mut record: Record,
        mut prepare: impl FnMut(&State, &mut Record) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let cursor = &mut *self.cursor.lock().await;
        loop {
            if !prepare(&self.state(), &mut record)? {
                return Ok(());
            }
            let (position, at) = (cursor.next, now());
            let Some(backing @ Backing { store, key }) = &self.backing else {
                cursor.next += 1;
                return Ok(apply(&mut self.state(), position, at, record)?);
            };
            let data = cursor.codec.encode(position, at, &record)?;
            let written = match record {
                Record::Snapshot(_) => store.prune(key, position, &data).await,
                _ => store.append(key, position, &data).await,
            };
            match written {
                Ok(()) => {
                    cursor.codec.remember(position, &data, &record);
                    cursor.advance(position, &data);
                    return Ok(apply(&mut self.state(), position, at, record)?);
                }
                Err(StoreError::Conflict) => {
                    self.catch_up(backing, cursor).await?;
                    if cursor.next <= position {
                        return Err(StoreError::Conflict.into());
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub(super) fn clear(&self) {
        *self.state() = State::default();
    }
}
