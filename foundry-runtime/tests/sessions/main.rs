//! Sessions, approvals and checkpoints on the in-memory store. A newly opened handle shares nothing
//! with another but the store, and so stands for another process.

mod approvals;
mod checkpoints;
mod deploys;
mod format;
mod history;
mod nested;
mod support;
mod topologies;
mod writers;
