//! Ends one iteration's conversation, from inside the runtime's agent loop.

use std::future::ready;
use std::sync::atomic::{AtomicUsize, Ordering};

use foundry_runtime::middleware::{Decision, Flow, Layer, Middleware, RunSetup, ToolBatch};
use foundry_runtime::{
    AgentResponse, BoxFuture, Error, Message, Role, StopReason, ToolResult, Turn,
};

use super::{Hook, Iteration, IterativeLoop, ToolResultMode};

const COMPLETION: &str = "the iterative loop's completion predicate";

pub(super) struct Gate {
    instructions: String,
    iteration: Iteration,
    is_complete: Option<Hook<Iteration, bool>>,
    returns: u32,
    allowed_calls: usize,
    made_calls: AtomicUsize,
}

pub(super) fn last_results<'a>(messages: impl Iterator<Item = &'a Message>) -> Vec<ToolResult> {
    let last = messages.filter(|message| message.role == Role::Tool).last();
    let results = last.into_iter().flat_map(Message::tool_results);
    results.cloned().collect()
}

pub(super) fn is_completion(reason: &StopReason) -> bool {
    matches!(reason, StopReason::Terminated { condition, .. } if condition == COMPLETION)
}

impl Gate {
    pub(super) fn new(
        options: &IterativeLoop,
        iteration: &Iteration,
        allowed_calls: usize,
    ) -> Self {
        let is_complete = options.is_complete.clone();
        Self {
            instructions: options.instructions.clone(),
            iteration: iteration.clone(),
            is_complete: is_complete.filter(|_| options.check_after_tools),
            returns: match options.tool_results {
                ToolResultMode::Never => 0,
                ToolResultMode::Once => 1,
                ToolResultMode::MultiRound => 5,
            },
            allowed_calls,
            made_calls: AtomicUsize::new(0),
        }
    }
}

impl Middleware for Gate {
    /// Outermost, so that nobody is asked to approve a call that is past the cap.
    fn layer(&self) -> Layer {
        Layer::Control
    }

    fn before_run<'a>(
        &'a self,
        _: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        setup.add_instructions(&self.instructions);
        Box::pin(ready(Ok(())))
    }

    fn before_tools<'a>(
        &'a self,
        _: &'a Turn,
        batch: &'a mut ToolBatch,
    ) -> BoxFuture<'a, Result<(), Error>> {
        let made = self.made_calls.load(Ordering::Relaxed);
        let calls = batch.calls().iter_mut();
        for call in calls.skip(self.allowed_calls.saturating_sub(made)) {
            call.decision = Decision::Denied("The limit of tool calls is reached.".to_owned());
        }
        Box::pin(ready(Ok(())))
    }

    fn after_tools<'a>(
        &'a self,
        turn: &'a Turn,
        response: AgentResponse<'a>,
    ) -> BoxFuture<'a, Result<Flow, Error>> {
        Box::pin(async move {
            let made = response.tool_calls().count();
            self.made_calls.store(made, Ordering::Relaxed);
            if let Some(is_complete) = &self.is_complete {
                let mut iteration = self.iteration.clone();
                iteration.last_tool_results = last_results(response.messages.iter());
                if is_complete(iteration).await? {
                    let (agent, condition) = (turn.name().to_owned(), COMPLETION.to_owned());
                    return Ok(Flow::Finish(StopReason::Terminated { agent, condition }));
                }
            }
            if turn.round() > self.returns || made >= self.allowed_calls {
                return Ok(Flow::Finish(StopReason::Completed));
            }
            Ok(Flow::Proceed)
        })
    }
}
