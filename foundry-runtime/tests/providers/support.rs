//! Clients, requests and replies that many tests share.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use foundry_runtime::providers::{
    Anthropic, AnthropicBuilder, AzureOpenAiBuilder, CopilotBuilder, HttpOptions, OpenAi,
    OpenAiBuilder, OutputMode,
};
use foundry_runtime::{
    ChatClient, ChatError, ChatRequest, ChatResponse, Delta, Message, Part, Role, ToolResult,
    ToolSpec,
};
use serde_json::{Value, json};

use crate::network::tls;
use crate::server::{Reply, Server};

pub(crate) const KEY: &str = "made-up-key-0123456789";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    Chat,
    Responses,
    Messages,
}

pub(crate) const WIRES: [Wire; 3] = [Wire::Chat, Wire::Responses, Wire::Messages];

pub(crate) fn quick_retries() -> HttpOptions {
    let mut options = HttpOptions::default();
    options.retry_delay = Duration::from_millis(1);
    options
}

/// Set for the run of these tests that goes through reqwest.
pub(crate) const OVER_REQWEST: &str = "FOUNDRY_TEST_OVER_REQWEST";

/// reqwest as an application has it, redirects included. It trusts no certificate.
pub(crate) fn plain_reqwest() -> reqwest::ClientBuilder {
    let _ = tls::ring().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

pub(crate) trait OnTestTransport {
    /// Sends through the transport that this run of the tests is about.
    fn on_test_transport(self) -> Self;
}

macro_rules! on_test_transport {
    ($($builder:ty),*) => {$(
        impl OnTestTransport for $builder {
            fn on_test_transport(self) -> Self {
                match std::env::var_os(OVER_REQWEST) {
                    Some(_) => self.reqwest(plain_reqwest()),
                    None => self,
                }
            }
        }
    )*};
}
on_test_transport!(
    AnthropicBuilder,
    AzureOpenAiBuilder,
    CopilotBuilder,
    OpenAiBuilder
);

impl Wire {
    pub(crate) fn client(self, server: &Server) -> Arc<dyn ChatClient> {
        self.client_with(&server.url, quick_retries(), OutputMode::Native)
    }

    pub(crate) fn client_with(
        self,
        url: &str,
        http: HttpOptions,
        mode: OutputMode,
    ) -> Arc<dyn ChatClient> {
        if self == Self::Messages {
            let builder = Anthropic::builder().base_url(url).api_key(KEY).model("m");
            return Arc::new(
                builder
                    .on_test_transport()
                    .http(http)
                    .output_mode(mode)
                    .build()
                    .unwrap(),
            );
        }
        let builder = OpenAi::builder().base_url(url).api_key(KEY).model("m");
        let builder = if self == Self::Responses {
            builder.responses()
        } else {
            builder
        };
        Arc::new(
            builder
                .on_test_transport()
                .http(http)
                .output_mode(mode)
                .build()
                .unwrap(),
        )
    }

    /// Streams the reply to [`question`] from a server that plays `reply`.
    pub(crate) async fn read(self, reply: Reply) -> Result<ChatResponse, ChatError> {
        stream(&*self.client(&Server::playing([reply]).await), &question())
            .await
            .0
    }

    /// The body that is sent for `request`.
    pub(crate) async fn sent(self, request: &ChatRequest) -> Value {
        let server = Server::playing([self.saying("ok")]).await;
        self.client(&server).complete(request, None).await.unwrap();
        server.last().body
    }

    /// The body of the request that follows `reply`.
    pub(crate) async fn sent_after(self, reply: Reply) -> Value {
        let server = Server::playing([reply, self.saying("ok")]).await;
        let client = self.client(&server);
        let response = stream(&*client, &question()).await.0.unwrap();
        client
            .complete(&next_round(question(), &response), None)
            .await
            .unwrap();
        server.last().body
    }

    pub(crate) fn saying(self, text: &str) -> Reply {
        Reply::events(self.text_events(text))
    }

    /// A stream whose last event ends it, after the text has been sent.
    pub(crate) fn text_events(self, text: &str) -> Vec<Value> {
        match self {
            Self::Chat => vec![delta(json!({"content": text})), finish("stop")],
            Self::Responses => vec![
                json!({"type": "response.output_text.delta", "delta": text}),
                completed(
                    json!([{"type": "message", "content": [{"type": "output_text", "text": text}]}]),
                ),
            ],
            Self::Messages => vec![
                block_start(0, json!({"type": "text", "text": ""})),
                block_delta(0, json!({"type": "text_delta", "text": text})),
                stop_reason("end_turn"),
            ],
        }
    }

    /// A stream whose last event ends it, after the call has been sent.
    pub(crate) fn call_events(self, id: &str, name: &str, arguments: &str) -> Vec<Value> {
        match self {
            Self::Chat => {
                let call = json!({"index": 0, "id": id, "function": {"name": name, "arguments": arguments}});
                vec![delta(json!({"tool_calls": [call]})), finish("tool_calls")]
            }
            Self::Responses => {
                let item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
                vec![item_done(item.clone()), completed(json!([item]))]
            }
            Self::Messages => vec![
                block_start(
                    0,
                    json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                ),
                block_delta(
                    0,
                    json!({"type": "input_json_delta", "partial_json": arguments}),
                ),
                stop_reason("tool_use"),
            ],
        }
    }
}

pub(crate) fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

pub(crate) fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

pub(crate) fn item_done(item: Value) -> Value {
    json!({"type": "response.output_item.done", "item": item})
}

pub(crate) fn completed(output: Value) -> Value {
    json!({"type": "response.completed", "response": {"status": "completed", "output": output}})
}

pub(crate) fn block_start(index: u32, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

pub(crate) fn block_delta(index: u32, delta: Value) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": delta})
}

pub(crate) fn stop_reason(reason: &str) -> Value {
    json!({"type": "message_delta", "delta": {"stop_reason": reason}})
}

pub(crate) fn question() -> ChatRequest {
    let mut request = ChatRequest::new([Message::user("What is the weather in Oslo?")]);
    let parameters =
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    request.tools.push(Arc::new(ToolSpec::new(
        "get_weather",
        "Gets the weather.",
        parameters,
    )));
    request
}

/// `request` with `response` added, and then a result for each of its calls, or else more text.
pub(crate) fn next_round(mut request: ChatRequest, response: &ChatResponse) -> ChatRequest {
    let calls = response.message.tool_calls();
    let results: Vec<_> = calls
        .map(|call| Part::ToolResult(ToolResult::new(call, "Rain")))
        .collect();
    let next = if results.is_empty() {
        Message::user("Go on.")
    } else {
        Message::new(Role::Tool, results)
    };
    request.messages.extend([response.message.clone(), next]);
    request
}

/// What a sink was given.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Streamed {
    pub(crate) text: String,
    pub(crate) reasoning: String,
    pub(crate) pieces: usize,
}

pub(crate) async fn stream(
    client: &dyn ChatClient,
    request: &ChatRequest,
) -> (Result<ChatResponse, ChatError>, Streamed) {
    let streamed = Mutex::new(Streamed::default());
    let sink = |delta: Delta<'_>| {
        let mut streamed = streamed.lock().unwrap();
        streamed.pieces += 1;
        match delta {
            Delta::Text(text) => streamed.text.push_str(text),
            Delta::Reasoning(text) => streamed.reasoning.push_str(text),
            other => panic!("unexpected {other:?}"),
        }
    };
    (
        client.complete(request, Some(&sink)).await,
        streamed.into_inner().unwrap(),
    )
}

/// Each call as `name(arguments)`.
pub(crate) fn calls(response: &ChatResponse) -> Vec<String> {
    response
        .message
        .tool_calls()
        .map(|call| format!("{}({})", call.name, call.arguments))
        .collect()
}
