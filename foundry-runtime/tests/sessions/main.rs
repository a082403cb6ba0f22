//! Sessions, approvals and checkpoints on the in-memory store. A newly opened handle shares nothing
//! with another but the store, and so stands for another process.

mod answer_stream;
mod approvals;
mod checkpoints;
mod corrections;
mod deploys;
mod exposure;
mod files;
mod flows;
mod format;
mod history;
mod nested;
mod nested_identity;
mod questions;
mod redaction;
mod refusals;
mod support;
mod topologies;
mod versions;
mod waking;
mod writers;
