//! A model whose reply depends only on the request, so that any process gives the same one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{ChatClient, ChatError, ChatErrorKind, ChatRequest, Message, Usage};
use serde_json::json;

use crate::Probe;

/// An agent's instructions list the tools that it calls, one each round, before it answers.
pub fn model(probe: &Probe) -> Arc<dyn ChatClient> {
    let probe = probe.clone();
    Arc::new(ScriptedClient::new().respond_with(move |request| {
        let texts: Vec<_> = request.messages.iter().map(Message::text).collect();
        let mut hasher = DefaultHasher::new();
        texts.hash(&mut hasher);
        let digest = format!("{:x}", hasher.finish());
        probe.record(&request.agent, &digest);
        let attempt = || probe.calls(&request.agent).len();
        reply(request, &texts, &digest, attempt).with_usage(Usage::new(7, 3))
    }))
}

fn reply(
    request: &ChatRequest,
    texts: &[String],
    digest: &str,
    attempt: impl Fn() -> usize,
) -> Reply {
    let agent = request.agent.as_str();
    let turn = request.messages.iter().rev();
    let turn = turn.take_while(|message| message.role != foundry_runtime::Role::User);
    let results: Vec<_> = turn.flat_map(Message::tool_results).collect();
    match (agent, request.instructions.split(' ').nth(results.len())) {
        ("Broken", _) => {
            let message = format!("cannot take {}", texts[0]);
            Reply::error(ChatError::new(ChatErrorKind::InvalidRequest, message))
        }
        ("Throttled", _) if attempt() == 1 => {
            let mut error = ChatError::new(ChatErrorKind::RateLimit, "slow down");
            error.retry_after = Some(Duration::from_secs(2));
            Reply::error(error)
        }
        ("Critic", _) if texts.len() > 3 => Reply::text("APPROVED"),
        (_, Some(tool)) if !tool.is_empty() => {
            // A tool that is named like an agent is a delegate.
            let is_delegate = tool.starts_with(char::is_uppercase);
            let arguments = if is_delegate {
                json!({ "input": digest })
            } else {
                json!({})
            };
            Reply::tool_call(tool, arguments)
        }
        _ => {
            let last = results.first().map_or("", |result| result.content.as_str());
            Reply::text(format!("{agent} says {digest} {last}").trim_end())
        }
    }
}
