//! The default sender: HTTP/2 where the server offers it, and otherwise hyper's pool of HTTP/1.1.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use http_body_util::{BodyExt as _, Full};
use hyper::body::Bytes;
use hyper::http::uri::Authority;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::connect::Connector;
use super::http2::{Pool, Sent};
use super::options::HttpOptions;
use super::sender::{Request, Response, SendError, Sender, broken, root_cause};
use crate::future::BoxFuture;

/// HTTP/2 has no place for these, so a user who sets one gets the protocol that has.
const HTTP1_HEADERS: [&str; 7] = [
    "connection",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub(super) struct Builtin {
    connector: Connector,
    http1: Client<Connector, Full<Bytes>>,
    /// `None` when HTTP/2 is switched off.
    http2: Option<Mutex<HashMap<Authority, Arc<Pool>>>>,
}

impl Builtin {
    pub(super) fn new(options: &HttpOptions) -> Self {
        let connector = Connector::new(options.connect_timeout);
        let http1 = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_max_idle_per_host(256)
            .build(connector.clone());
        Self {
            connector,
            http1,
            http2: options.http2.then(Mutex::default),
        }
    }

    /// The pool to try first, unless the request can only go by HTTP/1.1.
    fn http2_pool(&self, request: &Request) -> Option<Arc<Pool>> {
        let (uri, headers) = (request.uri(), request.headers());
        if uri.scheme_str() != Some("https")
            || HTTP1_HEADERS.iter().any(|name| headers.contains_key(*name))
        {
            return None;
        }
        let pools = self.http2.as_ref()?;
        let mut pools = pools.lock().unwrap_or_else(PoisonError::into_inner);
        let pool = pools
            .entry(uri.authority()?.clone())
            .or_insert_with(|| Arc::new(Pool::new(self.connector.clone(), uri.clone())));
        pool.is_offered().then(|| pool.clone())
    }

    fn send_http1(
        &self,
        request: Request,
    ) -> impl Future<Output = Result<Response, SendError>> + use<> {
        let response = self.http1.request(request.map(Full::new));
        async {
            match response.await {
                Ok(response) => {
                    Ok(response.map(|body| body.map_err(|error| broken(&error)).boxed_unsync()))
                }
                Err(error) if error.is_connect() => Err(SendError::Unreachable(root_cause(&error))),
                Err(error) => Err(SendError::Failed(broken(&error))),
            }
        }
    }
}

impl Sender for Builtin {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, SendError>> {
        let Some(pool) = self.http2_pool(&request) else {
            return Box::pin(self.send_http1(request));
        };
        Box::pin(async move {
            match pool.send(&request).await? {
                Sent::Answered(response) => return Ok(response),
                Sent::NeedsHttp1 => {}
            }
            self.send_http1(request).await
        })
    }
}
