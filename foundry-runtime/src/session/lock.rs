use std::sync::atomic::Ordering;

use tokio::sync::OwnedMutexGuard;

use super::Session;
use super::journal::Backing;
use crate::store::{StoreError, StoreLock};

/// The right to run a session, or one task of it.
pub(crate) enum SessionLock {
    Local { _guard: OwnedMutexGuard<()> },
    Stored(Box<dyn StoreLock>),
}

impl SessionLock {
    pub(crate) async fn release(self) {
        if let Self::Stored(lock) = self {
            lock.release().await;
        }
    }
}

impl Session {
    pub(crate) async fn lock(&self) -> Result<SessionLock, StoreError> {
        let is_reserved = self.0.is_reserved.load(Ordering::SeqCst);
        match self.journal().backing.as_ref().filter(|_| !is_reserved) {
            Some(Backing { store, key }) => store.lock(key).await.map(SessionLock::Stored),
            None => match self.0.running.clone().try_lock_owned() {
                Ok(guard) => Ok(SessionLock::Local { _guard: guard }),
                Err(_) => Err(StoreError::Conflict),
            },
        }
    }
}
