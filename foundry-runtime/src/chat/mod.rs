//! The [`ChatClient`] seam: one model call, whole or streamed.

mod client;
mod error;
mod request;
mod response;

pub use client::{ChatClient, ClientInfo, Delta, DeltaSink, WebSearch};
pub use error::{ChatError, ChatErrorKind};
pub use request::{ChatRequest, OutputSchema, ToolChoice};
pub use response::{ChatResponse, FinishReason, Usage};
