//! The extension, used as an application would.

mod cost;
mod replay;
