use std::collections::{HashMap, HashSet};
use std::future::ready;
use std::sync::Arc;
use std::time::SystemTime;

use super::{SessionInfo, SessionKey, Store, StoreError, StoreLock, StoredRecord};
use crate::future::BoxFuture;
use crate::sync::Mutex;

/// A [`Store`] that lasts as long as the process. Clones share their sessions.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    logs: HashMap<SessionKey, Log>,
    locked: HashSet<SessionKey>,
}

struct Log {
    first: u64,
    records: Vec<Box<str>>,
    updated_at: SystemTime,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn write(&self, key: &SessionKey, at: u64, data: &str, prune: bool) -> Result<(), StoreError> {
        let logs = &mut self.0.lock().logs;
        let updated_at = SystemTime::now();
        match logs.get_mut(key) {
            Some(log) if log.first + log.records.len() as u64 == at => {
                if prune {
                    (log.first, log.records) = (at, Vec::new());
                }
                log.records.push(data.into());
                log.updated_at = updated_at;
            }
            None if at == 0 => {
                logs.insert(
                    key.clone(),
                    Log {
                        first: 0,
                        records: vec![data.into()],
                        updated_at,
                    },
                );
            }
            _ => return Err(StoreError::Conflict),
        }
        Ok(())
    }
}

impl Store for MemoryStore {
    fn append<'a>(
        &'a self,
        key: &'a SessionKey,
        position: u64,
        data: &'a str,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move { self.write(key, position, data, false) })
    }

    fn read<'a>(
        &'a self,
        key: &'a SessionKey,
        from: u64,
    ) -> BoxFuture<'a, Result<Vec<StoredRecord>, StoreError>> {
        Box::pin(async move {
            let contents = self.0.lock();
            let Some(log) = contents.logs.get(key) else {
                return Ok(Vec::new());
            };
            let from = from.max(log.first);
            let skipped = usize::try_from(from - log.first).unwrap_or(usize::MAX);
            let records = log
                .records
                .get(skipped..)
                .unwrap_or_default()
                .iter()
                .zip(from..);
            Ok(records
                .map(|(data, at)| StoredRecord::new(at, data.to_string()))
                .collect())
        })
    }

    fn prune<'a>(
        &'a self,
        key: &'a SessionKey,
        position: u64,
        snapshot: &'a str,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move { self.write(key, position, snapshot, true) })
    }

    fn list<'a>(&'a self, owner: &'a str) -> BoxFuture<'a, Result<Vec<SessionInfo>, StoreError>> {
        Box::pin(async move {
            let contents = self.0.lock();
            let owned = contents.logs.iter().filter(|(key, _)| key.owner() == owner);
            Ok(owned
                .map(|(key, log)| SessionInfo::new(key.id().into(), log.updated_at))
                .collect())
        })
    }

    fn delete<'a>(&'a self, key: &'a SessionKey) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move {
            self.0.lock().logs.remove(key);
            Ok(())
        })
    }

    fn lock<'a>(
        &'a self,
        key: &'a SessionKey,
    ) -> BoxFuture<'a, Result<Box<dyn StoreLock>, StoreError>> {
        Box::pin(async move {
            if !self.0.lock().locked.insert(key.clone()) {
                return Err(StoreError::Conflict);
            }
            Ok(Box::new(Lock {
                store: self.clone(),
                key: key.clone(),
            }) as Box<dyn StoreLock>)
        })
    }
}

impl std::fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MemoryStore")
            .field("sessions", &self.0.lock().logs.len())
            .finish()
    }
}

struct Lock {
    store: MemoryStore,
    key: SessionKey,
}

impl StoreLock for Lock {
    fn release(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(ready(()))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.store.0.lock().locked.remove(&self.key);
    }
}
