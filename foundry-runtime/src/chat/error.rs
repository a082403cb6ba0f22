use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A model call that failed, or a client that could not be set up.
///
/// `Debug` prints the same sentence as `Display`, so that `main` can return it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ChatError {
    /// What kind of failure it is.
    pub kind: ChatErrorKind,
    /// One sentence that names the cause and quotes the provider. It never holds a key.
    pub message: String,
    /// The HTTP status, if a server answered.
    pub status: Option<u16>,
    /// How long the provider asked to wait.
    pub retry_after: Option<Duration>,
    /// What the provider's `x-should-retry` header said. It overrules the kind in
    /// [`is_transient`](Self::is_transient).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub should_retry: Option<bool>,
}

/// The kinds of [`ChatError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChatErrorKind {
    /// A setting is missing or wrong.
    Config,
    /// The provider did not accept the credentials.
    Auth,
    /// The provider asked for fewer requests.
    RateLimit,
    /// The account has used up its credit.
    Quota,
    /// The request does not fit the model's context window.
    ContextLength,
    /// The model or a content filter declined.
    Refusal,
    /// The provider rejected the request for another reason.
    InvalidRequest,
    /// The provider failed.
    Server,
    /// The server could not be reached, or the connection broke.
    Connection,
    /// The server took too long.
    Timeout,
    /// The reply broke the protocol, or was past the size limit.
    Protocol,
}

impl ChatError {
    /// An error without a status.
    pub fn new(kind: ChatErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            status: None,
            retry_after: None,
            should_retry: None,
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        use ChatErrorKind::{Connection, RateLimit, Server, Timeout};
        let by_kind = matches!(self.kind, RateLimit | Server | Connection | Timeout);
        self.should_retry.unwrap_or(by_kind)
    }
}

impl fmt::Debug for ChatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
