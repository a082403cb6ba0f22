//! The default transport against a server that offers HTTP/2.
//!
//! The certificates to trust come from a variable, so the first test runs the others in a child.

use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::providers::{HttpOptions, OpenAi, OutputMode};
use foundry_runtime::{ChatClient, ChatError, ChatErrorKind as Kind, ChatRequest, Message};
use h2::Reason;
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::http2_server::{Http2Server, Order};
use super::tls::{Identity, listen};
use crate::server::Server;
use crate::support::{KEY, Wire, delta, question, quick_retries, stream};

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux reads SSL_CERT_FILE")]
fn all_pass_with_a_trusted_certificate() {
    let file = Identity::new().file();
    super::run_tests(
        &["--ignored", "network::http2::"],
        &[("SSL_CERT_FILE", file.path().to_str().unwrap())],
    );
}

fn trusted() -> Identity {
    let pem = std::fs::read_to_string(std::env::var("SSL_CERT_FILE").unwrap()).unwrap();
    Identity { pem }
}

/// No retries, so that a request that comes twice was sent again by the transport.
fn options() -> HttpOptions {
    let mut options = quick_retries();
    (options.max_retries, options.total_timeout) = (0, Duration::from_secs(60));
    options
}

fn client(url: &str, options: HttpOptions) -> Arc<dyn ChatClient> {
    Wire::Chat.client_with(url, options, OutputMode::Native)
}

async fn pair(max_streams: u32) -> (Http2Server, Arc<dyn ChatClient>) {
    let server = Http2Server::start(&trusted(), max_streams).await;
    let client = client(&server.url, options());
    (server, client)
}

fn ask(client: &Arc<dyn ChatClient>) -> JoinHandle<Result<String, ChatError>> {
    let client = client.clone();
    tokio::spawn(async move { Ok(stream(&*client, &question()).await.0?.message.text()) })
}

