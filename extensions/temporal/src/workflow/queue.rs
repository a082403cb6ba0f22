//! Tasks in the order that they were added. A list makes thousands, so removing one does not scan.

use std::collections::{BTreeMap, HashMap};

use foundry_runtime::topology::Task;

#[derive(Default)]
pub(super) struct Queue<T> {
    in_order: BTreeMap<u64, (Task, T)>,
    /// By task id. Never iterated, since a replay would do that in another order.
    places: HashMap<usize, u64>,
    added: u64,
}

impl<T> Queue<T> {
    pub(super) fn push(&mut self, task: Task, note: T) {
        self.places.insert(task.id, self.added);
        self.in_order.insert(self.added, (task, note));
        self.added += 1;
    }

    pub(super) fn pop(&mut self) -> Option<(Task, T)> {
        let (_, (task, note)) = self.in_order.pop_first()?;
        self.places.remove(&task.id);
        Some((task, note))
    }

    pub(super) fn remove(&mut self, id: usize) -> Option<Task> {
        let (task, _) = self.in_order.remove(&self.places.remove(&id)?)?;
        Some(task)
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = &T> {
        self.in_order.values().map(|(_, note)| note)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.in_order.is_empty()
    }
}
