//! Counting a turn's tokens, in its run and in every run around that.

use std::collections::HashMap;
use std::sync::Arc;

use super::budget::Budget;
use super::{Changes, Turn};
use crate::chat::{ChatResponse, ClientInfo, Usage};
use crate::error::Error;
use crate::session::CallUsage;
use crate::session::record::Change;

/// Whether the runs around a turn can have counted a call before.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Novelty {
    JustMade,
    /// It may be reported again after a resume.
    Reported,
}

/// What a turn has counted of one child session.
#[derive(Default)]
pub(super) struct Counted {
    calls: Vec<CallUsage>,
    /// Those that the child was cut off before recording. It may yet find them in its own children.
    ahead_of_child: HashMap<CallUsage, usize>,
}

impl Turn {
    /// What this turn has used, with the runs that are nested in it.
    pub fn usage(&self) -> Usage {
        self.0.changes.lock().usage
    }

    /// What the whole run has used.
    pub fn run_usage(&self) -> Usage {
        self.0.scope.usage()
    }

    /// Counts tokens that were spent for this turn elsewhere, as this agent's, of an unknown model.
    pub fn add_usage(&self, usage: Usage) {
        if usage != Usage::default() {
            self.add_usage_by_call(&[CallUsage::of_unknown_model(self.name(), usage)]);
        }
    }

    /// Counts model calls that were made for this turn elsewhere, such as those of a run
    /// [beside](crate::Run::beside) it. They keep their agents and models.
    pub fn add_usage_by_call(&self, calls: &[CallUsage]) {
        for call in calls {
            self.count_own(call, Novelty::Reported);
        }
    }

    /// Counts a model call of this turn's own.
    pub(crate) fn count_call(&self, client: ClientInfo, response: &ChatResponse) {
        for budget in self.budgets() {
            budget.charge_call(response.usage.total_tokens());
        }
        let call = CallUsage::new(self.name(), client, response);
        self.count_own(&call, Novelty::JustMade);
    }

    fn count_own(&self, call: &CallUsage, novelty: Novelty) {
        self.note(&mut self.0.changes.lock(), None, call);
        self.0.scope.count(call, novelty);
    }

    /// Counts a call that the run in the child session `child` has just counted, if it is news.
    pub(super) fn count_nested(&self, child: &str, call: &CallUsage, novelty: Novelty) {
        {
            let changes = &mut *self.0.changes.lock();
            let ahead = &mut self.counted(changes, child).ahead_of_child;
            if novelty == Novelty::Reported && take_one(ahead, call) {
                return;
            }
            self.note(changes, Some(child), call);
        }
        self.0.scope.count(call, novelty);
    }

    /// Counts those of the calls recorded in the child session `child` that this turn has not.
    ///
    /// They are compared one by one, since either side may lack some and their orders may differ.
    pub(crate) fn catch_up_with(&self, child: &str, recorded: &[CallUsage]) {
        let news: Vec<_> = {
            let changes = &mut *self.0.changes.lock();
            let Counted {
                calls,
                ahead_of_child,
            } = self.counted(changes, child);
            ahead_of_child.clear();
            for call in calls {
                *ahead_of_child.entry(call.clone()).or_default() += 1;
            }
            let is_news = |call: &&CallUsage| !take_one(ahead_of_child, call);
            let news: Vec<_> = recorded.iter().filter(is_news).collect();
            for call in &news {
                self.note(changes, Some(child), call);
            }
            news
        };
        for call in news {
            self.0.scope.count(call, Novelty::Reported);
        }
    }

    fn counted<'a>(&self, changes: &'a mut Changes, child: &str) -> &'a mut Counted {
        changes.nested.entry(child.to_owned()).or_insert_with(|| {
            let recorded = self.with_task(|task| task.nested_calls.get(child).cloned());
            Counted {
                calls: recorded.unwrap_or_default(),
                ..Counted::default()
            }
        })
    }

    /// Adds `call` to the turn's usage, and to its next record.
    fn note(&self, changes: &mut Changes, child: Option<&str>, call: &CallUsage) {
        let unrecorded = match child {
            None => &mut changes.unrecorded.calls,
            Some(child) => {
                self.counted(changes, child).calls.push(call.clone());
                let by_child = &mut changes.unrecorded.nested_calls;
                by_child.entry(child.to_owned()).or_default()
            }
        };
        unrecorded.push(call.clone());
        changes.usage += call.usage();
        changes.unrecorded.usage += call.usage();
        if let Some(budget) = self.0.budget.get() {
            budget.note_usage(changes.usage.total_tokens());
        }
    }

    pub(crate) fn has_unrecorded_usage(&self) -> bool {
        self.0.changes.lock().unrecorded.usage != Usage::default()
    }

    /// Records the tokens of a turn that was cut off, and none of its other changes.
    pub(crate) async fn record_usage(&self) -> Result<(), Error> {
        {
            let unrecorded = &mut self.0.changes.lock().unrecorded;
            *unrecorded = std::mem::take(unrecorded).only_usage();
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

/// Takes one such call out of `calls`, if there is one.
fn take_one(calls: &mut HashMap<CallUsage, usize>, call: &CallUsage) -> bool {
    let left = calls.get_mut(call).filter(|left| **left > 0);
    left.map(|left| *left -= 1).is_some()
}
