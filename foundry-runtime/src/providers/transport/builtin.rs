//! The default sender: HTTP/2 where the server offers it, and otherwise hyper's pool of HTTP/1.1.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures_util::FutureExt as _;
use http_body_util::{BodyExt as _, Full};
use hyper::Uri;
use hyper::body::Bytes;
use hyper::header::{HOST, HeaderValue};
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
    /// The first server's `Host` header, which hyper would write anew for every request.
    host: OnceLock<(Authority, Option<HeaderValue>)>,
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
            host: OnceLock::new(),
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

    fn host_header(&self, uri: &Uri) -> Option<HeaderValue> {
        let server = uri.authority()?;
        let (known, header) = self.host.get_or_init(|| {
            // hyper knows when to leave out a default port, or a user's name.
            let is_plain =
                !matches!(server.port_u16(), Some(80 | 443)) && !server.as_str().contains('@');
            let header = HeaderValue::from_str(server.as_str()).ok();
            (server.clone(), header.filter(|_| is_plain))
        });
        header.clone().filter(|_| known.as_str() == server.as_str())
    }

    fn send_http1(
        &self,
        mut request: Request,
    ) -> impl Future<Output = Result<Response, SendError>> + use<> {
        if let Some(host) = self.host_header(request.uri()) {
            request.headers_mut().entry(HOST).or_insert(host);
        }
        let response = self.http1.request(request.map(Full::new));
        response.map(|response| match response {
            Ok(response) => {
                Ok(response.map(|body| body.map_err(|error| broken(&error)).boxed_unsync()))
            }
            Err(error) if error.is_connect() => Err(SendError::Unreachable(root_cause(&error))),
            Err(error) => Err(SendError::Failed(broken(&error))),
        })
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
