use std::future::ready;
use std::sync::Arc;

use foundry_runtime::{AgentResponse, BoxFuture, Error, Message, Turn};

use super::{Evaluation, Judge};
use crate::callback::Callback;
use crate::{BackgroundTask, TodoItem, todo};

/// An answer that is being evaluated.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LoopContext<'a> {
    /// The turn, with its session and the run's values.
    pub turn: &'a Turn,
    /// The last reply's text, and the messages of all iterations so far.
    pub response: AgentResponse<'a>,
    /// How many iterations have ended, from 1.
    pub iteration: u32,
}

/// What a [`LoopEvaluator`] says.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum LoopDecision {
    /// It has no reason to go on. The next evaluator is asked.
    Stop,
    /// The agent runs again.
    Continue,
    /// The agent runs again, with this as a user message.
    Feedback(String),
    /// The agent runs again, with these messages.
    Messages(Vec<Message>),
}

type Custom =
    dyn for<'a> Fn(LoopContext<'a>) -> BoxFuture<'a, Result<LoopDecision, Error>> + Send + Sync;

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Custom(Callback<Custom>),
    Marker(String),
    OpenTodos { modes: Option<Vec<String>> },
    RunningTasks,
    Judge(Judge),
}

/// Decides after an answer whether the agent runs again. The first that says so wins.
///
/// None is asked after a pause for approval, or once `max_iterations` is reached, which stops the
/// run with `StopReason::IterationLimit`. The run's messages have every iteration with its
/// feedback, and its usage is their sum.
#[derive(Clone, Debug)]
pub struct LoopEvaluator(pub(crate) Kind);

impl LoopEvaluator {
    /// Asks a closure.
    pub fn from_fn(
        decide: impl Fn(LoopContext<'_>) -> LoopDecision + Send + Sync + 'static,
    ) -> Self {
        Self::from_async(move |context| Box::pin(ready(Ok(decide(context)))))
    }

    /// Asks a closure that returns `Box::pin(async move { … })`. Its error fails the turn.
    pub fn from_async<F>(decide: F) -> Self
    where
        F: for<'a> Fn(LoopContext<'a>) -> BoxFuture<'a, Result<LoopDecision, Error>>,
        F: Send + Sync + 'static,
    {
        Self(Kind::Custom(Callback(Arc::new(decide))))
    }

    /// Goes on until the answer has this text in it.
    pub fn completion_marker(marker: impl Into<String>) -> Self {
        Self(Kind::Marker(marker.into()))
    }

    /// Goes on while the todo list has open items.
    pub fn open_todos() -> Self {
        Self(Kind::OpenTodos { modes: None })
    }

    /// The same, but only in these modes.
    pub fn open_todos_in(modes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let modes = Some(modes.into_iter().map(Into::into).collect());
        Self(Kind::OpenTodos { modes })
    }

    /// Goes on while background tasks are running.
    pub fn running_background_tasks() -> Self {
        Self(Kind::RunningTasks)
    }

    /// Goes on until a model finds the request answered.
    pub fn judge(judge: Judge) -> Self {
        Self(Kind::Judge(judge))
    }

    pub(super) async fn evaluate(
        &self,
        context: LoopContext<'_>,
        harness: &Evaluation,
    ) -> Result<LoopDecision, Error> {
        let turn = context.turn;
        Ok(match &self.0 {
            Kind::Custom(decide) => decide(context).await?,
            Kind::Marker(marker) if context.response.text.contains(marker) => LoopDecision::Stop,
            Kind::Marker(marker) => LoopDecision::Feedback(format!(
                "Go on with the task. When all of it is done, put {marker} in your answer."
            )),
            Kind::OpenTodos { modes } => {
                if let (Some(named), Some(all)) = (modes, &harness.modes)
                    && !named.contains(&all.in_turn(turn)?.name)
                {
                    return Ok(LoopDecision::Stop);
                }
                let open = todo::open_items(turn)?;
                let advice = "These todos are open. Do them, and complete or remove each:";
                while_any(advice, open.iter().map(TodoItem::line).collect())
            }
            Kind::RunningTasks => {
                let running = match &harness.background {
                    Some(supervisor) => supervisor.running(turn).await?,
                    None => Vec::new(),
                };
                let advice =
                    "These background tasks are running. Wait for them, and use their results:";
                while_any(advice, running.iter().map(BackgroundTask::line).collect())
            }
            Kind::Judge(judge) => judge.decide(context, harness.request_limit).await?,
        })
    }
}

fn while_any(advice: &str, lines: Vec<String>) -> LoopDecision {
    match lines.is_empty() {
        true => LoopDecision::Stop,
        false => LoopDecision::Feedback(format!("{advice}\n{}", lines.join("\n"))),
    }
}
