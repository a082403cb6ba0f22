//! What can befall a file.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::store::{SessionKey, Store, StoreError};
use foundry_store::SqliteStore;
use tempfile::TempDir;

use crate::child::{Child, Job, News};
use crate::place::Place;
use crate::scenario::Scenario::Sequence;
use crate::scenario::{self, finish, session, store_error};

fn new_path() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new földer/sessions?.db");
    (folder, path)
}

fn key(id: &str) -> SessionKey {
    SessionKey::new("ada", id).unwrap()
}

/// Runs sessions until there is no room, and then with `roomy`'s store finishes them all.
async fn fill_and_recover(full: SqliteStore, roomy: impl AsyncFnOnce() -> SqliteStore) {
    let (full, runner): (Arc<dyn Store>, _) = (Arc::new(full), scenario::runner(Sequence, drop));
    let (outcome, _) = scenario::undisturbed(Sequence).await;
    let mut owners = Vec::new();
    let failed = loop {
        assert!(owners.len() < 1000, "it never filled up");
        owners.push(owners.len().to_string());
        let ran = finish(&runner, &session(&full, owners.last().unwrap())).await;
        if ran.is_err() {
            break store_error(ran);
        }
    };
    assert!(matches!(failed, StoreError::Full { .. }), "{failed}");
    assert_eq!(scenario::outcome(&session(&full, "0")).await, outcome);

    let roomy: Arc<dyn Store> = Arc::new(roomy().await);
    for owner in owners {
        finish(&runner, &session(&roomy, &owner)).await.unwrap();
        assert_eq!(scenario::outcome(&session(&roomy, &owner)).await, outcome);
    }
}

#[tokio::test]
async fn a_database_at_its_limit_is_full_and_loses_nothing() {
    let (_folder, path) = new_path();
    let limited = SqliteStore::builder(&path).max_bytes(64 << 10).open().await;
    let unlimited = async || SqliteStore::open(&path).await.unwrap();
    fill_and_recover(limited.unwrap(), unlimited).await;
}

#[tokio::test]
#[ignore = "needs a small file system: make test-live-full-disk"]
async fn a_full_disk_loses_nothing() {
    let disk = std::env::var_os("FOUNDRY_TEST_SMALL_DISK").expect("a folder with 8 MiB free");
    let folder = tempfile::tempdir_in(disk).unwrap();
    let ballast = folder.path().join("ballast");
    fs::write(&ballast, vec![1; 7 << 20]).unwrap();
    let store = SqliteStore::open(folder.path().join("sessions.db"))
        .await
        .unwrap();
    let make_room = async || fs::remove_file(ballast).map(|()| store.clone()).unwrap();
    fill_and_recover(store.clone(), make_room).await;
}

#[tokio::test]
async fn stores_that_open_a_new_file_at_once_all_succeed() {
    for _ in 0..10 {
        let (_folder, path) = new_path();
        let opening = (0..8).map(|_| SqliteStore::open(&path));
        futures_util::future::try_join_all(opening).await.unwrap();
    }
}

#[tokio::test]
async fn a_write_that_does_not_fit_fails_alone() {
    let (_folder, path) = new_path();
    let store = SqliteStore::builder(path)
        .max_bytes(64 << 10)
        .open()
        .await
        .unwrap();
    let texts = (0..20).map(|n| {
        (
            key(&n.to_string()),
            "x".repeat(if n == 10 { 1 << 20 } else { 1 }),
        )
    });
    let texts: Vec<_> = texts.collect();
    let writes = texts.iter().map(|(key, text)| store.append(key, 0, text));
    let outcomes = futures_util::future::join_all(writes).await;
    assert!(matches!(outcomes[10], Err(StoreError::Full { .. })));
    assert_eq!(store.list("ada").await.unwrap().len(), 19);
}

#[tokio::test]
async fn another_writer_holds_up_neither_the_executor_nor_for_ever() {
    let (_folder, path) = new_path();
    let patient = SqliteStore::open(&path).await.unwrap();
    let hasty = SqliteStore::builder(&path).busy_timeout(Duration::from_millis(20));
    let (hasty, key) = (hasty.open().await.unwrap(), key("a"));
    let other = rusqlite::Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    // On this runtime's one thread, the second future runs only if the first does not block it.
    let (waited, ()) = tokio::join!(biased; patient.append(&key, 0, "x"), async {
        let refused = hasty.append(&key, 0, "y").await;
        assert!(matches!(refused, Err(StoreError::Unavailable { .. })));
        other.execute_batch("COMMIT").unwrap();
    });
    waited.unwrap();
}

#[tokio::test]
async fn a_byte_flipped_in_the_file_damages_one_record() {
    let (folder, path) = new_path();
    let place = Place::Sqlite(path);
    let store = place.open().await;
    for text in ["first", "MARK", "third"] {
        session(&store, "ada").inject(text).await.unwrap();
    }
    let whole = folder.path().join("whole.db");
    place
        .execute(&format!("VACUUM INTO '{}'", whole.display()))
        .await;
    // The second is no longer UTF-8.
    for bit in [0x01, 0x80] {
        let mut bytes = fs::read(&whole).unwrap();
        let at = bytes.windows(4).position(|bytes| bytes == b"MARK").unwrap();
        bytes[at] ^= bit;
        let flipped = folder.path().join(format!("{bit}.db"));
        fs::write(&flipped, bytes).unwrap();
        let session = session(&Place::Sqlite(flipped).open().await, "ada");
        let error = store_error(session.history().await);
        assert!(matches!(error, StoreError::Damaged { position: 1, .. }));
        session.fork(0, "rescued").await.unwrap();
    }
}

#[tokio::test]
async fn what_is_not_a_database_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (path, text) = (folder.path().join("notes.txt"), "Dear diary.\n".repeat(99));
    fs::write(&path, &text).unwrap();
    let error = SqliteStore::open(&path).await.unwrap_err();
    assert!(matches!(&error, StoreError::Corrupt { reason } if reason.contains("notes.txt")));
    assert_eq!(fs::read_to_string(&path).unwrap(), text);
    for path in [folder.path(), &path.join("below"), Path::new("")] {
        let error = SqliteStore::open(path).await.unwrap_err();
        assert!(matches!(error, StoreError::Unavailable { .. }), "{error}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_file_is_private_and_a_link_to_it_shares_its_locks() {
    let (folder, path) = new_path();
    let store = SqliteStore::open(&path).await.unwrap();
    let permissions = fs::metadata(&path).unwrap().permissions();
    assert_eq!(
        std::os::unix::fs::PermissionsExt::mode(&permissions) & 0o777,
        0o600
    );

    let link = folder.path().join("link.db");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let _held = store.lock(&key("0")).await.unwrap();
    // A second store that comes and goes in this process must not end the first one's lock.
    let second = SqliteStore::open(&link).await.unwrap();
    second.lock(&key("1")).await.unwrap().release().await;
    drop(second);
    let mut child = Child::start(&Place::Sqlite(link), "ada", Job::Lock(1));
    assert_eq!(child.next(), Some(News::Failed(StoreError::Conflict)));
}
