//! A tool that waits for a person twice.

use foundry_runtime::prelude::*;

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
