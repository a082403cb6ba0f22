//! What an engine that schedules a run's tasks needs to know of it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::machine::{Outcome, Shape, Task};
use crate::session::state::{RunState, RunStatus};
use crate::session::task_state::TaskState;

/// How far an [`ExternalRun`](super::ExternalRun) has come. It holds no text of the conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The topology, as it was when the run started.
    pub shape: Arc<Shape>,
    /// The node that the run started at.
    pub entry: usize,
    /// Every outcome so far, in the log's order, which is the order to apply them in.
    pub outcomes: Vec<Outcome>,
    /// The tasks that have started and not ended.
    pub running: Vec<Task>,
    /// Those of them that wait for an answer. Run one again once it has any.
    pub paused: Vec<Task>,
    /// The tasks that wait for a request which expires, each with the time that is left by this
    /// machine's clock. Run one again when that has passed: with none left, it is not `paused`.
    pub expiries: Vec<(Task, Duration)>,
    /// The run's end, or its interruption, is recorded.
    pub is_closed: bool,
}

impl Progress {
    pub(super) fn of(run: &RunState) -> Self {
        let is_closed = run.status != RunStatus::Open;
        let mut running = run.machine().running();
        running.retain(|_| !is_closed);
        let (mut paused, mut expiries, now) = (Vec::new(), Vec::new(), SystemTime::now());
        for &task in &running {
            let Some(state) = run.tasks.get(&task.id) else {
                continue;
            };
            let (is_unanswered, time_left) = waiting(state, now);
            if is_unanswered && time_left != Some(Duration::ZERO) {
                paused.push(task);
            }
            expiries.extend(time_left.map(|left| (task, left)));
        }
        Self {
            shape: Arc::clone(&run.shape),
            entry: run.entry,
            outcomes: run.outcomes.clone(),
            running,
            paused,
            expiries,
            is_closed,
        }
    }

    /// Whether nothing can go on until the host answers.
    pub fn is_paused(&self) -> bool {
        !self.paused.is_empty() && self.paused.len() == self.running.len()
    }
}

/// Whether the task waits for requests of which none has an answer, and how long it is until the
/// first of them expires.
fn waiting(task: &TaskState, now: SystemTime) -> (bool, Option<Duration>) {
    let awaited = task.approvals.iter().filter(|approval| {
        let id = approval.request.id();
        task.awaited.iter().any(|awaited| awaited == id)
    });
    let is_unanswered = awaited.clone().next().is_some()
        && awaited.clone().all(|approval| approval.answer.is_none());
    let time_left = awaited.filter_map(|approval| match &approval.answer {
        None => Some(
            approval
                .request
                .expires_at()?
                .duration_since(now)
                .unwrap_or_default(),
        ),
        // Another task's worker may have recorded the expiry, and no signal announces that.
        Some(answer) => answer.is_expired().then_some(Duration::ZERO),
    });
    (is_unanswered, time_left.min())
}
