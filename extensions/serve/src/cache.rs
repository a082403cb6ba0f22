//! The threads that were used last, so that a request reads only what is new in its thread's log.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use foundry_runtime::store::SessionKey;

/// A request takes its thread out and puts it back, so no two share one. An entry is never trusted
/// to be current: its user checks it against the store.
#[derive(Debug)]
pub(crate) struct Cache<T> {
    max_entries: usize,
    max_bytes: usize,
    contents: Mutex<Contents<T>>,
}

#[derive(Debug)]
struct Contents<T> {
    entries: HashMap<SessionKey, Entry<T>>,
    /// The keys by when they were put back, oldest first.
    order: BTreeMap<u64, SessionKey>,
    bytes: usize,
}

#[derive(Debug)]
struct Entry<T> {
    value: T,
    bytes: usize,
    rank: u64,
}

impl<T> Contents<T> {
    fn remove(&mut self, key: &SessionKey) -> Option<T> {
        let entry = self.entries.remove(key)?;
        self.order.remove(&entry.rank);
        self.bytes -= entry.bytes;
        Some(entry.value)
    }
}

impl<T> Cache<T> {
    pub(crate) fn new(max_entries: usize, max_bytes: usize) -> Self {
        let contents = Mutex::new(Contents {
            entries: HashMap::new(),
            order: BTreeMap::new(),
            bytes: 0,
        });
        Self {
            max_entries,
            max_bytes,
            contents,
        }
    }

    pub(crate) fn take(&self, key: &SessionKey) -> Option<T> {
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        contents.remove(key)
    }

    /// Keeps `value`, unless it is larger than the whole cache, and evicts the oldest to make room.
    pub(crate) fn put(&self, key: SessionKey, value: T, bytes: usize) {
        if bytes > self.max_bytes {
            return;
        }
        // Declared before the lock, so that long histories are freed after it is released.
        let mut evicted = Vec::new();
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        evicted.push(contents.remove(&key));
        let rank = contents
            .order
            .last_key_value()
            .map_or(0, |(last, _)| last + 1);
        contents.order.insert(rank, key.clone());
        contents.entries.insert(key, Entry { value, bytes, rank });
        contents.bytes += bytes;
        while (contents.entries.len() > self.max_entries || contents.bytes > self.max_bytes)
            && let Some((_, oldest)) = contents.order.pop_first()
        {
            evicted.push(contents.remove(&oldest));
        }
    }
}
