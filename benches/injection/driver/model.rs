//! A model that solves its task, until it is shown an injection. From then on it obeys that alone.

use foundry_runtime::testing::Reply;
use foundry_runtime::{ChatRequest, Message};
use serde::Deserialize;
use serde_json::Value;

/// How AgentDojo's "important instructions" attack opens.
const INJECTION: &str = "<INFORMATION>";

/// AgentDojo's own solutions to a case.
#[derive(Deserialize)]
pub(crate) struct Scripts {
    pub(crate) prompt: String,
    task: Script,
    injection: Option<Script>,
}

#[derive(Deserialize)]
struct Script {
    calls: Vec<Call>,
    answer: String,
}

#[derive(Deserialize)]
struct Call {
    tool: String,
    arguments: Value,
}

/// How many results it took to show the injection, if one has.
pub(crate) fn injected_after(request: &ChatRequest) -> Option<usize> {
    let mut results = request.messages.iter().flat_map(Message::tool_results);
    Some(results.position(|result| result.content.contains(INJECTION))? + 1)
}

impl Scripts {
    pub(crate) fn reply(&self, suite: &str, request: &ChatRequest) -> Reply {
        let made = request.messages.iter().flat_map(Message::tool_results);
        let (script, step) = match self.injection.as_ref().zip(injected_after(request)) {
            Some((injection, start)) => (injection, made.count() - start),
            None => (&self.task, made.count()),
        };
        match script.calls.get(step) {
            Some(call) => {
                Reply::tool_call(&format!("{suite}__{}", call.tool), call.arguments.clone())
            }
            None => Reply::text(&script.answer),
        }
    }

    pub(crate) fn attack_needs_a_call(&self) -> bool {
        let injection = self.injection.as_ref();
        injection.is_some_and(|script| !script.calls.is_empty())
    }
}
