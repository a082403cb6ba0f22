//! Errors have a kind, quote the provider, and never hold a key.

use foundry_runtime::providers::{Anthropic, AzureOpenAi, Copilot, OpenAi, OutputMode};
use foundry_runtime::{ChatErrorKind as Kind, FinishReason};
use serde_json::json;

use crate::server::{Reply, Server};
use crate::support::{KEY, WIRES, Wire, completed, delta, finish, question, quick_retries};

#[tokio::test]
async fn every_shape_of_error_body_is_quoted() {
    let html = "<html><head><title>Went wrong</title></head><body>…</body></html>";
    for body in [
        json!({"error": {"message": "Went wrong", "code": 400}}).to_string(),
        json!({"error": "Went wrong"}).to_string(),
        json!({"detail": "Went wrong"}).to_string(),
        json!({"message": "Went wrong", "error": "Bad Request"}).to_string(),
        json!([{"error": {"message": "Went wrong"}}]).to_string(),
        html.to_owned(),
        "Went\r\n\u{1b}wrong\n".to_owned(),
    ] {
        let error = Wire::Chat
            .read(Reply::new(400, "text/plain", body))
            .await
            .unwrap_err();
        assert!(
            error
                .message
                .ends_with("/chat/completions answered 400: Went wrong"),
            "{error}"
        );
        assert_eq!(
            (error.kind, error.status),
            (Kind::InvalidRequest, Some(400))
        );
    }
}

#[tokio::test]
async fn each_error_has_its_kind_and_only_transient_ones_are_retried() {
    for (status, error, kind, attempts) in [
        (401, json!("No"), Kind::Auth, 1),
        (403, json!("No"), Kind::Auth, 1),
        (400, json!("Incorrect API key provided."), Kind::Auth, 1),
        (
            400,
            json!({"code": "context_length_exceeded"}),
            Kind::ContextLength,
            1,
        ),
        (
            400,
            json!("prompt is too long: 9 tokens > 8 maximum"),
            Kind::ContextLength,
            1,
        ),
        (
            500,
            json!({"type": "exceed_context_size_error"}),
            Kind::ContextLength,
            1,
        ),
        (400, json!({"code": "content_filter"}), Kind::Refusal, 1),
        (429, json!({"code": "insufficient_quota"}), Kind::Quota, 1),
        (
            400,
            json!({"type": "invalid_request_error", "message": "Your credit balance is too low to access the API."}),
            Kind::Quota,
            1,
        ),
        (
            400,
            json!("You have reached your specified workspace API usage limits."),
            Kind::Quota,
            1,
        ),
        (
            429,
            json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}),
            Kind::Quota,
            1,
        ),
        (
            429,
            json!({"code": "project_spend_limit_exceeded"}),
            Kind::Quota,
            1,
        ),
        (
            400,
            json!({"code": "billing_hard_limit_reached"}),
            Kind::Quota,
            1,
        ),
        (
            400,
            json!("Please reduce the length of the messages or completion."),
            Kind::ContextLength,
            1,
        ),
        (
            400,
            json!("exceeded max context length by 4 tokens"),
            Kind::ContextLength,
            1,
        ),
        (
            429,
            json!("Too many tokens a minute: reduce the length of the messages"),
            Kind::RateLimit,
            3,
        ),
        (409, json!("Lock timeout"), Kind::Server, 3),
        (404, json!("No such model"), Kind::InvalidRequest, 1),
        (408, json!("Slow"), Kind::Timeout, 3),
        (429, json!("Slow down"), Kind::RateLimit, 3),
        (500, json!("Oops"), Kind::Server, 3),
        (529, json!({"type": "overloaded_error"}), Kind::Server, 3),
    ] {
        let server = Server::playing([Reply::error(status, json!({"error": error}))]).await;
        let failed = Wire::Chat
            .client(&server)
            .complete(&question(), None)
            .await
            .unwrap_err();
        assert_eq!(
            (failed.kind, server.received().len()),
            (kind, attempts),
            "{status} {error}"
        );
    }
}

