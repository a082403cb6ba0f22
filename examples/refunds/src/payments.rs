//! Stands in for a payment service that takes idempotency keys.

use std::fs;
use std::path::PathBuf;

use foundry_runtime::prelude::*;

/// Each order, with its price in cents.
pub(crate) const ORDERS: [(u32, u32); 2] = [(1001, 4990), (1002, 1250)];

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    Card,
    Voucher,
}

/// Keeps one file for each payment, named by its order and its key.
pub(crate) struct Payments {
    folder: PathBuf,
}

impl Payments {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Pays some or all of an order's price back to the customer.
    #[agent_function(requires_approval, editable = [cents])]
    pub(crate) async fn refund_order(
        &self,
        context: &ToolContext,
        /// The order's number.
        order_id: u32,
        /// How much to pay back.
        cents: u32,
    ) -> Result<String, ToolError> {
        let Some((_, price)) = ORDERS.into_iter().find(|(id, _)| *id == order_id) else {
            return Err(ToolError::new(format!("There is no order {order_id}.")));
        };
        if cents > price {
            return Err(ToolError::new(format!(
                "The order cost only {price} cents."
            )));
        }
        // What stands above runs again once the answer is in, so nothing is paid before this.
        let method: Method = context
            .ask(format!("How is order {order_id} to be paid back?"))
            .await?;
        self.pay(order_id, cents, context.idempotency_key())?;
        let (euros, cents) = (cents / 100, cents % 100);
        Ok(format!(
            "Refunded €{euros}.{cents:02} for order {order_id}, by {method:?}."
        ))
    }

    /// After a crash the call runs again with the same `key`, and so makes the same payment.
    fn pay(&self, order_id: u32, cents: u32, key: &str) -> Result<(), ToolError> {
        let payments = self.folder.join(order_id.to_string());
        let payment = payments.join(key);
        fs::create_dir_all(&payments)?;
        if !payment.exists() && fs::read_dir(&payments)?.next().is_some() {
            return Err(ToolError::new(format!(
                "Order {order_id} was refunded before."
            )));
        }
        Ok(fs::write(payment, cents.to_string())?)
    }
}
