//! A server that misbehaves. Each fault ends in a recovery or a typed error, with no text repeated.

use std::time::{Duration, Instant};

use foundry_runtime::providers::{HttpOptions, OutputMode};
use foundry_runtime::{ChatError, ChatErrorKind as Kind};
use serde_json::json;

use crate::server::{Reply, Server, Then};
use crate::support::{WIRES, Wire, question, quick_retries, stream};

const SHORT: Duration = Duration::from_millis(50);

/// The text or the error, what was streamed, and how many requests the server got.
async fn play(
    wire: Wire,
    options: HttpOptions,
    replies: impl IntoIterator<Item = Reply>,
) -> (Result<String, ChatError>, String, usize) {
    let server = Server::playing(replies).await;
    let client = wire.client_with(&server.url, options, OutputMode::Native);
    let (response, streamed) = stream(&*client, &question()).await;
    (
        response.map(|response| response.message.text()),
        streamed.text,
        server.received().len(),
    )
}

fn unfinished(wire: Wire, text: &str) -> Reply {
    let mut events = wire.text_events(text);
    events.pop();
    Reply::events(events)
}

#[tokio::test]
async fn a_429_is_retried_no_sooner_than_asked() {
    let limited = Reply::error(429, json!({})).header("retry-after", "0.3");
    let started = Instant::now();
    let outcome = play(
        Wire::Chat,
        quick_retries(),
        [limited, Wire::Chat.saying("Hi")],
    )
    .await;
    assert_eq!(outcome, (Ok("Hi".into()), "Hi".into(), 2));
    assert!(started.elapsed() >= Duration::from_millis(300));
}

#[tokio::test]
async fn a_wait_that_is_too_long_is_left_to_the_caller() {
    let limited = Reply::error(429, json!({})).header("retry-after", "3600");
    let (outcome, _, requests) = play(Wire::Chat, quick_retries(), [limited]).await;
    let error = outcome.unwrap_err();
    assert_eq!(
        (error.kind, error.retry_after, requests),
        (Kind::RateLimit, Some(Duration::from_secs(3600)), 1)
    );
}

