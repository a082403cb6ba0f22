//! Foundry tools, offered to MCP clients.

mod builder;
mod handler;
#[cfg(feature = "server-http")]
mod http;
mod result;

use std::io;
use std::sync::Arc;

pub use builder::McpServerBuilder;
#[cfg(feature = "server-http")]
pub use http::HttpServer;
use rmcp::service::ServerInitializeError;

use self::handler::Handler;
use crate::Error;

/// Offers tools over MCP. It is cheap to clone.
///
/// ```no_run
/// # async fn example(registry: foundry_runtime::Registry) -> Result<(), Box<dyn std::error::Error>> {
/// use foundry_mcp::McpServer;
/// use foundry_runtime::Toolbox;
///
/// let tools = Toolbox::new(registry).group("weather")?;
/// McpServer::builder("weather").tools(tools).build()?.serve_stdio().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct McpServer(Arc<Handler>);

impl McpServer {
    /// Starts a server that tells clients this name.
    pub fn builder(name: impl Into<String>) -> McpServerBuilder {
        McpServerBuilder::new(name.into())
    }

    /// Serves one client on standard input and output, until it hangs up. Nothing else may write
    /// to standard output meanwhile.
    ///
    /// # Errors
    /// If the client does not speak MCP.
    pub async fn serve_stdio(self) -> Result<(), Error> {
        let failed = |error| Error::Serve(io::Error::other::<String>(error));
        match rmcp::serve_server(self.0, rmcp::transport::stdio()).await {
            Ok(session) => session
                .waiting()
                .await
                .map(drop)
                .map_err(|e| failed(e.to_string())),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(failed(error.to_string())),
        }
    }
}
