use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::start::Start;
use super::{RunStream, driver};
use crate::error::Error;
use crate::future::BoxFuture;
use crate::message::mark_as_input;
use crate::problem::Warning;
use crate::session::{ApprovalAnswer, RunResult, Session};
use crate::turn::{Settings, Turn};
use crate::workflow::Plan;
use tokio_util::sync::CancellationToken;

/// A run that has not started. Await it, or [`stream`](Self::stream) it, on a tokio runtime.
#[must_use = "a run does nothing until it is awaited or streamed"]
pub struct Run {
    pub(super) plan: Arc<Plan>,
    pub(super) start: Start,
    pub(super) session: Option<Session>,
    pub(super) deadline: Option<tokio::time::Instant>,
    pub(super) settings: Settings,
}

impl Run {
    pub(super) fn new(plan: Arc<Plan>, start: Start) -> Self {
        Self {
            plan,
            start,
            session: None,
            deadline: None,
            settings: Settings::default(),
        }
    }

    pub(crate) fn with_settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Runs in `session`, with its history. New input abandons an unfinished run there, and denies
    /// what that was waiting for.
    pub fn session(mut self, session: &Session) -> Self {
        self.session = Some(session.clone());
        self
    }

    /// Answers for a resumed run. One that matches no pending request is dropped with a warning.
    /// One that its request cannot take refuses the resume, and none is recorded.
    pub fn answers(mut self, answers: impl IntoIterator<Item = ApprovalAnswer>) -> Self {
        if let Start::Resume(given) = &mut self.start {
            given.extend(answers);
        } else if answers.into_iter().next().is_some() {
            let name = &self.plan.shape.name;
            let message = format!("`answers` does nothing in a new run of `{name}`");
            let help =
                "call `resume(&session)` in place of `run(…)`, which denies what was waiting";
            Warning::new(Warning::IDLE_SETTING, message, help).report();
        }
        self
    }

    /// Says that the input may hold text that an outsider wrote. Whoever sees it is exposed, for the
    /// rest of the session.
    pub fn untrusted_input(mut self) -> Self {
        if let Start::New(input) = &mut self.start {
            mark_as_input(&mut input.0);
        }
        self
    }

    /// Has each request for approval, and each question, expire this long after it is made. A call
    /// is then denied, and a question fails.
    pub fn requests_expire_in(mut self, time: Duration) -> Self {
        self.settings.requests_expire_in = Some(time);
        self
    }

    /// Stops the run when `token` is cancelled.
    pub fn cancellation(mut self, token: CancellationToken) -> Self {
        self.settings.cancellation = token;
        self
    }

    /// Stops the run at `deadline`.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline.into());
        self
    }

    /// Sets the deadline to `timeout` from now.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.deadline = tokio::time::Instant::now().checked_add(timeout);
        self
    }

    /// Starts no model call once the run, with all that is nested in it, has used this many tokens.
    pub fn token_budget(mut self, tokens: u64) -> Self {
        self.settings.budget = Some(tokens);
        self
    }

    /// Gives tools, steps and middleware a value, which they look up by its type. Values are never
    /// stored, so a resumed run needs them again.
    pub fn value<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.settings.values.insert(value);
        self
    }

    /// Gives the run the values, budgets and exposure of `turn`'s, and cancels it with that turn. It is for work that
    /// goes on beside the turn; [`ToolContext::run`](crate::ToolContext::run) waits for its work.
    pub fn beside(mut self, turn: &Turn) -> Self {
        if let Start::New(input) = self.start {
            self.start = Start::New(input.exposed_by(turn.source()));
        }
        self.with_settings(turn.inner_settings(None))
    }

    /// Starts the [`tag`](crate::ChatRequest::tag) of its model calls, nested ones included, so that a
    /// recording gives each run its own reply to a request that several make. It is not stored.
    pub fn tag(mut self, tag: impl Into<Arc<str>>) -> Self {
        self.settings.tag = Some(tag.into());
        self
    }

    /// Puts the events of nested runs on its [`stream`](Self::stream) too, each with its
    /// [`path`](crate::Event::path).
    pub fn nested_events(mut self) -> Self {
        self.settings.nested_events = true;
        self
    }

    /// The run as a stream of events. It starts when the stream is first polled.
    pub fn stream(self) -> RunStream {
        RunStream::new(self)
    }
}

impl IntoFuture for Run {
    type Output = Result<RunResult, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(driver::run(self, None))
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("runner", &self.plan.shape.name)
            .field("session", &self.session)
            .finish_non_exhaustive()
    }
}
