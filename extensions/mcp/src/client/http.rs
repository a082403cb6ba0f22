//! A server over streamable HTTP.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use foundry_runtime::{BoxFuture, ToolContext, ToolError};
use http::{HeaderName, HeaderValue};
use reqwest::{ClientBuilder, Url, redirect};
use rmcp::service::ClientLifecycleMode;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};

use super::failure::{Delivery, Fault};
use super::transport::{Caller, STATEFUL, STATELESS, Session, Transport, handshake};
use super::{McpClient, McpClientBuilder};
use crate::Error;

/// Below the 5 s after which Node and uvicorn hang up, so that no call races with that.
const MAX_IDLE: Duration = Duration::from_secs(3);
const MAX_POSTS_IN_FLIGHT: usize = 256;
const MAX_REDIRECTS: usize = 5;
const MAX_STREAM_RESUMES: usize = 2;

type Headers = Vec<(String, String)>;
type Derive = dyn Fn(ToolContext) -> BoxFuture<'static, Result<Headers, ToolError>> + Send + Sync;

/// The transport of [`McpClient::http`].
pub struct Http {
    url: String,
    headers: Headers,
    derive: Option<Box<Derive>>,
    /// In a lock only so that the settings stay `Sync`, whatever reqwest's builder is.
    reqwest: Mutex<Option<ClientBuilder>>,
}

impl McpClient {
    /// A server at a streamable HTTP endpoint, such as `https://tools.example.com/mcp`.
    pub fn http(url: impl Into<String>) -> McpClientBuilder<Http> {
        McpClientBuilder::new(Http {
            url: url.into(),
            headers: Vec::new(),
            derive: None,
            reqwest: Mutex::default(),
        })
    }
}

impl McpClientBuilder<Http> {
    /// Sends a header with every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.transport.headers.push((name.into(), value.into()));
        self
    }

    /// Sends `Authorization: Bearer …` with every request.
    pub fn bearer_token(self, token: impl AsRef<str>) -> Self {
        self.header("authorization", format!("Bearer {}", token.as_ref()))
    }

    /// Connects through the application's own reqwest, with its proxies and certificates.
    ///
    /// Its redirect policy and its pool's idle timeout are replaced by this client's.
    pub fn reqwest(mut self, builder: ClientBuilder) -> Self {
        self.transport.reqwest = Mutex::new(Some(builder));
        self
    }

    /// Derives headers for each call, so that the caller's identity reaches the server. They
    /// replace fixed headers of the same name. After an error the call is not sent.
    ///
    /// Each distinct set of headers has a session of its own, so callers never share state on the
    /// server. A new set costs a handshake. The first listing has the fixed headers only.
    pub fn headers_from<F, H, N, V>(
        mut self,
        derive: impl Fn(ToolContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<H, ToolError>> + Send + 'static,
        H: IntoIterator<Item = (N, V)>,
        N: Into<String>,
        V: Into<String>,
    {
        self.transport.derive = Some(Box::new(move |context| {
            let deriving = derive(context);
            Box::pin(async {
                let headers = deriving.await?.into_iter();
                Ok(headers.map(|(n, v)| (n.into(), v.into())).collect())
            })
        }));
        self
    }

    /// Connects to the server and lists its tools.
    ///
    /// # Errors
    /// If the URL or a header is invalid, or the server cannot be reached, refuses the
    /// credentials, does not answer in time, or lacks a tool that a setting names.
    pub async fn connect(self) -> Result<McpClient, Error> {
        self.connect_over(Endpoint::new).await
    }
}

struct Endpoint {
    settings: Http,
    origin: String,
    client: reqwest::Client,
}

impl Endpoint {
    fn new(mut settings: Http) -> Result<Self, Error> {
        let url = Url::parse(&settings.url).map_err(|e| Error::InvalidUrl(e.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            let reason = "it must start with http:// or https://";
            return Err(Error::InvalidUrl(reason.to_owned()));
        }
        let origin = url.origin().ascii_serialization();
        let own = settings
            .reqwest
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        let client = client(&url, own.take())
            .map_err(|error| Fault::new(&*error, Delivery::Missed).into_error(&origin))?;
        Ok(Self {
            settings,
            origin,
            client,
        })
    }
}

#[cfg(feature = "client-http")]
fn with_tls(builder: ClientBuilder, url: &Url) -> Result<ClientBuilder, rustls::Error> {
    use rustls::crypto::{CryptoProvider, ring};
    use rustls::{ClientConfig, RootCertStore};
    use rustls_platform_verifier::BuilderVerifierExt;

    let crypto = CryptoProvider::get_default().cloned();
    #[allow(
        deprecated,
        reason = "ring builds far faster than aws-lc, which an application can install"
    )]
    let crypto = crypto.unwrap_or_else(|| Arc::new(ring::default_provider()));
    let tls = ClientConfig::builder_with_provider(crypto).with_safe_default_protocol_versions()?;
    let tls = match url.scheme() {
        "https" => tls.with_platform_verifier()?,
        // Plain HTTP should work on a machine that has no certificates.
        _ => tls.with_root_certificates(RootCertStore::empty()),
    };
    Ok(builder.tls_backend_preconfigured(tls.with_no_client_auth()))
}

