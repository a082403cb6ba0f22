//! Copilot's web search: one JSON-RPC `tools/call`, with no handshake.

use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use crate::chat::{ChatError, ChatErrorKind, values};
use crate::future::BoxFuture;
use crate::message::Citation;
use crate::providers::endpoint::{Endpoint, Exchange};
use crate::providers::json::Lenient;
use crate::providers::transport::Decoder;
use crate::providers::{codec, failure};
use crate::spec::ToolSpec;
use crate::tool::{Tool, ToolContext, ToolError};

const RATE_LIMITED: [&str; 2] = ["Rate limit exceeded", "Too many requests"];

/// What a web search found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SearchAnswer {
    /// The answer, in prose.
    pub text: String,
    /// The pages that it draws on.
    pub citations: Vec<Citation>,
    /// The queries that the search engine was given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub searches: Vec<String>,
}

pub(super) struct Search {
    endpoint: Endpoint,
    spec: ToolSpec,
}

impl Search {
    pub(super) fn new(endpoint: Endpoint) -> Self {
        let query = json!({"type": "string", "description": "What to find out."});
        let parameters =
            json!({"type": "object", "properties": {"query": query}, "required": ["query"]});
        let description = "Searches the web, and answers with sources.";
        Self {
            endpoint,
            spec: ToolSpec::new("web_search", description, parameters),
        }
    }

    pub(super) async fn run(&self, query: &str) -> Result<SearchAnswer, ChatError> {
        if query.trim().is_empty() {
            return Err(ChatError::new(
                ChatErrorKind::InvalidRequest,
                "`query` is blank",
            ));
        }
        let call = json!({"name": "web_search", "arguments": {"query": query}});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call});
        let exchange = Exchange {
            body: Some(body.to_string().into()),
            headers: &[
                ("accept", "application/json, text/event-stream"),
                ("x-mcp-toolsets", "web_search"),
            ],
            streamed: true,
            decoder: &|| Box::new(Reply(Value::Null)),
            may_retry: &|_| true,
        };
        self.endpoint.call(&exchange).await
    }
}

impl Tool for Search {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        _: &'a ToolContext,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        Box::pin(async move {
            match self.run(arguments.text("query")).await {
                Ok(answer) => Ok(json!(answer)),
                Err(error) if arguments.text("query").trim().is_empty() => {
                    Err(ToolError::invalid_call(error.message))
                }
                Err(error) if error.kind == ChatErrorKind::RateLimit => {
                    Err(ToolError::new("Too many searches were made.")
                        .with_suggestion("Answer from what you have found so far."))
                }
                Err(error) => Err(ToolError::internal(error)),
            }
        })
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Search")
            .field(&self.endpoint.address())
            .finish()
    }
}

/// The call's `result`. Notifications may come before it.
struct Reply(Value);

impl Decoder<SearchAnswer> for Reply {
    fn event(&mut self, data: &str) -> Result<bool, ChatError> {
        self.0 = failure::parse(data)?.take_field("result");
        Ok(!self.0.is_null())
    }

    fn whole(&mut self, body: &str) -> Result<(), ChatError> {
        self.event(body)?
            .then_some(())
            .ok_or_else(|| failure::malformed("no result", body))
    }

    fn finish(self: Box<Self>) -> Result<SearchAnswer, ChatError> {
        if self.0.is_null() {
            return Err(failure::cut_short());
        }
        let answer = read_answer(
            self.0
                .list("content")
                .iter()
                .map(|part| part.text("text"))
                .collect(),
        );
        let is_limited = RATE_LIMITED
            .iter()
            .any(|start| answer.text.trim_start().starts_with(start));
        if is_limited && answer.citations.is_empty() {
            Err(ChatError::new(ChatErrorKind::RateLimit, answer.text))
        } else if self.0["isError"] == true {
            Err(ChatError::new(ChatErrorKind::InvalidRequest, answer.text))
        } else {
            Ok(answer)
        }
    }
}

fn read_answer(text: String) -> SearchAnswer {
    let json = if values::fits(&text) { &*text } else { "" };
    let found = serde_json::from_str::<Value>(json).unwrap_or_default();
    let Some(value) = found["text"]["value"].as_str() else {
        return SearchAnswer {
            text,
            citations: Vec::new(),
            searches: Vec::new(),
        };
    };
    let sources = found["text"]
        .list("annotations")
        .iter()
        .map(|note| &note["url_citation"]);
    let searches = found.list("bing_searches").iter();
    let searches = searches.filter_map(|search| search.as_str().or(search["text"].as_str()));
    SearchAnswer {
        text: value.to_owned(),
        citations: sources.filter_map(codec::citation).collect(),
        searches: searches.map(str::to_owned).collect(),
    }
}
