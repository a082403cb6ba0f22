//! What the parent's session keeps about its tasks.

use std::fmt;

use foundry_runtime::{Error, ErrorKind, RunResult, Session, StopReason, ToolError, Turn};
use serde::{Deserialize, Serialize};

use super::requests::PassedUp;
use crate::text::{cut, list, one_line};

const STATE: &str = "harness.background_tasks";
const MAX_RESULT_BYTES: usize = 256 << 10;

/// Where a background task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskStatus {
    /// It is working, or waits for the host.
    Running,
    /// It has a result.
    Completed,
    /// It has an error.
    Failed,
    /// It was cancelled, by itself or with its parent.
    Cancelled,
    /// It was running, and its session or its agent is no longer there.
    Lost,
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A task that an agent gave to a [`BackgroundAgent`](super::BackgroundAgent).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BackgroundTask {
    /// From 1.
    pub id: u64,
    /// Who works on it.
    pub agent: String,
    /// What it is about.
    pub description: String,
    /// Where it stands.
    pub status: TaskStatus,
    /// The answer, up to 256 KiB of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorKind>,
}

/// A task as it is stored. Its result is apart, so that no change rewrites every result.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) task: BackgroundTask,
    /// The idempotency key of the call that started it, which names its session.
    pub(super) started_by: String,
    /// That of the last call that gave it input.
    pub(super) last_call: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) passed_up: Option<PassedUp>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tasks {
    pub(super) last_id: u64,
    pub(super) entries: Vec<Entry>,
}

pub(super) fn result_key(id: u64) -> String {
    format!("{STATE}.{id}")
}

impl BackgroundTask {
    pub(super) fn is_running(&self) -> bool {
        self.status == TaskStatus::Running
    }

    /// Takes in what the task's session says.
    pub(super) fn observe(&mut self, run: Option<&RunResult>) {
        let Some(run) = run else {
            self.status = TaskStatus::Lost;
            return;
        };
        match run.stop_reason() {
            StopReason::Paused | StopReason::Unfinished => {}
            StopReason::Interrupted(ErrorKind::Cancelled) => self.status = TaskStatus::Cancelled,
            StopReason::Interrupted(error) => self.fail(error.clone()),
            _ => {
                self.status = TaskStatus::Completed;
                self.result = Some(cut(run.text(), MAX_RESULT_BYTES).into_owned());
            }
        }
    }

    pub(super) fn fail(&mut self, error: ErrorKind) {
        (self.status, self.error) = (TaskStatus::Failed, Some(error));
    }

    pub(crate) fn line(&self) -> String {
        let (id, agent, status) = (self.id, &self.agent, self.status);
        format!("- {id} [{status}] {agent}: {}", one_line(&self.description))
    }

    /// The task's error as the model may read it. Most causes are hidden, because they can quote a
    /// tool's own error, which is for the host alone.
    pub(super) fn error_for_model(&self) -> Option<String> {
        Some(match self.error.as_ref()? {
            ErrorKind::Deadline => "The task ran out of time.".to_owned(),
            error @ (ErrorKind::Chat(_) | ErrorKind::RoundLimit { .. }) => error.to_string(),
            _ => "The agent failed.".to_owned(),
        })
    }
}

impl Entry {
    pub(super) fn session(&self, parent: &Session) -> Result<Session, Error> {
        parent.child(&format!("background-{}", self.started_by))
    }

    /// Stores the entry in place of the one with its id, or as a new one.
    pub(super) fn save(&self, turn: &Turn) -> Result<(), Error> {
        let mut entry = self.clone();
        let (id, result) = (entry.task.id, entry.task.result.take());
        turn.update_state(&result_key(id), |stored| *stored = result)?;
        turn.update_state(STATE, |tasks: &mut Tasks| {
            tasks.last_id = tasks.last_id.max(id);
            match tasks.entries.iter_mut().find(|old| old.task.id == id) {
                Some(old) => *old = entry,
                None => tasks.entries.push(entry),
            }
        })
    }

    pub(super) fn remove(&self, turn: &Turn) -> Result<(), Error> {
        let id = self.task.id;
        turn.update_state(&result_key(id), |stored: &mut Option<String>| {
            *stored = None
        })?;
        turn.update_state(STATE, |tasks: &mut Tasks| {
            tasks.entries.retain(|entry| entry.task.id != id);
        })
    }
}

impl Tasks {
    pub(super) fn in_turn(turn: &Turn) -> Result<Self, Error> {
        turn.state(STATE)
    }

    pub(super) async fn in_session(session: &Session, agent: &str) -> Result<Self, Error> {
        Ok(session.state(agent, STATE).await?.unwrap_or_default())
    }

    pub(super) fn get(&self, id: u64) -> Result<&Entry, ToolError> {
        let found = self.entries.iter().find(|entry| entry.task.id == id);
        found.ok_or_else(|| {
            let ids = list(self.entries.iter().map(|entry| entry.task.id.to_string()));
            ToolError::invalid_call(format!("There is no task {id}."))
                .with_suggestion(format!("There are: {ids}."))
        })
    }

    pub(super) fn running(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.task.is_running())
    }
}
