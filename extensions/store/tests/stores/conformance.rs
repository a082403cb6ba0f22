use foundry_runtime::BoxFuture;
use foundry_runtime::store::{
    MemoryStore, SessionInfo, SessionKey, Store, StoreError, StoreLock, StoredRecord,
};
use foundry_store::conformance::check;

use crate::place::{Place, on_both};

on_both!(keeps_every_rule);

async fn keeps_every_rule(place: Place) {
    check(place.open().await, place.open().await).await.unwrap();
}

#[tokio::test]
async fn memory_keeps_every_rule() {
    let store = MemoryStore::new();
    check(store.clone(), store).await.unwrap();
}

/// Trims what it stores, never prunes, and keeps its locks to itself.
struct Careless {
    records: MemoryStore,
    locks: MemoryStore,
}

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

impl Store for Careless {
    fn append<'a>(&'a self, key: &'a SessionKey, at: u64, data: &'a str) -> Answer<'a, ()> {
        self.records.append(key, at, data.trim())
    }

    fn read<'a>(&'a self, key: &'a SessionKey, from: u64) -> Answer<'a, Vec<StoredRecord>> {
        self.records.read(key, from)
    }

    fn prune<'a>(&'a self, key: &'a SessionKey, at: u64, data: &'a str) -> Answer<'a, ()> {
        self.records.append(key, at, data)
    }

    fn list<'a>(&'a self, owner: &'a str) -> Answer<'a, Vec<SessionInfo>> {
        self.records.list(owner)
    }

    fn delete<'a>(&'a self, key: &'a SessionKey) -> Answer<'a, ()> {
        self.records.delete(key)
    }

    fn lock<'a>(&'a self, key: &'a SessionKey) -> Answer<'a, Box<dyn StoreLock>> {
        self.locks.lock(key)
    }
}

#[tokio::test]
async fn a_careless_store_is_told_every_rule_that_it_breaks() {
    let records = MemoryStore::new();
    let open = || Careless {
        records: records.clone(),
        locks: MemoryStore::new(),
    };
    let violations = check(open(), open()).await.unwrap_err();
    let broken: Vec<_> = violations.iter().map(|(rule, _)| rule).collect();
    assert_eq!(
        broken,
        [
            "text_is_kept_exactly",
            "a_prune_leaves_only_its_snapshot",
            "a_reader_never_sees_half_a_prune",
            "an_abandoned_write_is_whole_or_absent",
            "a_lock_excludes_other_locks_until_it_is_released",
            "a_lock_stops_no_write_and_outlasts_a_delete",
            "one_of_many_callers_gets_a_lock",
            "hundreds_of_locks_are_held_at_once",
        ]
    );
}
