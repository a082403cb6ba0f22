use std::path::{Path, PathBuf};
use std::{fmt, io};

use foundry_runtime::{ChatError, ChatErrorKind};

/// A [`Recording`](crate::Recording) that cannot be opened, used or saved.
///
/// `Debug` prints the same as `Display`, so that `main` or a test can return it.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each field is explained by its message")]
pub enum ReplayError {
    /// There is no file to replay.
    #[error("{} is missing or empty: record it first", path.display())]
    #[non_exhaustive]
    NotRecorded { path: PathBuf },
    /// The file could not be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    #[non_exhaustive]
    Io { path: PathBuf, cause: io::Error },
    /// The file is not a recording, or is damaged. It is left as it is.
    #[error("{} is not a valid recording: {cause}", path.display())]
    #[non_exhaustive]
    Invalid { path: PathBuf, cause: String },
    /// A later release wrote the file. It is left as it is.
    #[error(
        "{} is a recording of version {found}, and this release reads up to {supported}: \
         upgrade foundry-eval",
        path.display()
    )]
    #[non_exhaustive]
    NewerVersion {
        path: PathBuf,
        found: u64,
        supported: u64,
    },
    /// Another `Recording` is writing the file.
    #[error(
        "{} is being recorded already: share one `Recording`, or give each test a file",
        path.display()
    )]
    #[non_exhaustive]
    Busy { path: PathBuf },
    /// A client's name stands for another model already.
    #[error(
        "the client `{name}` was recorded from {recorded}, and is now {now}: \
         record it all again, or give it another name"
    )]
    #[non_exhaustive]
    OtherModel {
        name: String,
        recorded: String,
        now: String,
    },
    /// The client to record from could not be made.
    #[error(transparent)]
    Client(ChatError),
    /// A mask is not a regular expression.
    #[error("the mask `{pattern}` is not a valid regular expression: {cause}")]
    #[non_exhaustive]
    InvalidMask { pattern: String, cause: String },
    /// The text names no [`ReplayMode`](crate::ReplayMode).
    #[error("`{name}` is not a replay mode: use `record`, `replay` or `missing`")]
    #[non_exhaustive]
    UnknownMode { name: String },
    /// Requests had no recorded reply, even if the runs that made them went on.
    #[error("{count} request(s) had no recorded reply. The first: {first}")]
    #[non_exhaustive]
    Missed { count: usize, first: String },
}

impl ReplayError {
    pub(super) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io {
            path: path.into(),
            cause,
        }
    }

    pub(super) fn invalid(path: &Path, cause: impl fmt::Display) -> Self {
        Self::Invalid {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

impl fmt::Debug for ReplayError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Fails a call in a way that is neither retried nor hidden by a fallback.
pub(super) fn refusal(message: impl fmt::Display) -> ChatError {
    ChatError::new(ChatErrorKind::Config, message.to_string())
}
