use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use foundry_runtime::providers::OpenAi;
use foundry_runtime::{AgentOptions, ChatErrorKind, ErrorKind, Workflow};
use foundry_temporal::Error;
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpListener;

use crate::fleet::{Fleet, kind, patiently};

/// A provider that answers every request with 503, and counts them.
async fn overloaded_provider() -> (OpenAi, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&requests);
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            socket.read_u8().await.unwrap();
            counter.fetch_add(1, Ordering::SeqCst);
            let reply = b"HTTP/1.1 503 Busy\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
            socket.write_all(reply).await.unwrap();
            let _ = socket.read_to_end(&mut Vec::new()).await;
        }
    });
    let client = OpenAi::builder()
        .base_url(url)
        .model("m")
        .api_key("made-up");
    (client.build().unwrap(), requests)
}

#[tokio::test]
async fn retries_do_not_multiply() {
    let fleet = Fleet::new().await;
    let (client, requests) = overloaded_provider().await;
    let foundry = foundry_temporal_app::foundry(&fleet.probe, Arc::new(client));
    let ping = foundry.agent_named("Ping").unwrap();
    ping.run("Go").await.unwrap_err();
    assert_eq!(requests.swap(0, Ordering::SeqCst), 3, "the client's own");

    let worker = tokio::spawn(fleet.temporal.worker(&foundry).run());
    let ended = patiently(fleet.temporal.run(ping, "Go").max_attempts(2)).await;
    assert!(matches!(kind(ended), ErrorKind::Chat(error) if error.status == Some(503)));
    assert_eq!(requests.load(Ordering::SeqCst), 2);
    worker.abort();
}

#[tokio::test]
async fn a_retry_waits_as_long_as_the_provider_asks() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let throttled = fleet.foundry.agent_named("Throttled").unwrap();
    let started = Instant::now();
    patiently(fleet.temporal.run(throttled, "Go"))
        .await
        .unwrap();
    assert!(started.elapsed() >= Duration::from_secs(2));
    assert_eq!(fleet.probe.calls("Throttled").len(), 2);
}

#[tokio::test]
async fn what_cannot_succeed_is_not_retried() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let (temporal, foundry) = (&fleet.temporal, &fleet.foundry);
    let agent = |name| foundry.agent_named(name).unwrap();

    let refused = kind(patiently(temporal.run(agent("Broken"), "Go")).await);
    assert!(matches!(refused, ErrorKind::Chat(e) if e.kind == ChatErrorKind::InvalidRequest));
    assert_eq!(fleet.probe.calls("Broken").len(), 1);

    let stranger = foundry.create_agent(AgentOptions::new("stranger")).unwrap();
    let unknown = kind(patiently(temporal.run(stranger, "Go")).await);
    assert!(matches!(unknown, ErrorKind::UnknownName { name, .. } if name == "stranger"));

    let other = Workflow::sequence("pipeline", [agent("Ping"), agent("Pong")]).unwrap();
    let changed = kind(patiently(temporal.run(other, "Go")).await);
    assert_eq!(
        changed.to_string(),
        "the run cannot be resumed: `Ping` is gone"
    );

    let unread = kind(patiently(temporal.run(agent("Ping"), "Go").value("unexpected", 1)).await);
    assert!(unread.to_string().contains("`unexpected`"), "{unread}");
    assert!(fleet.probe.calls("Ping").is_empty());
}

#[tokio::test]
async fn a_worker_runs_what_was_registered_at_run_time() {
    let fleet = Fleet::new().await;
    let options = AgentOptions::new("stranger").instructions("note");
    let stranger = fleet.foundry.create_agent(options).unwrap();
    let worker = fleet.temporal.worker(&fleet.foundry).register(&stranger);
    let worker = tokio::spawn(worker.run());
    let result = patiently(fleet.temporal.run(stranger, "Go")).await.unwrap();
    assert!(result.text().ends_with("noted"));
    worker.abort();
}

#[tokio::test]
async fn a_start_that_temporal_refuses_leaves_the_history_as_it_was() {
    let fleet = Fleet::new().await;
    let ping = fleet.foundry.agent_named("Ping").unwrap();
    let nowhere = fleet.temporal.clone().task_queue("");
    let error = nowhere.run(ping, "Go").session(&fleet.owner, "1").await;
    assert!(matches!(error, Err(Error::Temporal { .. })), "{error:?}");
    let session = fleet.temporal.sessions().open(&fleet.owner, "1").unwrap();
    assert_eq!(session.history().await.unwrap(), []);
}
