//! What a model call is given and gives back.

mod client_info;
mod error;
mod request;
mod response;
#[cfg_attr(not(feature = "__http"), allow(dead_code))]
pub(crate) mod values;

pub use client_info::ClientInfo;
pub use error::{ChatError, ChatErrorKind};
pub use request::{ChatRequest, OutputSchema, ToolChoice};
pub use response::{ChatResponse, FinishReason, Usage};
