//! What a [`Turn`] can do because it is an agent's.

use super::Agent;
use crate::chat::ChatResponse;
use crate::error::Error;
use crate::middleware::{Layer, ModelCall, NextModelCall};
use crate::turn::Turn;

impl Turn {
    /// The agent, unless this is a step.
    pub fn agent(&self) -> Option<&Agent> {
        self.actor()
    }

    /// Makes a model call that is no part of the conversation, such as a summary or a verdict.
    ///
    /// It counts towards the run's usage and budget, and passes the agent's middleware from
    /// [`Layer::Budget`] to [`Layer::Timeout`].
    ///
    /// # Errors
    /// If the call fails or the budget is spent.
    pub async fn call_model(&self, mut call: ModelCall) -> Result<ChatResponse, Error> {
        let stack = self
            .agent()
            .map_or(&[][..], |agent| &agent.definition().middleware);
        let start = stack.partition_point(|middleware| middleware.layer() < Layer::Budget);
        let end = stack.partition_point(|middleware| middleware.layer() <= Layer::Timeout);
        call.request.single_attempt |= self.scope().settings.is_external;
        if call.request.agent.is_empty() {
            self.name().clone_into(&mut call.request.agent);
        }
        NextModelCall {
            turn: self,
            rest: &stack[start..end],
            streamed: None,
        }
        .run(call)
        .await
    }
}
