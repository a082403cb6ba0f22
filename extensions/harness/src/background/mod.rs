//! Background agents: tasks that run beside the turn, each in a child session.
//!
//! The child's session is the truth about a task. The parent's state catches up whenever it looks,
//! so nothing depends on the process that started the task.

mod live;
mod requests;
mod supervisor;
mod task;
pub(crate) mod tools;

use std::time::Duration;

use foundry_runtime::{Agent, Runner};
pub use task::{BackgroundTask, TaskStatus};

pub(crate) use self::supervisor::Supervisor;

pub(crate) const MAX_CONCURRENT_TASKS: usize = 8;
pub(crate) const TASK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// An agent or workflow that a harness can give tasks to. Any [`Agent`] converts into one.
///
/// The model's tools start with `background_agents_`: `start_task`, `wait_for_first_completion`,
/// `get_task_results`, `get_all_tasks`, `continue_task`, `clear_completed_task` and `cancel_task`.
///
/// - A task has the run's values, and a session keeps 256 tasks.
/// - When a run of the parent is cancelled or fails, its working tasks are cancelled. A task's
///   failure spares the parent.
/// - A task's request or question reaches the parent's caller when the model waits for the task or
///   asks for its result. If it expires, the task is told so and goes on.
/// - A task starts as exposed to untrusted text as its parent. The parent is exposed once it sees
///   that an exposed task has ended.
/// - A task whose session is not there, as in a fork, is [`Lost`](TaskStatus::Lost).
#[derive(Clone, Debug)]
pub struct BackgroundAgent {
    pub(crate) name: String,
    description: String,
    runner: Runner,
}

impl BackgroundAgent {
    /// A child that the model knows by this name and description.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        runner: impl Into<Runner>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            runner: runner.into(),
        }
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name.trim().to_lowercase() == name.trim().to_lowercase()
    }
}

impl From<Agent> for BackgroundAgent {
    fn from(agent: Agent) -> Self {
        Self::new(agent.name(), agent.description(), &agent)
    }
}
