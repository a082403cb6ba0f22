//! The routes that list, read and remove a caller's conversations.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use foundry_runtime::Session;
use foundry_runtime::store::{SessionInfo, SessionKey};
use futures_util::{StreamExt as _, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agui::Thread;
use crate::server::Host;
use crate::{Caller, Rejection};

const TITLES_AT_ONCE: usize = 8;

impl Host {
    pub(crate) fn open(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<(SessionKey, Session), Rejection> {
        let key = SessionKey::new(caller.owner(), id).ok();
        key.zip(self.sessions.open(caller.owner(), id).ok())
            .ok_or_else(|| {
                let message = "A thread's id must be 1 to 256 bytes, without control characters.";
                Rejection::bad_request(message)
            })
    }
}

/// With either of these, threads come with their titles.
#[derive(Deserialize)]
pub(crate) struct Wanted {
    limit: Option<usize>,
    /// Words that a title must all have, in any letter case.
    search: Option<String>,
}

pub(crate) async fn list(
    State(host): State<Arc<Host>>,
    caller: Caller,
    wanted: Result<Query<Wanted>, QueryRejection>,
) -> Result<Json<Value>, Rejection> {
    let Query(Wanted { limit, search }) =
        wanted.map_err(|rejection| Rejection::bad_request(rejection.body_text()))?;
    let listed = host.sessions.list(caller.owner()).await;
    let listed = listed.map_err(|error| host.reject(&error, &caller, None))?;
    let line = |session: &SessionInfo| {
        let since_epoch = session.updated_at.duration_since(UNIX_EPOCH);
        json!({ "id": session.id, "updatedAt": since_epoch.unwrap_or_default().as_millis() })
    };
    if limit.is_none() && search.is_none() {
        return Ok(Json(
            json!({ "threads": Vec::from_iter(listed.iter().map(line)) }),
        ));
    }
    let search = search.unwrap_or_default().to_lowercase();
    let (host, caller) = (&host, &caller);
    let with_title = move |session: SessionInfo| async move {
        let title = host.title(caller.owner(), &session).await;
        (session, title)
    };
    let mut titled = stream::iter(listed)
        .map(with_title)
        .buffered(TITLES_AT_ONCE);
    let (mut threads, mut more) = (Vec::new(), false);
    while !more && let Some((session, title)) = titled.next().await {
        let title = match title {
            Ok(title) => title,
            Err(error) if error.kind().is_transient() => Err(host.reject(&error, caller, None))?,
            // One damaged thread must not hide the others, and can still be found and deleted.
            Err(error) => host
                .report(&error, caller, Some(&session.id))
                .message
                .into(),
        };
        let lower = title.to_lowercase();
        if search.split_whitespace().all(|word| lower.contains(word)) {
            more = Some(threads.len()) == limit;
            let mut line = line(&session);
            line["title"] = title.into();
            threads.extend((!more).then_some(line));
        }
    }
    Ok(Json(json!({ "threads": threads, "more": more })))
}

pub(crate) async fn read(
    State(host): State<Arc<Host>>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, Rejection> {
    let (key, session) = host.open(&caller, &id)?;
    let running = host.admission.is_running(&key).await;
    let mut thread = Thread::take(&host, key, &session);
    let read = thread.refresh(&host).await;
    read.map_err(|error| host.reject(&error, &caller, Some(&id)))?;
    let fields = json!({
        "id": id,
        "running": running,
        "run": thread.summary(&host),
        "mark": thread.transcript.mark(),
        "interrupts": thread.interrupts,
    });
    // The messages are JSON already, and go in front of the object's other fields.
    let (messages, fields) = (thread.transcript.messages(), &fields.to_string()[1..]);
    let turns = thread.turns();
    let body = format!(r#"{{"messages":[{messages}],"turns":{turns},{fields}"#);
    thread.put_back(&host);
    Ok(([(header::CONTENT_TYPE, "application/json")], body))
}

pub(crate) async fn delete(
    State(host): State<Arc<Host>>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode, Rejection> {
    let (key, session) = host.open(&caller, &id)?;
    let _permit = host.admission.admit(key.clone()).await?;
    drop(host.threads.take(&key));
    host.titles.forget(&key);
    let deleted = session.delete().await;
    deleted.map_err(|error| host.reject(&error, &caller, Some(&id)))?;
    Ok(StatusCode::NO_CONTENT)
}
