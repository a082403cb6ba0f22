//! Why an evaluation cannot start, be kept, or pass its gate.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why an evaluation cannot start, be kept, or pass its gate. What goes wrong in one case is no
/// such error: it is that case's [`Outcome`](crate::Outcome).
///
/// `Debug` prints the same sentence as `Display`, so that `main` or a test can return it.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum EvalError {
    /// A file cannot be read or written.
    #[error("{}: {source}", .path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A file does not hold what it should.
    #[error("{}: {cause}", .path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// Where in it, and what is wrong there.
        cause: String,
    },
    /// A case cannot be run or checked as it is.
    #[error("the case {name:?}{}: {cause}", .origin.as_ref().map(|at| format!(" ({at})")).unwrap_or_default())]
    #[non_exhaustive]
    Case {
        /// Its name.
        name: String,
        /// The file and the row or line that it is from.
        origin: Option<String>,
        /// What is wrong with it.
        cause: String,
    },
    /// The evaluation has no cases.
    #[error("the evaluation has no cases")]
    NoCases,
    /// The report of an interrupted evaluation was to be a baseline.
    #[error("an incomplete evaluation cannot be a baseline")]
    Incomplete,
    /// A report did not pass its [`Gate`](crate::Gate), for each of these reasons.
    #[error("the gate is closed:\n  {}", .0.join("\n  "))]
    Gate(Vec<String>),
}

impl EvalError {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }

    pub(crate) fn file(path: &Path, cause: impl fmt::Display) -> Self {
        Self::File {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }
}

impl fmt::Debug for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
