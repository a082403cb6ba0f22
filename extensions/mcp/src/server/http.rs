//! The server as an axum router.

use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use foundry_runtime::BoxFuture;
use http::request::Parts;
use http::{HeaderMap, StatusCode, header};
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::McpServer;
use super::handler::{ContextValue, Handler};
use crate::Error;

const PATH: &str = "/mcp";
const MAX_BODY_BYTES: usize = 4 << 20;

type Authenticate = dyn Fn(HeaderMap) -> BoxFuture<'static, Option<ContextValue>> + Send + Sync;
type Service = StreamableHttpService<Arc<Handler>, NeverSessionManager>;

/// An [`McpServer`] over streamable HTTP, at `/mcp`. [`McpServer::http`] makes one.
///
/// It keeps no sessions, so any replica can answer any request. Until told otherwise it answers
/// only to loopback host names, and refuses every request that a web page makes.
#[must_use]
pub struct HttpServer {
    server: McpServer,
    config: StreamableHttpServerConfig,
    authenticate: Option<Arc<Authenticate>>,
}

impl McpServer {
    /// Prepares to serve over streamable HTTP.
    pub fn http(self) -> HttpServer {
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_BODY_BYTES)
            .enforce_origin_validation();
        HttpServer {
            server: self,
            config,
            authenticate: None,
        }
    }
}

impl HttpServer {
    /// Names the caller of every request, listings included. `None` is answered with 401. Tools
    /// read the value with [`ToolContext::get`](foundry_runtime::ToolContext::get).
    pub fn authenticate<T, F>(
        mut self,
        hook: impl Fn(HeaderMap) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Option<T>> + Send + 'static,
    {
        self.authenticate = Some(Arc::new(move |headers| {
            let caller = hook(headers);
            Box::pin(async { caller.await.map(ContextValue::new) })
        }));
        self
    }

    /// Also answers to this `Host`, such as `tools.example.com` or `tools.example.com:8443`.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.config.allowed_hosts.push(host.into());
        self
    }

    /// Accepts requests with this `Origin`, such as `https://app.example.com:443`. CORS headers
    /// are the application's to add.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.config.allowed_origins.push(origin.into());
        self
    }

    /// The largest request: 4 MiB unless set. A larger one is answered with 413.
    pub fn max_body_bytes(mut self, bytes: usize) -> Self {
        self.config.max_request_body_bytes = bytes;
        self
    }

    /// The endpoint, to merge into or nest in an application's router.
    pub fn into_router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let handler = self.server.0;
        let service = Service::new(move || Ok(handler.clone()), Arc::default(), self.config);
        let authenticate = self.authenticate;
        let answer = move |request| answer(service.clone(), authenticate.clone(), request);
        Router::new().route(PATH, axum::routing::any(answer))
    }

    /// Serves until `shutdown` resolves and the calls in flight have been answered.
    ///
    /// # Errors
    /// If the listener fails.
    pub async fn serve(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()> + Send + 'static,
    ) -> Result<(), Error> {
        let serving = axum::serve(listener, self.into_router::<()>());
        serving
            .with_graceful_shutdown(shutdown)
            .await
            .map_err(Error::Serve)
    }
}

async fn answer(
    service: Service,
    authenticate: Option<Arc<Authenticate>>,
    mut request: Request,
) -> Response {
    if let Some(authenticate) = authenticate {
        let Some(caller) = authenticate(request.headers().clone()).await else {
            let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
            return (StatusCode::UNAUTHORIZED, challenge).into_response();
        };
        request.extensions_mut().insert(caller);
    }
    service.handle(request).await.into_response()
}

/// Whom the hook named for this request.
pub(super) fn caller(request: &RequestContext<RoleServer>) -> Option<&ContextValue> {
    request.extensions.get::<Parts>()?.extensions.get()
}

impl fmt::Debug for HttpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpServer")
            .field("server", &self.server)
            .field("allowed_hosts", &self.config.allowed_hosts)
            .finish_non_exhaustive()
    }
}
