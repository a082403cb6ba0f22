//! Interview data: an MCP server of our own on SQLite, and the coach's client of it.
//!
//! The server takes the user and the conversation from the request's headers. No tool has a
//! parameter for either or for a record, so there is nothing for a model to get wrong or to be
//! talked into.

mod client;
mod origin;
pub(crate) mod record;
mod report;
mod routes;
mod service;
mod store;
pub(crate) mod tools;

pub(crate) use client::RecordsClient;
pub(crate) use record::Overview;
pub(crate) use routes::{REPORT_PATH, routes};
pub(crate) use service::serve;
