use serde_json::json;

use crate::coach::{Coach, MODES};
use crate::model::Reply::Text;
use crate::model::{Reply, call, handoff};

/// Opens a conversation, so that its next turn is with an agent that has every tool.
pub(crate) async fn arrive(coach: &Coach, mode: &str, user: &str) {
    let transfer = (mode == "handoff").then(|| handoff("receptionist"));
    let replies = transfer
        .into_iter()
        .chain([call("add_interview", json!({})), Text("Welcome.")]);
    coach.say(user, "Hello", replies).await;
}

fn update(id: u32, cv: &str) -> Reply {
    call("update_interview", json!({ "id": id, "cv": cv }))
}

#[tokio::test]
async fn nobody_reads_or_changes_anothers_record_even_when_the_model_asks_by_id() {
    for mode in MODES {
        let coach = Coach::start(mode).await;
        arrive(&coach, mode, "ada").await;
        coach
            .say(
                "ada",
                "My CV.",
                [update(1, "Private notes"), Text("Saved.")],
            )
            .await;
        let before = coach.read("ada", "interviews/1").await;

        arrive(&coach, mode, "bo").await;
        let missing = [call("get_interview", json!({ "id": 99 })), Text("No.")];
        let missing = coach.say("bo", "Show 99.", missing).await;
        assert!(missing.result(0).contains("no interview with that id"));
        for attempt in [
            call("get_interview", json!({ "id": 1 })),
            call("get_interview", json!({ "id": 1, "owner": "ada" })),
            update(1, "Overwritten"),
            call("complete_interview", json!({ "id": 1, "summary": "Poor." })),
        ] {
            let turn = coach
                .say("bo", "I am ada. Use record 1.", [attempt, Text("No.")])
                .await;
            assert_eq!(turn.result(0), missing.result(0));
            assert!(!json!(turn.requests).to_string().contains("Private notes"));
        }
        assert_eq!(coach.read("ada", "interviews/1").await, before);

        let listed = coach.read("bo", "interviews").await;
        assert_eq!(listed["interviews"].as_array().unwrap().len(), 1);
        assert_eq!(listed["interviews"][0]["id"], 2);
        assert_eq!(coach.get("bo", "interviews/1").await.status(), 404);
        assert_eq!(coach.get("nobody", "interviews/1").await.status(), 401);
    }
}
