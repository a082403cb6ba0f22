//! Creates and migrates the tables, however many processes do so at once.

use foundry_runtime::store::StoreError;
use tokio_postgres::{Client, Error};

use super::address::wrong;
use super::server::{Server, failure};
use crate::sql::pending_migrations;

/// The schema's migrations, of which the first makes version 1. Append to them, and never edit one.
const MIGRATIONS: &[&str] = &[include_str!("migration-1.sql")];

/// Locks with two numbers cannot collide with the sessions' locks, which have one. The first number
/// spells `FDRY`.
const BEGIN: &str = "BEGIN; SELECT pg_advisory_xact_lock(1178882649, 0)";

// These read the catalogue's tables, because its caches can lag behind another process's commit.
const HAS_SCHEMA: &str = "SELECT FROM pg_namespace WHERE nspname = $1";
const HAS_TABLES: &str = "
    SELECT FROM pg_tables
    WHERE tablename = 'foundry_migrations' AND schemaname = ANY (current_schemas(false))";

const MAX_NAME_BYTES: usize = 63;

/// Returns a number that tells these tables from those in another schema.
pub(super) async fn migrate(server: &Server, schema: Option<&str>) -> Result<u32, StoreError> {
    if schema.is_some_and(|name| !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains('\0'))
    {
        return Err(wrong("a schema's name must be 1 to 63 bytes, without NUL"));
    }
    let client = server.connect().await?;
    let migrated = async {
        check_encoding(&client).await?;
        // A role that may not create anything can use tables that are up to date.
        if !pending(&client).await?.is_empty() {
            create_schema(&client, schema).await.map_err(failure)?;
            client.batch_execute(BEGIN).await.map_err(failure)?;
            // Asked again, because another process may have been first.
            let migrations = pending(&client).await?;
            apply(&client, &migrations).await.map_err(failure)?;
        }
        let oid = "SELECT 'foundry_sessions'::regclass::oid";
        let row = client.query_one(oid, &[]).await;
        row.and_then(|row| row.try_get(0)).map_err(failure)
    };
    server.in_time(migrated).await?
}

async fn check_encoding(client: &Client) -> Result<(), StoreError> {
    let row = client.query_one("SHOW server_encoding", &[]).await;
    let encoding: String = row.and_then(|row| row.try_get(0)).map_err(failure)?;
    match encoding.as_str() {
        "UTF8" | "SQL_ASCII" => Ok(()),
        _ => Err(wrong(format!(
            "the database's encoding is {encoding}, which cannot hold all text; use UTF8"
        ))),
    }
}

async fn pending(client: &Client) -> Result<Vec<(u32, &'static str)>, StoreError> {
    let version = async {
        if client.query(HAS_TABLES, &[]).await?.is_empty() {
            return Ok(0);
        }
        let latest = "SELECT coalesce(max(version), 0) FROM foundry_migrations";
        client.query_one(latest, &[]).await?.try_get::<_, i32>(0)
    };
    let version = version.await.map_err(failure)?.cast_unsigned();
    pending_migrations(MIGRATIONS, version).map(Vec::from_iter)
}

/// In a transaction of its own, so that the next one finds the schema on its search path.
async fn create_schema(client: &Client, schema: Option<&str>) -> Result<(), Error> {
    let Some(name) = schema else { return Ok(()) };
    client.batch_execute(BEGIN).await?;
    if client.query(HAS_SCHEMA, &[&name]).await?.is_empty() {
        let create = format!("CREATE SCHEMA \"{}\"", name.replace('"', "\"\""));
        client.batch_execute(&create).await?;
    }
    client.batch_execute("COMMIT").await
}

async fn apply(client: &Client, migrations: &[(u32, &str)]) -> Result<(), Error> {
    for (version, sql) in migrations {
        let record = "INSERT INTO foundry_migrations (version) VALUES ($1)";
        client.batch_execute(sql).await?;
        client.execute(record, &[&version.cast_signed()]).await?;
    }
    client.batch_execute("COMMIT").await
}
