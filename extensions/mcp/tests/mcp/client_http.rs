//! The client against a server with sessions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, post};
use foundry_mcp::{Error, Http, McpClient, McpClientBuilder};
use foundry_runtime::{ToolContext, ToolError};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::support::{call, host};
use crate::wayward::Wayward;

#[derive(Default)]
struct Host {
    /// Each with the `x-user` header that opened it.
    sessions: HashMap<String, (Option<String>, Wayward)>,
    opened: usize,
    outage: Option<StatusCode>,
    unknown_session: Option<StatusCode>,
}

type Shared = Arc<Mutex<Host>>;

async fn answer(State(host): State<Shared>, headers: HeaderMap, body: String) -> Response {
    let header = |name| Some(headers.get(name)?.to_str().unwrap().to_owned());
    let (mut host, message) = (
        host.lock().unwrap(),
        serde_json::from_str::<Value>(&body).unwrap(),
    );
    if let Some(status) = host.outage {
        return (status, format!("{:?}", header("authorization"))).into_response();
    }
    let mut id = header("mcp-session-id").unwrap_or_default();
    if message["method"] == "initialize" {
        host.opened += 1;
        id = host.opened.to_string();
        host.sessions
            .insert(id.clone(), (header("x-user"), Wayward::default()));
    }
    let unknown = host.unknown_session.unwrap_or(StatusCode::NOT_FOUND);
    let Some((user, server)) = host.sessions.get_mut(&id) else {
        return if id.is_empty() {
            StatusCode::BAD_REQUEST
        } else {
            unknown
        }
        .into_response();
    };
    assert_eq!(*user, header("x-user"), "two callers share a session");
    let Some(answer) = server.answer(&message) else {
        return StatusCode::ACCEPTED.into_response();
    };
    let headers = [
        ("content-type", "text/event-stream"),
        ("mcp-session-id", &id),
    ];
    (headers, format!("data: {answer}\n\n")).into_response()
}

async fn start() -> (String, Shared) {
    let shared = Shared::default();
    let router = Router::new()
        .route("/mcp", post(answer))
        .route("/mcp/moved", any(async || Redirect::temporary("/mcp")));
    (host(router.with_state(shared.clone())).await, shared)
}

fn per_user(url: &str) -> McpClientBuilder<Http> {
    McpClient::http(url).headers_from(async |context| {
        let user = context
            .get::<String>()
            .ok_or(ToolError::new("Sign in first."))?;
        Ok([("X-User", user.clone())])
    })
}

async fn calls_of(client: &McpClient, user: &str) -> Result<usize, ToolError> {
    let context = ToolContext::new().with_value(user.to_owned());
    let status = client
        .tool("status")
        .unwrap()
        .invoke(json!({}), &context)
        .await?;
    Ok(status["calls"].as_array().unwrap().len())
}

#[tokio::test]
async fn each_caller_has_a_session_of_its_own() {
    let (url, host) = start().await;
    let client = per_user(&url).connect().await.unwrap();
    for (user, calls) in [("ada", 1), ("ada", 2), ("bo", 1), ("ada", 3)] {
        assert_eq!(calls_of(&client, user).await.unwrap(), calls);
    }
    assert_eq!(host.lock().unwrap().opened, 3);
}

#[tokio::test]
async fn the_longest_idle_session_makes_room() {
    let client = per_user(&start().await.0).connect().await.unwrap();
    calls_of(&client, "idle").await.unwrap();
    for user in 0..128 {
        calls_of(&client, &user.to_string()).await.unwrap();
        assert_eq!(calls_of(&client, "busy").await.unwrap(), user + 1);
    }
    assert_eq!(calls_of(&client, "idle").await.unwrap(), 1);
}

#[tokio::test]
async fn a_call_without_valid_headers_is_not_sent() {
    let (url, host) = start().await;
    let client = per_user(&url).connect().await.unwrap();
    let error = call(&client, "status", json!({})).await.unwrap_err();
    assert_eq!(error.message(), "Sign in first.");
    let error = calls_of(&client, "ada\r\nx-admin: yes").await.unwrap_err();
    assert!(format!("{error:?}").contains("InvalidHeader(\"X-User\")"));
    assert_eq!(host.lock().unwrap().opened, 1);
}

