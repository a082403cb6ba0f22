//! The seam between the transport and whatever puts its requests on the network.

use std::error::Error;
use std::time::Duration;

use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Bytes;

use crate::chat::{ChatError, ChatErrorKind};
use crate::future::BoxFuture;

pub(super) type BoxError = Box<dyn Error + Send + Sync>;
pub(super) type Request = hyper::Request<Bytes>;
pub(super) type Response = hyper::Response<ResponseBody>;
pub(super) type ResponseBody = UnsyncBoxBody<Bytes, ChatError>;

pub(super) trait Sender: Send + Sync {
    /// Gives the response's head. It follows no redirect, which would carry the key elsewhere.
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, SendError>>;
}

/// Why one request failed.
pub(crate) enum SendError {
    /// No connection could be opened, for this reason.
    Unreachable(String),
    Failed(ChatError),
}

pub(super) fn broken(error: &dyn Error) -> ChatError {
    ChatError::new(
        ChatErrorKind::Connection,
        format!("the connection broke ({})", root_cause(error)),
    )
}

/// The outer layers of a network error say only that it is one.
pub(super) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

/// Gives up on a connection that is not open within `limit`.
pub(super) async fn connect_within<T>(
    limit: Duration,
    connecting: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, BoxError> {
    tokio::time::timeout(limit, connecting)
        .await
        .unwrap_or_else(|_| Err(format!("no connection within {limit:?}").into()))
}
