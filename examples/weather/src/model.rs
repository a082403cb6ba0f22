//! The model that `OPENAI_*` names. A program that always has one needs only `OpenAi::from_env()`.

use std::sync::Arc;

use foundry_runtime::providers::OpenAi;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{ChatClient, ChatError, ChatRequest};

pub(crate) fn from_env() -> Result<Arc<dyn ChatClient>, ChatError> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if is_set("OPENAI_MODEL") || is_set("OPENAI_API_KEY") || is_set("OPENAI_BASE_URL") {
        return Ok(Arc::new(OpenAi::from_env()?));
    }
    eprintln!("Using a scripted model. Set OPENAI_MODEL and OPENAI_API_KEY for a real one.");
    Ok(Arc::new(ScriptedClient::new().respond_with(script)))
}

/// Takes the question's last word for the city, and repeats what the tool says.
fn script(request: &ChatRequest) -> Reply {
    if let Some(result) = request.last_tool_result() {
        return Reply::text(format!("The tool says: {}", result.content));
    }
    let question = request.last_user_text();
    let mut words = question.rsplit(|c: char| !c.is_alphabetic());
    let city = words.find(|word| !word.is_empty()).unwrap_or_default();
    Reply::tool_call("get_forecast", serde_json::json!({ "city": city }))
}
