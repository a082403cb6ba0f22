//! Reads a request's body within a size and a time.

use std::time::Duration;

use axum::body::{Body, HttpBody as _};
use axum::http::StatusCode;
use futures_util::StreamExt as _;

use crate::Rejection;

const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) async fn read(body: Body, limit: usize) -> Result<Vec<u8>, Rejection> {
    let too_large = || {
        let message = format!("The request is over the limit of {limit} bytes.");
        Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let reading = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Rejection::bad_request("The request was cut short."))?;
            if chunk.len() > limit - bytes.len() {
                return Err(too_large());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    };
    let too_slow = |_| Rejection::new(StatusCode::REQUEST_TIMEOUT, "The request took too long.");
    tokio::time::timeout(PATIENCE, reading)
        .await
        .map_err(too_slow)?
}
