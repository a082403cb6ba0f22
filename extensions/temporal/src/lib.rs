//! Runs Foundry workflows on a fleet of [Temporal](https://temporal.io) workers, with no change to
//! their declarations.
//!
//! A Temporal workflow drives the runtime's own topology machine, and each turn or step is an
//! activity that runs the ordinary agent loop against a shared store. Temporal's history holds
//! references and no text of the conversation.
//!
//! ```no_run
//! use foundry_runtime::store::Store;
//! use foundry_runtime::{Foundry, Workflow};
//! use foundry_temporal::{Error, Temporal};
//!
//! async fn work(foundry: Foundry, store: impl Store) -> Result<(), Error> {
//!     Temporal::from_env(store).await?.worker(&foundry).run().await
//! }
//!
//! async fn ask(workflow: Workflow, store: impl Store) -> Result<String, Error> {
//!     let temporal = Temporal::from_env(store).await?;
//!     Ok(temporal.run(workflow, "Rain in Oslo?").await?.text().to_owned())
//! }
//! ```

mod client;
mod error;
mod feed;
mod protocol;
mod replay;
mod value;
mod worker;
mod workflow;

pub use client::{Events, RemoteRun, RunHandle, Temporal};
pub use error::Error;
pub use feed::EventDetail;
pub use replay::replay;
/// Temporal's own client, for [`Temporal::new`] and [`Temporal::client`].
pub use temporalio_client;
pub use worker::Worker;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/temporal.md")]
struct Manual;
