//! Hosts a Foundry agent or workflow behind one [AG-UI](https://docs.ag-ui.com) endpoint, with
//! streaming, tool events, handoffs, approvals, questions and stored sessions, and a page to watch
//! it on.
//!
//! ```no_run
//! use foundry_serve::{Page, Server};
//!
//! # async fn host(agent: foundry_runtime::Agent) -> Result<(), foundry_serve::Error> {
//! Server::builder(agent).page(Page::new()).build()?.serve_local(8080).await
//! # }
//! ```
//!
#![doc = include_str!("protocol.md")]

mod admission;
mod agui;
mod body;
mod builder;
mod cache;
mod caller;
mod connections;
mod disclosure;
mod error;
mod failure;
mod guard;
mod page;
mod rejection;
mod server;
mod threads;
mod titles;
mod upload;

pub use builder::ServerBuilder;
pub use caller::Caller;
pub use disclosure::ToolDetail;
pub use error::Error;
pub use failure::Failure;
pub use page::Page;
pub use rejection::Rejection;
pub use server::Server;
pub use upload::Upload;
