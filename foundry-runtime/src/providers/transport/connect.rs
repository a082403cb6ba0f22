//! Opens connections: TCP, a proxy's tunnel, and TLS checked against the system's certificates.

use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::Uri;
use hyper::http::uri::{Authority, Scheme};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::{HttpConnector, proxy::Tunnel};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::net::TcpStream;
use tower_service::Service;

use super::sender::{BoxError, connect_within};

pub(super) type Connection = MaybeHttpsStream<TokioIo<TcpStream>>;

/// Keeps NAT gateways from dropping a connection while a model thinks in silence.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// The protocols that a TLS handshake offers.
#[derive(Clone, Copy)]
pub(super) enum Offer {
    Http1,
    /// With HTTP/1.1 as the second choice.
    Http2,
}

/// A connection that was opened for HTTP/2 and got HTTP/1.1, until someone takes it.
#[derive(Clone)]
pub(super) struct Spare(Arc<Mutex<Option<Connection>>>);

impl Spare {
    pub(super) fn new(connection: Connection) -> Self {
        Self(Arc::new(Mutex::new(Some(connection))))
    }
}

/// As a `Service`, it opens connections for HTTP/1.1.
#[derive(Clone)]
pub(super) struct Connector {
    tcp: HttpConnector,
    proxies: Arc<Matcher>,
    timeout: Duration,
    handed_over: Arc<Mutex<Option<(Authority, Connection)>>>,
}

impl Connector {
    pub(super) fn new(timeout: Duration) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        Self {
            tcp,
            proxies: Arc::new(Matcher::from_env()),
            timeout,
            handed_over: Arc::default(),
        }
    }

    pub(super) fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Makes `spare` the next HTTP/1.1 connection to `uri`, which saves a second handshake.
    pub(super) fn hand_over(&self, uri: &Uri, spare: &Spare) {
        let spare = spare
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        if let Some(pair) = uri.authority().cloned().zip(spare) {
            *self
                .handed_over
                .lock()
                .unwrap_or_else(PoisonError::into_inner) = Some(pair);
        }
    }

    fn take_over(&self, uri: &Uri) -> Option<Connection> {
        let mut slot = self
            .handed_over
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let (_, connection) = slot.take_if(|(server, _)| uri.authority() == Some(server))?;
        Some(connection)
    }

    pub(super) async fn connect(mut self, uri: Uri, offer: Offer) -> Result<Connection, BoxError> {
        if uri.scheme() == Some(&Scheme::HTTP) {
            return Ok(MaybeHttpsStream::Http(self.tcp.call(uri).await?));
        }
        let Some(proxy) = self.proxies.intercept(&uri) else {
            return HttpsConnector::from((self.tcp, tls_config(offer)?))
                .call(uri)
                .await;
        };
        if proxy.uri().scheme() != Some(&Scheme::HTTP) {
            return Err("HTTPS_PROXY must name an http:// proxy".into());
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.tcp);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        HttpsConnector::from((tunnel, tls_config(offer)?))
            .call(uri)
            .await
    }
}

impl Service<Uri> for Connector {
    type Response = Connection;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Connection, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        if let Some(connection) = self.take_over(&uri) {
            return Box::pin(std::future::ready(Ok(connection)));
        }
        let connecting = self.clone().connect(uri, Offer::Http1);
        Box::pin(connect_within(self.timeout, connecting))
    }
}

/// Loaded on first use, so that a local `http://` server needs no certificate store.
fn tls_config(offer: Offer) -> Result<Arc<ClientConfig>, rustls::Error> {
    static CONFIGS: OnceLock<[Arc<ClientConfig>; 2]> = OnceLock::new();
    if let Some(configs) = CONFIGS.get() {
        return Ok(configs[offer as usize].clone());
    }
    // An application that installs a back end, say for post-quantum key exchange, gets that one.
    #[allow(
        deprecated,
        reason = "ring lacks only that, and builds far faster than aws-lc"
    )]
    let crypto = rustls::crypto::CryptoProvider::get_default()
        .cloned()
        .unwrap_or_else(|| Arc::new(rustls::crypto::ring::default_provider()));
    let http1 = ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()?
        .with_platform_verifier()?
        .with_no_client_auth();
    let mut http2 = http1.clone();
    http2.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(CONFIGS.get_or_init(|| [http1, http2].map(Arc::new))[offer as usize].clone())
}
