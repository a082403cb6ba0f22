//! The strategies that need no model.

use std::future::ready;
use std::sync::Arc;

use foundry_runtime::{BoxFuture, Error, Turn};

use super::{CompactionStrategy, GroupKind, History, Trigger};
use crate::size::collapse;

/// The default strategy, for a history that may have this many tokens.
pub(crate) fn within_budget(tokens: usize) -> Chain {
    let collapse = ToolCollapse::new(Trigger::tokens_exceed(tokens / 2));
    let truncation = Truncation::new(Trigger::tokens_exceed(tokens - tokens.div_ceil(5)));
    collapse.keep_groups(2).then(truncation.keep_groups(2))
}

/// Two strategies, one after the other. [`CompactionStrategy::then`] makes one.
#[derive(Clone, Debug)]
pub struct Chain(
    pub(super) Arc<dyn CompactionStrategy>,
    pub(super) Arc<dyn CompactionStrategy>,
);

impl CompactionStrategy for Chain {
    fn compact<'a>(
        &'a self,
        turn: &'a Turn,
        history: &'a mut History,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            self.0.compact(turn, history).await?;
            self.1.compact(turn, history).await
        })
    }

    fn describe(&self) -> String {
        format!("{}, then {}", self.0.describe(), self.1.describe())
    }
}

/// Turns the oldest tool exchanges into short text, with their results cut.
#[derive(Clone, Debug)]
#[must_use]
pub struct ToolCollapse {
    trigger: Trigger,
    keep: usize,
}

impl ToolCollapse {
    /// It spares the newest 16 groups.
    pub fn new(trigger: Trigger) -> Self {
        Self { trigger, keep: 16 }
    }

    /// How many of the newest groups it spares.
    pub fn keep_groups(self, keep: usize) -> Self {
        Self { keep, ..self }
    }
}

impl CompactionStrategy for ToolCollapse {
    fn compact<'a>(
        &'a self,
        _: &'a Turn,
        history: &'a mut History,
    ) -> BoxFuture<'a, Result<(), Error>> {
        for position in history.older_than(self.keep) {
            if !self.trigger.holds(history) {
                break;
            }
            let group = history.group(position);
            if group.kind() == GroupKind::ToolExchange {
                let collapsed = history.group_of(collapse(group.messages()));
                history.replace(position, collapsed);
            }
        }
        Box::pin(ready(Ok(())))
    }

    fn describe(&self) -> String {
        "tool collapse".to_owned()
    }
}

/// Drops the oldest groups.
#[derive(Clone, Debug)]
#[must_use]
pub struct Truncation {
    trigger: Trigger,
    keep: usize,
}

impl Truncation {
    /// It spares the newest 32 groups.
    pub fn new(trigger: Trigger) -> Self {
        Self { trigger, keep: 32 }
    }

    /// How many of the newest groups it spares.
    pub fn keep_groups(self, keep: usize) -> Self {
        Self { keep, ..self }
    }
}

impl CompactionStrategy for Truncation {
    fn compact<'a>(
        &'a self,
        _: &'a Turn,
        history: &'a mut History,
    ) -> BoxFuture<'a, Result<(), Error>> {
        let mut older = history.older_than(self.keep).into_iter();
        while let Some(position) = older.next().filter(|_| self.trigger.holds(history)) {
            history.exclude(position);
        }
        Box::pin(ready(Ok(())))
    }

    fn describe(&self) -> String {
        "truncation".to_owned()
    }
}

/// Drops the oldest turns, each whole.
#[derive(Clone, Debug)]
#[must_use]
pub struct SlidingWindow {
    trigger: Trigger,
    keep: usize,
}

impl SlidingWindow {
    /// It spares the newest turn, which is the one that is starting.
    pub fn new(trigger: Trigger) -> Self {
        Self { trigger, keep: 1 }
    }

    /// How many of the newest turns it spares, and at least 1.
    pub fn keep_turns(self, keep: usize) -> Self {
        Self { keep, ..self }
    }
}

impl CompactionStrategy for SlidingWindow {
    fn compact<'a>(
        &'a self,
        _: &'a Turn,
        history: &'a mut History,
    ) -> BoxFuture<'a, Result<(), Error>> {
        let starts = history.groups().filter(|(_, group)| group.starts_turn());
        let starts: Vec<_> = starts.map(|(position, _)| position).collect();
        let droppable = starts.len().saturating_sub(self.keep.max(1));
        let mut next = 0;
        for &end in starts.iter().skip(1).take(droppable) {
            if !self.trigger.holds(history) {
                break;
            }
            for position in next..end {
                history.exclude(position);
            }
            next = end;
        }
        Box::pin(ready(Ok(())))
    }

    fn describe(&self) -> String {
        "sliding window".to_owned()
    }
}
