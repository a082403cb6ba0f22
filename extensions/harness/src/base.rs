//! What every harness does, whatever its switches.

use std::future::ready;

use foundry_runtime::middleware::{Layer, Middleware, ModelCall, NextModelCall, RunSetup};
use foundry_runtime::{BoxFuture, ChatResponse, Error, Turn};

/// The instructions that precede the agent's own, unless they are
/// [replaced](crate::HarnessConfig::harness_instructions).
pub const DEFAULT_HARNESS_INSTRUCTIONS: &str = "\
Plan before you act, and break large work into steps. Verify what you did with your tools instead \
of assuming it, and change your approach when a call fails. Explain briefly what you are doing and \
why. End with a short summary of the outcome and of anything left open.";

pub(crate) struct Base {
    pub(crate) instructions: String,
    pub(crate) max_output_tokens: Option<u32>,
}

impl Middleware for Base {
    fn name(&self) -> Option<&str> {
        Some("harness")
    }

    fn layer(&self) -> Layer {
        Layer::Context
    }

    fn before_run<'a>(
        &'a self,
        _: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        let own = std::mem::replace(&mut setup.instructions, self.instructions.clone());
        setup.add_instructions(&own);
        Box::pin(ready(Ok(())))
    }

    fn around_model_call<'a>(
        &'a self,
        _: &'a Turn,
        mut call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        let caps = [call.request.max_output_tokens, self.max_output_tokens];
        call.request.max_output_tokens = caps.into_iter().flatten().min();
        next.run(call)
    }
}
