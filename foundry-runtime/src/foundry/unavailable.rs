//! Stand-ins for what was declared in a registry that the application did not add. The typed
//! look-ups cannot fail, so these fail when they are run.

use std::sync::Arc;

use super::agents::Bindings;
use crate::agent::{Agent, AgentOptions};
use crate::chat::{ChatError, ChatErrorKind, ChatRequest, ChatResponse};
use crate::client::{ChatClient, ClientInfo, DeltaSink};
use crate::future::BoxFuture;
use crate::problem::Problem;
use crate::workflow::{Plan, Workflow};

struct Unavailable;

impl ChatClient for Unavailable {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        _: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        let message = Problem::NotRegistered(request.agent.clone()).to_string();
        Box::pin(async { Err(ChatError::new(ChatErrorKind::Config, message)) })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("none", "none")
    }
}

pub(super) fn agent(name: &str) -> Agent {
    Bindings::default().assemble(
        &AgentOptions::new(name),
        None,
        Arc::new(Unavailable),
        Vec::new(),
    )
}

pub(super) fn workflow(name: &str) -> Workflow {
    Plan::single(agent(name)).into()
}
