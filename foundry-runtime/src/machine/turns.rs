//! One speaker at a time: a single agent, a handoff or a group chat.

use super::{Command, Outcome, Shape, Task, TaskEnd, TopologyKind, Verdict};

#[derive(Clone, Debug)]
pub(super) struct Turns {
    current: Task,
}

impl Turns {
    pub(super) fn new(entry: usize, commands: &mut Vec<Command>) -> Self {
        let current = Task { id: 0, node: entry };
        commands.push(Command::Start(current));
        Self { current }
    }

    pub(super) fn current(&self) -> Task {
        self.current
    }

    pub(super) fn apply(
        &mut self,
        shape: &Shape,
        outcome: &Outcome,
        commands: &mut Vec<Command>,
    ) -> Option<Verdict> {
        let Task { id, node } = self.current;
        if outcome.task != id {
            return None;
        }
        let limit = shape.limit as usize;
        let next = match &outcome.end {
            TaskEnd::Failed | TaskEnd::Listed(_) => return Some(Verdict::Failed(id)),
            TaskEnd::Terminated => return Some(Verdict::Terminated(id)),
            TaskEnd::Completed(_) if shape.kind == TopologyKind::GroupChat => {
                if id + 1 >= limit {
                    return Some(Verdict::LastTurn(id));
                }
                (node + 1) % shape.nodes.len()
            }
            TaskEnd::Completed(edges) => {
                match edges
                    .first()
                    .and_then(|&edge| shape.nodes[node].edges.get(edge))
                {
                    None => return Some(Verdict::Completed(vec![id])),
                    Some(_) if id >= limit => return Some(Verdict::TransferLimit),
                    Some(edge) => edge.target,
                }
            }
        };
        self.current = Task {
            id: id + 1,
            node: next,
        };
        commands.push(Command::Start(self.current));
        None
    }

    pub(super) fn unfinished(&self, shape: &Shape) -> Vec<usize> {
        if shape.kind == TopologyKind::GroupChat {
            return (0..shape.nodes.len()).collect();
        }
        let mut reached = vec![self.current.node];
        let mut visited = 0;
        while let Some(&node) = reached.get(visited) {
            for edge in &shape.nodes[node].edges {
                if !reached.contains(&edge.target) {
                    reached.push(edge.target);
                }
            }
            visited += 1;
        }
        reached
    }
}
