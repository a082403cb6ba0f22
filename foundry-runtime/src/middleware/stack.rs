use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use super::{Middleware, Telemetry};

/// One instance for all agents, so that a stack can tell it from an application's own.
static DEFAULT_TELEMETRY: LazyLock<Arc<dyn Middleware>> =
    LazyLock::new(|| Arc::new(Telemetry::new()));

/// An agent's middleware, outermost first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stack(Vec<Arc<dyn Middleware>>);

impl Stack {
    pub(crate) fn add_default_telemetry(&mut self) {
        self.add(Arc::clone(&DEFAULT_TELEMETRY));
    }

    /// Those whose hooks are worth calling: none, if there is only telemetry that nobody hears.
    pub(crate) fn active(&self) -> &[Arc<dyn Middleware>] {
        match &self.0[..] {
            [only] if !Telemetry::is_heard() && Arc::ptr_eq(only, &DEFAULT_TELEMETRY) => &[],
            all => all,
        }
    }

    pub(crate) fn add(&mut self, middleware: Arc<dyn Middleware>) {
        if let Some(name) = middleware.name() {
            self.remove(name);
        }
        let place = self
            .0
            .partition_point(|other| other.layer() <= middleware.layer());
        self.0.insert(place, middleware);
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        other
            .iter()
            .cloned()
            .for_each(|middleware| self.add(middleware));
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.0.retain(|middleware| middleware.name() != Some(name));
    }
}

impl Deref for Stack {
    type Target = [Arc<dyn Middleware>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
