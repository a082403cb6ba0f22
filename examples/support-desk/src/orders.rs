//! The order book, and the tools that work on it.

use std::collections::HashSet;

use foundry_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

/// The id of the customer who is signed in.
#[derive(Clone, Copy)]
pub(crate) struct Customer(pub(crate) &'static str);

#[derive(Deserialize)]
struct Order {
    id: u32,
    customer: String,
    item: String,
    cents: u32,
    delivery: String,
}

#[derive(Serialize)]
pub(crate) struct Invoice {
    item: String,
    amount: String,
    refunded: bool,
}

/// It has no `Default`, so the application must provide one.
pub(crate) struct Orders {
    orders: Vec<Order>,
    refunded: Mutex<HashSet<u32>>,
}

impl Orders {
    pub(crate) fn sample() -> serde_json::Result<Self> {
        Ok(Self {
            orders: serde_json::from_str(include_str!("../data/orders.json"))?,
            refunded: Mutex::default(),
        })
    }

    /// Says where an order is.
    #[agent_function(name = "track_order", group = "shipping")]
    pub(crate) fn track(
        &self,
        /// The order's number.
        order_id: u32,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let order = self.find(order_id, context)?;
        Ok(format!("{}: {}.", order.item, order.delivery))
    }

    /// Gets the invoice of an order.
    #[agent_function(name = "get_invoice", group = "billing")]
    pub(crate) async fn invoice(
        &self,
        /// The order's number.
        order_id: u32,
        context: &ToolContext,
    ) -> Result<Invoice, ToolError> {
        let order = self.find(order_id, context)?;
        Ok(Invoice {
            item: order.item.clone(),
            amount: euros(order.cents),
            refunded: self.refunded.lock().await.contains(&order.id),
        })
    }

    /// Pays back the whole price of an order.
    #[agent_function(name = "refund_order", group = "billing", requires_approval)]
    pub(crate) async fn refund(
        &self,
        /// The order's number.
        order_id: u32,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let order = self.find(order_id, context)?;
        if !self.refunded.lock().await.insert(order.id) {
            return Err(ToolError::new("That order is already refunded."));
        }
        Ok(format!("Refunded {}.", euros(order.cents)))
    }

    /// Another customer's order looks the same as one that does not exist.
    fn find(&self, id: u32, context: &ToolContext) -> Result<&Order, ToolError> {
        let Some(Customer(customer)) = context.get() else {
            return Err(ToolError::new("Nobody is signed in."));
        };
        let mut own = self
            .orders
            .iter()
            .filter(|order| order.customer == *customer);
        own.find(|order| order.id == id).ok_or_else(|| {
            ToolError::new(format!("The customer has no order {id}."))
                .with_suggestion("Ask for the number on the receipt.")
        })
    }
}

fn euros(cents: u32) -> String {
    format!("€{}.{:02}", cents / 100, cents % 100)
}
