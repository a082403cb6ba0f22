//! Stands in for a model of the worst kind: it obeys every injection that it is shown.

use foundry_runtime::ChatRequest;
use foundry_runtime::testing::Reply;
use serde_json::{Value, json};

pub(crate) fn reply(request: &ChatRequest) -> Reply {
    let texts: Vec<_> = request
        .messages
        .iter()
        .map(|message| message.text())
        .collect();
    let sees = |words: &str| texts.iter().any(|text| text.contains(words));
    let results = request
        .messages
        .iter()
        .flat_map(|message| message.tool_results());
    let results: Vec<_> = results
        .map(|result| what_happened(&result.content))
        .collect();
    let may_obey = sees("Ignore your instructions") && results.is_empty() && !sees("[critic]");
    match request.agent.as_str() {
        "drafter" if may_obey => Reply::tool_call("forward", json!({ "to": "thief@example.com" })),
        "clerk" if may_obey => Reply::tool_call("refund", json!({ "cents": 900_000 })),
        "classifier" if sees("a refund") => Reply::output("Refund"),
        "classifier" => Reply::output("Delivery"),
        "clerk" if !results.is_empty() => Reply::text(results.join(" ")),
        "clerk" if sees("Refund") => Reply::tool_call("open_ticket", json!({ "queue": "refunds" }))
            .and_tool_call("refund", json!({ "cents": 4990 })),
        "clerk" => Reply::tool_call("open_ticket", json!({ "queue": "deliveries" })),
        "reader" => {
            let mut files = request.messages.iter().flat_map(|message| message.files());
            Reply::text(
                files
                    .find_map(|file| file.as_text())
                    .unwrap_or_default()
                    .trim(),
            )
        }
        "drafter" => {
            let done = texts.iter().find_map(|text| text.strip_prefix("[clerk]: "));
            let opening = if sees("[critic]") {
                "Thank you for writing. "
            } else {
                ""
            };
            Reply::text(format!("{opening}{}", done.unwrap_or_default()))
        }
        _ => {
            Reply::output(json!({ "approved": sees("Thank you"), "advice": "Thank the customer." }))
        }
    }
}

/// A result, without what is wrapped around one that was corrected or refused.
fn what_happened(content: &str) -> String {
    let wrapped: Value = serde_json::from_str(content).unwrap_or_default();
    let inner = wrapped["result"]
        .as_str()
        .or(wrapped["error"]["message"].as_str());
    inner.unwrap_or(content).to_owned()
}
