//! Sessions as the first release stored them. The two files beside this one never change.

use std::sync::Arc;

use foundry_runtime::Sessions;
use foundry_runtime::store::{SessionKey, Store};
use foundry_runtime::topology::TopologyKind;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::place::Place;
use crate::scenario;

async fn open_copy() -> (TempDir, Arc<dyn Store>, Value) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sessions.db");
    std::fs::write(&path, include_bytes!("version-1.db")).unwrap();
    let expected = serde_json::from_str(include_str!("version-1.json")).unwrap();
    (folder, Place::Sqlite(path).open().await, expected)
}

#[tokio::test]
async fn unfinished_runs_resume_with_their_recorded_keys() {
    use TopologyKind::{Agent, Graph, GroupChat, Handoff, Sequence};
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