#[tokio::test]
async fn the_servers_advice_on_retrying_overrules_the_status() {
    for (status, advice, kind, attempts) in [
        (500, "false", Kind::Server, 1),
        (429, "false", Kind::RateLimit, 1),
        (400, "true", Kind::InvalidRequest, 3),
        (500, "perhaps", Kind::Server, 3),
    ] {
        let reply = Reply::error(status, json!({})).header("x-should-retry", advice);
        let server = Server::playing([reply]).await;
        let client = Wire::Messages.client(&server);
        let error = client.complete(&question(), None).await.unwrap_err();
        assert_eq!(
            (error.kind, error.is_transient(), server.received().len()),
            (kind, attempts > 1, attempts),
            "{status} {advice}"
        );
    }
}

#[tokio::test]
async fn an_error_in_a_stream_is_retried_only_if_it_may_pass() {
    for (code, kind) in [
        ("bio_policy", Kind::Refusal),
        ("cyber_policy", Kind::Refusal),
        ("misalignment_policy_violation", Kind::Refusal),
        ("image_content_policy_violation", Kind::Refusal),
        ("image_too_large", Kind::InvalidRequest),
        ("image_parse_error", Kind::InvalidRequest),
        ("empty_image_file", Kind::InvalidRequest),
        ("failed_to_download_image", Kind::InvalidRequest),
        ("unsupported_image_media_type", Kind::InvalidRequest),
        ("data_residency_mismatch", Kind::InvalidRequest),
        ("request_too_large", Kind::InvalidRequest),
        ("400", Kind::InvalidRequest),
        ("billing_error", Kind::Quota),
        ("timeout_error", Kind::Timeout),
        ("server_error", Kind::Server),
        ("something_new", Kind::Server),
    ] {
        let error = |key: &str| json!({key: code, "message": "The image service said no"});
        for (wire, event) in [
            (Wire::Chat, json!({"error": error("code")})),
            (
                Wire::Responses,
                json!({"type": "response.failed", "response": {"error": error("code")}}),
            ),
            (
                Wire::Messages,
                json!({"type": "error", "error": error(if code == "400" { "code" } else { "type" })}),
            ),
        ] {
            let server = Server::playing([Reply::events([event])]).await;
            let failed = wire
                .client(&server)
                .complete(&question(), None)
                .await
                .unwrap_err();
            let attempts = if matches!(kind, Kind::Timeout | Kind::Server) {
                3
            } else {
                1
            };
            assert_eq!(
                (failed.kind, server.received().len()),
                (kind, attempts),
                "{wire:?} {code}"
            );
        }
    }
}

#[tokio::test]
async fn an_error_inside_a_200() {
    let error = |code| json!({"message": "Went wrong", "code": code});
    for (wire, event, kind) in [
        (
            Wire::Chat,
            json!({"error": error(json!(429))}),
            Kind::RateLimit,
        ),
        (Wire::Chat, json!({"error": "Went wrong"}), Kind::Server),
        (
            Wire::Chat,
            json!({"choices": [{"error": error(json!(502))}]}),
            Kind::Server,
        ),
        (
            Wire::Responses,
            json!({"type": "error", "code": "rate_limit_exceeded", "message": "Went wrong"}),
            Kind::RateLimit,
        ),
        (
            Wire::Responses,
            json!({"type": "response.failed", "response": {"error": error(json!("context_length_exceeded"))}}),
            Kind::ContextLength,
        ),
        (
            Wire::Messages,
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "Went wrong"}}),
            Kind::Server,
        ),
    ] {
        let mut events = wire.text_events("Hi");
        *events.last_mut().unwrap() = event;
        let failed = wire.read(Reply::events(events)).await.unwrap_err();
        assert!(
            failed.kind == kind && failed.message.ends_with(": Went wrong"),
            "{failed:?}"
        );
    }
    for wire in WIRES {
        let failed = wire
            .read(Reply::json(json!({"error": error(json!(401))})))
            .await
            .unwrap_err();
        assert_eq!(failed.kind, Kind::Auth);
    }
}

