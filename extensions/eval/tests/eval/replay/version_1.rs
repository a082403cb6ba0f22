//! A recording of version 1, with a journal that a crash left. Neither file ever changes.

use std::path::Path;
use std::time::Duration;

use foundry_runtime::{ChatErrorKind, Usage};
use serde_json::json;

use super::matching::rich;
use super::runs::{Named, searches};
use super::*;

/// Makes every kind of call, and checks what each gives.
async fn calls(client: &ReplayClient) {
    let response = client.complete(&rich(["x", "y"]), None).await.unwrap();
    let call = response.message.tool_calls().next().unwrap();
    assert_eq!((&*call.name, &*call.arguments), ("look", r#"{"order":2}"#));
    assert_eq!(response.usage, Usage::new(7, 3));
    assert_eq!(
        pieces(client, &question("Stream")).await.0,
        ["One ", "two\nthree"]
    );
    assert_eq!(
        ask(client, "Again").await.unwrap_err().kind,
        ChatErrorKind::RateLimit
    );
    assert_eq!(ask(client, "Again").await.unwrap(), "Now.");
    assert!(
        tokio::time::timeout(Duration::from_secs(1), ask(client, "Slow"))
            .await
            .is_err()
    );
    searches(client).await;
}

async fn tagged(client: &ReplayClient, tag: &str) -> String {
    let mut request = question("Whose?");
    request.tag = tag.into();
    client
        .complete(&request, None)
        .await
        .unwrap()
        .message
        .text()
}

#[tokio::test(start_paused = true)]
async fn it_replays() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/eval/replay/version-1.json");
    let recording = Recording::open(path, ReplayMode::Replay).unwrap();
    let client = recording.replay_only("model");
    calls(&client).await;
    assert_eq!(tagged(&client, "b").await, "B");
    assert_eq!(ask(&client, "Last").await.unwrap(), "in the journal Last");
    recording.finish().unwrap();
}

/// How the files were made. A later version gets files of its own.
#[tokio::test(start_paused = true)]
#[ignore = "writes a new recording to the path in WRITE_RECORDING"]
async fn write() {
    let path = std::env::var("WRITE_RECORDING").unwrap();
    assert!(!Path::new(&path).exists());
    let replies = [
        Reply::tool_call("look", json!({ "order": 2 })).with_usage(Usage::new(7, 3)),
        Reply::text("One two\nthree"),
        Reply::error(ChatError::new(ChatErrorKind::RateLimit, "busy")),
        Reply::text("Now."),
        Reply::text("Late.").after(Duration::from_secs(60)),
    ];
    let client = |live| {
        let recording = Recording::open(&path, ReplayMode::RecordMissing).unwrap();
        recording.client("model", || Ok(Named("m", live))).unwrap()
    };
    calls(&client(ScriptedClient::new().script("", replies))).await;
    for (tag, reply) in [("a", "A"), ("b", "B")] {
        tagged(&client(ScriptedClient::new().script("", [reply])), tag).await;
    }
    let crashed = client(echo("in the journal"));
    ask(&crashed, "Last").await.unwrap();
    std::mem::forget(crashed);
}
