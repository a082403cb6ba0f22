//! Questions from a tool or step to the host.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{FunctionTool, ToolContext, ToolError};
use crate::future::BoxFuture;
use crate::session::record::{Approval, Subject};
use crate::session::{ApprovalAnswer, ApprovalRequest};
use crate::spec::{schema_difference, schema_of};
use crate::sync::Mutex;

/// A question that has not been asked yet. Await it for the answer.
#[must_use = "a question is not asked until it is awaited"]
pub struct Ask<'a, T> {
    context: &'a ToolContext,
    text: String,
    schema: Value,
    key: Option<String>,
    expires_in: Option<Duration>,
    answer: PhantomData<fn() -> T>,
}

impl ToolContext {
    /// Pauses the run until the host answers `question` with a `T`.
    ///
    /// **The code before it runs again.** While there is no answer the tool or step is dropped here,
    /// and on resume it starts from the top, under the same idempotency key. It then gets the answer
    /// that was given to the same text, so a text that may change needs a [`key`](Ask::key).
    ///
    /// Awaiting it fails if the question has [expired](ToolError::is_expired) or was
    /// [declined](ToolError::is_declined).
    pub fn ask<T: DeserializeOwned + JsonSchema>(&self, question: impl Into<String>) -> Ask<'_, T> {
        Ask {
            context: self,
            text: question.into(),
            schema: schema_of::<T>(),
            key: None,
            expires_in: self.turn().scope().settings.requests_expire_in,
            answer: PhantomData,
        }
    }
}

impl<T> Ask<'_, T> {
    /// Has the question known by `key` within its call, and not by its text.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Fails the question unless it is answered within `time` of when it was first asked.
    pub fn expires_in(mut self, time: Duration) -> Self {
        self.expires_in = Some(time);
        self
    }

    /// Takes only answers of this JSON Schema, in place of the one of `T`.
    pub fn schema(mut self, schema: Value) -> Self {
        self.schema = schema;
        self
    }
}

impl<T: DeserializeOwned> Ask<'_, T> {
    /// The outcome, or else the question to wait for.
    fn look_up(self) -> Result<Result<T, ToolError>, Box<Approval>> {
        let (context, call) = (self.context, self.context.call());
        let name = self.key.as_ref().unwrap_or(&self.text);
        let nth = call.questions.count(context.attempt(), name, &self.schema);
        let is_this = |known: &&Approval| {
            let Subject::Question { key, nth: then } = &known.subject else {
                return false;
            };
            let schema = known.request.parameters().unwrap_or(&Value::Null);
            (known.call, *then) == (call.index, nth)
                && key.as_deref().or(known.request.question_text()) == Some(name)
                && schema_difference(schema, &self.schema).is_none()
        };
        let turn = context.turn();
        let known = turn.with_task(|task| task.approvals.iter().rfind(is_this).cloned());
        if let Some(known) = known {
            let Some(answer) = &known.answer else {
                return Err(Box::new(known));
            };
            // A schema cannot say everything that a type demands. Such an answer is asked for again.
            if let Some(outcome) = outcome(answer) {
                return Ok(outcome);
            }
        }
        let request = ApprovalRequest::question(turn.name(), &call.tool, self.text, self.schema);
        let (request, key) = (request.expiring_in(self.expires_in), self.key);
        let subject = Subject::Question { key, nth };
        Err(Box::new(Approval::new(request, call.index, subject)))
    }
}

fn outcome<T: DeserializeOwned>(answer: &ApprovalAnswer) -> Option<Result<T, ToolError>> {
    match answer.value() {
        Some(value) => T::deserialize(value).ok().map(Ok),
        None => Some(Err(ToolError::unanswered(answer))),
    }
}

impl<'a, T: DeserializeOwned + 'a> IntoFuture for Ask<'a, T> {
    type Output = Result<T, ToolError>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let context = self.context;
            let open = match self.look_up() {
                Ok(outcome) => return outcome,
                Err(open) => *open,
            };
            // An error that a tool could catch would let it go on without its answer. So this waits
            // to be dropped, and returns only to code that cannot be: middleware, or another thread.
            if context.attempt() > 0 {
                let questions = &context.call().questions;
                let paused = questions.open(open.clone(), context.cancellation());
                paused.cancelled().await;
            }
            Err(ToolError::suspended(vec![open]))
        })
    }
}

impl<T> fmt::Debug for Ask<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ask").field(&self.text).finish()
    }
}

/// The questions of one call.
#[derive(Debug, Default)]
pub(super) struct Questions {
    asked: Mutex<Asked>,
    has_open: AtomicBool,
    watcher: AtomicWaker,
}

#[derive(Debug, Default)]
struct Asked {
    /// Each with the attempt that asked it.
    all: Vec<(u32, String, Value)>,
    open: Vec<Approval>,
    paused: Option<CancellationToken>,
}

impl Questions {
    /// How often `attempt` has asked the same before.
    fn count(&self, attempt: u32, name: &str, schema: &Value) -> usize {
        let (all, this) = (
            &mut self.asked.lock().all,
            (attempt, name.to_owned(), schema.clone()),
        );
        let before = all.iter().filter(|&other| *other == this).count();
        all.push(this);
        before
    }

    /// Adds a question to wait for. The token fires once the call has paused, or is cancelled.
    fn open(&self, question: Approval, cancellation: &CancellationToken) -> CancellationToken {
        let asked = &mut *self.asked.lock();
        asked.open.push(question);
        self.has_open.store(true, Ordering::Release);
        self.watcher.wake();
        let paused = asked
            .paused
            .get_or_insert_with(|| cancellation.child_token());
        paused.clone()
    }

    /// Is ready once a question is open.
    pub(super) fn poll_open(&self, context: &Context<'_>) -> Poll<()> {
        self.watcher.register(context.waker());
        match self.has_open.load(Ordering::Acquire) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    }

    /// Takes the open questions, once the attempt that asked them is over.
    pub(super) fn take_open(&self) -> Vec<Approval> {
        if !self.has_open.swap(false, Ordering::AcqRel) {
            return Vec::new();
        }
        let asked = &mut *self.asked.lock();
        asked.paused.take().inspect(CancellationToken::cancel);
        std::mem::take(&mut asked.open)
    }
}

#[derive(Deserialize, JsonSchema)]
struct AskUser {
    /// What to ask, in words that stand by themselves.
    question: String,
    /// The answers to choose from. Leave it out to let the user write their own.
    #[serde(default)]
    choices: Vec<String>,
}

impl FunctionTool {
    /// The tool `ask_user`, with which a model asks the host a question of its own, with or without
    /// choices. The answer is a string.
    pub fn ask_user() -> Self {
        let description = "Asks the user a question and waits for the answer. \
                           Use it when you cannot go on without knowing.";
        let ask = |AskUser { question, choices }, context: ToolContext| async move {
            let mut ask = context.ask::<String>(question);
            if !choices.is_empty() {
                ask = ask.schema(json!({ "type": "string", "enum": choices }));
            }
            ask.await
        };
        Self::new("ask_user", description, ask).harmless()
    }
}
