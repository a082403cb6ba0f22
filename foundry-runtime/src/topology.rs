//! The topology seam: a pure state machine that says who runs next.
//!
//! A [`Machine`] does no I/O, reads no clock and spawns nothing, so any driver can run it.
//! [`ExternalRun`] runs and records its tasks for a driver other than the runtime's own.

pub use crate::machine::{
    Command, EdgeShape, EdgeStatus, Join, Machine, NodeKind, NodeShape, Outcome, Routing, Shape,
    Task, TaskEnd, TopologyKind, Verdict,
};
pub use crate::run::{ExternalRun, Progress};
