use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::UNIX_EPOCH;

use foundry_runtime::providers::{Copilot, CopilotBuilder};
use foundry_runtime::{ChatClient, ChatErrorKind, Citation};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::server::{Reply, Server};
use crate::support::{KEY, OnTestTransport as _, Wire, next_round, question, quick_retries};

pub(crate) fn builder(github: &str, copilot: &str) -> CopilotBuilder {
    let builder = Copilot::builder("my-app")
        .on_test_transport()
        .model("m")
        .http(quick_retries());
    builder.github_api_url(github).base_url(copilot)
}

fn client(github: &Server, copilot: &Server) -> Copilot {
    builder(&github.url, &copilot.url)
        .oauth_token(KEY)
        .build()
        .unwrap()
}

/// Grants `session-1`, `session-2` and so on, each for `lifetime` seconds.
pub(crate) async fn github(lifetime: u64) -> Server {
    let issued = AtomicUsize::new(1);
    Server::responding(move |_| {
        let token = format!("session-{}", issued.fetch_add(1, Ordering::SeqCst));
        let expires_at = UNIX_EPOCH.elapsed().unwrap().as_secs() + lifetime;
        Reply::json(json!({"token": token, "expires_at": expires_at}))
    })
    .await
}

pub(crate) fn search_result(text: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}})
}

#[tokio::test]
async fn a_chat_uses_the_exchanged_token_and_names_the_integration() {
    let github = github(1800).await;
    let copilot = Server::playing([Reply::events(Wire::Chat.call_events("a", "f", "{}"))]).await;
    let builder = builder(&github.url, &copilot.url).oauth_token(KEY);
    let client = builder.header("Editor-Version", "shop/2").build().unwrap();
    let response = client.complete(&question(), None).await.unwrap();
    client
        .complete(&next_round(question(), &response), None)
        .await
        .unwrap();

    let [exchange] = &github.received()[..] else {
        panic!("one exchange serves both calls")
    };
    assert_eq!(exchange.line, "GET /copilot_internal/v2/token");
    assert_eq!(exchange.headers["authorization"], format!("token {KEY}"));
    let chats = copilot.received();
    assert_eq!(chats[0].line, "POST /chat/completions");
    for (name, value) in [
        ("authorization", "Bearer session-1"),
        ("copilot-integration-id", "my-app"),
        ("editor-version", "shop/2"),
        (
            "editor-plugin-version",
            concat!("foundry-runtime/", env!("CARGO_PKG_VERSION")),
        ),
        ("x-github-api-version", "2025-05-01"),
        ("openai-intent", "conversation-agent"),
        ("x-initiator", "user"),
    ] {
        assert_eq!(chats[0].headers[name], value);
    }
    assert_eq!(chats[1].headers["x-initiator"], "agent");
}

#[tokio::test]
async fn the_token_is_renewed_once_near_expiry_and_on_a_401() {
    let request = question();
    for (lifetime, revoked) in [(30, ""), (1800, "Bearer session-1")] {
        let github = github(lifetime).await;
        let copilot =
            Server::responding(move |chat| match chat.headers["authorization"] == revoked {
                true => Reply::new(401, "text/plain", "expired"),
                false => Wire::Chat.saying("ok"),
            })
            .await;
        let client = client(&github, &copilot);
        for _ in 0..2 {
            let outcomes = join_all((0..10).map(|_| client.complete(&request, None))).await;
            assert!(outcomes.iter().all(Result::is_ok));
        }
        assert_eq!(github.received().len(), 2);
    }
}

#[tokio::test]
async fn a_failed_exchange_is_typed_and_shows_no_token() {
    for (reply, kind, exchanges) in [
        (
            Reply::error(401, json!({"message": format!("Bad credentials {KEY}")})),
            ChatErrorKind::Auth,
            1,
        ),
        (
            Reply::json(json!({"token": KEY})),
            ChatErrorKind::Protocol,
            1,
        ),
        (
            Reply::json(json!({"token": KEY, "expires_at": u64::MAX})),
            ChatErrorKind::Protocol,
            1,
        ),
        (Reply::error(502, json!({})), ChatErrorKind::Server, 3),
    ] {
        let github = Server::playing([reply]).await;
        let copilot = Server::playing([Wire::Chat.saying("ok")]).await;
        let error = client(&github, &copilot)
            .complete(&question(), None)
            .await
            .unwrap_err();
        assert_eq!(
            (error.kind, github.received().len()),
            (kind, exchanges),
            "{error}"
        );
        assert!(!error.message.contains(KEY) && copilot.received().is_empty());
    }
}

#[test]
fn there_is_no_default_integration_id() {
    let error = Copilot::builder(" ")
        .model("m")
        .oauth_token(KEY)
        .build()
        .unwrap_err();
    assert!(error.message.contains("an integration id"), "{error}");
}

#[tokio::test]
async fn a_search_is_read_from_events_or_json() {
    let note = json!({"url_citation": {"title": "Rain", "url": "https://example.com"}});
    // With a source, this is an answer about rate limits and not an error.
    let text = json!({"value": "Rate limit exceeded means…", "annotations": [note]});
    let found =
        search_result(&json!({"text": text, "bing_searches": [{"text": "429"}]}).to_string());
    let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress"});
    for reply in [Reply::events([progress, found.clone()]), Reply::json(found)] {
        let server = Server::playing([reply]).await;
        let answer = client(&server, &server)
            .web_search("what is \"429\"?")
            .await
            .unwrap();
        assert_eq!(
            (&*answer.text, answer.searches),
            ("Rate limit exceeded means…", vec!["429".into()])
        );
        assert_eq!(
            answer.citations,
            [Citation::new("https://example.com", Some("Rain".into()))]
        );

        let [sent] = &server.received()[..] else {
            panic!("a search needs no handshake")
        };
        assert_eq!(sent.line, "POST /mcp/readonly");
        assert_eq!(sent.headers["authorization"], format!("Bearer {KEY}"));
        assert_eq!(
            (&*sent.headers["x-mcp-toolsets"], &sent.body["method"]),
            ("web_search", &json!("tools/call"))
        );
        assert_eq!(
            sent.body["params"],
            json!({"name": "web_search", "arguments": {"query": "what is \"429\"?"}})
        );
    }
}

#[tokio::test]
async fn a_plain_answer_is_kept_and_a_rate_limit_is_an_error() {
    let mut failed = search_result("Search is off");
    failed["result"]["isError"] = true.into();
    for (reply, expected) in [
        (search_result("It rains."), Ok("It rains.".to_owned())),
        (
            search_result("Rate limit exceeded. Wait."),
            Err(ChatErrorKind::RateLimit),
        ),
        (
            search_result(r#"{"text": {"value": "Too many requests"}}"#),
            Err(ChatErrorKind::RateLimit),
        ),
        (failed, Err(ChatErrorKind::InvalidRequest)),
        (
            json!({"jsonrpc": "2.0", "error": {"code": -32603, "message": "Oops"}}),
            Err(ChatErrorKind::Server),
        ),
    ] {
        let server = Server::playing([Reply::json(reply)]).await;
        let outcome = client(&server, &server).web_search("rain").await;
        assert_eq!(
            outcome
                .map(|answer| answer.text)
                .map_err(|error| error.kind),
            expected
        );
    }
}
