use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use super::ToolError;
use super::ask::Questions;
use crate::message::{File, Source};
use crate::random;
use crate::session::children::Children;
use crate::session::record::{Approval, Subject};
use crate::session::{ApprovalAnswer, ApprovalRequest, Question};
use crate::sync::Mutex;
use crate::turn::{Inherited, Nesting, Settings, Turn};

/// What a tool or step knows about the call that it serves.
///
/// [`ToolContext::new`] makes one outside any run, for tests and for hosts that call tools.
#[derive(Clone, Debug)]
pub struct ToolContext {
    turn: Turn,
    call: Arc<Call>,
    /// Counted from 1 in the tool or step. Middleware, and a host that calls a tool, have 0.
    attempt: u32,
}

/// What all the attempts at one call or step share.
#[derive(Debug, Default)]
pub(crate) struct Call {
    /// The call's place in its batch. A step has none.
    pub(crate) index: Option<usize>,
    /// The tool's published name. A step has none.
    pub(super) tool: String,
    /// The place in the log of the reply that made the call.
    position: u64,
    /// Within a run, it is written only when it is asked for.
    key: OnceLock<String>,
    pub(super) attempts: AtomicU32,
    pub(crate) children: Children,
    pub(super) questions: Questions,
    /// Each with the attempt that attached it.
    pub(super) files: Mutex<Vec<(u32, File)>>,
    exposed_by: OnceLock<Source>,
}

impl ToolContext {
    /// A context outside any run, with a session and an idempotency key of its own.
    pub fn new() -> Self {
        Self::of_step(Turn::detached(Settings::default()), random::id())
    }

