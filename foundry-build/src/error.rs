use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why the generator could not run. What it finds in the source is a
/// [`Diagnostic`](crate::Diagnostic) instead.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A variable that Cargo sets for build scripts is absent, and the [`Config`](crate::Config)
    /// has nothing in its place.
    MissingVariable(&'static str),
    /// A setting of the [`Config`](crate::Config) is invalid.
    Setting(String),
    /// The manifest is not that of a package.
    #[non_exhaustive]
    Manifest {
        /// The manifest's path.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The manifest could not be read, or an output could not be written.
    #[non_exhaustive]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingVariable(name) => write!(
                f,
                "`{name}` is not set: call this from build.rs, or set `manifest_dir` and `out_dir`"
            ),
            Self::Setting(cause) => write!(f, "invalid `foundry_build::Config`: {cause}"),
            Self::Manifest { path, cause } => write!(f, "cannot use {}: {cause}", path.display()),
            Self::Io { path, source } => write!(f, "cannot access {}: {source}", path.display()),
        }
    }
}

impl std::error::Error for Error {}
