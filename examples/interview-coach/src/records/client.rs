use std::sync::Arc;

use foundry_mcp::McpClient;
use foundry_runtime::{Tool, ToolContext, ToolError, Turn};
use serde_json::{Value, json};

use super::Overview;
use super::service::{Access, Candidate};
use super::tools::Listing;

/// The coach's way to the interview data, for its agents and for itself.
#[derive(Clone)]
pub(crate) struct RecordsClient(McpClient);

impl RecordsClient {
    pub(crate) async fn connect(access: Access) -> Result<Self, foundry_mcp::Error> {
        let client = McpClient::http(access.url).bearer_token(access.token);
        let client = client.headers_from(async |context| {
            let candidate = match context.get::<Candidate>() {
                Some(candidate) => candidate.clone(),
                None => candidate_in(context.turn())?,
            };
            Ok([candidate.to_header()?])
        });
        client.connect().await.map(Self)
    }

    pub(crate) fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.0.tools()
    }

    /// Calls a tool for `owner`, outside any conversation.
    pub(crate) async fn call(
        &self,
        owner: &str,
        tool: &str,
        arguments: Value,
    ) -> Result<Value, ToolError> {
        let candidate = Candidate {
            owner: owner.to_owned(),
            conversation: None,
        };
        self.call_as(candidate, tool, arguments).await
    }

    /// The record of the turn's conversation.
    pub(crate) async fn current(&self, turn: &Turn) -> Result<Option<Overview>, ToolError> {
        let listing = self
            .call_as(candidate_in(turn)?, "list_interviews", json!({}))
            .await?;
        let Listing { interviews } = serde_json::from_value(listing)?;
        Ok(interviews.into_iter().find(|record| record.is_current))
    }

    async fn call_as(
        &self,
        candidate: Candidate,
        tool: &str,
        arguments: Value,
    ) -> Result<Value, ToolError> {
        let context = ToolContext::new().with_value(candidate);
        self.0.tool(tool)?.invoke(arguments, &context).await
    }
}

/// The web server opens each session under the user whom it authenticated.
fn candidate_in(turn: &Turn) -> Result<Candidate, ToolError> {
    let key = turn
        .session()
        .key()
        .ok_or("the run has no stored session")?;
    Ok(Candidate {
        owner: key.owner().to_owned(),
        conversation: Some(key.id().to_owned()),
    })
}
