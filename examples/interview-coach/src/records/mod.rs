//! Interview data: an MCP server of our own on SQLite, and the coach's client of it.
//!
//! The server takes whose record it is from the request's headers. No tool has an owner parameter,
//! so there is nothing for a model to get wrong or to be talked into.

mod client;
pub(crate) mod record;
mod service;
pub(crate) mod tools;

pub(crate) use client::RecordsClient;
pub(crate) use record::Overview;
pub(crate) use service::serve;
pub(crate) use tools::NOT_FOUND;
