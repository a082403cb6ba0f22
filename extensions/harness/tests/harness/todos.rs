use serde_json::json;

use crate::support::{Rig, texts};

async fn with_two() -> Rig {
    let rig = Rig::new(on!(enable_todo_provider), |c| c);
    let todos =
        json!([{ "title": "  Read ", "description": " all\nof it " }, { "title": "Write" }]);
    let expected = json!([
        { "id": 1, "title": "Read", "description": "all\nof it", "is_complete": false },
        { "id": 2, "title": "Write", "is_complete": false },
    ]);
    assert_eq!(
        rig.json("todos_add", json!({ "todos": todos })).await,
        expected
    );
    rig
}

#[tokio::test]
async fn removed_ids_are_never_reused() {
    let rig = with_two().await;
    assert_eq!(
        rig.ok("todos_remove", json!({ "ids": [2, 2, 9] })).await,
        "1"
    );
    let added = rig.json("todos_add", json!({ "todos": [{ "title": "Again" }] }));
    assert_eq!(added.await[0]["id"], 3);
}

#[tokio::test]
async fn completing_twice_returns_0() {
    let rig = with_two().await;
    let done = json!({ "items": [{ "id": 1, "reason": " read it " }, { "id": 9, "reason": "" }] });
    assert_eq!(rig.ok("todos_complete", done.clone()).await, "1");
    assert_eq!(rig.ok("todos_complete", done).await, "0");
    let remaining = rig.json("todos_get_remaining", json!({})).await;
    assert_eq!(
        remaining,
        json!([{ "id": 2, "title": "Write", "is_complete": false }])
    );
    assert_eq!(
        rig.json("todos_get_all", json!({})).await[0]["reason"],
        "read it"
    );
}

#[tokio::test]
async fn each_list_is_sent_once_and_is_not_in_the_history() {
    let rig = with_two().await;
    rig.next_request().await;
    let sent = texts(&rig.next_request().await.messages);
    let notices: Vec<_> = sent.iter().filter(|t| t.contains("todo list")).collect();
    let expected = "Your todo list:\n- 1 [open] Read: all of it\n- 2 [open] Write";
    assert_eq!(notices, ["Your todo list is empty.", expected]);
    assert!(!texts(&rig.history().await).concat().contains("todo list"));
}

#[tokio::test]
async fn the_notice_leaves_out_old_completed_items() {
    let rig = Rig::new(on!(enable_todo_provider), |c| c);
    let todos = vec![json!({ "title": "Step" }); 31];
    rig.ok("todos_add", json!({ "todos": todos })).await;
    let items: Vec<_> = (2..=31)
        .map(|id| json!({ "id": id, "reason": "" }))
        .collect();
    rig.ok("todos_complete", json!({ "items": items })).await;
    let sent = texts(&rig.next_request().await.messages).concat();
    assert!(sent.contains("(10 earlier items are done)\n- 1 [open] Step\n- 12 [done] Step"));
}

#[tokio::test]
async fn a_bad_addition_changes_nothing() {
    let rig = with_two().await;
    let blank = json!({ "todos": [{ "title": "Fine" }, { "title": " " }] });
    rig.fails("todos_add", blank, "`title`").await;
    let many = json!({ "todos": vec![json!({ "title": "Step" }); 999] });
    rig.fails("todos_add", many, "at most 1000").await;
    assert_eq!(rig.harness.todos(&rig.session).await.unwrap().len(), 2);
}