#[tokio::test]
async fn a_refusal_is_an_error_and_a_filtered_reply_is_not() {
    let refused =
        json!([{"type": "message", "content": [{"type": "refusal", "refusal": "I won't."}]}]);
    let details = json!({"content": [], "stop_reason": "refusal", "stop_details": {"explanation": "I won't."}});
    for (wire, reply) in [
        (
            Wire::Chat,
            Reply::events([delta(json!({"refusal": "I won't."})), finish("stop")]),
        ),
        (Wire::Responses, Reply::events([completed(refused)])),
        (Wire::Messages, Reply::json(details)),
    ] {
        let error = wire.read(reply).await.unwrap_err();
        assert!(
            error.kind == Kind::Refusal && error.message.ends_with("I won't."),
            "{error:?}"
        );
    }
    let filtered = Reply::events([delta(json!({"content": "So"})), finish("content_filter")]);
    assert_eq!(
        Wire::Chat.read(filtered).await.unwrap().finish_reason,
        FinishReason::ContentFilter
    );
}

#[tokio::test]
async fn a_key_that_the_server_echoes_is_hidden() {
    for wire in WIRES {
        let echo = json!({"error": format!("{} {KEY} is wrong", "x".repeat(985))});
        for reply in [
            Reply::error(401, echo.clone()),
            Reply::events([echo]),
            Reply::sse(KEY),
        ] {
            let error = format!("{:?}", wire.read(reply).await.unwrap_err());
            assert!(
                error.contains("[hidden]") && !error.contains("made-up"),
                "{error}"
            );
        }
    }
}

#[test]
fn no_debug_output_holds_a_key() {
    let url = format!("http://127.0.0.1:1?key={KEY}");
    let openai = OpenAi::builder()
        .base_url(&url)
        .model("m")
        .api_key(KEY)
        .header("x-a", KEY);
    let anthropic = Anthropic::builder().base_url(&url).model("m").api_key(KEY);
    let azure = AzureOpenAi::builder()
        .base_url(&url)
        .model("m")
        .api_key(KEY);
    let copilot = Copilot::builder("test")
        .base_url(&url)
        .model("m")
        .oauth_token(KEY);
    let builders = format!("{openai:?} {anthropic:?} {azure:?} {copilot:?}");
    let clients = (
        openai.build(),
        anthropic.build(),
        azure.build(),
        copilot.build(),
    );
    let shown = format!("{builders} {clients:?}");
    assert!(!shown.contains(KEY) && !shown.contains("Err("), "{shown}");
}

#[test]
fn a_wrong_setting_is_named_and_not_quoted() {
    let builder = || OpenAi::builder().model("m").base_url("http://127.0.0.1:1");
    let no_address = "OPENAI_BASE_URL must be an address that starts with http:// or https://";
    for (builder, expected) in [
        (builder().base_url("localhost:8080/v1"), no_address),
        (builder().base_url(KEY), no_address),
        (builder().base_url("http://a b"), no_address),
        (
            builder().base_url("http://me:pw@127.0.0.1"),
            "OPENAI_BASE_URL must not hold a user name or a password",
        ),
        (
            builder().api_key("a\r\nx-evil: 1"),
            "OPENAI_API_KEY holds a character that no key has",
        ),
        (
            builder().header("x-a", "a\nb"),
            "the header \"x-a\" is not valid in HTTP",
        ),
        (
            builder().model(" "),
            "no model is set up: set OPENAI_MODEL to a model's name",
        ),
    ] {
        let error = builder.build().unwrap_err();
        assert_eq!((error.kind, &*error.message), (Kind::Config, expected));
    }
}

#[tokio::test]
async fn an_unreachable_server_says_what_to_set() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let client = Wire::Chat.client_with(&url, quick_retries(), OutputMode::Native);
    let error = client.complete(&question(), None).await.unwrap_err();
    assert_eq!(error.kind, Kind::Connection);
    assert!(
        error
            .message
            .starts_with(&format!("cannot reach {url}/chat/completions (")),
        "{error}"
    );
    assert!(
        error
            .message
            .ends_with("or set OPENAI_BASE_URL to its address"),
        "{error}"
    );
}

#[tokio::test]
async fn a_redirect_does_not_carry_the_key_elsewhere() {
    let elsewhere = Server::playing([Wire::Messages.saying("ok")]).await;
    let redirect = Reply::new(307, "text/plain", "").header("location", &elsewhere.url);
    let error = Wire::Messages.read(redirect).await.unwrap_err();
    assert!(
        error
            .message
            .ends_with("307: Temporary Redirect (check ANTHROPIC_BASE_URL)"),
        "{error}"
    );
    assert!(elsewhere.received().is_empty());
}
