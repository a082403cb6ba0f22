//! A warehouse's tools, and the agent that knows it. The application adds [`registry`] to its own.

use foundry_runtime::prelude::*;
use std::collections::BTreeMap;
use std::sync::Mutex;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}

pub use generated::registry;

/// What is on the shelves. It has no `Default`, so the application provides one.
pub struct Warehouse(Mutex<BTreeMap<String, u32>>);

impl Warehouse {
    pub fn new(stock: &[(&str, u32)]) -> Self {
        Self(Mutex::new(
            stock
                .iter()
                .map(|(item, count)| (item.to_string(), *count))
                .collect(),
        ))
    }

    /// Lists every item with the number in stock.
    #[agent_function]
    pub fn list_stock(&self) -> BTreeMap<String, u32> {
        self.0.lock().unwrap().clone()
    }

    /// Sets items aside for the customer, and tells how many are left.
    #[agent_function]
    pub fn reserve(
        &self,
        /// The item, as `list_stock` names it.
        item: &str,
        /// How many to set aside.
        #[param(default = 1)]
        count: u32,
    ) -> Result<u32, ToolError> {
        let mut stock = self.0.lock().unwrap();
        let unknown =
            || ToolError::new(format!("There is no {item}.")).with_suggestion("Call list_stock.");
        let left = stock.get_mut(item).ok_or_else(unknown)?;
        *left = left
            .checked_sub(count)
            .ok_or_else(|| ToolError::new(format!("Only {left} in stock.")))?;
        Ok(*left)
    }
}

/// Reserves items in the warehouse.
#[foundry_agent(instructions = "Reserve what the customer asks for.", function_types = [Warehouse])]
pub struct StockKeeper;
