//! The ways in which servers wrap the same reply.

use foundry_runtime::ChatErrorKind;
use serde_json::json;

use crate::server::{Reply, Server, Then};
use crate::support::{WIRES, Wire, delta, question, stream};

const TEXT: &str = "Blåbær 雨 🌧";

/// Checks a stream in which `wrap` frames each event, both in one piece and byte by byte.
async fn assert_reads(start: &str, wrap: impl Fn(String) -> String) {
    for wire in WIRES {
        let events = wire
            .text_events(TEXT)
            .into_iter()
            .map(|event| wrap(event.to_string()));
        let reply = Reply::sse(format!("{start}{}", events.collect::<String>()));
        for reply in [reply.clone(), reply.byte_by_byte()] {
            let server = Server::playing([reply]).await;
            let (response, streamed) = stream(&*wire.client(&server), &question()).await;
            assert_eq!(response.unwrap().message.text(), TEXT, "{wire:?}");
            assert_eq!(streamed.text, TEXT, "{wire:?}");
        }
    }
}

#[tokio::test]
async fn a_character_split_across_chunks_and_no_done() {
    assert_reads("", |event| format!("data: {event}\n\n")).await;
}

#[tokio::test]
async fn comments() {
    assert_reads(": PROCESSING\n\n", |event| {
        format!(": ping\ndata: {event}\n\n:\n\n")
    })
    .await;
}

#[tokio::test]
async fn crlf_and_a_byte_order_mark() {
    assert_reads("\u{feff}", |event| format!("data: {event}\r\n\r\n")).await;
}

#[tokio::test]
async fn data_without_a_space() {
    assert_reads("", |event| format!("event:x\ndata:{event}\n\n")).await;
}

#[tokio::test]
async fn empty_data() {
    assert_reads("\n\n", |event| {
        format!("data:\n\ndata: \n\ndata: {event}\n\n")
    })
    .await;
}

#[tokio::test]
async fn no_blank_line_after_the_last_event() {
    assert_reads("", |event| format!("\n\ndata: {event}")).await;
}

#[tokio::test]
async fn json_under_another_content_type_is_still_streamed_to_the_sink() {
    let body = json!({"choices": [{"message": {"content": TEXT}}]});
    for content_type in [
        "text/event-stream",
        "text/plain",
        "application/octet-stream",
    ] {
        let reply = Reply::new(200, content_type, format!("\n \n{body}")).byte_by_byte();
        let server = Server::playing([reply]).await;
        let (response, streamed) = stream(&*Wire::Chat.client(&server), &question()).await;
        assert_eq!(response.unwrap().message.text(), TEXT);
        assert_eq!((streamed.text.as_str(), streamed.pieces), (TEXT, 1));
    }
}

#[tokio::test]
async fn done_ends_the_call_though_the_server_holds_the_connection() {
    let body = format!(
        "data: {}\n\ndata: [DONE]\n\n",
        delta(json!({"content": TEXT}))
    );
    let response = Wire::Chat.read(Reply::sse(body).then(Then::Stall)).await;
    assert_eq!(response.unwrap().message.text(), TEXT);
}

#[tokio::test]
async fn a_stream_that_stops_at_any_byte_is_an_error() {
    for wire in WIRES {
        let events = wire.call_events("a", "get_weather", r#"{"city":"Oslo"}"#);
        let body: String = events
            .iter()
            .map(|event| format!("data: {event}\n\n"))
            .collect();
        let ends = 0..body.trim_end().len();
        let server = Server::playing(ends.clone().map(|end| Reply::sse(&body[..end]))).await;
        let client = wire.client(&server);
        let mut request = question();
        request.single_attempt = true;
        for end in ends {
            let error = client.complete(&request, None).await.unwrap_err();
            assert_eq!(
                error.kind,
                ChatErrorKind::Connection,
                "{wire:?} at {end}: {error}"
            );
        }
    }
}

#[tokio::test]
async fn calls_share_a_connection() {
    for wire in WIRES {
        let server = Server::playing([wire.saying("a")]).await;
        let client = wire.client(&server);
        for _ in 0..10 {
            stream(&*client, &question()).await.0.unwrap();
        }
        // A call may start just before the last one's connection is back in the pool.
        assert!(
            server.connections() <= 5,
            "{wire:?} opened {}",
            server.connections()
        );
    }
}
