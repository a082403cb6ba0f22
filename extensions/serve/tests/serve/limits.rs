use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::{Request, StatusCode};
use axum::response::Response;
use foundry_runtime::Sessions;
use foundry_serve::Server;
use futures_util::stream;
use serde_json::json;
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpStream;
use tower_service::Service as _;

use crate::client::{saying, start, start_watched, to_agent};
use crate::runners::{Shop, by_token};

/// Calls the router without a socket, so that the clock can be paused.
async fn call(server: &Server, body: impl Into<Body>) -> Response {
    let request = to_agent().header("host", "localhost").body(body.into());
    server.router().call(request.unwrap()).await.unwrap()
}

async fn text(response: Response) -> String {
    let bytes = axum::body::to_bytes(response.into_body(), usize::MAX).await;
    String::from_utf8(bytes.unwrap().into()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_body_that_is_too_large_or_too_slow_is_refused() {
    let server = Server::builder(Shop::new().agent("clerk"))
        .max_body_bytes(200)
        .build()
        .unwrap();
    let large = call(&server, saying("t", &"a".repeat(200)).to_string()).await;
    assert_eq!(large.status(), StatusCode::PAYLOAD_TOO_LARGE);
    let endless = Body::from_stream(stream::repeat(Ok::<_, Infallible>(" ")));
    assert!(
        text(call(&server, endless).await)
            .await
            .contains("limit of 200 bytes")
    );
    let silent = Body::from_stream(stream::pending::<Result<String, Infallible>>());
    assert_eq!(
        call(&server, silent).await.status(),
        StatusCode::REQUEST_TIMEOUT
    );
}

#[tokio::test]
async fn runs_are_limited_for_each_thread_each_owner_and_the_server() {
    let shop = Shop::new();
    let builder = Server::builder(shop.agent("clerk")).authenticate(by_token);
    let client = start(builder.max_runs(3).max_runs_per_owner(2)).await;
    let (alice, bob) = (
        client.signed_in("alice-token"),
        client.signed_in("bob-token"),
    );
    let mut going = vec![alice.begin_tool("1", "wait").await];
    assert_eq!(
        alice.post(&saying("1", "hi")).await.status,
        StatusCode::CONFLICT
    );
    assert_eq!(
        alice.send(Request::delete("/threads/1"), ()).await.status,
        StatusCode::CONFLICT
    );
    going.push(alice.begin_tool("2", "wait").await);
    assert_eq!(
        alice.post(&saying("3", "hi")).await.status,
        StatusCode::TOO_MANY_REQUESTS
    );
    going.push(bob.begin_tool("1", "wait").await);
    let refused = bob.post(&saying("2", "hi")).await;
    assert_eq!(refused.status, StatusCode::SERVICE_UNAVAILABLE);
    assert_eq!(refused.headers["retry-after"], "1");
    shop.gate.add_permits(3);
    for stream in going {
        assert_eq!(stream.finish().await.text(), "That is done.");
    }
    assert_eq!(alice.say("3", "hi").await.text(), "You said hi");
}

#[tokio::test]
async fn a_thread_that_another_server_runs_is_busy() {
    let (shop, sessions) = (Shop::new(), Sessions::in_memory());
    let server = || start(Server::builder(shop.agent("clerk")).sessions(sessions.clone()));
    let going = server().await.begin_tool("t", "wait").await;
    assert_eq!(
        server().await.say("t", "hi").await.last()["code"],
        "thread_busy"
    );
    shop.gate.add_permits(1);
    assert_eq!(going.finish().await.snapshot().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_run_ends_at_its_timeout_or_its_budget() {
    let builder = Server::builder(Shop::new().agent("clerk")).token_budget(50);
    let server = builder
        .run_timeout(Duration::from_secs(40))
        .build()
        .unwrap();
    let slow = text(call(&server, saying("1", "wait").to_string()).await).await;
    assert!(slow.contains(r#""code":"timeout""#), "{slow}");
    assert!(
        slow.contains("\n:\n"),
        "an idle stream is kept alive: {slow}"
    );
    let costly = text(call(&server, saying("2", "find").to_string()).await).await;
    assert!(costly.contains(r#""code":"budget""#), "{costly}");
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_reading_loses_its_place_and_not_its_answer() {
    let sessions = Sessions::in_memory();
    let builder = Server::builder(Shop::new().agent("clerk")).sessions(sessions.clone());
    let server = builder.max_runs(1).build().unwrap();
    let _unread = call(&server, saying("1", &"word ".repeat(500)).to_string()).await;
    let next = || call(&server, saying("2", "hi").to_string());
    tokio::time::sleep(Duration::from_secs(59)).await;
    assert_eq!(next().await.status(), StatusCode::SERVICE_UNAVAILABLE);
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(next().await.status(), StatusCode::OK);
    assert_eq!(
        sessions
            .open("local", "1")
            .unwrap()
            .history()
            .await
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_shutting_down_starts_no_run() {
    let server = Server::builder(Shop::new().agent("clerk")).build().unwrap();
    server.shutdown().await;
    let refused = call(&server, saying("t", "hi").to_string()).await;
    assert_eq!(refused.status(), StatusCode::SERVICE_UNAVAILABLE);
}

#[tokio::test]
async fn a_shutdown_lets_a_run_finish() {
    let shop = Shop::new();
    let builder = Server::builder(shop.agent("clerk")).shutdown_grace(Duration::MAX);
    let (client, serving) = start_watched(builder).await;
    let mut idle = TcpStream::connect(client.address).await.unwrap();
    idle.write_all(b"GET /threads HTTP/1.1\r\nhost: localhost\r\n\r\n")
        .await
        .unwrap();
    idle.read_u8().await.unwrap();
    let going = client.begin_tool("t", "wait").await;
    client.stop.cancel();
    // The idle connection's end shows that the shutdown has begun.
    idle.read_to_end(&mut Vec::new()).await.unwrap();
    assert!(!serving.is_finished());
    shop.gate.add_permits(1);
    assert_eq!(going.finish().await.last()["result"], "That is done.");
    serving.await.unwrap();
}

#[tokio::test]
async fn a_run_that_outlasts_the_grace_period_goes_on_in_the_next_server() {
    let (shop, sessions) = (Shop::new(), Sessions::in_memory());
    let builder = || Server::builder(shop.desk()).sessions(sessions.clone());
    let (client, serving) = start_watched(builder().shutdown_grace(Duration::ZERO)).await;
    let going = client.begin_tool("t", "wait").await;
    client.stop.cancel();
    let stopped = going.finish().await;
    assert_eq!(stopped.last()["outcome"]["type"], "cancelled");
    serving.await.unwrap();
    shop.gate.add_permits(1);
    let input = json!({ "threadId": "t", "runId": "r", "messages": stopped.snapshot() });
    assert_eq!(
        start(builder()).await.run(&input).await.text(),
        "That is done."
    );
}
