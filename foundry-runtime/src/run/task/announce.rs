//! The events that open and close a task.

use std::time::Instant;

use super::Assignment;
use crate::machine::{Duty, NodeKind};
use crate::session::StageStatus;
use crate::turn::EventKind;

/// Announces a task's start and, even when it is dropped half-way, its end.
pub(super) struct Announcement<'a> {
    assignment: &'a Assignment<'a>,
    /// Only if anyone listens.
    started: Option<Instant>,
    pub(super) status: StageStatus,
}

impl<'a> Announcement<'a> {
    pub(super) fn new(assignment: &'a Assignment<'a>) -> Self {
        match assignment.duty.kind(assignment.node.body.kind()) {
            NodeKind::Agent => assignment.turn.emit(|| EventKind::AgentStarted),
            NodeKind::Step => assignment.turn.emit(|| EventKind::StepStarted),
            NodeKind::Reducer => {}
        }
        Self {
            assignment,
            started: assignment
                .turn
                .scope()
                .events
                .as_ref()
                .map(|_| Instant::now()),
            status: StageStatus::Cancelled,
        }
    }
}

impl Drop for Announcement<'_> {
    fn drop(&mut self) {
        let (assignment, status) = (self.assignment, self.status);
        // A list that was made has its own event, and the node ends when its items are gathered.
        if assignment.duty == Duty::List && status == StageStatus::Completed {
            return;
        }
        let turn = &assignment.turn;
        turn.emit(|| {
            let duration = self.started.map(|at| at.elapsed()).unwrap_or_default();
            match assignment.duty.kind(assignment.node.body.kind()) {
                NodeKind::Agent => EventKind::AgentFinished {
                    status,
                    text: turn.with_task(|task| task.text()),
                    usage: turn.usage(),
                    duration,
                },
                NodeKind::Step => EventKind::StepFinished { status, duration },
                NodeKind::Reducer => EventKind::Reduced {
                    status,
                    inputs: assignment.handed.outputs.len() + assignment.handed.feedback.len(),
                    duration,
                },
            }
        });
    }
}
