//! A number of tokens that a run or a turn shares with everything under it.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::ErrorKind;

/// Two counts, each of which can miss something, and neither of which counts anything twice.
#[derive(Debug)]
pub(crate) struct Budget {
    limit: u64,
    /// The owner's usage. Work that goes on beside it arrives there late, if at all.
    usage: AtomicU64,
    /// Every model call under the owner. Tokens that were spent elsewhere are not among them.
    called: AtomicU64,
}

impl Budget {
    pub(super) fn new(limit: u64, used: u64) -> Self {
        Self {
            limit,
            usage: used.into(),
            called: used.into(),
        }
    }

    pub(super) fn note_usage(&self, total: u64) {
        self.usage.fetch_max(total, Ordering::Relaxed);
    }

    pub(super) fn charge_call(&self, tokens: u64) {
        let add = |called: u64| Some(called.saturating_add(tokens));
        let _ = self
            .called
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
    }

    pub(super) fn check(&self) -> Result<(), ErrorKind> {
        let [usage, called] =
            [&self.usage, &self.called].map(|count| count.load(Ordering::Relaxed));
        let (limit, used) = (self.limit, usage.max(called));
        if used >= limit {
            return Err(ErrorKind::Budget { limit, used });
        }
        Ok(())
    }
}
