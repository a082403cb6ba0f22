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

pub(crate) async fn receive(
    State(host): State<Arc<Host>>,
    caller: Caller,
    query: Result<Query<Named>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Rejection> {
    let no_hook = || Rejection::new(StatusCode::NOT_FOUND, "This server takes no files.");
    let hook = host.uploads.as_ref().ok_or_else(no_hook)?;
    let name = query.ok().map(|Query(query)| query.name);
    let name = name.filter(|name| is_file_name(name)).ok_or_else(|| {
        Rejection::bad_request("`name` must be a file name of at most 255 bytes, without a folder.")
    })?;
    let media_type = headers.get(header::CONTENT_TYPE);
    let upload = Upload {
        name,
        media_type: media_type.and_then(|value| Some(value.to_str().ok()?.to_owned())),
        bytes: body::read(body, host.limits.upload_bytes).await?.into(),
    };
    Ok(Json(json!({ "text": hook(caller, upload).await? })))
}
