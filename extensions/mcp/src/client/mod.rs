//! An MCP server's tools, as Foundry tools.

mod builder;
mod connections;
mod failure;
mod files;
#[cfg(feature = "client-reqwest")]
mod http;
mod names;
mod result;
mod selection;
mod stdio;
mod tool;
mod transport;

use std::fmt;
use std::sync::Arc;

pub use builder::McpClientBuilder;
use foundry_runtime::Tool;
#[cfg(feature = "client-reqwest")]
pub use http::Http;
pub use stdio::Stdio;

use self::connections::Connections;

/// A connected MCP server. [`stdio`](Self::stdio) and `http` start one.
///
/// It is cheap to clone. The connection lasts as long as the client or any of its tools, and is
/// made again when a call finds it broken.
#[derive(Clone)]
pub struct McpClient {
    connections: Arc<Connections>,
    tools: Arc<[Arc<dyn Tool>]>,
    instructions: Option<Arc<str>>,
}

impl McpClient {
    /// The chosen tools, for
    /// [`external_tools`](foundry_runtime::FoundryBuilder::external_tools). They are those that
    /// the server listed when the client connected.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.to_vec()
    }

    /// One chosen tool, by the name that models see.
    ///
    /// # Errors
    /// If there is none.
    pub fn tool(&self, name: &str) -> Result<Arc<dyn Tool>, crate::Error> {
        let found = self.tools.iter().find(|tool| tool.spec().name == name);
        found.cloned().ok_or_else(|| crate::Error::UnknownTool {
            name: name.to_owned(),
            known: self.tools.iter().map(|t| t.spec().name.clone()).collect(),
        })
    }

    /// What the server says about using its tools. No model sees it unless you pass it on.
    pub fn instructions(&self) -> Option<&str> {
        self.instructions.as_deref()
    }

    /// Ends the sessions, and waits for a child process to exit. Later calls fail.
    ///
    /// Dropping the client and its tools does the same in the background.
    pub async fn close(&self) {
        self.connections.close().await;
    }
}

impl fmt::Debug for McpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpClient")
            .field("server", &self.connections.server())
            .field("tools", &self.tools)
            .finish_non_exhaustive()
    }
}
