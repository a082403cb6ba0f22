use std::fmt;

use foundry_runtime::ErrorKind;
use foundry_runtime::store::StoreError;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a run on Temporal, or a worker, failed.
///
/// `Debug` prints the same sentence as `Display`, so that `main` can return it.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// What the same run would return locally, with its partial result.
    #[error(transparent)]
    Run(#[from] foundry_runtime::Error),
    /// Temporal could not be reached, or refused a request.
    #[error("could not {action}: {}", with_sources(&**source))]
    #[non_exhaustive]
    Temporal {
        /// What was being done.
        action: &'static str,
        /// The SDK's error.
        source: Cause,
    },
    /// The session's latest run, if it has any, was not started on Temporal.
    #[error("the session has no run on Temporal")]
    NoRun,
    /// The Temporal workflow ended, or never began, while the run was unfinished. An operator may
    /// have terminated it.
    #[error("the run is unfinished and has no workflow ({reason}); resume it to go on")]
    #[non_exhaustive]
    Abandoned {
        /// What Temporal says of the workflow.
        reason: String,
    },
    /// A caller's [value](crate::RemoteRun::value) cannot be written as JSON.
    #[error("the value `{name}` cannot be stored: {source}")]
    #[non_exhaustive]
    Value {
        /// Its name.
        name: String,
        /// What is wrong with it.
        source: serde_json::Error,
    },
    /// A topology is too large for one of Temporal's payloads.
    #[error("the topology takes {bytes} bytes, and the limit is {limit}; split it")]
    #[non_exhaustive]
    TooLarge {
        /// Its size as JSON.
        bytes: usize,
        /// The most that is accepted.
        limit: usize,
    },
}

impl Error {
    /// The cause, if the same run would have failed locally.
    pub fn kind(&self) -> Option<&ErrorKind> {
        match self {
            Self::Run(error) => Some(error.kind()),
            _ => None,
        }
    }

    pub(crate) fn temporal(action: &'static str, source: impl Into<Cause>) -> Self {
        let source = source.into();
        Self::Temporal { action, source }
    }
}

/// The SDK's outermost message is often only "transport error".
fn with_sources(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for source in std::iter::successors(error.source(), |error| error.source()) {
        let message = source.to_string();
        if !text.contains(&message) {
            text = format!("{text}: {message}");
        }
    }
    text
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self::Run(kind.into())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Run(error.into())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
