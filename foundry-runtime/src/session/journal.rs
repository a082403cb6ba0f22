//! Keeps a session's state in step with its log.

use std::future::ready;
use std::sync::{Arc, MutexGuard};

use futures_util::future::Either;
use tokio::sync::Notify;

use super::cursor::{Cursor, apply};
use super::record::{Record, now};
use super::seal;
use super::state::State;
use crate::error::Error;
use crate::store::{SessionKey, Store, StoreError, StoredRecord};
use crate::sync::Mutex;

#[derive(Clone)]
pub(super) struct Backing {
    pub(super) store: Arc<dyn Store>,
    pub(super) key: SessionKey,
}

/// No caller waits for another, because a host may use the session while it does not poll the run.
/// The store's positions decide between them.
#[derive(Default)]
pub(super) struct Journal {
    pub(super) backing: Option<Backing>,
    /// Locked before the state.
    place: Mutex<Place>,
    state: Mutex<State>,
    /// A run's tasks do take turns, which spares them conflicts with each other.
    task_writes: tokio::sync::Mutex<()>,
    /// Holds a permit once the state may have an answer that the run's driver has not seen.
    pub(super) answered: Notify,
}

#[derive(Default)]
struct Place {
    cursor: Cursor,
    /// Counts the times that the cursor was replaced and not just moved on.
    epoch: u64,
}

impl Place {
    fn replace(&mut self, cursor: Cursor) {
        (self.cursor, self.epoch) = (cursor, self.epoch + 1);
    }

    /// Changes whenever the cursor does.
    fn mark(&self) -> (u64, u64) {
        (self.epoch, self.cursor.next)
    }

    /// Passes on a failure, after which the state is unfit to build on and the log is read afresh.
    fn unless_spoiled(&mut self, applied: Result<(), StoreError>) -> Result<(), StoreError> {
        applied.inspect_err(|_| self.replace(Cursor::default()))
    }
}

impl Journal {
    pub(super) fn new(backing: Option<Backing>) -> Self {
        Self {
            backing,
            ..Self::default()
        }
    }

    /// The state as of the last read or write.
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The state, after the epoch that it belongs to and the size of its records.
    pub(super) fn state_with_place(&self) -> (u64, usize, MutexGuard<'_, State>) {
        let place = self.place.lock();
        (place.epoch, place.cursor.bytes, self.state())
    }

    /// Reads what other writers have added.
    pub(super) async fn refresh(&self) -> Result<(), StoreError> {
        let Some(backing) = &self.backing else {
            return Ok(());
        };
        // Boxed, as writing is, so that a run that waits for its model holds no room for either.
        Box::pin(async {
            while !(self.read_on(backing).await? || self.read_afresh(backing).await?) {}
            Ok(())
        })
        .await
    }

    /// Returns false if the log does not go on from the cursor, as after a prune or a delete.
    async fn read_on(&self, Backing { store, key }: &Backing) -> Result<bool, StoreError> {
        let ((epoch, next), checksum) = {
            let place = self.place.lock();
            (place.mark(), place.cursor.checksum)
        };
        let Some(last) = next.checked_sub(1) else {
            return Ok(false);
        };
        let records = store.read(key, last).await?;
        let is_known = |first: &StoredRecord| {
            (first.position, seal::checksum(&first.data)) == (last, checksum)
        };
        let place = &mut *self.place.lock();
        if place.epoch != epoch || !records.first().is_some_and(is_known) {
            return Ok(false);
        }
        let seen = records.partition_point(|record| record.position < place.cursor.next);
        if seen < records.len() {
            self.answered.notify_one();
        }
        let folded = place.cursor.fold(&mut self.state(), &records[seen..]);
        place.unless_spoiled(folded).map(|()| true)
    }

    /// Returns false if another caller has moved the cursor meanwhile, perhaps further.
    async fn read_afresh(&self, Backing { store, key }: &Backing) -> Result<bool, StoreError> {
        let mark = self.place.lock().mark();
        let (mut cursor, mut state) = (Cursor::default(), State::default());
        cursor.fold(&mut state, &store.read(key, 0).await?)?;
        let place = &mut *self.place.lock();
        if (place.cursor.next, place.cursor.checksum) == (cursor.next, cursor.checksum)
            && cursor.next > 0
        {
            return Ok(true);
        }
        if place.mark() != mark {
            return Ok(place.cursor.next == 0 && cursor.next == 0);
        }
        place.replace(cursor);
        *self.state() = state;
        self.answered.notify_one();
        Ok(true)
    }

    /// Adds `record`, if `prepare` returns true for the state that it will follow. `prepare` may
    /// fill the record in, and runs again whenever another writer gets there first. Without a store
    /// it takes effect when called, so await it at once.
    pub(super) fn append(
        &self,
        record: Record,
        prepare: impl FnMut(&State, &mut Record) -> Result<bool, Error>,
    ) -> impl Future<Output = Result<(), Error>> {
        match &self.backing {
            Some(backing) => Either::Left(Box::pin(self.write(backing, record, prepare))),
            None => Either::Right(ready(self.fold_unstored(record, prepare))),
        }
    }

    fn fold_unstored(
        &self,
        mut record: Record,
        mut prepare: impl FnMut(&State, &mut Record) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let (mut place, mut state) = (self.place.lock(), self.state());
        if prepare(&state, &mut record)? {
            apply(&mut state, place.cursor.next, now(), record)?;
            place.cursor.next += 1;
        }
        Ok(())
    }

    async fn write(
        &self,
        Backing { store, key }: &Backing,
        mut record: Record,
        mut prepare: impl FnMut(&State, &mut Record) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let _turn = match record {
            Record::Task(_) => Some(self.task_writes.lock().await),
            _ => None,
        };
        loop {
            let at = now();
            let (mark @ (_, position), encoded) = {
                let place = self.place.lock();
                if !prepare(&self.state(), &mut record)? {
                    return Ok(());
                }
                let Cursor { codec, next, .. } = &place.cursor;
                (place.mark(), codec.encode(*next, at, &record)?)
            };
            let written = match record {
                Record::Snapshot(_) => store.prune(key, position, &encoded.data).await,
                _ => store.append(key, position, &encoded.data).await,
            };
            if written == Err(StoreError::Conflict) {
                self.refresh().await?;
                if self.place.lock().cursor.next > position {
                    continue;
                }
            }
            written?;
            {
                let place = &mut *self.place.lock();
                if place.mark() == mark {
                    place.cursor.wrote(encoded);
                    let applied = apply(&mut self.state(), position, at, record);
                    return Ok(place.unless_spoiled(applied)?);
                }
            }
            // Another caller has read the log meanwhile, with this record or without it.
            return Ok(self.refresh().await?);
        }
    }

    pub(super) fn clear(&self) {
        let mut place = self.place.lock();
        place.replace(Cursor::default());
        *self.state() = State::default();
    }
}
