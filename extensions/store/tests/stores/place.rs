//! A database of one test's own.

use std::path::PathBuf;
use std::sync::Arc;

use foundry_runtime::store::{Store, StoreError};
use foundry_store::{PostgresStore, SqliteStore};
use serde::{Deserialize, Serialize};

/// Makes a `sqlite` and a `postgres` test of each `async fn(Place)`.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::place::Place;

            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                crate::child::do_job_if_given_one().await;
                let folder = tempfile::tempdir().unwrap();
                super::$test(Place::Sqlite(folder.path().join("sessions.db"))).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL: scripts/with-postgres"]
            async fn postgres() {
                super::$test(Place::postgres()).await;
            }
        }
    )*};
}
pub(crate) use on_both;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Place {
    Sqlite(PathBuf),
    Postgres { schema: String },
}

pub(crate) fn postgres_url() -> String {
    std::env::var("FOUNDRY_TEST_POSTGRES_URL").expect("run this under scripts/with-postgres")
}

impl Place {
    pub(crate) fn postgres() -> Self {
        let schema = format!("test_{:x}", fastrand::u64(..));
        Self::Postgres { schema }
    }

    pub(crate) async fn try_open(&self) -> Result<Arc<dyn Store>, StoreError> {
        Ok(match self {
            Self::Sqlite(path) => Arc::new(SqliteStore::open(path).await?),
            Self::Postgres { schema } => {
                let builder = PostgresStore::builder(postgres_url()).schema(schema);
                Arc::new(builder.max_connections(3).connect().await?)
            }
        })
    }

    pub(crate) async fn open(&self) -> Arc<dyn Store> {
        self.try_open().await.unwrap()
    }

    /// Reaches past the store, as an administrator or a failing disk would.
    pub(crate) async fn execute(&self, sql: &str) {
        match self {
            Self::Sqlite(path) => {
                let connection = rusqlite::Connection::open(path).unwrap();
                connection.execute_batch(sql).unwrap();
            }
            Self::Postgres { schema } => {
                let sql = format!("SET search_path = {schema}; {sql}");
                administrator().await.batch_execute(&sql).await.unwrap();
            }
        }
    }
}

pub(crate) async fn administrator() -> tokio_postgres::Client {
    let url = postgres_url();
    let connected = tokio_postgres::connect(&url, tokio_postgres::NoTls).await;
    let (client, connection) = connected.unwrap();
    tokio::spawn(connection);
    client
}
