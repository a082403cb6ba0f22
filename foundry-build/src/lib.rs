//! Finds a crate's agents and tools at build time, checks how they are wired, and generates their
//! registry.
//!
//! Call [`generate`] from `build.rs`:
//!
//! ```no_run
//! foundry_build::generate();
//! ```
//!
//! and include its output in the crate:
//!
//! ```text
//! mod generated {
//!     include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
//! }
//! ```
//!
//! The module then has `registry()`, the trait `Workflows` and `TOPOLOGY_MARKDOWN`. A mistake in
//! the wiring is a compile error on the token that makes it. [`Rule::all`] lists the checks.
//!
//! | File in `OUT_DIR` | Holds |
//! |---|---|
//! | `foundry.rs` | the registry of whichever target includes it |
//! | `AgentTopologyGraph.md` | a Mermaid diagram of each workflow, each agent's tools, the findings |
//! | `topology.json` | the same facts for programs |
//! | `diagnostics.json` | the findings |
//!
//! [`Config`] sets lint levels, scans more targets, and can return a [`Report`] in place of talking
//! to Cargo.

mod analysis;
mod cfg;
mod check;
mod codec;
mod config;
mod digest;
mod emit;
mod error;
mod finding;
mod flow;
mod limits;
mod manifest;
mod marker;
mod model;
mod pipeline;
mod position;
mod report;
mod resolve;
mod rules;
mod scan;
mod settings;
mod suggest;

pub use config::Config;
pub use error::Error;
pub use report::{Diagnostic, Report};
pub use rules::{Rule, Severity};

/// Scans the package's library and binaries, and writes the outputs to `OUT_DIR`.
///
/// Warnings go to Cargo. Errors are left for rustc, which shows them in the source.
pub fn generate() {
    Config::new().generate();
}
