//! The data between the nodes of a sequence or graph, by its type.
//!
//! A declared step takes [`OutputOf`], [`Item`] and [`Given`] as parameters, and the build proves
//! that each will be there. None of these names is in the prelude, so import `flow::*` beside it.

pub use foundry_macros::{Inert, foundry_workflow};

pub use crate::session::{DeclaredNode, Loop};
pub use crate::tool::Given;
pub use crate::trust::Inert;
pub use crate::workflow::{Item, OutputOf, Sees};
