//! The one HTTP transport under every client: timeouts, the size limit and framing, over any sender.

mod builtin;
mod connect;
mod framing;
mod http2;
mod options;
#[cfg(feature = "reqwest")]
mod own_reqwest;
pub(crate) mod retry;
mod sender;

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt as _;
use hyper::body::{Body as _, Bytes};
use tokio::time::timeout;

use self::builtin::Builtin;
pub(crate) use self::framing::{BoxDecoder, Decoder, Framer};
pub use self::options::HttpOptions;
#[cfg(feature = "reqwest")]
pub use self::own_reqwest::{IntoReqwest, Reqwest};
pub(crate) use self::sender::SendError;
use self::sender::{Response, ResponseBody, Sender};
use crate::chat::{ChatError, ChatErrorKind as Kind};
use crate::providers::failure;

/// The most of an error response that is read.
const ERROR_BYTES: usize = 64 << 10;
/// How long the end of a body may trail its last event. Reading it lets the connection be reused.
const LINGER: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Transport {
    sender: Arc<dyn Sender>,
    options: HttpOptions,
}

impl Transport {
    pub(crate) fn new(options: HttpOptions) -> Self {
        let sender = Arc::new(Builtin::new(&options));
        Self { sender, options }
    }

    #[cfg(feature = "reqwest")]
    pub(crate) fn through(reqwest: Reqwest, options: HttpOptions) -> Self {
        let sender = Arc::new(own_reqwest::ReqwestSender {
            reqwest,
            connect_timeout: options.connect_timeout,
        });
        Self { sender, options }
    }

    pub(crate) fn options(&self) -> &HttpOptions {
        &self.options
    }

    /// Sends a request once. Redirects are not followed, since they would carry the key elsewhere.
    ///
    /// With `streamed`, the server starts its reply at once, so that silence means a stall.
    pub(crate) fn send<'a, T>(
        &'a self,
        request: hyper::Request<Bytes>,
        streamed: bool,
        decoder: impl FnOnce() -> BoxDecoder<'a, T>,
    ) -> impl Future<Output = Result<T, SendError>> {
        let response = self.sender.send(request);
        async move {
            let response = match streamed {
                true => self
                    .unless_stalled(response)
                    .await
                    .map_err(SendError::Failed)?,
                false => response.await,
            };
            // Boxed, so that a call that waits for its model holds none of this state.
            let reading = Box::pin(self.receive(response?, decoder()));
            reading.await.map_err(SendError::Failed)
        }
    }

    async fn receive<T>(
        &self,
        response: Response,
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
            text.truncate(ERROR_BYTES);
            if head.status == 400
                && let Some(outcome) = decoder.rejected(&String::from_utf8_lossy(&text))
            {
                return outcome;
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
                should_retry: retry::advised(&head.headers),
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

    async fn next_bytes(&self, body: &mut ResponseBody) -> Result<Option<Bytes>, ChatError> {
        if body.is_end_stream() {
            return Ok(None);
        }
        let frame = self.unless_stalled(body.frame()).await?.transpose()?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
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
