//! One address with its credentials. Calls to it are retried, and their errors say what to check.

use std::time::Duration;

use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, HeaderValue};
use hyper::{HeaderMap, Method, Uri};
use tokio::time::{Instant, sleep, timeout};

use super::failure;
use super::settings::Names;
use super::token::{Lease, TokenCache};
use super::transport::{BoxDecoder, SendError, Transport, retry};
use crate::chat::{ChatError, ChatErrorKind as Kind};

/// Clones share their connections and their token.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) transport: Transport,
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) tokens: Option<TokenCache>,
    pub(crate) names: &'static Names,
}

/// One call to an [`Endpoint`], which may be sent several times.
pub(crate) struct Exchange<'a, T> {
    /// A POST's body, or `None` for a GET.
    pub(crate) body: Option<Bytes>,
    pub(crate) headers: &'a [(&'static str, &'static str)],
    pub(crate) streamed: bool,
    pub(crate) decoder: &'a (dyn Fn() -> BoxDecoder<'a, T> + Sync),
    /// Has the last word on a retry after this wait.
    pub(crate) may_retry: &'a (dyn Fn(Duration) -> bool + Sync),
}

impl Endpoint {
    /// The address without its query, which may hold a key.
    pub(crate) fn address(&self) -> String {
        without_query(&self.uri)
    }

    /// The endpoint's address, on the server that came with the token if one did.
    fn target(&self, lease: Option<&Lease>) -> Uri {
        let moved = lease.and_then(|lease| {
            let mut parts = lease.server.clone()?.into_parts();
            parts.path_and_query = self.uri.path_and_query().cloned();
            Uri::from_parts(parts).ok()
        });
        moved.unwrap_or_else(|| self.uri.clone())
    }

    pub(crate) async fn call<'a, T>(&'a self, exchange: &Exchange<'a, T>) -> Result<T, ChatError> {
        let options = self.transport.options();
        let started = Instant::now();
        let left = || options.total_timeout.saturating_sub(started.elapsed());
        let mut retries = 0;
        loop {
            let error = match timeout(left(), self.send_authorized(exchange)).await {
                Ok(Ok(output)) => return Ok(output),
                Ok(Err(error)) => error,
                Err(_) => {
                    let (address, limit) = (self.address(), options.total_timeout);
                    let message = format!("{address}: no complete reply within {limit:?}");
                    return Err(ChatError::new(Kind::Timeout, message));
                }
            };
            let Some(wait) = retry::delay(options, retries, error.retry_after).filter(|wait| {
                error.is_transient() && *wait < left() && (exchange.may_retry)(*wait)
            }) else {
                return Err(error);
            };
            retries += 1;
            tracing::debug!(retries, ?wait, kind = ?error.kind, error.status, "retrying a call");
            sleep(wait).await;
        }
    }

    /// Sends once, and once more with a new token if the server no longer takes the old one.
    async fn send_authorized<'a, T>(&'a self, exchange: &Exchange<'a, T>) -> Result<T, ChatError> {
        let Some(tokens) = &self.tokens else {
            return self.send(exchange, None).await;
        };
        let mut rejected = None;
        loop {
            let lease = tokens.lease(rejected.as_deref()).await?;
            match self.send(exchange, Some(&lease)).await {
                Err(error) if error.status == Some(401) && rejected.is_none() => {}
                outcome => return outcome,
            }
            rejected = Some(lease);
        }
    }

    async fn send<'a, T>(
        &'a self,
        exchange: &Exchange<'a, T>,
        lease: Option<&Lease>,
    ) -> Result<T, ChatError> {
        let sending = self.transport.send(
            self.request(exchange, lease),
            exchange.streamed,
            exchange.decoder,
        );
        sending.await.map_err(|error| self.explain(error, lease))
    }

    fn request<T>(
        &self,
        exchange: &Exchange<'_, T>,
        lease: Option<&Lease>,
    ) -> hyper::Request<Bytes> {
        let mut request = hyper::Request::new(exchange.body.clone().unwrap_or_default());
        *request.method_mut() = if exchange.body.is_some() {
            Method::POST
        } else {
            Method::GET
        };
        *request.uri_mut() = self.target(lease);
        let headers = request.headers_mut();
        headers.clone_from(&self.headers);
        headers.extend(lease.map(|lease| (AUTHORIZATION, lease.authorization.clone())));
        for (name, value) in exchange.headers {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        request
    }

    fn explain(&self, error: SendError, lease: Option<&Lease>) -> ChatError {
        let Names {
            url, key, model, ..
        } = self.names;
        let address = without_query(&self.target(lease));
        let mut error = match error {
            SendError::Failed(error) => error,
            SendError::Unreachable(cause) => {
                let advice = format!("check that the server is up, or set {url} to its address");
                let message = format!("cannot reach {address} ({cause}): {advice}");
                return ChatError::new(Kind::Connection, message);
            }
        };
        let secrets = self
            .headers
            .values()
            .chain(lease.map(|lease| &lease.authorization))
            .filter(|value| value.is_sensitive());
        // The credential is the last word of `Bearer …`.
        let secrets = secrets.filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let quote = failure::quote(&error.message, secrets.chain(self.uri.query()));
        let advice = match (error.kind, error.status) {
            (Kind::Auth, _) => format!(" (check {key})"),
            (_, Some(404)) => format!(" (check {url} and {model})"),
            (_, Some(300..400 | 405)) => format!(" (check {url})"),
            _ => String::new(),
        };
        error.message = match error.status {
            Some(status) => format!("{address} answered {status}: {quote}{advice}"),
            None => format!("{address}: {quote}{advice}"),
        };
        error
    }
}

fn without_query(uri: &Uri) -> String {
    let mut address = uri.to_string();
    address.truncate(address.find('?').unwrap_or(address.len()));
    address
}
