//! Short-lived bearer tokens, refreshed once however many calls are waiting.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use hyper::Uri;
use hyper::header::HeaderValue;
use tokio::sync::Mutex;

use super::settings::secret_header;
use crate::chat::{ChatError, ChatErrorKind as Kind};
use crate::future::BoxFuture;

/// A token this close to its expiry might lapse on the way.
const MARGIN: Duration = Duration::from_secs(60);

/// A bearer token and the time it expires.
#[derive(Clone)]
pub struct AccessToken {
    secret: String,
    expires_at: SystemTime,
    /// The server to use the token with, if its issuer names one.
    pub(crate) server: Option<Uri>,
}

impl AccessToken {
    /// A token that is valid until `expires_at`.
    pub fn new(secret: impl Into<String>, expires_at: SystemTime) -> Self {
        Self {
            secret: secret.into(),
            expires_at,
            server: None,
        }
    }
}

impl fmt::Debug for AccessToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessToken")
            .field("expires_at", &self.expires_at)
            .finish_non_exhaustive()
    }
}

pub(crate) type TokenSource =
    Arc<dyn Fn() -> BoxFuture<'static, Result<AccessToken, ChatError>> + Send + Sync>;

/// Clones share their token.
#[derive(Clone)]
pub(crate) struct TokenCache(Arc<Shared>);

struct Shared {
    source: TokenSource,
    /// The outcome of the last refresh.
    latest: Mutex<Option<Result<Arc<Lease>, ChatError>>>,
    refreshes: AtomicU64,
}

/// An `Authorization` value, and which refresh it came from.
pub(crate) struct Lease {
    pub(crate) authorization: HeaderValue,
    pub(crate) server: Option<Uri>,
    expires_at: SystemTime,
    refresh: u64,
}

impl TokenCache {
    pub(crate) fn new(source: TokenSource) -> Self {
        Self(Arc::new(Shared {
            source,
            latest: Mutex::new(None),
            refreshes: AtomicU64::new(0),
        }))
    }

    /// A token that is still good, and newer than the one that the server `rejected`.
    pub(crate) async fn lease(&self, rejected: Option<&Lease>) -> Result<Arc<Lease>, ChatError> {
        let on_arrival = self.0.refreshes.load(Ordering::Acquire);
        let mut latest = self.0.latest.lock().await;
        let refresh = self.0.refreshes.load(Ordering::Acquire);
        let is_good = |lease: &Lease| {
            lease.expires_at > SystemTime::now() + MARGIN
                && rejected.is_none_or(|rejected| rejected.refresh != refresh)
        };
        match &*latest {
            // Callers that queued behind a refresh share its outcome, good or bad.
            Some(outcome) if refresh != on_arrival => outcome.clone(),
            Some(Ok(lease)) if is_good(lease) => Ok(lease.clone()),
            _ => {
                let outcome = latest.insert(self.fetch(refresh + 1).await).clone();
                self.0.refreshes.store(refresh + 1, Ordering::Release);
                outcome
            }
        }
    }

    async fn fetch(&self, refresh: u64) -> Result<Arc<Lease>, ChatError> {
        let token = (self.0.source)().await?;
        let authorization = secret_header("Bearer ", &token.secret)
            .ok_or_else(|| ChatError::new(Kind::Auth, "the token is not a valid header value"))?;
        Ok(Arc::new(Lease {
            authorization,
            server: token.server,
            expires_at: token.expires_at,
            refresh,
        }))
    }
}
