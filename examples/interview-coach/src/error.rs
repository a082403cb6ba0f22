use std::io;
use std::path::PathBuf;

use axum::http::StatusCode;
use foundry_runtime::ToolError;
use foundry_serve::Rejection;

/// Why the coach could not start, or stopped.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{} is invalid: {cause}", path.display())]
    Config {
        path: PathBuf,
        cause: toml::de::Error,
    },
    #[error("--proxy must be a URL, such as http://proxy.example.com:3128")]
    Proxy,
    #[error("{} is not a PEM file of certificates", .0.display())]
    Certificates(PathBuf),
    #[error("COACH_USERS is invalid: {0}")]
    Users(&'static str),
    #[error("cannot listen on port {port}: {cause}; choose another with --port")]
    Listen { port: u16, cause: io::Error },
    #[error("cannot open the database {}: {cause}", path.display())]
    Database {
        path: PathBuf,
        cause: rusqlite::Error,
    },
    #[error(transparent)]
    Provider(#[from] foundry_runtime::ChatError),
    #[error(transparent)]
    Store(#[from] foundry_runtime::store::StoreError),
    #[error(transparent)]
    Foundry(#[from] foundry_runtime::Error),
    #[error(transparent)]
    Mcp(#[from] foundry_mcp::Error),
    #[error(transparent)]
    Serve(#[from] foundry_serve::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Logs why a request failed, and tells its sender only that it did.
pub(crate) fn internal(error: ToolError) -> Rejection {
    tracing::error!(?error, "a request failed");
    Rejection::new(
        StatusCode::INTERNAL_SERVER_ERROR,
        "The coach could not reach its data.",
    )
}
