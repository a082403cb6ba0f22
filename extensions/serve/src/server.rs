use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use foundry_runtime::{CancellationToken, Runner, Sessions};
use tokio::net::TcpListener;

use crate::admission::Admission;
use crate::agui::Thread;
use crate::builder::{AuthenticateHook, FailureHook, Limits, RemovalHook, UploadHook};
use crate::cache::Cache;
use crate::connections::{self, Connections};
use crate::disclosure::Disclosure;
use crate::guard::{self, Guard};
use crate::titles::Titles;
use crate::{Error, Page, ServerBuilder, agui, caller, threads, upload};

/// How long a cancelled run gets to record its end, and then its client to read that.
const LAST_WORDS: Duration = Duration::from_secs(3);

/// What the handlers share.
pub(crate) struct Host {
    pub(crate) runner: Runner,
    pub(crate) sessions: Sessions,
    pub(crate) authenticate: Option<AuthenticateHook>,
    pub(crate) uploads: Option<UploadHook>,
    pub(crate) on_upload_removed: Option<RemovalHook>,
    pub(crate) on_failure: Option<FailureHook>,
    pub(crate) disclosure: Disclosure,
    pub(crate) has_untrusted_input: bool,
    pub(crate) limits: Limits,
    pub(crate) admission: Admission,
    pub(crate) threads: Cache<Thread>,
    pub(crate) titles: Titles,
    pub(crate) stop_runs: CancellationToken,
}

/// An agent or workflow behind an AG-UI endpoint. Clones are the same server.
#[derive(Clone)]
pub struct Server {
    host: Arc<Host>,
    router: Router,
}

impl Server {
    /// Starts setting up a server for an agent or a workflow.
    pub fn builder(runner: impl Into<Runner>) -> ServerBuilder {
        ServerBuilder::new(runner.into())
    }

    pub(crate) fn new(host: Arc<Host>, guard: Guard, page: Option<Page>, routes: Router) -> Self {
        let mut own = Router::new()
            .route("/agent", post(agui::run))
            .route("/threads", get(threads::list))
            .route("/threads/{id}", get(threads::read).delete(threads::delete));
        if host.uploads.is_some() {
            own = own.route("/uploads", post(upload::receive));
        }
        if host.on_upload_removed.is_some() {
            own = own.route("/uploads", axum::routing::delete(upload::remove));
        }
        if let Some(page) = &page {
            own = own.merge(page.settings_route(&host));
        }
        let private = (own.with_state(Arc::clone(&host)).merge(routes))
            .layer(DefaultBodyLimit::max(host.limits.body_bytes))
            .layer(from_fn_with_state(Arc::clone(&host), caller::authenticate));
        let public = page.map(|_| Page::file_routes()).unwrap_or_default();
        let router =
            (public.merge(private)).layer(from_fn_with_state(Arc::new(guard), guard::check));
        Self { host, router }
    }

    /// The routes with all their checks, to nest in an axum application. Call
    /// [`shutdown`](Self::shutdown) when that stops.
    pub fn router(&self) -> Router {
        self.router.clone()
    }

    /// Serves on `127.0.0.1` until Ctrl-C or `SIGTERM`, and then shuts down.
    ///
    /// # Errors
    /// If the port cannot be listened on.
    pub async fn serve_local(self, port: u16) -> Result<(), Error> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let listener = TcpListener::bind(address).await;
        let listener = listener.map_err(|source| Error::Bind { address, source })?;
        self.serve(listener, connections::stop_signal()?).await
    }

    /// Serves HTTP/1.1 on `listener` until `stop` is ready, and then [shuts down](Self::shutdown).
    /// Each request has its peer's address as a `ConnectInfo<SocketAddr>`.
    ///
    /// # Errors
    /// If the listener is not on loopback and there is no
    /// [`authenticate`](ServerBuilder::authenticate) hook.
    pub async fn serve(self, listener: TcpListener, stop: impl Future) -> Result<(), Error> {
        let address = listener.local_addr()?;
        check_reach(address, self.host.authenticate.is_some())?;
        tracing::info!(runner = self.host.runner.name(), %address, "serving");
        let connections = Connections::accept_until(listener, &self.router, stop).await;
        let grace = self.host.limits.shutdown_grace;
        let closed = connections.close(grace.saturating_add(2 * LAST_WORDS));
        tokio::join!(self.shutdown(), closed);
        Ok(())
    }

    /// Refuses new runs, waits out the [grace period](ServerBuilder::shutdown_grace) for those that
    /// are going, and cancels the rest. A cancelled run can be continued from its store.
    pub async fn shutdown(&self) {
        let host = &self.host;
        host.admission.close();
        host.admission.drain(host.limits.shutdown_grace).await;
        host.stop_runs.cancel();
        host.admission.drain(LAST_WORDS).await;
    }
}

fn check_reach(address: SocketAddr, authenticates: bool) -> Result<(), Error> {
    if authenticates || address.ip().is_loopback() {
        return Ok(());
    }
    Err(Error::NeedsAuthentication(address.to_string()))
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("runner", &self.host.runner.name())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_loopback_is_served_without_authentication() {
        for (address, is_open) in [
            ("127.0.0.1:1", true),
            ("[::1]:1", true),
            ("0.0.0.0:1", false),
            ("[::]:1", false),
        ] {
            let check = |authenticates| super::check_reach(address.parse().unwrap(), authenticates);
            assert_eq!(check(false).is_ok(), is_open, "{address}");
            assert!(check(true).is_ok());
        }
    }
}
