//! Stands in for a model: it refunds the first number that it reads, and repeats what the tool says.

use foundry_runtime::ChatRequest;
use foundry_runtime::testing::Reply;
use serde_json::{Value, json};

use crate::payments::ORDERS;

pub(crate) fn reply(request: &ChatRequest) -> Reply {
    if let Some(result) = request.last_tool_result() {
        let wrapped: Value = serde_json::from_str(&result.content).unwrap_or_default();
        let inner = wrapped["result"]
            .as_str()
            .or(wrapped["error"]["message"].as_str());
        return Reply::text(inner.unwrap_or(&result.content));
    }
    let message = request.last_user_text();
    let mut words = message.split(|c: char| !c.is_ascii_digit());
    match words.find_map(|digits| digits.parse::<u32>().ok()) {
        Some(id) => {
            let price = ORDERS.into_iter().find(|(known, _)| *known == id);
            let cents = price.map_or(0, |(_, cents)| cents);
            Reply::tool_call("refund_order", json!({ "order_id": id, "cents": cents }))
        }
        None => Reply::text("What is the order's number?"),
    }
}
