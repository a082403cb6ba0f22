//! Gemini's usage, Groq's refused calls and Copilot's token exchange.

use std::time::UNIX_EPOCH;

use foundry_runtime::providers::Copilot;
use foundry_runtime::{ChatClient, ChatErrorKind};
use serde_json::json;

use super::{refusal, through, wire_of};
use crate::copilot;
use crate::server::{Reply, Server};
use crate::support::{KEY, Wire, calls, finish, question, stream};

#[tokio::test]
async fn thinking_that_only_the_total_counts_is_output() {
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 1015});
    let events = [finish("stop"), json!({"choices": [], "usage": usage})];
    let usage = Wire::Chat.read(Reply::events(events)).await.unwrap().usage;
    assert_eq!((usage.total_tokens(), usage.reasoning_tokens), (1015, 1000));
}

#[tokio::test]
async fn a_call_that_groq_refused_is_the_models_reply() {
    let error = |message: &str, written: &str| json!({"error": {"message": message, "code": "tool_use_failed", "failed_generation": written}});
    for written in [
        r#"{"name": "f", "arguments": {"x":1}}"#,
        r#"<function=f{"x":1}></function>"#,
    ] {
        let error = error("Tool call validation failed", written);
        for reply in [Reply::error(400, error.clone()), Reply::events([error])] {
            assert_eq!(
                calls(&Wire::Chat.read(reply).await.unwrap()),
                [r#"f({"x":1})"#]
            );
        }
    }
    let answered = error(
        "Tool choice is required, but model did not call a tool",
        "Wet.",
    );
    let garbled = error("Failed to call a function.", "{\"na");
    let server = Server::playing([Reply::error(400, garbled), Reply::error(400, answered)]).await;
    let (response, streamed) = stream(&*Wire::Chat.client(&server), &question()).await;
    assert_eq!(
        (&*response.unwrap().message.text(), &*streamed.text),
        ("Wet.", "Wet.")
    );
}

#[tokio::test]
async fn copilot_is_called_where_the_token_says_and_as_the_model_needs() {
    let server = Server::responding(|request| match wire_of(request) {
        _ if request.line.starts_with("GET") => {
            let expires_at = UNIX_EPOCH.elapsed().unwrap().as_secs() + 1800;
            let endpoints = json!({"api": "http://business.test"});
            Reply::json(json!({"token": "t", "expires_at": expires_at, "endpoints": endpoints}))
        }
        Wire::Chat => refusal("model \"m\" is not accessible via the /chat/completions endpoint"),
        wire => wire.saying("ok"),
    })
    .await;
    let mut request = question();
    request.max_output_tokens = Some(9);
    for (base_url, host) in [("", "business.test"), ("http://chosen.test", "chosen.test")] {
        let builder = Copilot::builder("my-app")
            .model("m")
            .oauth_token(KEY)
            .reqwest(through(&server));
        let client = builder
            .github_api_url(&server.url)
            .base_url(base_url)
            .build()
            .unwrap();
        client.complete(&request, None).await.unwrap();
        let [.., chat, responses] = &server.received()[..] else {
            panic!()
        };
        assert_eq!(chat.line, format!("POST http://{host}/chat/completions"));
        assert_eq!(chat.body["max_completion_tokens"], 9);
        assert_eq!(responses.line, format!("POST http://{host}/responses"));
    }
}

#[tokio::test]
async fn copilot_says_that_a_personal_access_token_will_not_do() {
    let server = Server::playing([Reply::error(404, json!({"message": "Not Found"}))]).await;
    let client = copilot::builder(&server.url, &server.url)
        .oauth_token("ghp_made-up")
        .build()
        .unwrap();
    let error = client.complete(&question(), None).await.unwrap_err();
    assert!(
        error.kind == ChatErrorKind::Auth && error.message.contains("personal access token"),
        "{error}"
    );
}
