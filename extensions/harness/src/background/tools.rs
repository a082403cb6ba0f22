//! The tools through which a model runs background tasks.

use std::time::Duration;

use foundry_runtime::prelude::agent_function;
use foundry_runtime::{BoxFuture, ToolContext, ToolError};
use futures_util::future::select_all;
use serde_json::{Value, json};

use super::supervisor::is_held_elsewhere;
use super::task::{Entry, Tasks, result_key};
use super::{BackgroundAgent, BackgroundTask, Supervisor, TaskStatus};
use crate::text::{cut, list};

const MAX_TASKS: usize = 256;
const MAX_DESCRIPTION_BYTES: usize = 500;
/// How often a task that another process drives is looked at.
const POLL: Duration = Duration::from_millis(500);

pub(crate) struct BackgroundTools(pub(crate) Supervisor);

fn standing(task: &BackgroundTask) -> Value {
    json!({ "task_id": task.id, "status": task.status })
}

fn wrong_status(task: &BackgroundTask, advice: &str) -> ToolError {
    ToolError::invalid_call(format!("Task {} is {}.", task.id, task.status)).with_suggestion(advice)
}

impl BackgroundTools {
    fn available(&self, name: &str, tasks: &Tasks) -> Result<&BackgroundAgent, ToolError> {
        let Some(child) = self.0.child(name) else {
            let names = list(self.0.children.iter().map(|child| &child.name));
            let error = ToolError::invalid_call(format!("There is no agent `{name}`."));
            return Err(error.with_suggestion(format!("Use one of {names}.")));
        };
        let most = self.0.max_concurrent;
        if tasks.running().count() >= most {
            let error = ToolError::invalid_call(format!("At most {most} tasks run at once."));
            return Err(error.with_suggestion("Wait for one, or cancel one."));
        }
        Ok(child)
    }

    /// Gives an agent a task, and returns its id at once.
    #[agent_function(name = "background_agents_start_task")]
    pub(crate) async fn start(
        &self,
        /// The agent's name.
        agent_name: &str,
        /// The task, with everything that is needed to do it.
        input: &str,
        /// A few words to know the task by.
        description: &str,
        context: &ToolContext,
    ) -> Result<Value, ToolError> {
        let (turn, call) = (context.turn(), context.idempotency_key());
        let current = self.0.catch_up(turn).await?;
        let tasks = &current.tasks;
        if let Some(entry) = tasks.entries.iter().find(|entry| entry.started_by == call) {
            return Ok(standing(&entry.task));
        }
        let child = self.available(agent_name, tasks)?;
        if tasks.entries.len() >= MAX_TASKS {
            let error = ToolError::invalid_call(format!("At most {MAX_TASKS} tasks are kept."));
            return Err(error.with_suggestion("Clear those that you are done with."));
        }
        let entry = Entry {
            task: BackgroundTask {
                id: tasks.last_id + 1,
                agent: child.name.clone(),
                description: cut(description.trim(), MAX_DESCRIPTION_BYTES).into_owned(),
                status: TaskStatus::Running,
                result: None,
                error: None,
            },
            started_by: call.to_owned(),
            last_call: call.to_owned(),
            passed_up: None,
        };
        self.0.give(turn, child, &entry, input).await?;
        Ok(standing(&entry.task))
    }

