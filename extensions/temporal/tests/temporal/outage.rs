use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foundry_runtime::BoxFuture;
use foundry_runtime::store::{
    MemoryStore, SessionInfo, SessionKey, Store, StoreError, StoreLock, StoredRecord,
};
use foundry_temporal::EventDetail;
use foundry_temporal_app::generated::Workflows as _;

use crate::fleet::{Fleet, patiently};

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// Stores each append, and then reports every second one as lost.
struct LosesReplies(Arc<MemoryStore>, AtomicUsize);

impl Store for LosesReplies {
    fn append<'a>(&'a self, key: &'a SessionKey, at: u64, data: &'a str) -> Answer<'a, ()> {
        Box::pin(async move {
            self.0.append(key, at, data).await?;
            if self.1.fetch_add(1, Ordering::SeqCst).is_multiple_of(2) {
                let reason = "the connection broke".to_owned();
                return Err(StoreError::Unavailable { reason });
            }
            Ok(())
        })
    }

    fn read<'a>(&'a self, key: &'a SessionKey, from: u64) -> Answer<'a, Vec<StoredRecord>> {
        self.0.read(key, from)
    }

    fn prune<'a>(&'a self, key: &'a SessionKey, at: u64, snapshot: &'a str) -> Answer<'a, ()> {
        self.0.prune(key, at, snapshot)
    }

    fn list<'a>(&'a self, owner: &'a str) -> Answer<'a, Vec<SessionInfo>> {
        self.0.list(owner)
    }

    fn delete<'a>(&'a self, key: &'a SessionKey) -> Answer<'a, ()> {
        self.0.delete(key)
    }

    fn lock<'a>(&'a self, key: &'a SessionKey) -> Answer<'a, Box<dyn StoreLock>> {
        self.0.lock(key)
    }
}

#[tokio::test]
async fn a_failing_store_uses_no_attempt_and_repeats_no_call() {
    let (fleet, store) = (Fleet::new().await, Arc::new(MemoryStore::new()));
    let failing = fleet.with_store(LosesReplies(Arc::clone(&store), AtomicUsize::new(0)));
    let worker = tokio::spawn(failing.worker(&fleet.foundry).run());
    let triage = fleet.foundry.create_triage_handoff_workflow();
    let run = fleet.with_store(store).run(triage, "Go").max_attempts(1);
    let result = patiently(run.event_detail(EventDetail::Off)).await.unwrap();
    assert_eq!(result.responses().len(), 2);
    let counts = ["Triage", "Billing", "note"].map(|name| fleet.probe.calls(name).len());
    assert_eq!(counts, [2, 2, 2]);
    worker.abort();
}
