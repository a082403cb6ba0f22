//! The routes that list, read and remove a caller's conversations.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use foundry_runtime::Session;
use foundry_runtime::store::{SessionInfo, SessionKey};
use serde_json::{Value, json};

use crate::agui::Thread;
use crate::server::Host;
use crate::{Caller, Rejection};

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

pub(crate) async fn list(
    State(host): State<Arc<Host>>,
    caller: Caller,
) -> Result<Json<Value>, Rejection> {
    let listed = host.sessions.list(caller.owner()).await;
    let listed = listed.map_err(|error| host.reject(&error, &caller, None))?;
    let line = |session: SessionInfo| {
        let since_epoch = session.updated_at.duration_since(UNIX_EPOCH);
        json!({ "id": session.id, "updatedAt": since_epoch.unwrap_or_default().as_millis() })
    };
    let threads: Vec<_> = listed.into_iter().map(line).collect();
    Ok(Json(json!({ "threads": threads })))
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
    let body = format!(r#"{{"messages":[{messages}],{fields}"#);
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
    let deleted = session.delete().await;
    deleted.map_err(|error| host.reject(&error, &caller, Some(&id)))?;
    Ok(StatusCode::NO_CONTENT)
}