fn client(
    url: &Url,
    own: Option<ClientBuilder>,
) -> Result<reqwest::Client, Box<dyn std::error::Error>> {
    let builder = match own {
        Some(builder) => builder,
        None => {
            let builder = reqwest::Client::builder();
            #[cfg(feature = "client-http")]
            let builder = with_tls(builder, url)?;
            if is_loopback(url) {
                builder.no_proxy()
            } else {
                builder
            }
        }
    };
    // Headers hold credentials, which must not follow a redirect to another server.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |attempt| {
        if attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    Ok(builder
        .redirect(redirects)
        .pool_idle_timeout(MAX_IDLE)
        .build()?)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn parse<'a>(
    headers: impl IntoIterator<Item = &'a (String, String)>,
) -> Result<HashMap<HeaderName, HeaderValue>, Error> {
    let parse_one = |(name, value): &(String, String)| {
        let invalid = || Error::InvalidHeader(name.clone());
        let mut value = HeaderValue::try_from(value).map_err(|_| invalid())?;
        value.set_sensitive(true);
        Ok((name.parse().map_err(|_| invalid())?, value))
    };
    headers.into_iter().map(parse_one).collect()
}

impl Transport for Endpoint {
    fn server(&self) -> &str {
        &self.origin
    }

    fn caller<'a>(&'a self, context: &'a ToolContext) -> BoxFuture<'a, Result<Caller, ToolError>> {
        Box::pin(async {
            let Some(derive) = &self.settings.derive else {
                return Ok(Caller::default());
            };
            let headers = derive(context.clone()).await?;
            parse(&headers).map_err(ToolError::internal)?;
            let lowercase = headers.into_iter().map(|(n, v)| (n.to_lowercase(), v));
            Ok(Caller(BTreeMap::from_iter(lowercase).into_iter().collect()))
        })
    }

    fn open<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<Session, Error>> {
        Box::pin(async {
            let mut config = StreamableHttpClientTransportConfig::with_uri(&*self.settings.url)
                .custom_headers(parse(self.settings.headers.iter().chain(&caller.0))?)
                .max_concurrent_requests(MAX_POSTS_IN_FLIGHT);
            // By default a broken stream is resumed for ever, and its call waits for the timeout.
            let mut resumes = ExponentialBackoff::default();
            resumes.max_times = Some(MAX_STREAM_RESUMES);
            config.retry_config = Arc::new(resumes);
            let transport = StreamableHttpClientTransport::with_client(self.client.clone(), config);
            let lifecycle = ClientLifecycleMode::Auto {
                preferred_versions: vec![STATELESS],
                legacy_version: Some(STATEFUL),
            };
            let session = handshake(transport, lifecycle).await;
            session.map_err(|error| Fault::of_handshake(&error).into_error(&self.origin))
        })
    }
}

pub(super) fn fault(error: &StreamableHttpError<reqwest::Error>) -> Fault {
    let delivery = match error {
        StreamableHttpError::Client(error) if error.is_connect() => {
            return Fault::new(error, Delivery::Missed);
        }
        StreamableHttpError::Client(error) if error.status().is_some() => {
            return Fault::unknown(&format!("HTTP {}", error.status().unwrap_or_default()));
        }
        StreamableHttpError::Client(error) => return Fault::new(error, Delivery::Unknown),
        StreamableHttpError::HttpStatus(http) if matches!(http.status, 429 | 503) => {
            Delivery::Deferred
        }
        StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_) => {
            Delivery::Refused
        }
        // Other statuses come only as text, with a body that may quote the credentials.
        StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP ") => {
            let mut fault = Fault::unknown(text.split(':').next().unwrap_or_default());
            if text.starts_with("HTTP 401") || text.starts_with("HTTP 403") {
                fault.delivery = Delivery::Refused;
            }
            return fault;
        }
        _ => Delivery::Unknown,
    };
    Fault::new(error, delivery)
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").finish_non_exhaustive()
    }
}
