//! The Model Context Protocol for Foundry, in both directions.
//!
//! `McpClient` turns the tools of an MCP server into tools for agents. `McpServer` offers Foundry
//! tools to any MCP client.
//!
//! | Cargo feature | Gives |
//! |---|---|
//! | `client` | `McpClient::stdio`, for a server in a child process |
//! | `client-http` | `McpClient::http`, for a server over streamable HTTP |
//! | `client-reqwest` (not a default) | The same, with whatever TLS the application's reqwest has |
//! | `server` | `McpServer`, over stdio |
//! | `server-http` | `McpServer::http`, an axum router |
//!
//! All four are on by default.
//!
//! ```no_run
//! # #[cfg(feature = "client")]
//! # async fn example(registry: foundry_runtime::Registry) -> Result<(), Box<dyn std::error::Error>> {
//! use foundry_mcp::McpClient;
//! use foundry_runtime::Foundry;
//!
//! let server = McpClient::stdio("markitdown-mcp").inherit_env(["PATH"]);
//! let documents = server.connect().await?;
//! // For agents that declare `external_tools = ["documents"]`.
//! let builder = Foundry::builder(registry).external_tools("documents", documents.tools());
//! # Ok(()) }
//! ```

#[cfg(feature = "client")]
mod client;
mod error;
#[cfg(any(feature = "client", feature = "server"))]
mod meta;
#[cfg(feature = "server")]
mod server;

#[cfg(feature = "client-reqwest")]
pub use client::Http;
#[cfg(feature = "client")]
pub use client::{McpClient, McpClientBuilder, Stdio};
pub use error::Error;
#[cfg(feature = "server-http")]
pub use server::HttpServer;
#[cfg(feature = "server")]
pub use server::{McpServer, McpServerBuilder};
