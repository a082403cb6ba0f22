//! The MarkItDown MCP server. Its tool opens any path or URL, so no agent has it.

use std::time::Duration;

use base64::prelude::*;
use foundry_mcp::McpClient;
use foundry_runtime::ToolContext;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::timeout;

const CONVERT: &str = "convert_to_markdown";
/// How long a file waits for those before it, in conversions that take all their time.
const QUEUE_PATIENCE: u32 = 2;

pub(super) enum Failure {
    Unavailable,
    TimedOut(Duration),
    /// It answered that it cannot convert the file.
    Refused,
}

pub(crate) struct MarkItDown {
    server: String,
    limit: Duration,
    /// The server converts one file at a time. `None` after one that it did not answer.
    client: Mutex<Option<McpClient>>,
}

impl MarkItDown {
    /// `server` is a program or a URL, and `limit` the time that it has for one file.
    pub(crate) async fn start(server: String, limit: Duration) -> Result<Self, foundry_mcp::Error> {
        let client = Mutex::new(Some(connect(&server).await?));
        Ok(Self {
            server,
            limit,
            client,
        })
    }

    pub(super) async fn convert(&self, media_type: &str, bytes: &[u8]) -> Result<String, Failure> {
        let waiting = timeout(self.limit * QUEUE_PATIENCE, self.client.lock());
        let mut slot = waiting.await.map_err(|_| Failure::Unavailable)?;
        // Put back only once it has answered: dropping it ends a program that is frozen.
        let client = match slot.take() {
            Some(client) => client,
            None => connect(&self.server).await.map_err(unavailable)?,
        };
        let tool = client.tool(CONVERT).map_err(unavailable)?;
        let uri = format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes));
        let context = ToolContext::new();
        let answer = timeout(self.limit, tool.invoke(json!({ "uri": uri }), &context)).await;
        let answer = answer.map_err(|_| Failure::TimedOut(self.limit))?;
        *slot = Some(client);
        match answer {
            // An empty text comes only in its structured form.
            Ok(value) => (value.as_str().or(value["result"].as_str()))
                .map(str::to_owned)
                .ok_or(Failure::Refused),
            // The client adds advice to a call that it lost, and none to the server's own refusal.
            Err(error) if error.is_transient() || error.suggestion().is_some() => {
                Err(Failure::Unavailable)
            }
            Err(_) => Err(Failure::Refused),
        }
    }

    pub(crate) async fn close(&self) {
        let client = self.client.try_lock().ok().and_then(|mut slot| slot.take());
        if let Some(client) = client {
            client.close().await;
        }
    }
}

fn unavailable(error: foundry_mcp::Error) -> Failure {
    tracing::warn!(%error, "MarkItDown is unavailable");
    Failure::Unavailable
}

/// Calls have no time limit here, since `convert` keeps its own.
async fn connect(server: &str) -> Result<McpClient, foundry_mcp::Error> {
    if server.starts_with("http://") || server.starts_with("https://") {
        let client = McpClient::http(server).timeout(Duration::MAX);
        return client.only([CONVERT]).connect().await;
    }
    let program = McpClient::stdio(server).inherit_env(["PATH", "HOME", "SYSTEMROOT"]);
    let program = program.discard_stderr().timeout(Duration::MAX);
    program.only([CONVERT]).connect().await
}
