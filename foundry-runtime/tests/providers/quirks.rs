//! What particular models and servers refuse. The refusals here are worded as theirs are.

mod services;

use std::sync::Arc;

use foundry_runtime::providers::{
    Anthropic, AzureOpenAi, OpenAi, OpenAiBuilder, OutputMode, Thinking,
};
use foundry_runtime::{ChatClient, ChatErrorKind, ChatRequest, Message, OutputSchema, ToolChoice};
use serde_json::{Value, json};

use crate::agents::{agent, forecaster};
use crate::server::{Received, Reply, Server};
use crate::support::{
    KEY, OnTestTransport as _, Wire, next_round, plain_reqwest, question, quick_retries, stream,
};

const USE_RESPONSES: &str = "Function tools with reasoning_effort are not supported for gpt-5.6 in \
    /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

fn refusal(message: &str) -> Reply {
    Reply::error(400, json!({"error": {"message": message}}))
}

fn wire_of(request: &Received) -> Wire {
    match request.line.rsplit('/').next() {
        Some("responses") => Wire::Responses,
        Some("messages") => Wire::Messages,
        _ => Wire::Chat,
    }
}

fn wires(server: &Server) -> Vec<Wire> {
    server.received().iter().map(wire_of).collect()
}

/// Answers in any protocol, except a request that `is_refused`.
async fn refusing(message: &'static str, is_refused: fn(&Received) -> bool) -> Server {
    Server::responding(move |request| match is_refused(request) {
        true => refusal(message),
        false => wire_of(request).saying("ok"),
    })
    .await
}

async fn willing() -> Server {
    refusing("", |_| false).await
}

fn openai(server: &Server, model: &str) -> OpenAiBuilder {
    let builder = OpenAi::builder().base_url(&server.url).model(model);
    builder.http(quick_retries()).on_test_transport()
}

/// Sends everything to `server`, whatever host it is addressed to.
fn through(server: &Server) -> reqwest::ClientBuilder {
    plain_reqwest().proxy(reqwest::Proxy::all(&server.url).unwrap())
}

/// A client that takes `server` for the service at `host`.
fn hosted(server: &Server, host: &str, model: &str) -> OpenAiBuilder {
    let builder = OpenAi::builder().base_url(format!("http://{host}/v1"));
    builder.model(model).reqwest(through(server))
}

fn typed_question() -> ChatRequest {
    let schema = json!({"type": "object", "properties": {"wetness": {"type": "integer"}}});
    let mut request = question();
    request.output = Some(Arc::new(OutputSchema::new("forecast", schema)));
    request
}

/// A question whose tool round another model took.
async fn taken_over() -> ChatRequest {
    let call = Reply::events(Wire::Messages.call_events("a", "get_weather", "{}"));
    next_round(question(), &Wire::Messages.read(call).await.unwrap())
}

async fn body(client: OpenAiBuilder, server: &Server, request: &ChatRequest) -> Value {
    stream(&client.build().unwrap(), request).await.0.unwrap();
    server.last().body
}

#[tokio::test]
async fn a_default_client_calls_its_tool_on_openais_current_models() {
    let call = Reply::events(Wire::Responses.call_events("a", "get_weather", "{}"));
    let server = Server::playing([call, Wire::Responses.saying("Wet.")]).await;
    let client = hosted(&server, "api.openai.com", "gpt-5.6")
        .build()
        .unwrap();
    let result = agent(client, forecaster().0).run("Rain?").await.unwrap();
    assert_eq!(
        (result.text(), wires(&server)),
        ("Wet.", vec![Wire::Responses; 2])
    );
}

#[tokio::test]
async fn what_works_on_chat_completions_or_was_set_to_stays_there() {
    let server = willing().await;
    let at_openai = |model| hosted(&server, "api.openai.com", model);
    body(
        at_openai("gpt-5.6"),
        &server,
        &ChatRequest::new(["Hi".into()]),
    )
    .await;
    for client in [
        at_openai("gpt-5.5"),
        at_openai("gpt-5.6").body_field("reasoning_effort", "none"),
        at_openai("gpt-5.6").chat_completions(),
        at_openai("gpt-5.6").base_url("http://api.openai.com/v1/chat/completions"),
        openai(&server, "gpt-5.6"),
    ] {
        body(client, &server, &question()).await;
    }
    assert_eq!(wires(&server), [Wire::Chat; 6]);
}

