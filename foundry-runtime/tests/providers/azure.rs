use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use foundry_runtime::providers::{AccessToken, AzureOpenAi, AzureOpenAiBuilder};
use foundry_runtime::{ChatClient, ChatErrorKind};
use futures_util::future::join_all;
use serde_json::json;

use crate::server::{Reply, Server};
use crate::support::{KEY, OnTestTransport as _, Wire, question};

fn builder(url: &str) -> AzureOpenAiBuilder {
    AzureOpenAi::builder()
        .on_test_transport()
        .base_url(url)
        .model("gpt")
        .api_key(KEY)
}

/// A client whose tokens are `token-1`, `token-2` and so on, and the count of them.
fn with_tokens(server: &Server, lifetime: Option<u64>) -> (AzureOpenAi, Arc<AtomicUsize>) {
    let issued = Arc::new(AtomicUsize::new(0));
    let counter = issued.clone();
    let builder = builder(&server.url).token_source(move || {
        let number = counter.fetch_add(1, Ordering::SeqCst) + 1;
        async move {
            tokio::task::yield_now().await;
            let lifetime = Duration::from_secs(lifetime.ok_or("not signed in")?);
            Ok::<_, &str>(AccessToken::new(
                format!("token-{number}"),
                SystemTime::now() + lifetime,
            ))
        }
    });
    (builder.build().unwrap(), issued)
}

#[tokio::test]
async fn each_form_of_endpoint_reaches_its_path() {
    let server = Server::responding(|request| {
        if request.line.contains("responses") {
            Wire::Responses
        } else {
            Wire::Chat
        }
        .saying("ok")
    })
    .await;
    let at = |path: &str| builder(&format!("{}{path}", server.url));
    for (builder, path) in [
        (at("/"), "/openai/v1/chat/completions"),
        (at("/openai"), "/openai/v1/chat/completions"),
        (at("/openai/v1/").responses(), "/openai/v1/responses"),
        (
            at("/api/projects/p").responses(),
            "/api/projects/p/openai/v1/responses",
        ),
        (
            at("").api_version("2024-10-21"),
            "/openai/deployments/gpt/chat/completions?api-version=2024-10-21",
        ),
        (
            at("").api_version("2025-04-01-preview").responses(),
            "/openai/responses?api-version=2025-04-01-preview",
        ),
    ] {
        builder
            .build()
            .unwrap()
            .complete(&question(), None)
            .await
            .unwrap();
        let sent = server.last();
        assert_eq!(sent.line, format!("POST {path}"));
        assert_eq!(
            (&*sent.headers["api-key"], sent.headers.get("authorization")),
            (KEY, None)
        );
        assert_eq!(sent.body["model"], "gpt");
    }
    assert!(at("").api_version("1").model("../x").build().is_err());
}

#[tokio::test]
async fn the_limit_goes_under_the_name_that_reasoning_models_take() {
    let server = Server::playing([Wire::Chat.saying("ok")]).await;
    let mut request = question();
    request.max_output_tokens = Some(9);
    builder(&server.url)
        .build()
        .unwrap()
        .complete(&request, None)
        .await
        .unwrap();
    let body = server.last().body;
    assert_eq!(
        (&body["max_completion_tokens"], body.get("max_tokens")),
        (&json!(9), None)
    );
}

#[tokio::test]
async fn waiting_calls_share_one_token_which_is_renewed_within_a_minute_of_expiry() {
    let server = Server::playing([Wire::Chat.saying("ok")]).await;
    let request = question();
    for (lifetime, tokens) in [(3600, 1), (59, 2)] {
        let (client, issued) = with_tokens(&server, Some(lifetime));
        for _ in 0..2 {
            let outcomes = join_all((0..20).map(|_| client.complete(&request, None))).await;
            assert!(outcomes.iter().all(Result::is_ok));
        }
        assert_eq!(issued.load(Ordering::SeqCst), tokens);
        assert_eq!(
            server.last().headers["authorization"],
            format!("Bearer token-{tokens}")
        );
        assert_eq!(server.last().headers.get("api-key"), None);
    }
}

#[tokio::test]
async fn a_401_renews_the_token_once_for_all_calls() {
    let server = Server::responding(|request| match &*request.headers["authorization"] {
        "Bearer token-1" => Reply::error(401, json!({"error": "Revoked"})),
        _ => Wire::Chat.saying("ok"),
    })
    .await;
    let ((client, issued), request) = (with_tokens(&server, Some(3600)), question());
    let outcomes = join_all((0..20).map(|_| client.complete(&request, None))).await;
    assert!(outcomes.iter().all(Result::is_ok));
    assert_eq!(issued.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn a_second_401_is_an_error() {
    let server = Server::playing([Reply::error(401, json!({"error": "No role"}))]).await;
    let error = with_tokens(&server, Some(3600))
        .0
        .complete(&question(), None)
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind, server.received().len()),
        (ChatErrorKind::Auth, 2)
    );
}

#[tokio::test]
async fn waiting_calls_share_a_failure_and_a_later_call_tries_again() {
    let server = Server::playing([Wire::Chat.saying("ok")]).await;
    let ((client, issued), request) = (with_tokens(&server, None), question());
    for round in 1..=2 {
        for outcome in join_all((0..20).map(|_| client.complete(&request, None))).await {
            assert_eq!(
                outcome.unwrap_err().message,
                "the token source failed: not signed in"
            );
        }
        assert_eq!(issued.load(Ordering::SeqCst), round);
    }
}
