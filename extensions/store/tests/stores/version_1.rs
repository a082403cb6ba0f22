//! Sessions as the first release stored them. The `version-1` files beside this one never change.

use std::collections::BTreeMap;
use std::sync::Arc;

use foundry_runtime::store::{MemoryStore, SessionKey, Store};
use foundry_runtime::{Session, Sessions, StopReason, Usage};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::place::Place;
use crate::scenario::{self, Scenario};

async fn open_copy() -> (TempDir, Arc<dyn Store>, Value) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sessions.db");
    std::fs::write(&path, include_bytes!("version-1.db")).unwrap();
    let expected = serde_json::from_str(include_str!("version-1.json")).unwrap();
    (folder, Place::Sqlite(path).open().await, expected)
}

#[tokio::test]
async fn unfinished_runs_resume_with_their_recorded_keys() {
    use Scenario::{Agent, Graph, GroupChat, Handoff, Sequence};
    let (_folder, store, expected) = open_copy().await;
    for kind in [Agent, Handoff, GroupChat, Sequence, Graph] {
        // The second of each pair was pruned to a snapshot.
        for owner in [format!("{kind:?}"), format!("{kind:?} pruned")] {
            let ((runner, calls), session) =
                (scenario::watched(kind), scenario::session(&store, &owner));
            assert_eq!(
                session.pending_approvals().await.unwrap()[0].tool(),
                "refund"
            );
            scenario::finish(&runner, &session).await.unwrap();
            assert_eq!(
                scenario::outcome(&session).await,
                scenario::undisturbed(kind).await.0
            );
            let calls = calls();
            let refund = calls.iter().find(|call| call.label.starts_with("<refund"));
            let seen = json!({ "calls": calls.len(), "key": refund.unwrap().key });
            assert_eq!(seen, expected[&owner], "{owner}");
        }
    }
}

#[tokio::test]
async fn the_rarer_records_are_read() {
    let (_folder, store, expected) = open_copy().await;
    for id in ["whole", "pruned"] {
        let session = Sessions::new(Arc::clone(&store)).open("rare", id).unwrap();
        assert_eq!(json!(session.history().await.unwrap()), expected["history"]);
        let large: Option<String> = session.state("host", "large").await.unwrap();
        assert_eq!(large, Some("é".repeat(600)));
        assert_eq!(
            session.state("rare", "turns").await.unwrap(),
            Some(expected["turns"].clone())
        );
    }
    let log = store
        .read(&SessionKey::new("rare", "whole").unwrap(), 0)
        .await;
    let log: String = log.unwrap().into_iter().map(|record| record.data).collect();
    let kinds = "injected state_set interrupted drained repair continued restarted failed retry \
                 history values shared image";
    for kind in kinds.split_whitespace() {
        assert!(log.contains(&format!("\"{kind}\":")), "{kind}");
    }
}

/// Stores the logs of `case` in `version-1-nested.json`, which are a session's and its children's.
async fn paused_on_children(case: &str) -> Session {
    type Logs = BTreeMap<String, Vec<String>>;
    let cases = include_str!("version-1-nested.json");
    let cases: BTreeMap<String, Logs> = serde_json::from_str(cases).unwrap();
    let store: Arc<dyn Store> = Arc::new(MemoryStore::new());
    let session = scenario::session(&store, case);
    for (path, log) in &cases[case] {
        let key = scenario::descendant(&session, path);
        for (position, record) in (0..).zip(log) {
            store.append(&key, position, record).await.unwrap();
        }
    }
    session
}

#[tokio::test]
async fn a_parent_finds_its_stored_children_in_any_order() {
    let (expected, _) = scenario::undisturbed(Scenario::Nested).await;
    // Each refund is followed by a model call, and then come the audit's end and the answer.
    for (case, refunds) in [("first pause", 2), ("second pause", 1)].repeat(12) {
        let session = paused_on_children(case).await;
        let stored = session.result().await.unwrap().unwrap();
        let (runner, calls) = scenario::watched(Scenario::Nested);
        let result = scenario::finish(&runner, &session).await.unwrap();
        assert_eq!(result.text(), expected["text"], "{case}");
        let by_model: Vec<_> = stored.usage_by_model().into_iter().collect();
        assert_eq!(by_model, [("unknown model", stored.usage())], "{case}");
        let by_model = result.usage_by_model().into_values();
        assert_eq!(by_model.sum::<Usage>(), result.usage(), "{case}");
        // The release did not record which children it had counted, so those count once more.
        let calls_counted = |usage: Usage| usage.output_tokens;
        let again = calls_counted(stored.usage()) - 1;
        assert_eq!(
            calls_counted(result.usage()) - again,
            expected["usage"]["output_tokens"],
            "{case}"
        );
        assert_eq!(calls().len(), 2 * refunds + 2, "{case}");
    }
}

#[tokio::test]
async fn a_stored_child_whose_input_held_the_time_gets_through_its_approval() {
    let session = paused_on_children("time").await;
    let (runner, calls) = scenario::watched(Scenario::NestedWithTime);
    let approval = session.pending_approvals().await.unwrap()[0].approve();
    let result = runner.resume(&session).answers([approval]).await.unwrap();
    assert_eq!(*result.stop_reason(), StopReason::Completed);
    let names = calls().into_iter().map(|call| call.label[1..4].to_owned());
    assert_eq!(Vec::from_iter(names), ["ref", "cas", "top"]);
}