#[tokio::test]
async fn a_gateway_or_deployment_that_asks_for_responses_gets_it_from_then_on() {
    for is_azure in [false, true] {
        let server = refusing(USE_RESPONSES, |request| {
            wire_of(request) == Wire::Chat && request.body["tools"].is_array()
        })
        .await;
        let azure = AzureOpenAi::builder()
            .base_url(&server.url)
            .model("prod")
            .api_key(KEY);
        let client: Box<dyn ChatClient> = match is_azure {
            true => Box::new(
                azure
                    .api_version("2024-10-21")
                    .on_test_transport()
                    .build()
                    .unwrap(),
            ),
            false => Box::new(openai(&server, "prod").build().unwrap()),
        };
        for request in [question(), question(), ChatRequest::new(["Hi".into()])] {
            assert_eq!(stream(&*client, &request).await.1.text, "ok");
        }
        assert_eq!(
            wires(&server),
            [Wire::Chat, Wire::Responses, Wire::Responses, Wire::Chat]
        );
    }
}

#[tokio::test]
async fn the_users_fields_move_with_the_request() {
    let server = willing().await;
    let client = hosted(&server, "api.openai.com", "gpt-5.6")
        .body_field("reasoning_effort", "low")
        .body_field("max_completion_tokens", 9)
        .body_field("user", "u");
    let body = body(client, &server, &question()).await;
    assert_eq!(
        body["reasoning"],
        json!({"summary": "auto", "effort": "low"})
    );
    assert_eq!(
        (&body["max_output_tokens"], &body["user"]),
        (&json!(9), &json!("u"))
    );
    assert!(body.get("reasoning_effort").is_none() && body.get("max_completion_tokens").is_none());
}

#[tokio::test]
async fn the_refusal_stands_where_responses_is_not_served() {
    let server = Server::playing([refusal(USE_RESPONSES), Reply::error(404, json!({}))]).await;
    let client = openai(&server, "m").build().unwrap();
    let error = client.complete(&question(), None).await.unwrap_err();
    assert!(error.message.contains("set reasoning_effort"), "{error}");
}

