use std::sync::Arc;

use crate::random;
use crate::session::children::Children;
use crate::session::{ApprovalAnswer, ApprovalRequest};
use crate::tool::ToolError;
use crate::turn::{Inherited, Nesting, Settings, Turn};
use tokio_util::sync::CancellationToken;

/// What a tool or step knows about the call that it serves.
///
/// [`ToolContext::new`] makes one outside any run, for tests and for hosts that call tools.
#[derive(Clone, Debug)]
pub struct ToolContext {
    turn: Turn,
    /// The call's place in its batch. A step has none.
    call: Option<usize>,
    key: String,
    children: Arc<Children>,
    attempt: u32,
}

impl ToolContext {
    /// A context outside any run, with a session and an idempotency key of its own.
    pub fn new() -> Self {
        Self::in_turn(Turn::detached(Settings::default()), None, random::id())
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
        Self::in_turn(self.turn, self.call, key.into())
    }

    fn with_settings(self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = self.turn.inner_settings(Some(Nesting {
            outer: self.turn.clone(),
            child: None,
            path: Vec::new(),
            inherited: Inherited::default(),
        }));
        change(&mut settings);
        Self::in_turn(Turn::detached(settings), None, self.key)
    }

    pub(crate) fn in_turn(turn: Turn, call: Option<usize>, key: String) -> Self {
        Self {
            turn,
            call,
            key,
            children: Arc::default(),
            attempt: 0,
        }
    }

    pub(crate) fn call(&self) -> Option<usize> {
        self.call
    }

    /// The call's nested runs, and the attempt that asks for them.
    pub(crate) fn children(&self) -> (&Children, u32) {
        (&self.children, self.attempt)
    }

    /// The same call, for another attempt.
    pub(crate) fn again(&self) -> Self {
        Self {
            attempt: self.children.next_attempt(),
            ..self.clone()
        }
    }

    /// The value of this type that the host gave the run, such as the caller's identity.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.turn.get()
    }

    /// Unique to this call, and the same when it runs again after a retry, a cancellation or a
    /// crash. Pass it to whatever must not happen twice.
    pub fn idempotency_key(&self) -> &str {
        &self.key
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
        let answers: Option<Vec<_>> = self.turn.with_task(|task| {
            let answer = |request: &ApprovalRequest| {
                let approval = task
                    .approvals
                    .iter()
                    .find(|known| known.forwards(self.call, request));
                Some(approval?.answer.as_ref()?.readdressed(request.id()))
            };
            requests.iter().map(answer).collect()
        });
        answers.ok_or_else(|| ToolError::suspended(requests.to_vec()))
    }
}

impl Default for ToolContext {
    fn default() -> Self {
        Self::new()
    }
}
