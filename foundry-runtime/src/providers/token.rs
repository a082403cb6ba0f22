//! Short-lived bearer tokens, refreshed once however many calls are waiting.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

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
}

impl AccessToken {
    /// A token that is valid until `expires_at`.
    pub fn new(secret: impl Into<String>, expires_at: SystemTime) -> Self {
        Self {
            secret: secret.into(),
            expires_at,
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

pub(crate) struct TokenCache {
    source: TokenSource,
    /// The outcome of the last refresh: an `Authorization` value and its expiry.
    latest: Mutex<Option<Result<(HeaderValue, SystemTime), ChatError>>>,
    refreshes: AtomicU64,
}

/// An `Authorization` value, and which refresh it came from.
pub(crate) struct Lease {
    pub(crate) authorization: HeaderValue,
    refresh: u64,
}

impl TokenCache {
    pub(crate) fn new(source: TokenSource) -> Self {
        Self {
            source,
            latest: Mutex::new(None),
            refreshes: AtomicU64::new(0),
        }
    }

    /// A token that is still good, and newer than the one that the server `rejected`.
    pub(crate) async fn lease(&self, rejected: Option<&Lease>) -> Result<Lease, ChatError> {
        let on_arrival = self.refreshes.load(Ordering::Acquire);
        let mut latest = self.latest.lock().await;
        let mut refresh = self.refreshes.load(Ordering::Acquire);
        let is_good = |expires_at: SystemTime| {
            expires_at > SystemTime::now() + MARGIN
                && rejected.is_none_or(|rejected| rejected.refresh != refresh)
        };
        let outcome = match &*latest {
            // Callers that queued behind a refresh share its outcome, good or bad.
            Some(outcome) if refresh != on_arrival => outcome.clone(),
            Some(Ok(token)) if is_good(token.1) => Ok(token.clone()),
            _ => {
                let outcome = latest.insert(self.fetch().await).clone();
                refresh += 1;
                self.refreshes.store(refresh, Ordering::Release);
                outcome
            }
        };
        outcome.map(|(authorization, _)| Lease {
            authorization,
            refresh,
        })
    }

    async fn fetch(&self) -> Result<(HeaderValue, SystemTime), ChatError> {
        let token = (self.source)().await?;
        let header = secret_header("Bearer ", &token.secret)
            .ok_or_else(|| ChatError::new(Kind::Auth, "the token is not a valid header value"))?;
        Ok((header, token.expires_at))
    }
}
