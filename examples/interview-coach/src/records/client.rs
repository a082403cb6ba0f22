use std::sync::Arc;

use foundry_mcp::McpClient;
use foundry_runtime::{Tool, ToolContext, ToolError, Turn};
use serde_json::json;

use super::origin::Origin;
use super::record::{Listing, Overview};
use super::service::{Access, Candidate};

/// The coach's way to the interview data, for its agents and for itself.
#[derive(Clone)]
pub(crate) struct RecordsClient(McpClient);

impl RecordsClient {
    pub(crate) async fn connect(access: Access) -> Result<Self, foundry_mcp::Error> {
        let client = McpClient::http(access.url).bearer_token(access.token);
        let client = client.headers_from(async |context| {
            let candidate = match context.get::<Candidate>() {
                Some(candidate) => candidate.clone(),
                None => Candidate {
                    origin: Origin::of_latest(&context.turn().session().history().await?),
                    ..candidate_in(context.turn())?
                },
            };
            Ok([candidate.to_header()?])
        });
        client.connect().await.map(Self)
    }

    pub(crate) fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.0.tools()
    }

    /// The record of the turn's conversation.
    pub(crate) async fn current(&self, turn: &Turn) -> Result<Option<Overview>, ToolError> {
        let context = ToolContext::new().with_value(candidate_in(turn)?);
        let list = self.0.tool("list_interviews")?;
        let Listing { interviews } =
            serde_json::from_value(list.invoke(json!({}), &context).await?)?;
        Ok(interviews.into_iter().find(|record| record.is_current))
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
        conversation: key.id().to_owned(),
        origin: Origin::default(),
    })
}
