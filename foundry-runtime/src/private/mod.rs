//! What generated code and the marker attributes call. None of it is public API.

#![allow(missing_docs, missing_debug_implementations)]

mod checks;
mod declarations;
mod dispatch;
mod slot;
mod wrapper;

pub use checks::*;
pub use declarations::*;
pub use dispatch::*;
pub use foundry_macros::{check_target, include_registry};
pub use slot::*;
pub use wrapper::*;

pub use crate::type_key::TypeKey;
pub use crate::{
    __foundry_default_of as default_of, __foundry_outcome as outcome, __foundry_step as step,
};
