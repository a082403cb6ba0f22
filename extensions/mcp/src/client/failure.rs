//! What the host and the model are told when a server fails.

use std::error::Error as StdError;

use foundry_runtime::ToolError;
use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;

use crate::Error;

/// A server's error page can be long.
const MAX_REASON_CHARS: usize = 300;

/// A fault below the protocol.
pub(super) struct Fault {
    /// For the host.
    pub(super) reason: String,
    pub(super) delivery: Delivery,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "client-reqwest"), allow(dead_code))]
pub(super) enum Delivery {
    /// The server did not get the request.
    Missed,
    /// The server asked for the request to come later.
    Deferred,
    /// The server turned the caller away.
    Refused,
    /// The server may have acted on it.
    Unknown,
}

impl Fault {
    fn of_transport(error: &DynamicTransportError) -> Self {
        #[cfg(feature = "client-reqwest")]
        if let Some(error) = error.error.downcast_ref() {
            return super::http::fault(error);
        }
        let io = error.error.downcast_ref::<std::io::Error>();
        let is_unread = io.is_some_and(|io| io.kind() == std::io::ErrorKind::BrokenPipe);
        let delivery = if is_unread {
            Delivery::Missed
        } else {
            Delivery::Unknown
        };
        Self::new(&*error.error, delivery)
    }

    /// Keeps only the innermost cause, because the outer ones repeat the URL and its query.
    pub(super) fn new(error: &(dyn StdError + 'static), delivery: Delivery) -> Self {
        let causes = std::iter::successors(Some(error), |&error| error.source());
        let innermost = Self::unknown(&causes.last().unwrap_or(error).to_string());
        Self {
            delivery,
            ..innermost
        }
    }

    pub(super) fn unknown(reason: &str) -> Self {
        Self {
            reason: reason.chars().take(MAX_REASON_CHARS).collect(),
            delivery: Delivery::Unknown,
        }
    }

    pub(super) fn of_handshake(error: &ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
                Self::of_handshake(fallback)
            }
            ClientInitializeError::TransportError { error, .. } => Self::of_transport(error),
            ClientInitializeError::ConnectionClosed(_) => {
                Self::unknown("it exited or hung up before the handshake ended")
            }
            other => Self::unknown(&other.to_string()),
        }
    }

    pub(super) fn of_request(error: &ServiceError) -> Self {
        match error {
            ServiceError::TransportSend(error) => Self::of_transport(error),
            other => Self::unknown(&other.to_string()),
        }
    }

    pub(super) fn into_error(self, server: &str) -> Error {
        let (server, reason) = (server.to_owned(), self.reason);
        match self.delivery {
            Delivery::Refused => Error::Refused { server, reason },
            _ => Error::Connect { server, reason },
        }
    }
}

pub(super) fn unavailable() -> ToolError {
    ToolError::new("The tool's server is unavailable, so the call was not made.").transient()
}

pub(super) fn refused() -> ToolError {
    ToolError::new("The tool's server refused this caller, so the call was not made.")
}

pub(super) fn closed() -> ToolError {
    ToolError::new("The connection to the tool's server has been closed.")
}