#[tokio::test]
async fn a_refused_field_is_left_out_from_then_on_unless_the_user_set_it() {
    type Case = (Wire, &'static str, fn(&Received) -> bool);
    let cases: [Case; 10] = [
        (
            Wire::Chat,
            "Unsupported value: 'temperature' does not support 0.2 with this model.",
            |r| r.body["temperature"].is_number(),
        ),
        (
            Wire::Chat,
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            |r| r.body["max_tokens"].is_number(),
        ),
        (
            Wire::Chat,
            "This response_format type is unavailable now",
            |r| r.body["response_format"].is_object(),
        ),
        (
            Wire::Chat,
            "json mode cannot be combined with tool/function calling",
            |r| r.body["response_format"].is_object(),
        ),
        (
            Wire::Chat,
            "Thinking mode does not support this tool_choice",
            |r| r.body["tool_choice"].is_string(),
        ),
        (
            Wire::Chat,
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
            |r| r.body["messages"][2]["reasoning_content"] != "",
        ),
        (
            Wire::Chat,
            "Function call is missing a thought_signature in functionCall parts.",
            |r| {
                !r.body
                    .to_string()
                    .contains("skip_thought_signature_validator")
            },
        ),
        (
            Wire::Chat,
            "Tool call id was a but must be a-z, A-Z, 0-9, with a length of 9.",
            |r| r.body["messages"][3]["tool_call_id"] == "a",
        ),
        (
            Wire::Responses,
            "Encrypted content is not supported with this model.",
            |r| r.body["include"].is_array(),
        ),
        (
            Wire::Responses,
            "Your organization must be verified to generate reasoning summaries.",
            |r| r.body["reasoning"].is_object(),
        ),
    ];
    let mut request = taken_over().await;
    request.instructions = "Be brief.".into();
    (request.temperature, request.max_output_tokens) = (Some(0.2), Some(9));
    (request.output, request.tool_choice) = (typed_question().output, ToolChoice::Required);
    for (wire, message, is_refused) in cases {
        let server = refusing(message, is_refused).await;
        let client = match wire {
            Wire::Responses => openai(&server, "gpt-5").responses(),
            _ => openai(&server, "m"),
        };
        let client = client.build().unwrap();
        for _ in 0..2 {
            stream(&client, &request).await.0.unwrap();
        }
        assert_eq!(server.received().len(), 3, "{message}");
    }
    for (case, client) in [
        (
            0,
            (|client| client.body_field("temperature", 0.2)) as fn(OpenAiBuilder) -> _,
        ),
        (2, |client| client.output_mode(OutputMode::Native)),
    ] {
        let server = refusing(cases[case].1, cases[case].2).await;
        let client = client(openai(&server, "m")).build().unwrap();
        let error = client.complete(&request, None).await.unwrap_err();
        assert_eq!(
            (error.kind, server.received().len()),
            (ChatErrorKind::InvalidRequest, 1)
        );
    }
}

#[tokio::test]
async fn a_schema_is_asked_for_in_the_way_that_the_host_takes() {
    let server = willing().await;
    let mut request = typed_question();
    // Whether the schema is in its field, in the system prompt, and in a tool.
    for (host, expected) in [
        ("api.openai.com", [true, false, false]),
        ("api.deepseek.com", [false, true, false]),
        ("api.groq.com", [false, false, true]),
        ("vllm.test", [true, true, false]),
    ] {
        let body = body(hosted(&server, host, "m"), &server, &request).await;
        let places = [&body["response_format"], &body["messages"], &body["tools"]];
        assert_eq!(
            places.map(|place| place.to_string().contains("wetness")),
            expected,
            "{host}"
        );
    }
    request.tools.clear();
    let body = body(hosted(&server, "api.groq.com", "m"), &server, &request).await;
    assert!(body["response_format"].is_object());
}

#[tokio::test]
async fn openai_gets_the_roles_as_they_are() {
    let server = willing().await;
    let request = ChatRequest::new(["a".into(), "b".into(), Message::system("c")]);
    let body = body(
        hosted(&server, "api.openai.com", "gpt-4.1"),
        &server,
        &request,
    )
    .await;
    let roles = [0, 1, 2].map(|turn| &body["messages"][turn]["role"]);
    assert_eq!(roles, ["user", "user", "system"]);
}

#[tokio::test]
async fn another_models_round_gets_what_deepseek_and_gemini_need() {
    let (server, request) = (willing().await, taken_over().await);
    let deepseek = hosted(&server, "api.deepseek.com", "deepseek-v4-flash");
    assert_eq!(
        body(deepseek, &server, &request).await["messages"][1]["reasoning_content"],
        ""
    );
    let gemini = hosted(&server, "generativelanguage.googleapis.com", "gemini-3-pro");
    let call = &body(gemini, &server, &request).await["messages"][1]["tool_calls"][0];
    assert_eq!(
        call["extra_content"]["google"]["thought_signature"],
        "skip_thought_signature_validator"
    );
}

#[tokio::test]
async fn reasoning_is_asked_for_only_from_models_that_reason() {
    let server = willing().await;
    for (model, expected) in [
        ("gpt-4.1", [false, false]),
        ("gpt-5", [true, true]),
        ("m", [true, false]),
    ] {
        let body = body(openai(&server, model).responses(), &server, &question()).await;
        assert_eq!(
            [body["include"].is_array(), body["reasoning"].is_object()],
            expected,
            "{model}"
        );
    }
}

#[tokio::test]
async fn newer_claude_models_get_only_what_they_take() {
    let server = willing().await;
    let claude = |model| {
        Anthropic::builder()
            .base_url(&server.url)
            .model(model)
            .on_test_transport()
    };
    let mut request = question();
    (request.temperature, request.tool_choice) = (Some(0.2), ToolChoice::Required);
    for (model, expected) in [
        ("claude-opus-4-6", [true, true]),
        ("claude-opus-4-7", [false, true]),
        ("claude-sonnet-5-5", [false, false]),
    ] {
        claude(model)
            .build()
            .unwrap()
            .complete(&request, None)
            .await
            .unwrap();
        let body = server.last().body;
        assert_eq!(
            [
                body["temperature"].is_number(),
                body["tool_choice"].is_object()
            ],
            expected,
            "{model}"
        );
        assert_eq!(
            body["system"].to_string().contains("calling a tool"),
            !expected[1]
        );
        assert!(body.get("stream").is_none());
    }
    let client = claude("claude-opus-5")
        .thinking(Thinking::Budget(8000))
        .build()
        .unwrap();
    let response = client.complete(&request, None).await.unwrap();
    let body = server.last().body;
    assert_eq!(
        (&body["thinking"], &body["stream"]),
        (&json!({"type": "adaptive"}), &json!(true))
    );
    assert_eq!(response.message.text(), "ok");
}
