use std::ops::Deref;
use std::sync::Arc;

use super::Middleware;

/// An agent's middleware, outermost first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stack(Vec<Arc<dyn Middleware>>);

impl Stack {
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