#[tokio::test]
async fn a_server_that_lost_its_sessions_gets_a_new_one() {
    let (url, host) = start().await;
    let client = McpClient::http(url).connect().await.unwrap();
    host.lock().unwrap().sessions.clear();
    assert_eq!(calls_of(&client, "").await.unwrap(), 1);

    // The specification says 404, and some servers say 400.
    host.lock().unwrap().unknown_session = Some(StatusCode::BAD_REQUEST);
    host.lock().unwrap().sessions.clear();
    calls_of(&client, "").await.unwrap_err();
    assert_eq!(calls_of(&client, "").await.unwrap(), 1);
}

#[tokio::test]
async fn statuses_say_whether_a_call_may_be_tried_again() {
    let (url, host) = start().await;
    let client = McpClient::http(url).connect().await.unwrap();
    for (status, is_transient, words) in [
        (429, true, "unavailable"),
        (503, true, "unavailable"),
        (500, false, "failed during the call"),
        (401, false, "refused"),
        (403, false, "refused"),
    ] {
        host.lock().unwrap().outage = StatusCode::from_u16(status).ok();
        let error = calls_of(&client, "").await.unwrap_err();
        assert_eq!(error.is_transient(), is_transient, "{status}");
        assert!(error.message().contains(words), "{status}: {error}");
        host.lock().unwrap().outage = None;
        calls_of(&client, "").await.unwrap();
    }
}

#[tokio::test]
async fn a_rate_limit_does_not_cost_the_session() {
    let (url, host) = start().await;
    let client = McpClient::http(url).connect().await.unwrap();
    calls_of(&client, "").await.unwrap();
    host.lock().unwrap().outage = Some(StatusCode::TOO_MANY_REQUESTS);
    for _ in 0..3 {
        calls_of(&client, "").await.unwrap_err();
    }
    host.lock().unwrap().outage = None;
    assert_eq!(calls_of(&client, "").await.unwrap(), 2);
}

#[tokio::test]
async fn errors_hold_no_secret() {
    let (url, host) = start().await;
    for status in [400, 401, 404, 500] {
        host.lock().unwrap().outage = StatusCode::from_u16(status).ok();
        let builder = McpClient::http(format!("{url}?key=made-up")).bearer_token("made-up");
        assert!(!format!("{builder:?}").contains("made-up"));
        let error = builder.connect().await.unwrap_err();
        assert_eq!(matches!(error, Error::Refused { .. }), status == 401);
        assert!(
            error.to_string().contains(&format!("HTTP {status}")),
            "{error}"
        );
        assert!(!format!("{error} {error:?}").contains("made-up"), "{error}");
    }
}

#[tokio::test]
async fn redirects_are_followed_within_the_origin_only() {
    let (url, reached) = start().await;
    let target = url.clone();
    let elsewhere = any(async move || Redirect::temporary(&target));
    let elsewhere = host(Router::new().route("/mcp", elsewhere)).await;
    let error = McpClient::http(elsewhere).connect().await.unwrap_err();
    assert!(error.to_string().contains("307"), "{error}");
    assert_eq!(reached.lock().unwrap().opened, 0);
    McpClient::http(format!("{url}/moved"))
        .connect()
        .await
        .unwrap();
}

#[tokio::test]
async fn bad_settings_are_named() {
    for url in ["localhost:3001/mcp", "not a url", "file:///tmp/mcp"] {
        let error = McpClient::http(url).connect().await.unwrap_err();
        assert!(matches!(error, Error::InvalidUrl(_)), "{url}: {error}");
    }
    let builder = McpClient::http(start().await.0).bearer_token("line\nbreak");
    let error = builder.connect().await.unwrap_err();
    assert!(matches!(error, Error::InvalidHeader(name) if name == "authorization"));
}
