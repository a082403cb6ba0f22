//! Tests without a model or a network.

mod scripted;

pub use scripted::{Reply, ScriptedClient};
