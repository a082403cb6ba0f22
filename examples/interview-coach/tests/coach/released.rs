//! A data folder that version 0.1.0 wrote. `tests/released` has its two databases as SQL,
//! and what its routes answered.
//!
//! Ada completed the interview in the conversation `done`. In `main` the program was killed after it
//! had saved her first answer. She attached one file in UTF-8 and one in Windows-1252.

use serde_json::{Value, json};

use crate::coach::Coach;
use crate::model::Reply::Text;
use crate::model::call;

#[tokio::test]
async fn what_the_release_stored_opens_whole_and_goes_on() {
    let data = tempfile::tempdir().unwrap();
    for (name, dump) in [
        (
            "conversations.db",
            include_str!("../released/conversations.sql"),
        ),
        ("interviews.db", include_str!("../released/interviews.sql")),
    ] {
        let database = rusqlite::Connection::open(data.path().join(name)).unwrap();
        database.execute_batch(dump).unwrap();
    }
    let mut coach = Coach::start_with(|command| {
        command.arg("--data").arg(data.path());
    })
    .await;
    let answers: Value = include_str!("../released/answers.json").parse().unwrap();
    for path in ["interviews", "interviews/1", "interviews/2"] {
        assert_eq!(coach.read("ada", path).await, answers[path], "{path}");
    }
    let done = coach.read("ada", "threads/done").await["messages"].to_string();
    assert!(done.contains("Types.") && done.contains("Promising."));
    let report = coach
        .get("ada", "record?thread=done")
        .await
        .text()
        .await
        .unwrap();
    assert!(report.contains("> Promising."), "{report}");

    // The model follows the calls in its history, which have an id.
    let exchange = &answers["interviews/2"]["transcript"][0];
    let again = call("update_interview", json!({ "id": 2, "exchange": exchange }));
    let turn = coach
        .say("ada", "An outage.", [again, Text("And then?")])
        .await;
    assert_eq!(turn.speaker(), "behavioural_interviewer");
    assert!(
        turn.result(0).contains(r#""answers":1"#),
        "{}",
        turn.result(0)
    );
    assert_eq!(
        coach.read("ada", "interviews/2").await,
        answers["interviews/2"]
    );

    coach.thread = "new";
    crate::ownership::arrive(&coach, "handoff", "ada").await;
    assert_eq!(coach.document("ada", "job.txt").await, "£52,000 in España");
    assert!(
        coach
            .document("ada", "ansi.txt")
            .await
            .contains("is not UTF-8")
    );
}
