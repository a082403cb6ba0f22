//! Tests without a model or a network.
//!
//! | To test | Use |
//! |---|---|
//! | what a model is asked, and what follows from its replies | [`ScriptedClient`] |
//! | a conversation of several turns | [`Scenario`] |
//! | one tool, through its generated wrapper | [`Toolbox::tool`](crate::Toolbox::tool) and [`ToolContext::new`](crate::ToolContext::new) |
//! | one step | [`step_inputs`] |
//! | an agent without a real tool | [`replace_tool`](crate::FoundryBuilder::replace_tool) |
//! | one agent or workflow alone | [`build_agent`](crate::FoundryBuilder::build_agent), [`build_workflow`](crate::FoundryBuilder::build_workflow) |
//! | that models are told the same as before | [`Contract`] |

mod calls;
mod contract;
mod exchange;
mod members;
mod requests;
mod scenario;
mod scripted;
mod steps;

pub use calls::{CallOutcome, RecordedCall};
pub use contract::{Change, Contract};
pub use exchange::Exchange;
pub use scenario::Scenario;
pub use scripted::{Reply, ScriptedClient};
pub use steps::step_inputs;
