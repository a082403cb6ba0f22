//! Runs inside runs: each in a child session, on the outer run's values, budget and stream.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Input, Run, Runner, driver};
use crate::error::{Error, ErrorKind};
use crate::session::children::{Family, Found};
use crate::session::record::Subject;
use crate::session::{RunResult, Session, StopReason};
use crate::tool::{ToolContext, ToolError};
use crate::turn::{Event, EventKind, Inherited, NestedRun, Nesting, Turn};

impl ToolContext {
    /// Runs an agent or workflow as part of this call, in a child session.
    ///
    /// It shares this run's values and budget, adds to its usage, and passes its requests up. When
    /// the call runs again, a nested run with the same runner and input goes on where it was,
    /// in whatever order they are asked for. For an input that may differ by then, use
    /// [`run_keyed`](Self::run_keyed).
    ///
    /// # Errors
    /// If the nested run fails or waits for the host. Return the error as it is.
    pub async fn run(
        &self,
        runner: impl Into<Runner>,
        input: impl Into<Input>,
    ) -> Result<RunResult, ToolError> {
        let (runner, input) = (runner.into(), input.into());
        let found = self.find_child(&runner, &input).await;
        match found.map_err(ToolError::from_nested_run)? {
            Found::Child { name, session } => {
                self.run_child(name, &session, &runner, input, None).await
            }
            Found::WrongGuess => {
                let cause =
                    "its nested runs came in another order after a pause, so it starts again";
                Err(ToolError::internal(cause).transient())
            }
        }
    }

    /// As [`run`](Self::run), for a nested run that is known by `key` within this call. If the call
    /// has asked for that key before, that run goes on, with the input that it had then.
    ///
    /// # Errors
    /// As `run`, and if the key is over 128 bytes or has a control character.
    pub async fn run_keyed(
        &self,
        key: &str,
        runner: impl Into<Runner>,
        input: impl Into<Input>,
    ) -> Result<RunResult, ToolError> {
        if key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
            return Err(ToolError::internal(format!(
                "a nested run's key must be at most {MAX_KEY_BYTES} bytes, without control characters"
            )));
        }
        let (runner, input) = (runner.into(), input.into());
        let name = format!("{}-key-{key}", self.idempotency_key());
        let session = self.turn().session().child(&name)?;
        self.run_child(name, &session, &runner, input, None).await
    }

    /// Runs the workflow that stands as this task's node. It is the task's only child.
    pub(super) async fn run_node(
        &self,
        runner: &Runner,
        input: Input,
        inherited: Inherited,
    ) -> Result<RunResult, ToolError> {
        let name = format!("{}-0", self.idempotency_key());
        let session = self.turn().session().child(&name)?;
        self.run_child(name, &session, runner, input, Some(inherited))
            .await
    }

    async fn find_child(&self, runner: &Runner, input: &Input) -> Result<Found, Error> {
        let turn = self.turn();
        let has_paused = turn.with_task(|task| {
            let mut own = task
                .approvals
                .iter()
                .filter(|known| known.call == self.call().index);
            own.any(|known| matches!(known.subject, Subject::Forwarded { .. }))
        });
        let family = Family {
            parent: turn.session(),
            key: self.idempotency_key(),
            has_paused,
            stored: turn.scope().stored_children().await?,
        };
        let (children, attempt) = (&self.call().children, self.attempt());
        let count = |child: &str, calls: &[_]| turn.catch_up_with(child, calls);
        // A child is known by its input as it is stored.
        let mut input = Cow::Borrowed(&input.0);
        if let Some(redaction) = runner.0.redaction(turn.redaction()) {
            redaction.messages(input.to_mut());
        }
        children
            .find(&family, attempt, (runner.shape(), &input), count)
            .await
    }

    /// Only a workflow that stands as a node has anything `inherited`.
    async fn run_child(
        &self,
        name: String,
        session: &Session,
        runner: &Runner,
        input: Input,
        inherited: Option<Inherited>,
    ) -> Result<RunResult, ToolError> {
        let turn = self.turn();
        let run = match session.result().await.map_err(ToolError::from_nested_run)? {
            None => runner.run(input.exposed_by(self.source())).session(session),
            Some(so_far) => {
                turn.catch_up_with(&name, so_far.usage_by_call());
                let (answers, open) = self.forward(so_far.unanswered());
                if answers.is_empty() && !open.is_empty() {
                    return Err(ToolError::suspended(open));
                }
                runner.resume(session).answers(answers)
            }
        };
        let ended = Box::pin(run_under(turn, name, run, inherited)).await;
        let result = ended.map_err(ToolError::from_nested_run)?;
        if *result.stop_reason() == StopReason::Paused {
            // An answer that came for it meanwhile is recorded here, and wakes this task again.
            return Err(ToolError::suspended(self.forward_all(result.unanswered())));
        }
        if let Some(source) = result.exposed_by() {
            self.expose(source);
        }
        Ok(result)
    }
}

const MAX_KEY_BYTES: usize = 128;

async fn run_under(
    turn: &Turn,
    child: String,
    run: Run,
    inherited: Option<Inherited>,
) -> Result<RunResult, Error> {
    let outer = turn.scope();
    let events = outer
        .events
        .clone()
        .filter(|_| outer.settings.nested_events);
    let mut path = Vec::new();
    if events.is_some() {
        path = outer.settings.path().to_vec();
        path.push(NestedRun {
            id: child.clone(),
            runner: run.plan.shape.name.clone(),
            started_by: turn.name().to_owned(),
            is_node: inherited.is_some(),
            graph: turn.position(),
        });
    }
    let settings = turn.inner_settings(Some(Nesting {
        outer: turn.clone(),
        child: Some(child),
        path,
        inherited: inherited.unwrap_or_default(),
    }));
    let mut last_event = events.is_some().then(|| LastEvent {
        nesting: settings.nesting.clone(),
        source: run.plan.shape.name.clone(),
        kind: None,
    });
    let ended = driver::run(run.with_settings(settings), events).await;
    if let Some(last_event) = &mut last_event {
        last_event.kind = Some(EventKind::ending(&ended));
    }
    ended
}

/// Ends a nested run on the outer stream, also when it is dropped half-way.
struct LastEvent {
    nesting: Option<Arc<Nesting>>,
    source: String,
    kind: Option<EventKind>,
}

impl Drop for LastEvent {
    fn drop(&mut self) {
        let cancelled = EventKind::WorkflowFailed {
            error: ErrorKind::Cancelled,
        };
        if let Some(nesting) = &self.nesting
            && let Some(events) = &nesting.outer.scope().events
        {
            let kind = self.kind.take().unwrap_or(cancelled);
            let _ = events.send(Event::of_run(&self.source, &nesting.path, kind));
        }
    }
}
