//! The tasks of a node: one in each pass, or for a list one for each item and two around them.
//!
//! A task's id is its node's index, plus the number of nodes times the ids that the node has used.
//! So it does not depend on the order in which branches end, and a node that runs once has its index.

use super::{Graph, NEVER, NodeStatus, Tick};
use crate::machine::{Command, NodeKind, Task, TaskEnd};

/// What a task does for its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duty {
    /// The node's own work.
    Whole,
    /// Makes the list that the node runs for.
    List,
    /// The node's work on the item at this index.
    Item(usize),
    /// Puts the items' outputs into one array, which is the node's output.
    Gather,
}

impl Duty {
    pub(crate) fn item(self) -> Option<usize> {
        match self {
            Self::Item(index) => Some(index),
            _ => None,
        }
    }

    /// What does this work for a node of that kind. The tasks around items are pure functions.
    pub(crate) fn kind(self, of_node: NodeKind) -> NodeKind {
        match self {
            Self::Whole | Self::Item(_) => of_node,
            Self::List | Self::Gather => NodeKind::Reducer,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Items {
    /// Each item's status, and when it ended.
    pub(super) each: Vec<(NodeStatus, Tick)>,
    running: usize,
}

impl Graph {
    pub(crate) fn task(&self, node: usize, duty: Duty) -> Task {
        let offset = match duty {
            Duty::Whole | Duty::Gather => 0,
            Duty::List => 1,
            Duty::Item(index) => 2 + index,
        };
        let id = node + self.nodes.len() * (self.nodes[node].used_ids + offset);
        Task { id, node }
    }

    /// How many ids the node's current pass takes.
    pub(super) fn ids_in_pass(&self, node: usize) -> usize {
        let node = &self.nodes[node];
        let items = node.pass.items.as_ref().map_or(0, |items| items.each.len());
        1 + usize::from(node.is_fanned_out) + items
    }

    /// What the task with this id does, if it is running.
    pub(crate) fn duty(&self, id: usize) -> Option<Duty> {
        let node = &self.nodes[id % self.nodes.len()];
        let offset = (id / self.nodes.len()).checked_sub(node.used_ids)?;
        let duty = match (&node.pass.items, offset) {
            (None, 0) if !node.is_fanned_out => Duty::Whole,
            (None, 1) if node.is_fanned_out => Duty::List,
            (Some(items), 0) if items.running == 0 => Duty::Gather,
            (Some(items), 2..) if items.each.get(offset - 2)?.0 == NodeStatus::Running => {
                Duty::Item(offset - 2)
            }
            _ => return None,
        };
        (node.pass.status == NodeStatus::Running).then_some(duty)
    }

    /// The tasks that a running node waits for.
    pub(super) fn tasks_of(&self, index: usize) -> impl Iterator<Item = Task> {
        let node = &self.nodes[index];
        let only = match &node.pass.items {
            None if node.is_fanned_out => Some(Duty::List),
            None => Some(Duty::Whole),
            Some(items) => (items.running == 0).then_some(Duty::Gather),
        };
        let items = self.items(index, NodeStatus::Running);
        only.map(|duty| self.task(index, duty))
            .into_iter()
            .chain(items)
    }

    pub(crate) fn is_fanned_out(&self, node: usize) -> bool {
        self.nodes[node].is_fanned_out
    }

    pub(crate) fn completed_items(&self, node: usize) -> impl Iterator<Item = Task> {
        self.items(node, NodeStatus::Completed)
    }

    /// The node's item tasks that have this status, in the list's order.
    fn items(&self, node: usize, status: NodeStatus) -> impl Iterator<Item = Task> {
        let items = self.nodes[node].pass.items.iter();
        let items = items.flat_map(|items| items.each.iter().enumerate());
        items
            .filter(move |(_, item)| item.0 == status)
            .map(move |(index, _)| self.task(node, Duty::Item(index)))
    }

    /// Takes in the end of a list's or an item's task, and says whether the node goes on.
    pub(super) fn advance_items(
        &mut self,
        node: usize,
        duty: Duty,
        end: &TaskEnd,
        commands: &mut Vec<Command>,
    ) -> bool {
        let pass = &mut self.nodes[node].pass;
        match (duty, end, &mut pass.items) {
            (Duty::List, &TaskEnd::Listed(running), items) => {
                let each = vec![(NodeStatus::Running, NEVER); running];
                *items = Some(Box::new(Items { each, running }));
            }
            (Duty::Item(index), _, Some(items)) => {
                let (status, goes_on) = match end {
                    TaskEnd::Completed(_) => (NodeStatus::Completed, true),
                    TaskEnd::Terminated => (NodeStatus::Completed, false),
                    _ => (NodeStatus::Failed, !pass.required),
                };
                items.each[index] = (status, self.now);
                items.running -= 1;
                if !goes_on {
                    commands.extend(self.items(node, NodeStatus::Running).map(Command::Cancel));
                    return false;
                }
                if items.running > 0 {
                    return true;
                }
            }
            _ => return false,
        }
        commands.extend(self.tasks_of(node).map(Command::Start));
        true
    }
}
