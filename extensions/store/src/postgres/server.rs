//! Connections to the server, with a limit on every wait.

use std::error::Error as _;
use std::time::Duration;

use deadpool_postgres::{ClientWrapper, Hook, HookError, Manager, Object, Pool, PoolError};
use foundry_runtime::store::StoreError;
use tokio::runtime::Handle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Error, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::PostgresStoreBuilder;
use super::address::{self, wrong};
use crate::sql::unavailable;

/// The keepalives free the locks of a machine that has vanished, in about 25 s. Going through
/// `pg_settings` passes over what an older server does not have.
const SET_UP: &str = "
    SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
        ('search_path', quote_ident($1)),
        ('default_transaction_isolation', 'read committed'),
        ('idle_session_timeout', '0'),
        ('tcp_keepalives_idle', '10'),
        ('tcp_keepalives_interval', '5'),
        ('tcp_keepalives_count', '3')
    ) AS wishes (name, wanted) USING (name) WHERE wanted IS NOT NULL";

pub(super) type Value = Box<dyn ToSql + Send + Sync>;

#[derive(Clone)]
pub(super) struct Server {
    pool: Pool,
    timeout: Duration,
    runtime: Handle,
}

pub(super) fn stopped() -> StoreError {
    unavailable("the tokio runtime that connected it has stopped")
}

pub(super) fn failure(error: Error) -> StoreError {
    // A server's detail is left out, because it can quote a row.
    let reason = match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().to_owned(),
        (None, Some(cause)) if cause.to_string() == "server does not support TLS" => {
            return wrong("the server offers no TLS; `sslmode=disable` connects without it");
        }
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    };
    match error.code().cloned() {
        Some(SqlState::DISK_FULL) => StoreError::Full { reason },
        Some(SqlState::PROGRAM_LIMIT_EXCEEDED) => StoreError::TooLarge { reason },
        Some(SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED) => {
            StoreError::Corrupt { reason }
        }
        Some(
            SqlState::INVALID_PASSWORD
            | SqlState::INVALID_AUTHORIZATION_SPECIFICATION
            | SqlState::INVALID_CATALOG_NAME
            | SqlState::INSUFFICIENT_PRIVILEGE,
        ) => StoreError::Settings { reason },
        _ => StoreError::Unavailable { reason },
    }
}

impl Server {
    pub(super) fn new(settings: &PostgresStoreBuilder) -> Result<Self, StoreError> {
        let (config, tls) = address::parse(settings)?;
        let schema = settings.schema.clone();
        let set_up = Hook::async_fn(move |client: &mut ClientWrapper, _| {
            let schema = schema.clone();
            Box::pin(async move {
                let done = client.execute(SET_UP, &[&schema]).await;
                done.map(drop).map_err(HookError::Backend)
            })
        });
        let pool = Pool::builder(Manager::new(config, MakeRustlsConnect::new(tls)))
            .max_size(settings.max_connections)
            .post_create(set_up)
            .build()
            .map_err(|error| wrong(error.to_string()))?;
        Ok(Self {
            pool,
            timeout: settings.timeout,
            runtime: Handle::current(),
        })
    }

    pub(super) async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, StoreError> {
        let late = |_| unavailable(format!("the server did not answer in {:?}", self.timeout));
        tokio::time::timeout(self.timeout, work).await.map_err(late)
    }

    async fn borrow(&self) -> Result<Object, StoreError> {
        let borrowed = self.in_time(self.pool.get()).await?;
        borrowed.map_err(|error| match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
                failure(error)
            }
            other => unavailable(other.to_string()),
        })
    }

    /// A connection that is no longer the pool's. Dropping it ends its locks and its transaction.
    pub(super) async fn connect(&self) -> Result<ClientWrapper, StoreError> {
        self.borrow().await.map(Object::take)
    }

    /// Runs in a task of its own, so that a caller who stops polling keeps no connection.
    pub(super) async fn query(
        &self,
        sql: &'static str,
        values: Vec<Value>,
    ) -> Result<Vec<Row>, StoreError> {
        let server = self.clone();
        let task = self.runtime.spawn(async move {
            let values: Vec<_> = values.iter().map(|value| &**value as _).collect();
            let client = server.borrow().await?;
            let rows = server.query_on(&client, sql, &values).await;
            if rows.is_err() {
                // It may be dead, stuck, or on a server that has become a standby.
                drop(Object::take(client));
            }
            rows
        });
        task.await.map_err(|_| stopped())?
    }

    pub(super) async fn query_on(
        &self,
        client: &ClientWrapper,
        sql: &str,
        values: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<Row>, StoreError> {
        let rows = async {
            client
                .query(&client.prepare_cached(sql).await?, values)
                .await
        };
        self.in_time(rows).await?.map_err(failure)
    }
}
