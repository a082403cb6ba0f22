//! What generated code and the marker attributes call. None of it is public API.

#![allow(missing_docs, missing_debug_implementations)]

mod checks;
mod dispatch;
mod injection;
mod slot;
mod wrapper;

use crate::foundry::Foundry;
use crate::machine::TopologyKind;
use crate::workflow::Workflow;

pub use crate::foundry::declarations::*;
pub use crate::foundry::flows::{Flows, NestedDecl, StepData, ViewDecl, WorkflowId};
pub use crate::type_key::TypeKey;
pub use checks::*;
pub use dispatch::*;
pub use foundry_macros::{check_target, include_registry};
pub use injection::*;
pub use serde::Serialize;
pub use slot::*;
pub use wrapper::*;

pub use crate::{
    __foundry_default_of as default_of, __foundry_extra_instructions as extra_instructions,
    __foundry_outcome as outcome, __foundry_split as split, __foundry_step as step,
    __foundry_text_node as text_node,
};

/// The body of a generated `create_…_workflow` method.
pub fn workflow(foundry: &Foundry, origin: &str, kind: TopologyKind, name: &str) -> Workflow {
    foundry.declared_workflow(origin, kind, name)
}
