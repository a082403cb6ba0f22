//! Evaluation, record and replay, and prices for Foundry agents.

mod cost;
mod replay;

pub use cost::{Cost, Price, Prices};
pub use replay::{Mode, Recording, ReplayClient, ReplayError};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/replay.md")]
struct ReplayPage;
