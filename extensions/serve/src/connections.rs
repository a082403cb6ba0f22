//! The accept loop. `axum::serve` has no timeout for headers, and waits for ever at shutdown for a
//! client that has stopped reading.

use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::Request;
use axum::serve::Listener;
use foundry_runtime::CancellationToken;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// Dropping it cuts every connection.
#[derive(Default)]
pub(crate) struct Connections {
    tasks: JoinSet<()>,
    closing: CancellationToken,
}

impl Connections {
    pub(crate) async fn accept_until(
        mut listener: TcpListener,
        router: &Router,
        stop: impl Future,
    ) -> Self {
        let (mut connections, mut stop) = (Self::default(), pin!(stop));
        loop {
            // Unlike the listener's own `accept`, this waits out a shortage of descriptors.
            let (stream, peer) = tokio::select! {
                accepted = Listener::accept(&mut listener) => accepted,
                Some(_) = connections.tasks.join_next() => continue,
                _ = &mut stop => return connections,
            };
            // Events are small, and each should leave at once. They also arrive without this.
            let _ = stream.set_nodelay(true);
            let router = TowerToHyperService::new(router.clone());
            let service = service_fn(move |mut request: Request<Incoming>| {
                request.extensions_mut().insert(ConnectInfo(peer));
                router.call(request)
            });
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .serve_connection(TokioIo::new(stream), service)
                .with_upgrades();
            let closing = connections.closing.clone();
            connections.tasks.spawn(async move {
                let mut connection = pin!(connection);
                if (closing.run_until_cancelled(&mut connection).await).is_none() {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            });
        }
    }

    /// Lets each connection finish its response within `patience`.
    pub(crate) async fn close(mut self, patience: Duration) {
        self.closing.cancel();
        let closed = async { while self.tasks.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(patience, closed).await;
    }
}

#[cfg(unix)]
pub(crate) fn stop_signal() -> io::Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(crate) fn stop_signal() -> io::Result<impl Future> {
    Ok(tokio::signal::ctrl_c())
}
