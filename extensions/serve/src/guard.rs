//! Keeps other sites out: `Host` against DNS rebinding, and `Origin` against forged requests.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::{Error, Rejection};

#[derive(Debug)]
pub(crate) struct Guard {
    hosts: Vec<String>,
    origins: Vec<Origin>,
}

#[derive(Debug, PartialEq)]
struct Origin {
    secure: bool,
    host: String,
    port: u16,
}

/// A lower-case host and its port, and nothing else.
fn split_authority(text: &str) -> Option<(String, Option<u16>)> {
    let authority: Authority = text.parse().ok()?;
    let port = match text.strip_prefix(authority.host())? {
        "" => None,
        rest => Some(rest.strip_prefix(':')?.parse().ok()?),
    };
    let is_plain = !authority.host().is_empty() && !text.contains(['*', '@']);
    is_plain.then(|| (authority.host().to_ascii_lowercase(), port))
}

impl Origin {
    fn parse(text: &str) -> Option<Self> {
        match text.split_once("://")? {
            ("http", authority) => Self::new(false, authority),
            ("https", authority) => Self::new(true, authority),
            _ => None,
        }
    }

    fn new(secure: bool, authority: &str) -> Option<Self> {
        let (host, port) = split_authority(authority)?;
        let port = port.unwrap_or(if secure { 443 } else { 80 });
        Some(Self { secure, host, port })
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

impl Guard {
    pub(crate) fn new(hosts: Vec<String>, origins: Vec<String>) -> Result<Self, Error> {
        let host = |text: String| match split_authority(&text) {
            Some((host, None)) => Ok(host),
            _ => Err(Error::InvalidHost(text)),
        };
        let origin = |text: String| {
            Origin::parse(text.trim_end_matches('/')).ok_or(Error::InvalidOrigin(text))
        };
        Ok(Self {
            hosts: hosts.into_iter().map(host).collect::<Result<_, _>>()?,
            origins: origins.into_iter().map(origin).collect::<Result<_, _>>()?,
        })
    }

    /// A host by which other machines would reach the server.
    pub(crate) fn public_host(&self) -> Option<&String> {
        self.hosts.iter().find(|host| !is_loopback(host))
    }

    /// Returns the request's origin if that is another site's, and allowed.
    fn admit(&self, request: &Request) -> Result<Option<HeaderValue>, Rejection> {
        let forbidden = |message| Rejection::new(StatusCode::FORBIDDEN, message);
        let headers = request.headers();
        // HTTP/2 has the host in the URI.
        let authority = match request.uri().authority() {
            Some(authority) => authority.as_str(),
            None => (headers.get(header::HOST))
                .and_then(|host| host.to_str().ok())
                .unwrap_or_default(),
        };
        let is_known = |(host, _)| self.hosts.contains(&host) || is_loopback(&host);
        if !split_authority(authority).is_some_and(is_known) {
            return Err(forbidden(
                "The request's Host is not one that this server answers to. See `allow_host`.",
            ));
        }
        let Some(value) = headers.get(header::ORIGIN) else {
            return Ok(None);
        };
        match value.to_str().ok().and_then(Origin::parse) {
            Some(origin) if self.origins.contains(&origin) => Ok(Some(value.clone())),
            // A proxy may have ended TLS, so the server's own scheme is unknown.
            Some(origin) if Origin::new(origin.secure, authority).as_ref() == Some(&origin) => {
                Ok(None)
            }
            _ => Err(forbidden(
                "The request's Origin may not use this server. See `allow_origin`.",
            )),
        }
    }
}

pub(crate) async fn check(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut response, foreign) = match guard.admit(&request) {
        Err(rejection) => (rejection.into_response(), None),
        // A preflight carries no credentials, so it is answered before authentication.
        Ok(Some(origin)) if request.method() == Method::OPTIONS => {
            (preflight(request.headers()), Some(origin))
        }
        Ok(foreign) => (next.run(request).await, foreign),
    };
    let (headers, fixed) = (response.headers_mut(), HeaderValue::from_static);
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, fixed("nosniff"));
    headers
        .entry(header::CACHE_CONTROL)
        .or_insert(fixed("no-store"));
    headers.append(header::VARY, fixed("origin"));
    if let Some(origin) = foreign {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, fixed("true"));
    }
    response
}

fn preflight(asked: &HeaderMap) -> Response {
    let mut granted = HeaderMap::new();
    granted.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from(600));
    if let Some(method) = asked.get(header::ACCESS_CONTROL_REQUEST_METHOD) {
        granted.insert(header::ACCESS_CONTROL_ALLOW_METHODS, method.clone());
    }
    if let Some(names) = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        granted.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    (StatusCode::NO_CONTENT, granted).into_response()
}
