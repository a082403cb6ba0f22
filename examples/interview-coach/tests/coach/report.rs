//! The record as the page gets it.

use reqwest::Method;
use serde_json::json;

use crate::coach::{Coach, MODES};
use crate::model::Reply::Text;

async fn report(coach: &Coach, user: &str, thread: &str) -> String {
    let response = coach.get(user, &format!("record?thread={thread}")).await;
    response.error_for_status().unwrap().text().await.unwrap()
}

#[tokio::test]
async fn a_record_is_laid_out_for_its_owner_and_outlasts_its_conversation() {
    let coach = Coach::start("single").await;
    let exchange = json!({
        "phase": "technical", "question": "Why `Arc`?", "answer": "# a *b*\n    c",
        "feedback": "```\r\nopen",
    });
    let change = json!({ "role": "C#\ndeveloper", "cv": "Rust", "exchange": exchange });
    coach.result_of("ada", "update_interview", change).await;
    assert!(
        report(&coach, "ada", "main")
            .await
            .contains("None answered yet.")
    );
    let summary = json!({ "summary": "- Promising" });
    coach.result_of("ada", "complete_interview", summary).await;
    let expected = [
        r"# C\# developer",
        "This interview is complete.",
        "## Summary",
        "> - Promising",
        "## Behavioural questions",
        "Skipped.",
        "## Technical questions",
        "### Question 1",
        "> Why `Arc`?",
        "*Your answer*",
        "> \\# a \\*b\\*\n> &#32;   c",
        "*Feedback*",
        "> ```\n> open",
        "## Notes on your CV",
        "> Rust",
    ]
    .join("\n\n");
    assert_eq!(report(&coach, "ada", "main").await, expected);

    let nothing = report(&coach, "bo", "main").await;
    assert!(nothing.starts_with("This conversation has no record yet."));
    assert_eq!(report(&coach, "ada", "other").await, nothing);
    assert_eq!(
        coach.get("nobody", "record?thread=main").await.status(),
        401
    );

    let deletion = coach.request("ada", Method::DELETE, "threads/main");
    assert_eq!(deletion.send().await.unwrap().status(), 204);
    let left = report(&coach, "ada", "other").await;
    assert!(left.contains("that you deleted") && left.ends_with(&expected));
    assert_eq!(report(&coach, "bo", "other").await, nothing);
}

#[tokio::test]
async fn every_agent_and_tool_has_a_plain_name() {
    for mode in MODES {
        let coach = Coach::start(mode).await;
        let labels = &coach.read("ada", "page/settings").await["labels"];
        let turn = coach.say("ada", "Hi", [Text("Hi.")]).await;
        for name in turn.offered(0).into_iter().chain([turn.speaker()]) {
            let name = name.trim_start_matches("handoff_to_");
            assert!(
                labels[name]
                    .as_str()
                    .is_some_and(|label| !label.contains('_')),
                "{name}"
            );
        }
    }
}
