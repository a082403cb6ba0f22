use std::hash::{BuildHasher, Hash, RandomState};

use tokio::sync::{Mutex, MutexGuard};

/// A lock for each key. Keys may share one, so hold only one at a time.
#[derive(Debug, Default)]
pub(crate) struct Locks {
    stripes: [Mutex<()>; 32],
    hasher: RandomState,
}

impl Locks {
    /// Waiters are served in order, so the calls of one reply take effect in call order.
    pub(crate) fn lock(&self, key: impl Hash) -> impl Future<Output = MutexGuard<'_, ()>> {
        self.stripes[self.hasher.hash_one(key) as usize % self.stripes.len()].lock()
    }
}
