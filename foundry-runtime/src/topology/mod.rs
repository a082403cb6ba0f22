//! The topology seam: a pure state machine that says who runs next.
//!
//! A [`Machine`] does no I/O, reads no clock and spawns nothing, so any driver can run it.
//! [`ExternalRun`] runs and records its tasks for a driver other than the runtime's own.

mod graph;
mod machine;
mod shape;
mod turns;

pub use machine::{Command, EdgeStatus, Machine, Outcome, Task, TaskEnd, Verdict};
pub use shape::{EdgeShape, Join, NodeKind, NodeShape, Routing, Shape, TopologyKind};

pub use crate::run::{ExternalRun, Progress};

pub(crate) use graph::NodeStatus;
