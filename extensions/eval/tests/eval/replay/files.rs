//! What becomes of the file: in a crash, when recorded again, and when it is not as written.

use std::fs;

use foundry_eval::ReplayError;
use foundry_runtime::{ChatErrorKind, ToolSpec};
use serde_json::json;

use super::runs::Named;
use super::*;

async fn answers(place: &Place, questions: &[&str]) -> String {
    let (client, mut answers) = (place.replay(), Vec::new());
    for question in questions {
        answers.push(ask(&client, question).await.unwrap_or("-".into()));
    }
    answers.join(", ")
}

#[tokio::test]
async fn a_crash_at_any_byte_loses_no_whole_reply() {
    let place = Place::new();
    place.record("old", &["a", "b"]).await;
    let (file, client) = (place.text(), place.client(ReplayMode::Record, echo("new")));
    for question in ["a", "c"] {
        ask(&client, question).await.unwrap();
    }
    assert_eq!(place.text(), file);
    let journal = fs::read(place.journal()).unwrap();
    for length in 0..=journal.len() {
        let (crashed, written) = (Place::new(), &journal[..length]);
        fs::write(crashed.path(), &file).unwrap();
        fs::write(crashed.journal(), written).unwrap();
        let lines = written.iter().filter(|&&byte| byte == b'\n').count();
        let expected = ["old a, old b, -", "new a, old b, -", "new a, old b, new c"][lines];
        assert_eq!(answers(&crashed, &["a", "b", "c"]).await, expected);
        if length % 50 == 0 || length == journal.len() {
            let client = crashed.client(ReplayMode::RecordMissing, echo("later"));
            ask(&client, "d").await.unwrap();
            assert_eq!(answers(&crashed, &["d"]).await, "later d");
            drop(client);
            assert_eq!(answers(&crashed, &["a", "b", "c"]).await, expected);
            assert_eq!(fs::read_dir(crashed.0.path()).unwrap().count(), 1);
        }
    }
    // A crash after the file is replaced, and before the journal is removed.
    drop(client);
    fs::write(place.journal(), journal).unwrap();
    assert_eq!(answers(&place, &["c", "c"]).await, "new c, -");
}

#[tokio::test]
async fn only_a_finished_recording_removes_stale_requests() {
    let place = Place::new();
    place.record("old", &["a", "b"]).await;
    let judge = place
        .open(ReplayMode::Record)
        .client("judge", || Ok(echo("judge")));
    ask(&judge.unwrap(), "a").await.unwrap();
    ask(&place.client(ReplayMode::Record, echo("new")), "a")
        .await
        .unwrap();
    assert_eq!(answers(&place, &["a", "b"]).await, "new a, old b");
    place.record("newer", &["a"]).await;
    assert_eq!(answers(&place, &["a", "b"]).await, "newer a, -");
    assert!(place.text().contains("judge a"));
}

#[tokio::test]
async fn an_outage_costs_no_reply_and_its_failures_are_asked_again() {
    let place = Place::new();
    place.record("old", &["a", "b"]).await;
    let down = |_: &ChatRequest| Reply::error(ChatError::new(ChatErrorKind::Connection, "down"));
    let live = ScriptedClient::new()
        .script("", ["fine"])
        .respond_with(down);
    let recording = place.open(ReplayMode::Record);
    let client = recording.client("model", || Ok(live)).unwrap();
    ask(&client, "first").await.unwrap();
    for question in ["a", "c"] {
        assert_eq!(ask(&client, question).await.unwrap_err().message, "down");
    }
    recording.finish().unwrap();
    assert!(
        ask(&client, "late")
            .await
            .unwrap_err()
            .message
            .contains("is finished")
    );
    assert_eq!(answers(&place, &["a", "b", "c"]).await, "old a, old b, -");
    ask(&place.client(ReplayMode::RecordMissing, echo("new")), "c")
        .await
        .unwrap();
    assert_eq!(answers(&place, &["c"]).await, "new c");
}

