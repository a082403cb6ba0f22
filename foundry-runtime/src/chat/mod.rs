//! The [`ChatClient`] seam: one model call, whole or streamed.

mod client;
mod error;
mod request;
mod response;
#[cfg_attr(not(feature = "__http"), allow(dead_code))]
pub(crate) mod values;

pub use client::{ChatClient, ClientInfo, Delta, DeltaSink, WebSearch};
pub use error::{ChatError, ChatErrorKind};
pub use request::{ChatRequest, OutputSchema, ToolChoice};
pub use response::{ChatResponse, FinishReason, Usage};
