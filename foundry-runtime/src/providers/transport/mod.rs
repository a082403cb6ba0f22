//! The one HTTP transport under every client: connections, timeouts, the size limit and framing.

mod connect;
mod framing;
mod options;
pub(crate) mod retry;

use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Body, Bytes, Incoming};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::time::timeout;

use self::connect::Connector;
pub(crate) use self::framing::{BoxDecoder, Decoder, Framer};
pub use self::options::HttpOptions;
use crate::chat::{ChatError, ChatErrorKind as Kind};
use crate::providers::failure;

/// The most of an error response that is read.
const ERROR_BYTES: usize = 64 << 10;
/// How long the end of a body may trail its last event. Reading it lets the connection be reused.
const LINGER: Duration = Duration::from_millis(100);

/// Why one request failed.
pub(crate) enum SendError {
    /// No connection could be opened, for this reason.
    Unreachable(String),
    Failed(ChatError),
}

#[derive(Clone)]
pub(crate) struct Transport {
    client: Client<Connector, Full<Bytes>>,
    options: HttpOptions,
}

impl Transport {
    pub(crate) fn new(options: HttpOptions) -> Self {
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_max_idle_per_host(256)
            .build(Connector::new(options.connect_timeout));
        Self { client, options }
    }

    pub(crate) fn options(&self) -> &HttpOptions {
        &self.options
    }

    /// Sends a request once. Redirects are not followed, since they would carry the key elsewhere.
    ///
    /// With `streamed`, the server starts its reply at once, so that silence means a stall.
    pub(crate) fn send<'a, T>(
        &'a self,
        request: hyper::Request<Full<Bytes>>,
        streamed: bool,
        decoder: impl FnOnce() -> BoxDecoder<'a, T>,
    ) -> impl Future<Output = Result<T, SendError>> {
        let response = self.client.request(request);
        async move {
            let response = match streamed {
                true => self
                    .unless_stalled(response)
                    .await
                    .map_err(SendError::Failed)?,
                false => response.await,
            };
            // Boxed, so that a call that waits for its model holds none of this state.
            let reading = match response {
                Ok(response) => Box::pin(self.receive(response, decoder())),
                Err(error) if error.is_connect() => {
                    return Err(SendError::Unreachable(root_cause(&error)));
                }
                Err(error) => return Err(SendError::Failed(broken(&error))),
            };
            reading.await.map_err(SendError::Failed)
        }
    }

    async fn receive<T>(
        &self,
        response: hyper::Response<Incoming>,
        decoder: BoxDecoder<'_, T>,
    ) -> Result<T, ChatError> {
        let (head, mut body) = response.into_parts();
        if !head.status.is_success() {
            let mut text = Vec::new();
            while text.len() < ERROR_BYTES
                && let Ok(Some(bytes)) = self.next_bytes(&mut body).await
            {
                text.extend_from_slice(&bytes);
            }
            if text.trim_ascii().is_empty() {
                text = head
                    .status
                    .canonical_reason()
                    .unwrap_or("no message")
                    .into();
            }
            let error = failure::from_status(head.status.as_u16(), &String::from_utf8_lossy(&text));
            return Err(ChatError {
                retry_after: retry::requested(&head.headers),
                ..error
            });
        }
        drop(head);
        let limit = self.options.max_response_bytes;
        let mut framer = Framer::new(decoder);
        let mut received = 0;
        while let Some(bytes) = self.next_bytes(&mut body).await? {
            received += bytes.len();
            if received > limit {
                let problem = format!("the reply is larger than {limit} bytes");
                return Err(ChatError::new(Kind::Protocol, problem));
            }
            if framer.push(&bytes)? {
                let _ = timeout(LINGER, self.next_bytes(&mut body)).await;
                break;
            }
        }
        framer.finish()
    }

    async fn next_bytes(&self, body: &mut Incoming) -> Result<Option<Bytes>, ChatError> {
        if body.is_end_stream() {
            return Ok(None);
        }
        let frame = poll_fn(|context| Pin::new(&mut *body).poll_frame(context));
        match self.unless_stalled(frame).await? {
            Some(Ok(frame)) => Ok(Some(frame.into_data().unwrap_or_default())),
            Some(Err(error)) => Err(broken(&error)),
            None => Ok(None),
        }
    }

    async fn unless_stalled<F: Future>(&self, future: F) -> Result<F::Output, ChatError> {
        let limit = self.options.idle_timeout;
        timeout(limit, future).await.map_err(|_| {
            ChatError::new(
                Kind::Timeout,
                format!("the server sent nothing for {limit:?}"),
            )
        })
    }
}

fn broken(error: &dyn Error) -> ChatError {
    ChatError::new(
        Kind::Connection,
        format!("the connection broke ({})", root_cause(error)),
    )
}

/// The outer layers of a network error say only that it is one.
fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