    /// Waits until one of these tasks has ended, and returns its id and status.
    #[agent_function(name = "background_agents_wait_for_first_completion")]
    pub(crate) async fn wait(
        &self,
        /// The tasks to wait for.
        task_ids: Vec<u64>,
        context: &ToolContext,
    ) -> Result<Value, ToolError> {
        if task_ids.is_empty() {
            return Err(ToolError::invalid_call("`task_ids` is empty."));
        }
        let (turn, mut woken_by) = (context.turn(), None);
        loop {
            let mut current = self.0.catch_up(turn).await?;
            let requests = self.0.pass_answers_down(context, &mut current, &task_ids);
            let requests = requests.await?;
            let ids = woken_by.iter().chain(&task_ids);
            let entries: Result<Vec<_>, _> = ids.map(|&id| current.tasks.get(id)).collect();
            let entries = entries?;
            if let Some(ended) = entries.iter().find(|entry| !entry.task.is_running()) {
                return Ok(standing(&ended.task));
            }
            requests.ask(context)?;
            let change = |entry: &Entry| -> BoxFuture<'static, u64> {
                let (id, driven) = (entry.task.id, self.0.live.get(turn, entry));
                Box::pin(async move {
                    match driven {
                        Some(driven) => driven.ended.cancelled().await,
                        None => tokio::time::sleep(POLL).await,
                    }
                    id
                })
            };
            let changes = select_all(entries.into_iter().map(change));
            drop(current);
            woken_by = Some(changes.await.0);
        }
    }

    /// Returns a task's status, and its result or error once it has ended.
    #[agent_function(name = "background_agents_get_task_results")]
    pub(crate) async fn results(
        &self,
        /// The task's id.
        task_id: u64,
        context: &ToolContext,
    ) -> Result<Value, ToolError> {
        let (turn, ids) = (context.turn(), [task_id]);
        let mut current = self.0.catch_up(turn).await?;
        let requests = self.0.pass_answers_down(context, &mut current, &ids);
        requests.await?.ask(context)?;
        let task = &current.tasks.get(task_id)?.task;
        let mut answer = standing(task);
        if let Some(result) = turn.state::<Option<String>>(&result_key(task_id))? {
            answer["result"] = result.into();
        }
        if let Some(error) = task.error_for_model() {
            answer["error"] = error.into();
        }
        Ok(answer)
    }

    /// Lists all tasks with their status.
    #[agent_function(name = "background_agents_get_all_tasks")]
    pub(crate) async fn all(&self, context: &ToolContext) -> Result<Vec<Value>, ToolError> {
        let current = self.0.catch_up(context.turn()).await?;
        let row = |Entry { task, .. }: &Entry| {
            let mut row = standing(task);
            row["agent"] = task.agent.as_str().into();
            row["description"] = task.description.as_str().into();
            row
        };
        Ok(current.tasks.entries.iter().map(row).collect())
    }

    /// Sends more input to a completed or failed task, whose agent remembers the work so far.
    #[agent_function(name = "background_agents_continue_task")]
    pub(crate) async fn continue_task(
        &self,
        /// The task's id.
        task_id: u64,
        /// What to tell the agent.
        text: &str,
        context: &ToolContext,
    ) -> Result<Value, ToolError> {
        let (turn, call) = (context.turn(), context.idempotency_key());
        let current = self.0.catch_up(turn).await?;
        let mut entry = current.tasks.get(task_id)?.clone();
        if entry.last_call != call {
            let task = &mut entry.task;
            if !matches!(task.status, TaskStatus::Completed | TaskStatus::Failed) {
                return Err(wrong_status(
                    task,
                    "Only a completed or failed task can go on.",
                ));
            }
            let child = self.available(&task.agent, &current.tasks)?;
            (task.status, task.result, task.error) = (TaskStatus::Running, None, None);
            call.clone_into(&mut entry.last_call);
            self.0.give(turn, child, &entry, text).await?;
        }
        Ok(standing(&entry.task))
    }

    /// Forgets a task that has ended, with its result.
    #[agent_function(name = "background_agents_clear_completed_task")]
    pub(crate) async fn clear(
        &self,
        /// The task's id.
        task_id: u64,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let turn = context.turn();
        let current = self.0.catch_up(turn).await?;
        let entry = current.tasks.get(task_id)?;
        if entry.task.is_running() {
            return Err(wrong_status(&entry.task, "Wait for it, or cancel it."));
        }
        entry.session(turn.session())?.delete().await?;
        entry.remove(turn)?;
        Ok(format!("Cleared task {task_id}."))
    }

    /// Stops a running task.
    #[agent_function(name = "background_agents_cancel_task")]
    pub(crate) async fn cancel(
        &self,
        /// The task's id.
        task_id: u64,
        context: &ToolContext,
    ) -> Result<Value, ToolError> {
        let turn = context.turn();
        let entry = self.0.catch_up(turn).await?.tasks.get(task_id)?.clone();
        if !entry.task.is_running() {
            return Err(wrong_status(
                &entry.task,
                "Only a running task can be cancelled.",
            ));
        }
        if let Some(driven) = self.0.live.get(turn, &entry) {
            driven.cancel.cancel();
            driven.ended.cancelled().await;
        }
        // Nothing drives a task that waits for the host, so it is cancelled through its session.
        match entry.session(turn.session())?.cancel().await {
            Err(error) if is_held_elsewhere(&error) => {
                return Err(ToolError::new("Another process is running the task."));
            }
            ended => ended?,
        }
        let current = self.0.catch_up(turn).await?;
        Ok(standing(&current.tasks.get(task_id)?.task))
    }
}
