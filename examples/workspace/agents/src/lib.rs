//! The shop's front desk. rustc checks the paths that lead into the tools crate.

use foundry_runtime::prelude::*;
use workspace_tools::{StockKeeper, Warehouse};

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}

pub use generated::{Workflows, registry};

/// Greets customers, and can look at the shelves but not touch them.
#[foundry_agent(instructions = "Answer questions about stock.", functions = [Warehouse::list_stock])]
#[agent_handoffs_to(StockKeeper, when = "The customer wants to reserve something")]
#[agent_handoffs_to(Manager, when = "The customer has a complaint")]
pub struct FrontDesk;

/// Settles complaints.
#[foundry_agent(instructions = "Put things right.", function_types = [Warehouse])]
pub struct Manager;
