//! The [`Middleware`] seam: hooks around a run, a model call and a tool batch.

mod batch;
mod builtin;
mod check;
mod held_reply;
mod model_call;
mod setup;
mod stack;
mod tool_call;

use std::fmt;
use std::future::ready;

pub use batch::{BatchCall, Decision, ToolBatch};
pub use builtin::{Fallback, Redact, Retry, Telemetry, Timeout, TokenBudget, ToolResults};
pub use check::Check;
pub use model_call::{ModelCall, NextModelCall};
pub use setup::RunSetup;
pub use tool_call::{NextToolCall, ToolInvocation};

pub(crate) use self::stack::Stack;
use serde_json::Value;

use crate::chat::ChatResponse;
use crate::error::Error;
use crate::future::BoxFuture;
use crate::message::Message;
use crate::session::StopReason;
use crate::termination::AgentResponse;
use crate::tool::{ToolContext, ToolError};
use crate::turn::Turn;

/// Hooks into an agent's turn. Each does nothing unless you implement it.
///
/// One instance serves many turns at once, so keep what belongs to a conversation in
/// [`Turn::update_state`]. A hook whose step was not recorded runs again on resume.
#[expect(
    unused_variables,
    reason = "the defaults ignore what implementors are given"
)]
pub trait Middleware: Send + Sync + 'static {
    /// An agent has one middleware of each name: a later one replaces an earlier.
    fn name(&self) -> Option<&str> {
        None
    }

    /// Where it stands, whatever order it is added in. Within a layer the first added is outermost.
    fn layer(&self) -> Layer {
        Layer::Application
    }

    /// The patterns that the runtime applies, if this is a [`Redact`].
    #[doc(hidden)]
    fn as_redact(&self) -> Option<&Redact> {
        None
    }

    /// Sees a run's input, redacted, before it is stored or sent. It is asked once for each run that
    /// one of its agents is in, nested ones too. A refusal leaves the session as it was.
    fn check_input<'a>(&'a self, input: &'a [Message]) -> BoxFuture<'a, Result<Check, Error>> {
        Check::pass()
    }

    /// Sees each reply but a bare call of tools, redacted, before it is recorded. A refusal fails the
    /// turn and keeps nothing of the reply, but a stream has shown its text by then.
    fn check_answer<'a>(
        &'a self,
        turn: &'a Turn,
        reply: &'a Message,
    ) -> BoxFuture<'a, Result<Check, Error>> {
        Check::pass()
    }

    /// Wraps the whole turn, or the rest of a resumed one.
    fn around_run<'a>(
        &'a self,
        turn: &'a Turn,
        run: BoxFuture<'a, Result<TurnEnd, Error>>,
    ) -> BoxFuture<'a, Result<TurnEnd, Error>> {
        run
    }

    /// Adds instructions, tools and notices. It runs for each iteration, and again on resume.
    fn before_run<'a>(
        &'a self,
        turn: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(ready(Ok(())))
    }

    /// Wraps one model call. It may change the call, make it several times, or not at all.
    fn around_model_call<'a>(
        &'a self,
        turn: &'a Turn,
        call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        next.run(call)
    }

    /// Decides which calls of a reply need approval. It runs again after each answer.
    fn before_tools<'a>(
        &'a self,
        turn: &'a Turn,
        batch: &'a mut ToolBatch,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(ready(Ok(())))
    }

    /// Wraps one tool call. What it returns is recorded, and is what the model reads.
    fn around_tool_call<'a>(
        &'a self,
        context: &'a ToolContext,
        call: ToolInvocation,
        next: NextToolCall<'a>,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        next.run(call)
    }

    /// Sees the turn so far, once a batch has its results. The innermost is asked first.
    fn after_tools<'a>(
        &'a self,
        turn: &'a Turn,
        response: AgentResponse<'a>,
    ) -> BoxFuture<'a, Result<Flow, Error>> {
        Box::pin(ready(Ok(Flow::Proceed)))
    }

    /// Sees the agent's answer, but not a handoff or a pause. The innermost is asked first.
    fn after_run<'a>(
        &'a self,
        turn: &'a Turn,
        response: AgentResponse<'a>,
    ) -> BoxFuture<'a, Result<Flow, Error>> {
        Box::pin(ready(Ok(Flow::Proceed)))
    }
}

impl fmt::Debug for dyn Middleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Middleware")
            .field(&self.layer())
            .field(&self.name())
            .finish()
    }
}

/// The places in an agent's middleware, outermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Layer {
    /// Decides whether the agent runs again.
    Control,
    /// Decides what needs approval.
    Approval,
    /// Adds instructions, tools and notices.
    Context,
    /// The application's own.
    Application,
    /// Refuses calls past a budget, before any is retried.
    Budget,
    /// Turns to another client once retries are spent.
    Fallback,
    /// Repeats a failed call.
    Retry,
    /// Observes each attempt.
    Telemetry,
    /// Shapes tool results, before anything else sees them.
    Results,
    /// Bounds each attempt.
    Timeout,
    /// Has the last word on what the provider is sent.
    Request,
}

/// What happens after a tool batch or an answer. The first that is not `Proceed` wins.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Flow {
    /// Whatever would have happened.
    Proceed,
    /// The turn ends here, with the last reply's text.
    Finish(StopReason),
    /// A new iteration starts, with these messages added.
    Continue(Vec<Message>),
    /// A new iteration starts from the history and state that the turn began with. The model sees
    /// these messages and those of earlier iterations, and none of its own replies.
    Restart(Vec<Message>),
}

/// How a turn ended, as [`Middleware::around_run`] sees it.
#[derive(Debug)]
pub struct TurnEnd(pub(crate) Ending);

#[derive(Debug)]
pub(crate) enum Ending {
    Answered,
    Stopped(StopReason),
    Paused,
}

impl TurnEnd {
    /// Whether the turn waits for approval.
    pub fn is_paused(&self) -> bool {
        matches!(self.0, Ending::Paused)
    }
}
