use std::sync::Arc;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::server::Host;
use crate::{Caller, Rejection, body};

const MAX_NAME_BYTES: usize = 255;

/// A file that a user sent, for the [`uploads`](crate::ServerBuilder::uploads) hook.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Upload {
    /// Its name on the user's machine: at most 255 bytes, not only dots, and without a slash, a
    /// backslash or a control character. The user chose it, so store the file under your own.
    pub name: String,
    /// What the client says that it is, such as `application/pdf`.
    pub media_type: Option<String>,
    /// The content.
    pub bytes: Bytes,
}

#[derive(Deserialize)]
pub(crate) struct Named {
    name: String,
}

pub(crate) fn is_file_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.contains(|letter: char| letter != '.' && !letter.is_whitespace())
        && !name.contains(|letter: char| letter.is_control() || matches!(letter, '/' | '\\'))
}

fn file_name(query: Result<Query<Named>, QueryRejection>) -> Result<String, Rejection> {
    let name = query.ok().map(|Query(query)| query.name);
    name.filter(|name| is_file_name(name)).ok_or_else(|| {
        Rejection::bad_request("`name` must be a file name of at most 255 bytes, without a folder.")
    })
}

fn no_hook() -> Rejection {
    Rejection::new(StatusCode::NOT_FOUND, "This server takes no files.")
}

/// A size as a file manager shows it, rounded down.
fn plain_size(bytes: usize) -> String {
    let mut units = [("MB", 1 << 20), ("KB", 1 << 10)].into_iter();
    let (unit, scale) = (units.find(|&(_, scale)| bytes >= scale)).unwrap_or(("bytes", 1));
    match (bytes / scale, bytes % scale * 10 / scale) {
        (whole, 0) => format!("{whole} {unit}"),
        (whole, tenths) => format!("{whole}.{tenths} {unit}"),
    }
}

pub(crate) async fn receive(
    State(host): State<Arc<Host>>,
    caller: Caller,
    query: Result<Query<Named>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Rejection> {
    let hook = host.uploads.as_ref().ok_or_else(no_hook)?;
    let (name, limit) = (file_name(query)?, host.limits.upload_bytes);
    let bytes = body::read(body, limit).await.map_err(|refusal| {
        if refusal.status() != StatusCode::PAYLOAD_TOO_LARGE {
            return refusal;
        }
        let message = format!("{name} is over the limit of {}.", plain_size(limit));
        Rejection::new(refusal.status(), message)
    })?;
    let media_type = headers.get(header::CONTENT_TYPE);
    let upload = Upload {
        name,
        media_type: media_type.and_then(|value| Some(value.to_str().ok()?.to_owned())),
        bytes: bytes.into(),
    };
    Ok(Json(json!({ "text": hook(caller, upload).await? })))
}

pub(crate) async fn remove(
    State(host): State<Arc<Host>>,
    caller: Caller,
    query: Result<Query<Named>, QueryRejection>,
) -> Result<StatusCode, Rejection> {
    let hook = host.on_upload_removed.as_ref().ok_or_else(no_hook)?;
    hook(caller, file_name(query)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
