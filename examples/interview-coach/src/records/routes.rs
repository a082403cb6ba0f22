//! Lets users read their records: laid out for the page, and as JSON to take away.

use std::collections::HashSet;

use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use foundry_runtime::{Sessions, ToolError};
use foundry_serve::{Caller, Rejection};
use serde::Deserialize;

use super::record::{Listing, Record};
use super::{report, store};
use crate::database::Database;
use crate::error::internal;

pub(crate) const REPORT_PATH: &str = "/record";

/// The same for a record that is someone else's, so that ids tell nothing.
const NOT_FOUND: &str = "The candidate has no interview with that id.";

#[derive(Clone)]
struct Data {
    database: Database,
    sessions: Sessions,
}

#[derive(Deserialize)]
struct OnView {
    thread: String,
}

pub(crate) fn routes(database: Database, sessions: Sessions) -> Router {
    Router::new()
        .route("/interviews", get(list))
        .route("/interviews/{id}", get(read))
        .route(REPORT_PATH, get(lay_out))
        .with_state(Data { database, sessions })
}

async fn all(data: &Data, caller: Caller) -> Result<Vec<(String, Record)>, Rejection> {
    let records = (data.database).transact(move |database| store::all(database, caller.owner()));
    records.await.map_err(internal)
}

async fn list(State(data): State<Data>, caller: Caller) -> Result<Json<Listing>, Rejection> {
    Ok(Json(Listing::new(all(&data, caller).await?, None)))
}

async fn read(
    State(data): State<Data>,
    caller: Caller,
    Path(id): Path<i64>,
) -> Result<Json<Record>, Rejection> {
    let found =
        (data.database).transact(move |database| store::by_id(database, caller.owner(), id));
    let found = found.await.map_err(internal)?.map(Json);
    found.ok_or_else(|| Rejection::new(StatusCode::NOT_FOUND, NOT_FOUND))
}

async fn lay_out(
    State(data): State<Data>,
    caller: Caller,
    Query(OnView { thread }): Query<OnView>,
) -> Result<impl IntoResponse, Rejection> {
    let conversations = data.sessions.list(caller.owner()).await;
    let conversations = conversations.map_err(|error| internal(ToolError::internal(error)))?;
    let conversations: HashSet<_> = conversations.into_iter().map(|listed| listed.id).collect();
    let (mut current, mut orphans) = (None, Vec::new());
    for (conversation, record) in all(&data, caller).await? {
        if conversation == thread {
            current = Some(record);
        } else if !conversations.contains(&conversation) {
            orphans.push(record);
        }
    }
    let headers = [(header::CONTENT_TYPE, "text/markdown; charset=utf-8")];
    Ok((headers, report::report(current.as_ref(), &orphans)))
}
