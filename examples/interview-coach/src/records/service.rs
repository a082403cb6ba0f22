//! Hosts the tools on a loopback port, and finds out whom each request is for.

use std::io;
use std::net::Ipv4Addr;

use axum::http::HeaderMap;
use base64::prelude::*;
use foundry_mcp::McpServer;
use foundry_runtime::{ToolContext, ToolError, Toolbox};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use super::origin::Origin;
use super::tools::Interviews;
use crate::database::Database;
use crate::{Error, generated, users};

const CANDIDATE_HEADER: &str = "x-candidate";

/// Whom a call is for. The server believes it only from a holder of its token.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub(super) owner: String,
    pub(super) conversation: String,
    pub(super) origin: Origin,
}

impl Candidate {
    pub(super) fn of(context: &ToolContext) -> Result<Self, ToolError> {
        let candidate = context.get::<Option<Self>>().cloned().flatten();
        candidate.ok_or(ToolError::new("The request names no candidate."))
    }

    /// Encoded, since a name can hold what a header cannot.
    pub(super) fn to_header(&self) -> Result<(&'static str, String), ToolError> {
        Ok((
            CANDIDATE_HEADER,
            BASE64_STANDARD.encode(serde_json::to_vec(self)?),
        ))
    }

    fn from_headers(headers: &HeaderMap) -> Option<Self> {
        let json = BASE64_STANDARD
            .decode(headers.get(CANDIDATE_HEADER)?)
            .ok()?;
        serde_json::from_slice(&json).ok()
    }
}

/// Where the server listens, and the token that it asks for.
pub(crate) struct Access {
    pub(super) url: String,
    pub(super) token: String,
}

/// Starts the server, which runs until the process ends.
pub(crate) async fn serve(database: Database) -> Result<Access, Error> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
    let token = BASE64_STANDARD.encode(secret);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let access = Access {
        url: format!("http://{}/mcp", listener.local_addr()?),
        token: token.clone(),
    };

    let toolbox = Toolbox::new(generated::registry()).provide(Interviews(database));
    let server = McpServer::builder("interview-data").tools(toolbox.of_type::<Interviews>()?);
    // The token alone is enough to list the tools. To call one takes a candidate too.
    let server = server.build()?.http().authenticate(move |headers| {
        let caller = users::bears(&headers, &token).then(|| Candidate::from_headers(&headers));
        async { caller }
    });
    tokio::spawn(server.serve(listener, std::future::pending()));
    Ok(access)
}

#[cfg(test)]
mod tests {
    use foundry_mcp::McpClient;
    use serde_json::{Value, json};

    use super::*;

    async fn start() -> Access {
        serve(Database::open(":memory:".as_ref()).unwrap())
            .await
            .unwrap()
    }

    async fn connect(url: &str, token: &str) -> Result<McpClient, foundry_mcp::Error> {
        let candidate = Candidate {
            owner: "ada".to_owned(),
            conversation: "one".to_owned(),
            origin: Origin::default(),
        };
        let (name, value) = candidate.to_header().unwrap();
        McpClient::http(url)
            .bearer_token(token)
            .header(name, value)
            .connect()
            .await
    }

    async fn call(
        client: &McpClient,
        key: &str,
        tool: &str,
        arguments: Value,
    ) -> Result<Value, ToolError> {
        let context = ToolContext::new().with_idempotency_key(key);
        client.tool(tool).unwrap().invoke(arguments, &context).await
    }

    #[tokio::test]
    async fn a_call_needs_the_token_and_a_candidate() {
        let Access { url, token } = start().await;
        let refused = connect(&url, "made-up").await;
        assert!(matches!(refused, Err(foundry_mcp::Error::Refused { .. })));

        let nobody = McpClient::http(url)
            .bearer_token(token)
            .connect()
            .await
            .unwrap();
        assert_eq!(nobody.tools().len(), 5);
        for tool in nobody.tools() {
            let arguments = match &*tool.spec().name {
                "complete_interview" => json!({ "summary": "Good." }),
                _ => json!({}),
            };
            let error = tool
                .invoke(arguments, &ToolContext::new())
                .await
                .unwrap_err();
            assert_eq!(error.message(), "The request names no candidate.");
        }
    }

    #[tokio::test]
    async fn a_repeated_call_counts_once_and_a_refused_one_changes_nothing() {
        let Access { url, token } = start().await;
        let client = connect(&url, &token).await.unwrap();
        for key in ["a", "b"] {
            assert_eq!(
                call(&client, key, "add_interview", json!({}))
                    .await
                    .unwrap()["id"],
                1
            );
        }
        let exchange =
            json!({ "phase": "technical", "question": "Q", "answer": "A", "feedback": "F" });
        let last = json!({ "role": "SRE", "exchange": exchange, "finished_phase": "technical" });
        for _ in 0..2 {
            assert_eq!(
                call(&client, "c", "update_interview", last.clone())
                    .await
                    .unwrap()["answers"],
                1
            );
        }
        let another =
            json!({ "phase": "technical", "question": "R", "answer": "A", "feedback": "F" });
        for (tool, arguments, words) in [
            (
                "update_interview",
                json!({ "role": "Chef", "exchange": another }),
                "is finished",
            ),
            (
                "update_interview",
                json!({ "cv": "x".repeat(1 << 20) }),
                "over 1 MiB",
            ),
            ("complete_interview", json!({ "summary": " " }), "is empty"),
        ] {
            let error = call(&client, "d", tool, arguments).await.unwrap_err();
            assert!(error.message().contains(words), "{error}");
        }
        let blank = call(&client, "d", "update_interview", json!({ "role": "" })).await;
        assert_eq!(blank.unwrap()["role"], "SRE");

        let summary = json!({ "summary": "Good." });
        for _ in 0..2 {
            call(&client, "e", "complete_interview", summary.clone())
                .await
                .unwrap();
        }
        let error = call(&client, "f", "complete_interview", summary)
            .await
            .unwrap_err();
        assert!(error.message().contains("cannot change"));
    }
}