    /// Adds a value for [`get`](Self::get). The result is outside any run.
    #[must_use]
    pub fn with_value<T: Send + Sync + 'static>(self, value: T) -> Self {
        self.with_settings(|settings| settings.values.insert(value))
    }

    /// Replaces the [`cancellation`](Self::cancellation) token. The result is outside any run.
    #[must_use]
    pub fn with_cancellation(self, token: CancellationToken) -> Self {
        self.with_settings(|settings| settings.cancellation = token)
    }

    /// Replaces the [`idempotency_key`](Self::idempotency_key).
    #[must_use]
    pub fn with_idempotency_key(self, key: impl Into<String>) -> Self {
        let Call { index, tool, .. } = &*self.call;
        Self::with_key(self.turn.clone(), *index, tool, key.into(), self.source())
    }

    fn with_settings(self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = self.turn.inner_settings(Some(Nesting {
            outer: self.turn.clone(),
            child: None,
            path: Vec::new(),
            inherited: Inherited::default(),
        }));
        change(&mut settings);
        Self::with_key(
            Turn::detached(settings),
            None,
            "",
            self.idempotency_key().to_owned(),
            self.source(),
        )
    }

    /// For the step or workflow node that `turn` runs.
    pub(crate) fn of_task(turn: Turn) -> Self {
        let call = Call {
            exposed_by: turn.source().map_or_else(OnceLock::new, OnceLock::from),
            ..Call::default()
        };
        Self::serving(turn, call)
    }

    pub(crate) fn of_step(turn: Turn, key: String) -> Self {
        let source = turn.source();
        Self::with_key(turn, None, "", key, source)
    }

    /// For call number `index` of the reply at `position`.
    pub(crate) fn of_call(
        turn: Turn,
        position: u64,
        index: usize,
        tool: &str,
        exposed_by: Option<Source>,
    ) -> Self {
        let call = Call {
            index: Some(index),
            position,
            tool: tool.to_owned(),
            exposed_by: exposed_by.map_or_else(OnceLock::new, OnceLock::from),
            ..Call::default()
        };
        Self::serving(turn, call)
    }

    fn serving(turn: Turn, call: Call) -> Self {
        let (call, attempt) = (Arc::new(call), 0);
        Self {
            turn,
            call,
            attempt,
        }
    }

    fn with_key(
        turn: Turn,
        index: Option<usize>,
        tool: &str,
        key: String,
        exposed_by: Option<Source>,
    ) -> Self {
        let call = Call {
            index,
            tool: tool.to_owned(),
            key: key.into(),
            exposed_by: exposed_by.map_or_else(OnceLock::new, OnceLock::from),
            ..Call::default()
        };
        Self::serving(turn, call)
    }

    pub(crate) fn call(&self) -> &Call {
        &self.call
    }

    pub(crate) fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The same call, for another attempt.
    pub(super) fn again(&self) -> Self {
        Self {
            attempt: self.call.attempts.fetch_add(1, Ordering::Relaxed) + 1,
            ..self.clone()
        }
    }

    /// The source of the untrusted text that may have steered this call, or that it has taken in.
    pub fn exposed_by(&self) -> Option<&str> {
        self.call.exposed_by.get().map(|source| &**source)
    }

    /// Says that this call has taken in untrusted text from `source`. Its turn is exposed, and so
    /// are the runs that it starts from now on.
    pub fn expose(&self, source: impl Into<Arc<str>>) {
        let source = self.call.exposed_by.get_or_init(|| source.into());
        self.turn.expose(Arc::clone(source));
    }

    pub(crate) fn source(&self) -> Option<Source> {
        self.call.exposed_by.get().cloned()
    }

    /// The value of this type that the host gave the run, such as the caller's identity.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.turn.get()
    }

    /// Unique to this call, and the same when it runs again after a retry, a cancellation or a
    /// crash. Pass it to whatever must not happen twice.
    pub fn idempotency_key(&self) -> &str {
        let (scope, task) = (self.turn.scope(), self.turn.task());
        self.call.key.get_or_init(|| match self.call.index {
            Some(index) => format!("{}-{}-{index}", scope.nonce, self.call.position),
            None => format!("{}-step-{}", scope.nonce, task.id),
        })
    }

    /// Fires when the result is no longer wanted. An async tool is also dropped then.
    pub fn cancellation(&self) -> &CancellationToken {
        self.turn.cancellation()
    }

    /// The turn that made the call: its agent, session and state.
    pub fn turn(&self) -> &Turn {
        &self.turn
    }

    /// Passes a child session's requests up to this run's caller, and returns the answers.
    ///
    /// # Errors
    /// Until all are answered, an error that pauses the call when the tool returns it. On resume
    /// the tool runs again from its start.
    pub fn forward_approvals(
        &self,
        requests: &[ApprovalRequest],
    ) -> Result<Vec<ApprovalAnswer>, ToolError> {
        let (answers, open) = self.forward(requests);
        match open.is_empty() {
            true => Ok(answers),
            false => Err(ToolError::suspended(open)),
        }
    }

    /// As [`forward_approvals`](Self::forward_approvals), for a child session's questions.
    ///
    /// # Errors
    /// As `forward_approvals`.
    pub fn forward_questions(
        &self,
        questions: &[Question],
    ) -> Result<Vec<ApprovalAnswer>, ToolError> {
        let requests: Vec<_> = questions
            .iter()
            .map(|question| question.0.clone())
            .collect();
        self.forward_approvals(&requests)
    }

    /// A child's requests as this session asks them, or has asked them.
    pub(crate) fn forward_all(&self, requests: &[ApprovalRequest]) -> Vec<Approval> {
        let call = self.call.index;
        self.turn.with_task(|task| {
            let forward = |request: &ApprovalRequest| {
                let known = task
                    .approvals
                    .iter()
                    .find(|known| known.forwards(call, request));
                known.cloned().unwrap_or_else(|| {
                    let id = request.id().to_owned();
                    Approval::new(request.forwarded(), call, Subject::Forwarded { id })
                })
            };
            requests.iter().map(forward).collect()
        })
    }

    /// The answers that a child's requests have here, and the requests that have none.
    pub(crate) fn forward(
        &self,
        requests: &[ApprovalRequest],
    ) -> (Vec<ApprovalAnswer>, Vec<Approval>) {
        let mut all = self.forward_all(requests);
        let answer = |(here, request): (&Approval, &ApprovalRequest)| {
            Some(here.answer.as_ref()?.passed_down(request.id()))
        };
        let answers = all.iter().zip(requests).filter_map(answer).collect();
        all.retain(|here| here.answer.is_none());
        (answers, all)
    }
}

impl Default for ToolContext {
    fn default() -> Self {
        Self::new()
    }
}