#[tokio::test]
async fn a_fault_before_any_text_is_recovered_from() {
    for wire in WIRES {
        for fault in [
            Reply::new(503, "text/html", "<h1>Down</h1>"),
            Reply::new(500, "text/plain", "half").then(Then::Cut),
            Reply::nothing(Then::Cut),
            Reply::sse("data: {\"cho").then(Then::Cut),
            Reply::events([json!({"error": {"message": "Overloaded"}})]),
            unfinished(wire, ""),
        ] {
            let outcome = play(wire, quick_retries(), [fault.clone(), wire.saying("Hi")]).await;
            assert_eq!(
                outcome,
                (Ok("Hi".into()), "Hi".into(), 2),
                "{wire:?} {fault:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_cut_after_text_is_an_error_and_repeats_nothing() {
    for wire in WIRES {
        for end in [Then::Cut, Then::Finish] {
            let replies = [
                unfinished(wire, "It ra").then(end),
                wire.saying("It rains."),
            ];
            let (outcome, streamed, requests) = play(wire, quick_retries(), replies).await;
            assert_eq!(
                (outcome.unwrap_err().kind, &*streamed, requests),
                (Kind::Connection, "It ra", 1)
            );
        }
    }
}

#[tokio::test]
async fn a_cut_in_a_reply_that_nobody_streams_is_recovered_from() {
    let replies = [
        unfinished(Wire::Chat, "It ra").then(Then::Cut),
        Wire::Chat.saying("It rains."),
    ];
    let server = Server::playing(replies).await;
    let response = Wire::Chat
        .client(&server)
        .complete(&question(), None)
        .await
        .unwrap();
    assert_eq!(response.message.text(), "It rains.");
}

#[tokio::test]
async fn a_caller_that_retries_gets_a_single_attempt() {
    let server = Server::playing([Reply::error(503, json!({}))]).await;
    let mut request = question();
    request.single_attempt = true;
    let error = Wire::Chat
        .client(&server)
        .complete(&request, None)
        .await
        .unwrap_err();
    assert_eq!((error.kind, server.received().len()), (Kind::Server, 1));
}

#[tokio::test]
async fn a_stall_ends_at_the_idle_timeout() {
    let mut options = quick_retries();
    options.idle_timeout = SHORT;
    for stall in [
        Reply::nothing(Then::Stall),
        unfinished(Wire::Chat, "It ra").then(Then::Stall),
    ] {
        let (outcome, streamed, _) = play(Wire::Chat, options.clone(), [stall]).await;
        let error = outcome.unwrap_err();
        assert!(
            error.message.ends_with("the server sent nothing for 50ms"),
            "{error}"
        );
        assert!(error.kind == Kind::Timeout && "It ra".starts_with(&streamed));
    }
}

#[tokio::test]
async fn a_stall_before_any_text_is_recovered_from() {
    let mut options = quick_retries();
    (options.idle_timeout, options.max_retries) = (4 * SHORT, 20);
    let replies = [Reply::nothing(Then::Stall), Wire::Chat.saying("Hi")];
    let (outcome, streamed, _) = play(Wire::Chat, options, replies).await;
    assert_eq!((outcome, streamed), (Ok("Hi".into()), "Hi".into()));
}

#[tokio::test]
async fn a_whole_reply_may_take_longer_than_the_idle_timeout_but_not_the_total() {
    let mut options = quick_retries();
    (options.idle_timeout, options.total_timeout) = (Duration::from_millis(1), SHORT);
    let server = Server::playing([Reply::nothing(Then::Stall)]).await;
    let client = Wire::Chat.client_with(&server.url, options, OutputMode::Native);
    let error = client.complete(&question(), None).await.unwrap_err();
    assert!(
        error.message.ends_with("no complete reply within 50ms"),
        "{error}"
    );
}

#[tokio::test]
async fn endless_keep_alives_end_at_the_total_timeout() {
    let mut options = quick_retries();
    (options.total_timeout, options.max_response_bytes) = (SHORT, usize::MAX);
    let endless = Reply::sse("").then(Then::Repeat(": ping\n\n"));
    assert_eq!(
        play(Wire::Chat, options, [endless])
            .await
            .0
            .unwrap_err()
            .kind,
        Kind::Timeout
    );
}

#[tokio::test]
async fn a_handshake_that_hangs_ends_at_the_connect_timeout() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", silent.local_addr().unwrap());
    let mut options = quick_retries();
    options.connect_timeout = SHORT;
    let client = Wire::Chat.client_with(&url, options, OutputMode::Native);
    let error = client.complete(&question(), None).await.unwrap_err();
    assert!(
        error.message.contains("(no connection within 50ms)"),
        "{error}"
    );
}

#[tokio::test]
async fn the_longest_timeouts_mean_none() {
    let mut options = quick_retries();
    options.connect_timeout = Duration::MAX;
    (options.idle_timeout, options.total_timeout) = (Duration::MAX, Duration::MAX);
    assert_eq!(
        play(Wire::Chat, options, [Wire::Chat.saying("Hi")]).await.0,
        Ok("Hi".into())
    );
}

#[tokio::test]
async fn an_endless_body_ends_at_the_size_limit() {
    let mut options = quick_retries();
    options.max_response_bytes = 100_000;
    for (start, filler) in [
        ("{\"a\": \"", "x"),
        ("data: ", "x"),
        ("", "data: {}\n\n"),
        ("", " "),
    ] {
        let endless = Reply::sse(start).then(Then::Repeat(filler));
        let (outcome, _, requests) = play(Wire::Chat, options.clone(), [endless]).await;
        let error = outcome.unwrap_err();
        assert!(
            error
                .message
                .ends_with("the reply is larger than 100000 bytes"),
            "{error}"
        );
        assert_eq!((error.kind, requests), (Kind::Protocol, 1));
    }
    let endless_error = Reply::new(400, "text/plain", "").then(Then::Repeat("no "));
    let error = play(Wire::Chat, options, [endless_error])
        .await
        .0
        .unwrap_err();
    assert!(
        error.kind == Kind::InvalidRequest && error.message.len() < 1200,
        "{error}"
    );
}

#[tokio::test]
async fn garbage_is_a_protocol_error() {
    let deep = "[".repeat(10_000);
    let bodies: [&[u8]; 7] = [
        b"<html>Please sign in</html>",
        b"\xff\xfe\x00\x01",
        b"data: not json\n\n",
        b"data: 7\n\n",
        b"{\"choices\": nope}",
        b"{\"hello\": 1}",
        deep.as_bytes(),
    ];
    for wire in WIRES {
        for body in bodies {
            let (outcome, streamed, requests) =
                play(wire, quick_retries(), [Reply::sse(body)]).await;
            let error = outcome.unwrap_err();
            assert_eq!(
                (error.kind, &*streamed, requests),
                (Kind::Protocol, "", 1),
                "{error}"
            );
        }
    }
}
