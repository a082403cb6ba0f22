//! Clients for model providers.
//!
//! | Client | Cargo feature | Speaks |
//! |---|---|---|
//! | `OpenAi` | `openai` (default) | Chat Completions or Responses |
//! | `AzureOpenAi` | `azure` | Chat Completions or Responses |
//! | `Anthropic` | `anthropic` | Messages |
//! | `Copilot` | `copilot` | Chat Completions or Responses |
//!
//! All of them stream, call tools in parallel, take images and files, and give structured replies. They share
//! one transport, whose timeouts and retries [`HttpOptions`] sets.

// A client is a codec, which does no I/O, joined to an endpoint, which knows no protocol.
mod calls;
mod client;
mod codec;
mod endpoint;
mod failure;
mod files;
mod history;
mod json;
mod output;
mod quirks;
mod schema;
mod settings;
mod tally;
mod thinking;
#[cfg_attr(
    not(any(feature = "azure", feature = "copilot")),
    allow(dead_code, unreachable_pub)
)]
mod token;
mod transport;

#[cfg(feature = "openai")]
mod chat_completions;
#[cfg(feature = "anthropic")]
mod messages;
#[cfg(feature = "openai")]
mod protocols;
#[cfg(feature = "openai")]
mod responses;

#[cfg(feature = "anthropic")]
mod anthropic;
#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "copilot")]
mod copilot;
#[cfg(feature = "openai")]
mod openai;

#[cfg(feature = "anthropic")]
pub use anthropic::{Anthropic, AnthropicBuilder, Thinking};
#[cfg(feature = "azure")]
pub use azure::{AzureOpenAi, AzureOpenAiBuilder};
#[cfg(feature = "copilot")]
pub use copilot::{Copilot, CopilotBuilder, SearchAnswer};
#[cfg(feature = "openai")]
pub use openai::{OpenAi, OpenAiBuilder};
pub use output::OutputMode;
#[cfg(any(feature = "azure", feature = "copilot"))]
pub use token::AccessToken;
pub use transport::HttpOptions;
#[cfg(feature = "reqwest")]
pub use transport::{IntoReqwest, Reqwest};
