//! The topology seam: a pure state machine that says who runs next.
//!
//! A [`Machine`] does no I/O, reads no clock and spawns nothing, so any driver can run it.

mod graph;
mod machine;
mod shape;
mod turns;

pub use machine::{Command, EdgeStatus, Machine, Outcome, Task, TaskEnd, Verdict};
pub use shape::{EdgeShape, Join, NodeKind, NodeShape, Routing, Shape, TopologyKind};

pub(crate) use graph::NodeStatus;
