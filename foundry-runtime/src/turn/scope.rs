//! What all the tasks of one run share.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{OnceCell, OwnedRwLockWriteGuard, RwLock};

use super::budget::Budget;
use super::usage::Novelty;
use super::{Event, Settings};
use crate::chat::Usage;
use crate::error::{Error, ErrorKind};
use crate::machine::{Shape, TaskEnd};
use crate::session::{CallUsage, Session, Spent};
use crate::store::StoreError;
use crate::sync::Mutex;

pub(crate) struct Scope {
    pub(crate) session: Session,
    pub(crate) claim: String,
    pub(crate) nonce: String,
    /// There is none outside a run.
    shape: Option<Arc<Shape>>,
    pub(crate) settings: Settings,
    pub(crate) events: Option<UnboundedSender<Event>>,
    /// Includes what is not recorded yet.
    spent: Mutex<Spent>,
    pub(crate) active_tasks: AtomicUsize,
    budget: Option<Arc<Budget>>,
    /// Model calls pass through this, and a fired termination condition holds it shut.
    gate: Arc<RwLock<()>>,
    /// There is a cell only if another driver may have had the run before.
    stored_children: Option<Box<OnceCell<BTreeSet<String>>>>,
}

/// While this lives, no model call of the run starts.
pub(crate) type Halt = OwnedRwLockWriteGuard<()>;

impl Scope {
    pub(crate) fn new(
        session: Session,
        claim: String,
        mut settings: Settings,
        events: Option<UnboundedSender<Event>>,
        is_resumed: bool,
    ) -> Self {
        let so_far = session.with_run(|run| {
            // Such a scope lasts for one task, and no result is made from it.
            let spent = match settings.is_external {
                true => Spent {
                    total: run.usage,
                    calls: Vec::new(),
                },
                false => run.spent(),
            };
            (run.nonce.clone(), Some(Arc::clone(&run.shape)), spent)
        });
        let (nonce, shape, spent) = so_far.unwrap_or_default();
        let budget = |limit| Arc::new(Budget::new(limit, spent.total.total_tokens()));
        let budget = settings.budget.map(budget);
        settings.budgets.extend(budget.clone());
        settings.redaction = session.redaction();
        Self {
            session,
            claim,
            nonce,
            shape,
            settings,
            events,
            spent: Mutex::new(spent),
            active_tasks: AtomicUsize::new(0),
            budget,
            gate: Arc::default(),
            stored_children: is_resumed.then(Box::default),
        }
    }

    pub(super) fn name_of(&self, node: usize) -> &str {
        let node = self.shape.as_ref().and_then(|shape| shape.nodes.get(node));
        node.map_or("", |node| &node.name)
    }

    pub(crate) async fn halt(&self) -> Halt {
        Arc::clone(&self.gate).write_owned().await
    }

    /// A condition that fires in another process cannot shut the gate, and shows only in the log.
    fn was_terminated(&self) -> bool {
        let state = self.session.known();
        state.run.as_ref().is_some_and(|run| {
            let mut ends = run.outcomes.iter().map(|outcome| &outcome.end);
            ends.any(|end| *end == TaskEnd::Terminated) && run.machine().verdict().is_some()
        })
    }

    /// Waits while this run, or one around it, is being ended by a termination condition.
    pub(super) async fn pass_gates(&self) -> Result<(), Error> {
        let mut next = Some(self);
        while let Some(scope) = next {
            drop(scope.gate.read().await);
            if scope.settings.is_external && scope.was_terminated() {
                return Err(ErrorKind::Cancelled.into());
            }
            let nesting = scope.settings.nesting.as_ref();
            next = nesting.map(|nesting| nesting.outer.scope());
        }
        Ok(())
    }

    pub(super) fn usage(&self) -> Usage {
        self.spent.lock().total
    }

    /// What the run has used, for its result.
    pub(crate) fn take_spent(&self) -> Spent {
        let Spent { total, calls } = &mut *self.spent.lock();
        let (total, calls) = (*total, std::mem::take(calls));
        Spent { total, calls }
    }

    /// Adds to the run's usage, and at once to that of the runs around it.
    pub(super) fn count(&self, call: &CallUsage, novelty: Novelty) {
        let total = {
            let mut spent = self.spent.lock();
            spent.total += call.usage();
            spent.calls.push(call.clone());
            spent.total
        };
        if let Some(budget) = &self.budget {
            budget.note_usage(total.total_tokens());
        }
        if let Some(nesting) = &self.settings.nesting
            && let Some(child) = &nesting.child
        {
            nesting.outer.count_nested(child, call, novelty);
        }
    }

    /// The names of the children that earlier drivers of the run have stored, if it had any driver.
    pub(crate) async fn stored_children(&self) -> Result<Option<&BTreeSet<String>>, StoreError> {
        let Some(cell) = &self.stored_children else {
            return Ok(None);
        };
        let listed = cell.get_or_try_init(|| self.session.stored_children());
        listed.await.map(Some)
    }
}
