//! Keeps Foundry sessions in a database, so that they outlast the process.
//!
//! | Feature | Type | For |
//! |---|---|---|
//! | `sqlite` (default) | `SqliteStore` | any number of processes on one machine |
//! | `postgres` | `PostgresStore` | processes on several machines |
//!
//! Hand either to [`Sessions::new`](foundry_runtime::Sessions::new). A store of your own can
//! prove itself with [`conformance::check`], which needs neither feature.

pub mod conformance;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;

#[cfg(feature = "postgres")]
pub use postgres::{PostgresStore, PostgresStoreBuilder};
#[cfg(feature = "sqlite")]
pub use sqlite::{SqliteStore, SqliteStoreBuilder};
