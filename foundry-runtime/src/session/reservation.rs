//! Having a session for longer than one run.

use std::fmt;
use std::sync::atomic::Ordering;

use super::Session;
use super::lock::SessionLock;
use crate::error::Error;

/// A session's lock, [held](Session::reserve) for one handle until this is released or dropped.
#[must_use = "the reservation ends when it is dropped"]
pub struct Reservation {
    // Dropped in this order, so that the handle never counts on a lock that has ended.
    flag: Flag,
    lock: SessionLock,
}

struct Flag(Session);

impl Drop for Flag {
    fn drop(&mut self) {
        self.0.0.is_reserved.store(false, Ordering::SeqCst);
    }
}

impl Reservation {
    /// Ends the reservation, and returns once another handle can take the session.
    pub async fn release(self) {
        drop(self.flag);
        self.lock.release().await;
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reservation").field(&self.flag.0).finish()
    }
}

impl Session {
    /// Keeps every other handle, in any process, from running, cancelling or deleting the stored
    /// session, so that what this one reads still holds when it starts a run. This handle and its
    /// clones work as before. Keep the reservation until their runs have ended.
    ///
    /// A session without a store has no other handles, and gets `None`.
    ///
    /// # Errors
    /// [`Conflict`](crate::store::StoreError::Conflict) if a run or another reservation has the session.
    pub async fn reserve(&self) -> Result<Option<Reservation>, Error> {
        let Some(backing) = &self.journal().backing else {
            return Ok(None);
        };
        let lock = SessionLock::Stored(backing.store.lock(&backing.key).await?);
        self.0.is_reserved.store(true, Ordering::SeqCst);
        let flag = Flag(self.clone());
        Ok(Some(Reservation { flag, lock }))
    }
}
