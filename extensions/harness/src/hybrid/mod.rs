//! Hybrid compaction: bounds the size of every request, and never alters stored history.
//!
//! It counts the bytes of instructions, schemas, messages and files. From the limit less the margin
//! on, it asks the reducer and checks each proposal. If no valid one fits, it sends only the
//! protected messages: the system's, the turn's input and the newest. [`AssemblyEvent`] reports the
//! [`Outcome`]. A note tells the model the names of the files that were dropped.
//!
//! The requests of the built-in judge and summariser keep to the limit too, by losing their middle.

mod assembly;
mod context;
mod event;
mod reducer;

use std::sync::Arc;

pub use event::{AssemblyEvent, AssemblyPhase, Outcome};
pub use reducer::{ContextReducer, Reduction, TrimOldest};

pub(crate) use self::assembly::Assembler;
pub use crate::size::{messages_size, request_size};

/// The options of hybrid compaction. All four numbers must be set, and positive.
#[derive(Clone, Debug)]
#[must_use]
pub struct HybridCompaction {
    pub(crate) reducer: Arc<dyn ContextReducer>,
    pub(crate) hard_limit_bytes: usize,
    pub(crate) trigger_margin_bytes: usize,
    pub(crate) recent_message_retention_count: usize,
    pub(crate) max_compaction_attempts: usize,
}

impl HybridCompaction {
    /// Options with this reducer, such as [`TrimOldest`].
    pub fn new(reducer: impl ContextReducer) -> Self {
        Self {
            reducer: Arc::new(reducer),
            hard_limit_bytes: 0,
            trigger_margin_bytes: 0,
            recent_message_retention_count: 0,
            max_compaction_attempts: 0,
        }
    }

    /// The largest [`request_size`] that is ever sent.
    pub fn hard_limit_bytes(mut self, bytes: usize) -> Self {
        self.hard_limit_bytes = bytes;
        self
    }

    /// How far below the limit the reducer is first asked.
    pub fn trigger_margin_bytes(mut self, bytes: usize) -> Self {
        self.trigger_margin_bytes = bytes;
        self
    }

    /// How many of the newest messages are protected. A tool exchange counts as one.
    pub fn recent_message_retention_count(mut self, count: usize) -> Self {
        self.recent_message_retention_count = count;
        self
    }

    /// How often the reducer is asked about one request.
    pub fn max_compaction_attempts(mut self, attempts: usize) -> Self {
        self.max_compaction_attempts = attempts;
        self
    }
}

/// Why a request was not sent. It is the [`source`](std::error::Error::source) of the run's error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AssemblyError {
    /// What may not be removed is over the limit.
    #[error(
        "the instructions, tools and protected messages are {size} bytes, and `hard_limit_bytes` is {limit}"
    )]
    Irreducible {
        /// The size of the smallest request that could be sent.
        size: usize,
        /// The limit.
        limit: usize,
    },
    /// The request has a tool call without its result, or the reverse.
    #[error("the request is irreducible: a tool call and its result are parted")]
    BrokenPairing,
    /// The reducer proposed a tool call or result that was not in the request.
    #[error("the reducer invented a tool call or result")]
    InventedToolContent,
}
