//! What can befall a server, and the way to it.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use foundry_runtime::store::{SessionKey, Store, StoreError};
use foundry_store::{PostgresStore, PostgresStoreBuilder};

use crate::child::wait_for_lock;
use crate::place::{administrator, postgres_url};
use crate::proxy;
use crate::scenario::Scenario::Sequence;
use crate::scenario::{self, finish, session, store_error};

fn new_name() -> String {
    format!("test_{:x}", fastrand::u64(..))
}

fn in_new_schema(url: impl Into<String>) -> PostgresStoreBuilder {
    PostgresStore::builder(url).schema(new_name())
}

fn key(id: &str) -> SessionKey {
    SessionKey::new("ada", id).unwrap()
}

/// The test server's URL with other credentials.
fn url_as(credentials: &str) -> String {
    let url = postgres_url();
    format!(
        "postgres://{credentials}@{}",
        url.split_once('@').unwrap().1
    )
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: scripts/with-postgres"]
async fn a_connection_lost_before_or_after_any_commit_loses_nothing() {
    let (url, faults) = proxy::start().await;
    let store: Arc<dyn Store> = Arc::new(in_new_schema(url).connect().await.unwrap());
    let (outcome, _) = scenario::undisturbed(Sequence).await;
    for cut in 1.. {
        let ((runner, calls), session) = (
            scenario::watched(Sequence),
            session(&store, &cut.to_string()),
        );
        faults.cut_in.store(cut, SeqCst);
        let ran = finish(&runner, &session).await;
        if ran.is_ok() {
            return assert!(cut > 30, "only {cut} cuts");
        }
        assert!(matches!(store_error(ran), StoreError::Unavailable { .. }));
        let before = calls();
        let log = store.read(session.key().unwrap(), 0).await.unwrap();
        finish(&runner, &session).await.unwrap();
        assert_eq!(scenario::outcome(&session).await, outcome, "cut {cut}");
        for call in calls() {
            assert!(log.iter().all(|record| !record.data.contains(&call.label)));
            assert!(
                before
                    .iter()
                    .all(|old| old.label != call.label || *old == call)
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: scripts/with-postgres"]
async fn a_silent_server_times_out_and_the_store_recovers() {
    let (url, faults) = proxy::start().await;
    let store = in_new_schema(url).timeout(Duration::from_secs(10));
    let (store, key) = (store.connect().await.unwrap(), key("a"));
    store.append(&key, 0, "kept").await.unwrap();
    faults.silent.store(true, SeqCst);
    let (written, locked) = tokio::join!(store.append(&key, 1, "lost"), store.lock(&key));
    assert!(matches!(written, Err(StoreError::Unavailable { .. })));
    assert!(matches!(locked, Err(StoreError::Unavailable { .. })));
    faults.silent.store(false, SeqCst);
    assert_eq!(store.read(&key, 0).await.unwrap().len(), 1);
    store.lock(&key).await.unwrap().release().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: scripts/with-postgres"]
async fn a_lock_whose_connection_is_lost_is_taken_again() {
    let name = new_name();
    let url = format!("{}?application_name={name}", postgres_url());
    let connect = |url| PostgresStore::builder(url).schema(&name).connect();
    let store = connect(url).await.unwrap();
    let (peer, key) = (connect(postgres_url()).await.unwrap(), key("a"));
    let lock = store.lock(&key).await.unwrap();

    let administrator = administrator().await;
    let holder = "FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND application_name = $1";
    let end = format!("SELECT pg_terminate_backend(pid, 60000) {holder}");
    assert_eq!(administrator.execute(&end, &[&name]).await.unwrap(), 1);
    let repaired = async {
        while administrator
            .execute(&format!("SELECT {holder}"), &[&name])
            .await
            .unwrap()
            == 0
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), repaired)
        .await
        .unwrap();
    assert_eq!(peer.lock(&key).await.err(), Some(StoreError::Conflict));
    lock.release().await;
    wait_for_lock(&peer, &key).await;
}

/// The file for large values becomes /dev/full, so the server meets the kernel's own ENOSPC.
#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: scripts/with-postgres"]
async fn no_space_for_a_record_is_full_and_loses_nothing() {
    let schema = new_name();
    let store = PostgresStore::builder(postgres_url()).schema(&schema);
    let store: Arc<dyn Store> = Arc::new(store.connect().await.unwrap());
    let find =
        "SELECT current_setting('data_directory') || '/' || pg_relation_filepath(reltoastrelid)
        FROM pg_class WHERE oid = ($1 || '.foundry_records')::regclass";
    let row = administrator().await.query_one(find, &[&schema]).await;
    let file: String = row.unwrap().get(0);
    let aside = format!("{file}.aside");
    fs::rename(&file, &aside).unwrap();
    std::os::unix::fs::symlink("/dev/full", &file).unwrap();

    let (runner, session) = (scenario::runner(Sequence, drop), session(&store, "ada"));
    runner.run("go").session(&session).await.unwrap();
    let large: String = std::iter::repeat_with(fastrand::alphanumeric)
        .take(1 << 16)
        .collect();
    let refused = session.set_state("host", "large", &large).await;
    fs::rename(&aside, &file).unwrap();
    assert!(matches!(store_error(refused), StoreError::Full { .. }));

    session.set_state("host", "large", &large).await.unwrap();
    finish(&runner, &session).await.unwrap();
    assert_eq!(
        scenario::outcome(&session).await,
        scenario::undisturbed(Sequence).await.0
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: scripts/with-postgres"]
async fn tls_checks_the_certificate_and_the_host_name() {
    let (name, ca) = (
        new_name(),
        std::env::var("FOUNDRY_TEST_POSTGRES_CA").unwrap(),
    );
    let by_address = postgres_url();
    let by_name = by_address.replace("127.0.0.1", "localhost");
    let query = format!("sslmode=verify-full&sslrootcert={ca}&application_name={name}");
    let store = in_new_schema(format!("{by_name}?{query}"))
        .connect()
        .await
        .unwrap();
    store.append(&key("a"), 0, "x").await.unwrap();
    let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE application_name = $1";
    let row = administrator().await.query_one(encrypted, &[&name]).await;
    assert!(row.unwrap().get::<_, bool>(0));

    let pem = fs::read(&ca).unwrap();
    in_new_schema(&by_name)
        .root_certificates(&*pem)
        .connect()
        .await
        .unwrap();
    for distrusted in [
        in_new_schema(format!("{by_name}?sslmode=require")),
        in_new_schema(&by_address).root_certificates(pem),
    ] {
        let error = distrusted.connect().await.unwrap_err().to_string();
        assert!(error.contains("certificate"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: scripts/with-postgres"]
async fn a_refused_password_is_never_shown() {
    let builder = in_new_schema(url_as("foundry:hunter2"));
    let error = builder.clone().connect().await.unwrap_err();
    assert!(matches!(&error, StoreError::Settings { reason } if reason.contains("password")));
    assert!(!format!("{builder:?} {error} {error:?}").contains("hunter2"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: scripts/with-postgres"]
async fn a_role_that_may_not_create_tables_uses_them() {
    let name = new_name();
    // As in production: SCRAM, bound to the TLS channel.
    let url = url_as(&format!("{name}:made-up")).replace("127.0.0.1", "localhost");
    let ca = std::env::var("FOUNDRY_TEST_POSTGRES_CA").unwrap();
    let url = format!("{url}?channel_binding=require&sslrootcert={ca}");
    let as_role = || PostgresStore::builder(&url).schema(&name);
    let administrator = administrator().await;
    let create = format!(
        "SET password_encryption = 'scram-sha-256'; CREATE ROLE {name} LOGIN PASSWORD 'made-up'"
    );
    administrator.batch_execute(&create).await.unwrap();
    assert!(matches!(
        as_role().connect().await,
        Err(StoreError::Settings { .. })
    ));

    PostgresStore::builder(postgres_url())
        .schema(&name)
        .connect()
        .await
        .unwrap();
    let grant = format!(
        "GRANT USAGE ON SCHEMA {name} TO {name};
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {name} TO {name}"
    );
    administrator.batch_execute(&grant).await.unwrap();
    let store: Arc<dyn Store> = Arc::new(as_role().connect().await.unwrap());
    finish(&scenario::runner(Sequence, drop), &session(&store, "ada"))
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: scripts/with-postgres"]
async fn schemas_share_neither_sessions_nor_locks() {
    let builder = || PostgresStore::builder(postgres_url());
    let (id, mut locks) = (new_name(), Vec::new());
    for builder in [builder(), builder().schema("Mixed \"Case\", too; --")] {
        let store = builder.connect().await.unwrap();
        store.append(&key(&id), 0, "x").await.unwrap();
        locks.push(store.lock(&key(&id)).await.unwrap());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: scripts/with-postgres"]
async fn a_database_that_cannot_hold_all_text_is_refused() {
    let name = new_name();
    let create = format!("CREATE DATABASE {name} ENCODING LATIN1 TEMPLATE template0");
    administrator().await.batch_execute(&create).await.unwrap();
    let url = format!("{}?dbname={name}", postgres_url());
    let error = PostgresStore::connect(url).await.unwrap_err();
    assert!(matches!(&error, StoreError::Settings { reason } if reason.contains("LATIN1")));
}
