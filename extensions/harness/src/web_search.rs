//! The provider's hosted web search. A client that searches through a tool needs no middleware.

use std::future::ready;

use foundry_runtime::middleware::{Layer, Middleware, ModelCall, NextModelCall, RunSetup};
use foundry_runtime::{BoxFuture, ChatResponse, Error, Problem, Turn};

pub(crate) const TOOL: &str = "web_search";

pub(crate) struct HostedSearch {
    pub(crate) is_untrusted: bool,
}

impl Middleware for HostedSearch {
    fn name(&self) -> Option<&str> {
        Some("harness.web_search")
    }

    fn layer(&self) -> Layer {
        Layer::Context
    }

    fn before_run<'a>(
        &'a self,
        _: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        setup.web_search = true;
        Box::pin(ready(Ok(())))
    }

    /// The name is checked in this hook because the caller's providers have added their tools by
    /// now.
    fn around_model_call<'a>(
        &'a self,
        turn: &'a Turn,
        call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        if call.request.tools.iter().any(|tool| tool.name == TOOL) {
            let (agent, tool) = (turn.name().to_owned(), TOOL.to_owned());
            return Box::pin(ready(Err(Problem::DuplicateTool { agent, tool }.into())));
        }
        if !(self.is_untrusted && call.request.web_search) {
            return next.run(call);
        }
        // Only afterwards, since an exposed turn may not search. The reply's own calls are exposed.
        Box::pin(async move { next.run(call).await.inspect(|_| turn.expose(TOOL)) })
    }
}
