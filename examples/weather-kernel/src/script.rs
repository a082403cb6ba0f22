//! Stands in for a model: it packs by keyword, and repeats what the plugin says.

use foundry_runtime::ChatRequest;
use foundry_runtime::testing::Reply;
use serde_json::json;

pub(crate) fn reply(request: &ChatRequest) -> Reply {
    let prompt = request.last_user_text();
    match (request.agent.as_str(), request.last_tool_result()) {
        ("pack", _) if prompt.contains("sunny") => Reply::text("A sun hat."),
        ("pack", _) => Reply::text("A raincoat."),
        (_, Some(result)) => Reply::text(format!("The plugin says: {}", result.content)),
        (_, None) => {
            let city = prompt.trim_end_matches('?').rsplit(" in ").next();
            Reply::tool_call("Weather-get_weather", json!({ "city": city }))
        }
    }
}
