use std::net::SocketAddr;
use std::{fmt, io};

/// Why a server cannot be built or started.
///
/// `Debug` prints the same sentence as `Display`, so that `main` can return it.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// What was given to [`allow_host`](crate::ServerBuilder::allow_host) is not a host.
    #[error("`{0}` is not a host; write one such as `app.example.com`, without a scheme or port")]
    InvalidHost(String),
    /// What was given to [`allow_origin`](crate::ServerBuilder::allow_origin) is not an origin.
    #[error("`{0}` is not an origin; write one such as `https://app.example.com`, without a path")]
    InvalidOrigin(String),
    /// Other machines could reach the server at this host or address, and act as its one user.
    #[error("serving at `{0}` lets other machines in, so it needs an `authenticate` hook")]
    NeedsAuthentication(String),
    /// The address cannot be listened on.
    #[error("cannot listen on {address}: {source}")]
    Bind {
        /// The address.
        address: SocketAddr,
        /// What the system said.
        source: io::Error,
    },
    /// The listener or the signal handler cannot be used.
    #[error("cannot start the server: {0}")]
    Io(#[from] io::Error),
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
