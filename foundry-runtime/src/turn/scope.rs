//! What all the tasks of one run share.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{OwnedRwLockWriteGuard, RwLock};

use super::Event;
use crate::chat::Usage;
use crate::error::{Error, ErrorKind};
use crate::machine::TaskEnd;
use crate::session::Session;
use crate::sync::Mutex;
use tokio_util::sync::CancellationToken;

/// The host's typed values.
#[derive(Clone, Default)]
pub(crate) struct Values(HashMap<TypeId, Arc<dyn Any + Send + Sync>>);

impl Values {
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.insert(TypeId::of::<T>(), Arc::new(value));
    }

    pub(crate) fn get<T: 'static>(&self) -> Option<&T> {
        self.0.get(&TypeId::of::<T>())?.downcast_ref()
    }
}

/// What the caller chose for a run.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) values: Values,
    pub(crate) cancellation: CancellationToken,
    pub(crate) budget: Option<u64>,
    /// Another engine schedules and retries the tasks, perhaps in other processes.
    pub(crate) is_external: bool,
    /// The run that this one is nested in.
    pub(crate) outer: Option<Arc<Scope>>,
}

pub(crate) struct Scope {
    pub(crate) session: Session,
    pub(crate) claim: String,
    pub(crate) nonce: String,
    pub(crate) settings: Settings,
    pub(crate) events: Option<UnboundedSender<Event>>,
    /// Includes what is not recorded yet.
    pub(crate) usage: Mutex<Usage>,
    pub(crate) active_tasks: AtomicUsize,
    /// Model calls pass through this, and a fired termination condition holds it shut.
    gate: Arc<RwLock<()>>,
}

/// While this lives, no model call of the run starts.
pub(crate) type Halt = OwnedRwLockWriteGuard<()>;

impl Scope {
    pub(crate) fn new(
        session: Session,
        claim: String,
        settings: Settings,
        events: Option<UnboundedSender<Event>>,
    ) -> Self {
        let so_far = session
            .known()
            .run
            .as_ref()
            .map(|run| (run.nonce.clone(), run.usage));
        let (nonce, usage) = so_far.unwrap_or_default();
        let (usage, active_tasks, gate) = (Mutex::new(usage), AtomicUsize::new(0), Arc::default());
        Self {
            session,
            claim,
            nonce,
            settings,
            events,
            usage,
            active_tasks,
            gate,
        }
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

    pub(crate) async fn admit_model_call(&self) -> Result<(), Error> {
        let (mut next, mut used) = (Some(self), 0_u64);
        while let Some(scope) = next {
            drop(scope.gate.read().await);
            if scope.settings.is_external && scope.was_terminated() {
                return Err(ErrorKind::Cancelled.into());
            }
            used = used.saturating_add(scope.usage.lock().total_tokens());
            if let Some(limit) = scope.settings.budget.filter(|&limit| used >= limit) {
                return Err(ErrorKind::Budget { limit, used }.into());
            }
            next = scope.settings.outer.as_deref();
        }
        Ok(())
    }
}
