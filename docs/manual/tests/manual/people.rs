//! The code of `docs/people.md`: a tool that waits for a person twice.

use foundry_runtime::prelude::*;
use foundry_runtime::testing::{Reply, ScriptedClient};
use serde_json::json;

/// Pays money back.
#[agent_function(requires_approval, editable = [cents])]
pub async fn refund(
    context: &ToolContext,
    /// The order's number.
    order: u32,
    /// How much.
    cents: u32,
) -> Result<String, ToolError> {
    let question = format!("Pay {cents} cents as a voucher?");
    let as_voucher = context.ask::<bool>(question).await?;
    Ok(format!("Order {order} is refunded. Voucher: {as_voucher}."))
}

#[foundry_agent(name = "clerk", instructions = "Refund orders.", functions = [refund])]
pub struct Clerk;

#[tokio::test]
async fn a_refund_is_corrected_and_then_asks() -> Result<(), foundry_runtime::Error> {
    let script = [Reply::tool_call("refund", json!({ "order": 7, "cents": 5000 })), Reply::text("Done.")];
    let model = ScriptedClient::new().script("clerk", script);
    let clerk = Foundry::builder(crate::generated::registry()).chat_client(model).build_agent::<Clerk>()?;
    let session = Session::new();
    let paused = clerk.run("Refund order 7.").session(&session).await?;
    let request = &paused.pending_approvals()[0];
    session.answer(request.approve_with(json!({ "order": 7, "cents": 2000 }))).await?;

    let paused = clerk.resume(&session).await?;
    let question = &paused.pending_questions()[0];
    assert_eq!(question.text(), "Pay 2000 cents as a voucher?");
    session.answer(question.answer(true)).await?;
    let result = clerk.resume(&session).await?;

    assert_eq!(result.text(), "Done.");
    Ok(())
}
