//! A mock job interview, run by one agent or by five, with its tools behind MCP.

mod agents;
mod app;
mod briefing;
mod config;
mod database;
mod documents;
mod error;
mod network;
mod page;
mod provider;
mod records;
mod users;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}

pub use app::run;
pub use config::Flags;
pub use error::Error;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/mcp.md")]
struct Manual;
