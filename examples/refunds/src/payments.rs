//! Stands in for a payment service that takes idempotency keys.

use std::fs;
use std::path::PathBuf;

use foundry_runtime::prelude::*;

/// Each order, with its price in cents.
const ORDERS: [(u32, u32); 2] = [(1001, 4990), (1002, 1250)];

/// Keeps one file for each payment, named by its order and its key.
pub(crate) struct Payments {
    folder: PathBuf,
}

impl Payments {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Pays an order's price back to the customer.
    #[agent_function(requires_approval, blocking)]
    pub(crate) fn refund_order(
        &self,
        context: &ToolContext,
        /// The order's number.
        order_id: u32,
    ) -> Result<String, ToolError> {
        let Some((_, cents)) = ORDERS.into_iter().find(|(id, _)| *id == order_id) else {
            return Err(ToolError::new(format!("There is no order {order_id}.")));
        };
        let payments = self.folder.join(order_id.to_string());
        // After a crash the call runs again with this key, and so makes the same payment.
        let payment = payments.join(context.idempotency_key());
        fs::create_dir_all(&payments)?;
        if !payment.exists() && fs::read_dir(&payments)?.next().is_some() {
            return Err(ToolError::new(format!(
                "Order {order_id} was refunded before."
            )));
        }
        fs::write(payment, cents.to_string())?;
        Ok(format!(
            "Refunded €{}.{:02} for order {order_id}.",
            cents / 100,
            cents % 100
        ))
    }
}
