use std::sync::Arc;

use super::{Counts, History};
use crate::callback::Callback;

/// When a strategy acts. It stops as soon as this no longer holds.
#[derive(Clone, Debug)]
pub struct Trigger(Callback<dyn Fn(Counts) -> bool + Send + Sync>);

impl Trigger {
    /// While `test` holds. It can combine several counts.
    pub fn when(test: impl Fn(Counts) -> bool + Send + Sync + 'static) -> Self {
        Self(Callback(Arc::new(test)))
    }

    /// Until only what the strategy protects is left.
    pub fn always() -> Self {
        Self::when(|_| true)
    }

    /// While there are more than this many tokens.
    pub fn tokens_exceed(limit: usize) -> Self {
        Self::when(move |counts| counts.tokens > limit)
    }

    /// While there are more than this many messages.
    pub fn messages_exceed(limit: usize) -> Self {
        Self::when(move |counts| counts.messages > limit)
    }

    /// While there are more than this many turns.
    pub fn turns_exceed(limit: usize) -> Self {
        Self::when(move |counts| counts.turns > limit)
    }

    /// While there are more than this many groups.
    pub fn groups_exceed(limit: usize) -> Self {
        Self::when(move |counts| counts.groups > limit)
    }

    /// Whether it holds for what is left of `history`.
    pub fn holds(&self, history: &History) -> bool {
        (self.0)(history.counts())
    }
}
