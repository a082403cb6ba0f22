//! Compaction: once a turn, shrinks the history that an agent carries between turns.
//!
//! It does not bound a tool loop, which is what [`hybrid`](crate::hybrid) is for. The session's own
//! history stays whole.
//!
//! Strategies work on [`Group`]s, each one message or a tool exchange. System messages and the
//! turn's input always stay, and the default strategy also spares the newest two groups. A note
//! tells the model the names of the files that were dropped.

mod history;
mod strategies;
mod summarization;
mod trigger;

use std::fmt;
use std::sync::Arc;

use foundry_runtime::middleware::{Layer, Middleware, RunSetup};
use foundry_runtime::{BoxFuture, Error, Turn};
pub use history::{Counts, Group, GroupKind, History};
pub use strategies::{Chain, SlidingWindow, ToolCollapse, Truncation};
pub use summarization::Summarization;
pub use trigger::Trigger;

pub(crate) use self::strategies::within_budget;
use crate::callback::Callback;
use crate::exposure;

pub(crate) type Tokenizer = Callback<dyn Fn(&str) -> usize + Send + Sync>;

/// Decides what to drop from a [`History`], or to put in its place.
pub trait CompactionStrategy: Send + Sync + 'static {
    /// Shrinks `history`, or leaves it as it is. An error fails the turn.
    fn compact<'a>(
        &'a self,
        turn: &'a Turn,
        history: &'a mut History,
    ) -> BoxFuture<'a, Result<(), Error>>;

    /// Names the strategy in the [report](crate::describe_effective_defaults).
    fn describe(&self) -> String {
        "a custom strategy".to_owned()
    }

    /// This strategy, and then `next` on what it leaves.
    fn then(self, next: impl CompactionStrategy) -> Chain
    where
        Self: Sized,
    {
        Chain(Arc::new(self), Arc::new(next))
    }
}

impl fmt::Debug for dyn CompactionStrategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

pub(crate) struct Compaction {
    pub(crate) strategy: Arc<dyn CompactionStrategy>,
    pub(crate) tokenizer: Option<Tokenizer>,
    pub(crate) request_limit: Option<usize>,
}

impl Middleware for Compaction {
    fn name(&self) -> Option<&str> {
        Some("harness.compaction")
    }

    fn layer(&self) -> Layer {
        Layer::Context
    }

    fn before_run<'a>(
        &'a self,
        turn: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            if turn.iteration() > 0 || setup.is_resumed() {
                return Ok(());
            }
            exposure::take_on(turn, setup.history());
            let tokenizer = self.tokenizer.clone();
            let mut history = History::new(setup.history(), tokenizer, self.request_limit);
            self.strategy.compact(turn, &mut history).await?;
            match history.into_changed() {
                Some(messages) => setup.replace_history(messages),
                None => Ok(()),
            }
        })
    }
}