#[tokio::test]
async fn two_models_are_never_mixed_under_one_name() {
    let place = Place::new();
    ask(
        &place.client(ReplayMode::Record, Named("small", echo("small"))),
        "a",
    )
    .await
    .unwrap();
    let mixed = place
        .open(ReplayMode::RecordMissing)
        .client("model", || Ok(Named("big", echo("big"))));
    assert!(matches!(mixed, Err(ReplayError::OtherModel { .. })));
    ask(
        &place.client(ReplayMode::Record, Named("big", echo("big"))),
        "b",
    )
    .await
    .unwrap();
    assert_eq!(answers(&place, &["a", "b"]).await, "-, big b");
}

#[tokio::test]
async fn a_second_writer_is_refused_and_a_reader_is_not() {
    let place = Place::new();
    let missing = Recording::open(place.path(), ReplayMode::Replay);
    assert!(matches!(missing, Err(ReplayError::NotRecorded { .. })));
    let client = place.client(ReplayMode::Record, echo("first"));
    ask(&client, "a").await.unwrap();
    let second = Recording::open(place.path(), ReplayMode::RecordMissing);
    assert!(matches!(second, Err(ReplayError::Busy { .. })));
    assert_eq!(answers(&place, &["a"]).await, "first a");
}

#[tokio::test]
async fn a_changed_line_of_the_instructions_is_one_line_in_the_file() {
    let mut files = Vec::new();
    for instructions in [
        "Always be brief.\nBe kind.",
        "Zealously be brief.\nBe kind.",
    ] {
        let place = Place::new();
        let client = place.client(ReplayMode::Record, echo(""));
        for (name, instructions) in [("a", instructions), ("b", "Mind the till.\nSmile.")] {
            for input in ["one", "two"] {
                agent(&client, AgentOptions::new(name).instructions(instructions))
                    .run(input)
                    .await
                    .unwrap();
            }
        }
        drop(client);
        files.push(place.text());
    }
    let pairs = files[0].lines().zip(files[1].lines());
    assert_eq!(pairs.filter(|(then, now)| then != now).count(), 1);
}

#[tokio::test]
async fn a_file_opens_however_it_was_saved() {
    let place = Place::new();
    place.record("é", &["one\ntwo\r\n"]).await;
    let text = place.text().replace('\n', "\r\n");
    let marked = format!("\u{feff}{text}");
    let utf_16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), marked.into_bytes(), utf_16] {
        fs::write(place.path(), bytes).unwrap();
        assert_eq!(answers(&place, &["one\ntwo\r\n"]).await, "é one\ntwo\r\n");
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_refused_with_its_cause_and_left_alone() {
    let place = Place::new();
    place.record("", &["a"]).await;
    let text = place.text();
    for (bytes, cause) in [
        (
            r#"{"version": 2, "clients": 7}"#.into(),
            "of version 2, and this release reads up to 1",
        ),
        ("{}".into(), "no `version`"),
        (
            text.replace("  \"clients\"", "<<<<<<< HEAD\n").into_bytes(),
            "at line 3",
        ),
        (
            text.replace("\"replies\"", "\"answers\"").into(),
            "clients[0].prompts[0].calls[0]: missing field `replies`",
        ),
        (b"{\"caf\xe9\": 1}".to_vec(), "not UTF-8"),
    ] {
        fs::write(place.path(), &bytes).unwrap();
        for mode in [
            ReplayMode::Replay,
            ReplayMode::Record,
            ReplayMode::RecordMissing,
        ] {
            let error = Recording::open(place.path(), mode).unwrap_err().to_string();
            assert!(
                error.contains(cause) && error.contains("calls.json"),
                "{error}"
            );
        }
        assert_eq!(fs::read(place.path()).unwrap(), bytes);
        assert!(!place.journal().exists());
    }
}

#[tokio::test]
async fn what_could_not_be_read_back_is_not_written() {
    let (place, mut schema, mut recorded) = (Place::new(), json!("a\nb"), Vec::new());
    let client = place.client(ReplayMode::Record, echo(""));
    for depth in 0..130 {
        schema = json!([schema]);
        let mut request = question("deep");
        request
            .tools
            .push(ToolSpec::new("t", "", schema.clone()).into());
        match client.complete(&request, None).await {
            Ok(_) => recorded.push(request),
            Err(error) => assert!(
                depth >= 110 && error.message.contains("nested"),
                "{depth}: {error}"
            ),
        }
    }
    drop(client);
    let client = place.replay();
    for request in &recorded {
        client.complete(request, None).await.unwrap();
    }
}
