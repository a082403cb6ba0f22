//! Counting a turn's tokens, in its run and in every run around that.

use std::sync::Arc;

use super::budget::Budget;
use super::{Changes, Turn};
use crate::chat::Usage;
use crate::error::Error;
use crate::session::record::{Change, Effects};

impl Turn {
    /// What this turn has used, with the runs that are nested in it.
    pub fn usage(&self) -> Usage {
        self.0.changes.lock().usage
    }

    /// What the whole run has used.
    pub fn run_usage(&self) -> Usage {
        *self.0.scope.usage.lock()
    }

    /// Counts tokens that were spent for this turn elsewhere.
    pub fn add_usage(&self, usage: Usage) {
        self.count(|_| usage);
    }

    /// Counts a model call of this turn's own.
    pub(crate) fn count_call(&self, usage: Usage) {
        for budget in self.budgets() {
            budget.charge_call(usage.total_tokens());
        }
        self.add_usage(usage);
    }

    /// Counts what the run in the child session `child` has used, as far as that is news.
    pub(crate) fn count_nested(&self, child: &str, total: Usage) {
        self.count(|changes| {
            let recorded = || self.with_task(|task| task.nested.get(child).copied());
            let counted = changes.nested.get(child).copied().or_else(recorded);
            let counted = counted.unwrap_or_default();
            let news = beyond(total, counted);
            if news != Usage::default() {
                for ledger in [&mut changes.nested, &mut changes.unrecorded.nested] {
                    ledger.insert(child.to_owned(), counted + news);
                }
            }
            news
        });
    }

    fn count(&self, news: impl FnOnce(&mut Changes) -> Usage) {
        let usage = {
            let changes = &mut *self.0.changes.lock();
            let usage = news(changes);
            changes.usage += usage;
            changes.unrecorded.usage += usage;
            if let Some(budget) = self.0.budget.get() {
                budget.note_usage(changes.usage.total_tokens());
            }
            usage
        };
        self.0.scope.count(usage);
    }

    pub(crate) fn has_unrecorded_usage(&self) -> bool {
        self.0.changes.lock().unrecorded.usage != Usage::default()
    }

    /// Records the tokens of a turn that was cut off, and none of its other changes.
    pub(crate) async fn record_usage(&self) -> Result<(), Error> {
        {
            let unrecorded = &mut self.0.changes.lock().unrecorded;
            *unrecorded = Effects {
                usage: unrecorded.usage,
                nested: std::mem::take(&mut unrecorded.nested),
                ..Effects::default()
            };
        }
        // To wait for nothing is the one change of version 1 that leaves a task where it is.
        let approvals = Vec::new();
        self.commit(Change::Paused { approvals }).await
    }

    /// Bounds the turn, with all that runs under it, from now on.
    pub(crate) fn share_budget(&self, limit: u64) {
        let budget = || Arc::new(Budget::new(limit, self.usage().total_tokens()));
        self.0.budget.get_or_init(budget);
    }

    /// The budgets that a model call of this turn counts against.
    pub(super) fn budgets(&self) -> impl Iterator<Item = &Arc<Budget>> {
        let around = self.0.scope.settings.budgets.iter();
        around.chain(self.0.budget.get())
    }

    /// Waits until a model call may start.
    pub(crate) async fn admit_model_call(&self) -> Result<(), Error> {
        self.0.scope.pass_gates().await?;
        Ok(self.budgets().try_for_each(|budget| budget.check())?)
    }
}

/// The part of `total` that is not in `counted`.
fn beyond(total: Usage, counted: Usage) -> Usage {
    let part = |count: fn(&Usage) -> u64| count(&total).saturating_sub(count(&counted));
    Usage {
        input_tokens: part(|usage| usage.input_tokens),
        output_tokens: part(|usage| usage.output_tokens),
        cache_read_tokens: part(|usage| usage.cache_read_tokens),
        cache_write_tokens: part(|usage| usage.cache_write_tokens),
        reasoning_tokens: part(|usage| usage.reasoning_tokens),
    }
}
