//! Rows that are not as this release wrote them.

use std::sync::Arc;

use foundry_runtime::store::{Store, StoreError};

use crate::place::{Place, on_both};
use crate::scenario::Scenario::Sequence;
use crate::scenario::{self, finish, session, store_error};

on_both!(
    a_changed_or_lost_record_is_named_and_what_precedes_it_is_rescued,
    a_newer_record_is_refused_and_left_alone,
    newer_tables_are_refused_and_left_alone,
);

/// Returns the position of its last record.
async fn pause(store: &Arc<dyn Store>) -> u64 {
    let (runner, session) = (scenario::runner(Sequence, drop), session(store, "ada"));
    runner.run("go").session(&session).await.unwrap();
    session.checkpoints().await.unwrap().len() as u64 - 1
}

/// Every way to use the session fails in one way, calls nothing and changes nothing.
async fn refusal(store: &Arc<dyn Store>) -> StoreError {
    let ((runner, calls), session) = (scenario::watched(Sequence), session(store, "ada"));
    let before = store.read(session.key().unwrap(), 0).await.unwrap();
    let error = store_error(runner.resume(&session).await);
    assert_eq!(store_error(runner.run("hi").session(&session).await), error);
    assert_eq!(store_error(session.prune().await), error);
    assert_eq!(store.read(session.key().unwrap(), 0).await.unwrap(), before);
    assert_eq!(calls(), []);
    error
}

async fn a_changed_or_lost_record_is_named_and_what_precedes_it_is_rescued(place: Place) {
    let store = place.open().await;
    let (outcome, _) = scenario::undisturbed(Sequence).await;
    let change = "UPDATE foundry_records SET data = replace(data, 'look', 'lock')";
    let delete = "DELETE FROM foundry_records";
    for (harm, at) in [(change, Some(2)), (delete, Some(2)), (delete, None)] {
        let last = pause(&store).await;
        let at = at.unwrap_or(last);
        place
            .execute(&format!("{harm} WHERE position = {at}"))
            .await;
        let error = refusal(&store).await;
        assert!(
            matches!(error, StoreError::Damaged { position, .. } if position == at),
            "{error}"
        );

        let damaged = session(&store, "ada");
        let rescued = damaged.fork(at - 1, "rescued").await.unwrap();
        finish(&scenario::runner(Sequence, drop), &rescued)
            .await
            .unwrap();
        assert_eq!(scenario::outcome(&rescued).await, outcome);
        damaged.delete().await.unwrap();
        rescued.delete().await.unwrap();
    }
}

async fn a_newer_record_is_refused_and_left_alone(place: Place) {
    let store = place.open().await;
    let (next, session) = (pause(&store).await + 1, session(&store, "ada"));
    let newer = r#"{"version":3,"crc32":"14e342bc"}"#;
    assert_eq!(next, 7, "the checksum starts from the position");
    store
        .append(session.key().unwrap(), next, newer)
        .await
        .unwrap();
    let newer = StoreError::NewerVersion {
        found: 3,
        supported: 2,
    };
    assert_eq!(refusal(&store).await, newer);
}

async fn newer_tables_are_refused_and_left_alone(place: Place) {
    pause(&place.open().await).await;
    place
        .execute("INSERT INTO foundry_migrations VALUES (2)")
        .await;
    let newer = StoreError::NewerVersion {
        found: 2,
        supported: 1,
    };
    assert_eq!(place.try_open().await.unwrap_err(), newer);
    place
        .execute("DELETE FROM foundry_migrations WHERE version = 2")
        .await;
    let session = session(&place.open().await, "ada");
    assert_eq!(session.pending_approvals().await.unwrap().len(), 1);
}
