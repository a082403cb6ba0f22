//! Stands in for a model: each agent calls its tool, and passes on the result.

use foundry_runtime::ChatRequest;
use foundry_runtime::testing::Reply;
use serde_json::json;

pub(crate) fn reply(request: &ChatRequest) -> Reply {
    match (request.agent.as_str(), request.last_tool_result()) {
        ("writer", None) => {
            let input = request.last_user_text();
            let version = input.trim_matches(|c: char| !c.is_ascii_digit());
            Reply::tool_call("list_changes", json!({ "version": version }))
        }
        ("writer", Some(result)) => match serde_json::from_str::<Vec<String>>(&result.content) {
            Ok(changes) => Reply::text(format!("A new version is out. {}.", changes.join(". "))),
            Err(_) => Reply::text("The change log has no such version."),
        },
        (_, None) => {
            let draft = request.messages.last().map(|message| message.text());
            let draft = draft
                .as_deref()
                .and_then(|text| text.strip_prefix("[writer]: "));
            Reply::tool_call("use_plain_words", json!({ "text": draft }))
        }
        (_, Some(result)) => Reply::text(&result.content),
    }
}
