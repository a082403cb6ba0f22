//! What generated code uses. None of it is public API.

#![allow(missing_docs)]

mod declarations;

pub use declarations::*;