/// Makes one call that succeeds, and gives the number of its connection.
async fn round(server: &mut Http2Server, client: &Arc<dyn ChatClient>) -> usize {
    let asked = ask(client);
    let call = server.next().await;
    let connection = call.connection;
    call.say("Hi");
    assert_eq!(asked.await.unwrap().unwrap(), "Hi");
    connection
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn a_request_and_a_reply_larger_than_their_windows_arrive_whole() {
    let (mut server, client) = pair(100).await;
    let long = "x".repeat(1_500_000);
    let request = ChatRequest::new([Message::user(&long[..200_000])]);
    let ((response, streamed), ()) = tokio::join!(stream(&*client, &request), async {
        let call = server.next().await;
        let (headers, body) = (call.request.headers(), call.request.body());
        assert_eq!(
            call.request.uri().to_string(),
            format!("{}/chat/completions", server.url)
        );
        assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
        assert!(body.len() > 200_000 && headers["content-length"] == body.len().to_string());
        call.say(&long);
    });
    assert!(response.unwrap().message.text() == long && streamed.text == long);
    assert_eq!(round(&mut server, &client).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "the first test runs it"]
async fn a_burst_opens_just_the_connections_that_let_every_request_start() {
    for (max_streams, requests, connections) in [(1, 5, 5), (100, 950, 10), (u32::MAX, 300, 2)] {
        let (mut server, client) = pair(max_streams).await;
        for _wave in 0..2 {
            let asked: Vec<_> = (0..requests).map(|_| ask(&client)).collect();
            // Nothing is answered until all have come, so a queued request would never be sent.
            let mut calls = Vec::new();
            for _ in 0..requests {
                calls.push(server.next().await);
            }
            calls.into_iter().for_each(|call| call.say("Hi"));
            for asked in asked {
                assert_eq!(asked.await.unwrap().unwrap(), "Hi");
            }
            assert_eq!(server.connections(), connections, "{max_streams}");
        }
    }
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn after_a_goaway_the_reply_in_hand_finishes_and_others_go_elsewhere() {
    let (mut server, client) = pair(100).await;
    let asked = ask(&client);
    let call = server.next().await;
    call.order(Order::GoAway);
    // The first may still slip in before the GOAWAY is final.
    round(&mut server, &client).await;
    assert_eq!(round(&mut server, &client).await, 1);
    call.say("Late");
    assert_eq!(asked.await.unwrap().unwrap(), "Late");
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn a_request_that_a_goaway_turns_away_is_sent_again_and_an_accepted_one_is_not() {
    const SETTINGS: &[u8] = b"\0\0\0\x04\0\0\0\0\0";
    for (last_accepted, expected) in [(0, Ok("old".to_owned())), (1, Err(Kind::Connection))] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let asked = ask(&client(&url, options()));
        let accept = async |protocol| {
            let (socket, _) = listener.accept().await.unwrap();
            trusted()
                .acceptor(&[protocol], None)
                .accept(socket)
                .await
                .unwrap()
        };
        let mut first = accept("h2").await;
        first.write_all(SETTINGS).await.unwrap();
        let mut received = Vec::new();
        while !String::from_utf8_lossy(&received).contains("Oslo") {
            first.read_buf(&mut received).await.unwrap();
        }
        let go_away = [
            0,
            0,
            8,
            7,
            0,
            0,
            0,
            0,
            0,
            0,
            0,
            0,
            last_accepted,
            0,
            0,
            0,
            0,
        ];
        first.write_all(&go_away).await.unwrap();
        first.shutdown().await.unwrap();
        let second = async {
            let server = Server::playing([Wire::Chat.saying("old")]).await;
            server.serve(accept("http/1.1").await).await.ok();
            std::future::pending().await
        };
        let outcome =
            tokio::select! { outcome = asked => outcome.unwrap(), never = second => never };
        assert_eq!(outcome.map_err(|error| error.kind), expected);
    }
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn a_refused_stream_is_sent_again_but_not_for_ever() {
    let (mut server, client) = pair(100).await;
    let asked = ask(&client);
    server.next().await.reset(Reason::REFUSED_STREAM);
    server.next().await.say("Hi");
    assert_eq!(asked.await.unwrap().unwrap(), "Hi");

    let asked = ask(&client);
    for _ in 0..9 {
        server.next().await.reset(Reason::REFUSED_STREAM);
    }
    let error = asked.await.unwrap().unwrap_err();
    assert!(
        error.is_transient() && error.message.contains("refused stream"),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn a_request_that_may_have_been_processed_fails_and_the_next_one_works() {
    let (mut server, client) = pair(100).await;
    for fault in 0..3 {
        let asked = ask(&client);
        let mut call = server.next().await;
        match fault {
            0 => call.reset(Reason::INTERNAL_ERROR),
            1 => call.order(Order::Cut),
            _ => {
                let mut reply = call.start(200);
                let event = delta(serde_json::json!({"content": "It ra"}));
                reply
                    .send_data(format!("data: {event}\n\n").into(), true)
                    .unwrap();
            }
        }
        assert_eq!(asked.await.unwrap().unwrap_err().kind, Kind::Connection);
        round(&mut server, &client).await;
    }
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn a_retry_after_a_stall_leaves_the_silent_connection() {
    let mut server = Http2Server::start(&trusted(), 100).await;
    let mut options = options();
    (options.idle_timeout, options.max_retries) = (Duration::from_secs(1), 5);
    let asked = ask(&client(&server.url, options));
    let frozen = server.next().await;
    frozen.order(Order::Freeze);
    server.next().await.say("Hi");
    assert_eq!(asked.await.unwrap().unwrap(), "Hi");
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn an_abandoned_call_is_cancelled_and_its_neighbour_goes_on() {
    let (mut server, client) = pair(100).await;
    let (abandoned, mut first) = (ask(&client), server.next().await);
    let (kept, second) = (ask(&client), server.next().await);
    assert_eq!(first.connection, second.connection);
    abandoned.abort();
    assert_eq!(first.reset_by_client().await, Reason::CANCEL);
    second.say("Hi");
    assert_eq!(kept.await.unwrap().unwrap(), "Hi");
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn a_connection_closes_when_idle_and_with_its_client() {
    let (mut server, client) = pair(100).await;
    round(&mut server, &client).await;
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(91)).await;
    tokio::time::resume();
    assert_eq!(server.next_closed().await, 0);
    assert_eq!(round(&mut server, &client).await, 1);
    drop(client);
    assert_eq!(server.next_closed().await, 1);
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn a_server_that_takes_no_streams_fails_a_whole_burst_on_one_connection() {
    let server = Http2Server::start(&trusted(), 0).await;
    let mut options = options();
    options.connect_timeout = Duration::from_millis(500);
    let client = client(&server.url, options);
    for asked in [(); 50].map(|()| ask(&client)) {
        let error = asked.await.unwrap().unwrap_err();
        assert!(
            error.message.contains("no connection within 500ms"),
            "{error}"
        );
    }
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn a_server_without_http2_costs_no_extra_connection() {
    for protocols in [&[][..], &["http/1.1"]] {
        let server = Server::playing([Wire::Chat.saying("Hi")]).await;
        let address = listen(server.clone(), trusted().acceptor(protocols, None), None).await;
        let client = client(&format!("https://{address}"), options());
        assert_eq!(ask(&client).await.unwrap().unwrap(), "Hi");
        assert_eq!(server.connections(), 1);
        for asked in [(); 10].map(|()| ask(&client)) {
            assert_eq!(asked.await.unwrap().unwrap(), "Hi");
        }
    }
}

#[tokio::test]
#[ignore = "the first test runs it"]
async fn http1_is_used_when_the_server_a_setting_or_a_header_needs_it() {
    let (mut server, told) = pair(100).await;
    let asked = ask(&told);
    server.next().await.reset(Reason::HTTP_1_1_REQUIRED);
    assert_eq!(asked.await.unwrap().unwrap(), "old");

    let mut options = options();
    options.http2 = false;
    let builder = OpenAi::builder().base_url(&server.url).model("m");
    let with_host = Arc::new(builder.header("Host", "models.test").build().unwrap());
    for client in [told, client(&server.url, options), with_host] {
        assert_eq!(ask(&client).await.unwrap().unwrap(), "old");
    }
    assert_eq!(server.http1.last().headers["host"], "models.test");
}
