//! Loop evaluation: after each answer, decides whether the agent runs again.

mod evaluator;
mod judge;

pub use evaluator::{LoopContext, LoopDecision, LoopEvaluator};
use foundry_runtime::middleware::{Flow, Layer, Middleware};
use foundry_runtime::{AgentResponse, BoxFuture, Error, Message, StopReason, Turn};
pub use judge::Judge;

pub(crate) use self::evaluator::Kind;
use crate::background::Supervisor;
use crate::mode::Modes;

pub(crate) const MAX_ITERATIONS: u32 = 10;

#[derive(Debug)]
pub(crate) struct Evaluation {
    pub(crate) evaluators: Vec<LoopEvaluator>,
    pub(crate) max_iterations: u32,
    pub(crate) fresh_context: bool,
    pub(crate) modes: Option<Modes>,
    pub(crate) background: Option<Supervisor>,
    pub(crate) request_limit: Option<usize>,
}

impl Middleware for Evaluation {
    fn name(&self) -> Option<&str> {
        Some("harness.loop")
    }

    fn layer(&self) -> Layer {
        Layer::Control
    }

    fn after_run<'a>(
        &'a self,
        turn: &'a Turn,
        response: AgentResponse<'a>,
    ) -> BoxFuture<'a, Result<Flow, Error>> {
        Box::pin(async move {
            let iteration = turn.iteration() + 1;
            if iteration >= self.max_iterations {
                return Ok(Flow::Finish(StopReason::IterationLimit));
            }
            let context = LoopContext {
                turn,
                response,
                iteration,
            };
            for evaluator in &self.evaluators {
                let mut messages = match evaluator.evaluate(context, self).await? {
                    LoopDecision::Stop => continue,
                    LoopDecision::Continue => Vec::new(),
                    LoopDecision::Feedback(text) if text.trim().is_empty() => Vec::new(),
                    LoopDecision::Feedback(text) => vec![Message::user(text)],
                    LoopDecision::Messages(messages) => messages,
                };
                if self.fresh_context {
                    return Ok(Flow::Restart(messages));
                }
                // A model that is sent its own words last takes them for the start of its reply.
                if messages.is_empty() {
                    messages.push(Message::user("Continue."));
                }
                return Ok(Flow::Continue(messages));
            }
            Ok(Flow::Proceed)
        })
    }
}
