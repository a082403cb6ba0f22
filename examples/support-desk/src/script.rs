//! Stands in for a model: it routes by keyword, and repeats what the tools say.

use foundry_runtime::testing::Reply;
use foundry_runtime::{ChatRequest, Role};
use serde_json::json;

pub(crate) fn reply(request: &ChatRequest) -> Reply {
    if let Some(result) = request.last_tool_result() {
        return Reply::text(format!("Our records say: {}", result.content));
    }
    let message = request.last_user_text().to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| message.contains(word));
    let (desk, tool) = if mentions(&["refund"]) {
        ("billing", "refund_order")
    } else if mentions(&["billing", "invoice", "charge"]) {
        ("billing", "get_invoice")
    } else {
        ("shipping", "track_order")
    };
    if request.agent != desk {
        return Reply::handoff(desk);
    }
    match latest_order_id(request) {
        Some(id) => Reply::tool_call(tool, json!({ "order_id": id })),
        None => Reply::text("What is the order's number?"),
    }
}

fn latest_order_id(request: &ChatRequest) -> Option<u32> {
    let messages = request.messages.iter().rev();
    let mut customers = messages.filter(|m| m.role == Role::User && m.author.is_none());
    customers.find_map(|message| {
        let text = message.text();
        text.split(|c: char| !c.is_ascii_digit())
            .find_map(|digits| digits.parse().ok())
    })
}
