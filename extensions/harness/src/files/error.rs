use std::io;

use foundry_runtime::{Error, ToolError};

use super::MAX_FILE_BYTES;
use crate::text::cut;

/// A file operation that failed.
#[derive(Debug, thiserror::Error)]
#[error("`{}` {kind}", cut(path, 300))]
#[non_exhaustive]
pub struct FileError {
    /// The path, as it was given.
    pub path: String,
    /// What went wrong.
    pub kind: FileErrorKind,
}

/// The causes of a [`FileError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileErrorKind {
    /// The path breaks this rule.
    #[error("is not allowed: {0}")]
    InvalidPath(&'static str),
    /// There is nothing there.
    #[error("was not found")]
    NotFound,
    /// The file exists, and was not to be overwritten.
    #[error("already exists")]
    AlreadyExists,
    /// The path is or passes through a symbolic link.
    #[error("leads through a symbolic link, which is never followed")]
    Symlink,
    /// It is a directory, a device or the like.
    #[error("is not a regular file")]
    NotAFile,
    /// The path goes on below a file.
    #[error("treats a file as a directory")]
    NotADirectory,
    /// The file is not UTF-8.
    #[error("is not UTF-8 text")]
    NotText,
    /// The file is, or would be, over 4 MiB.
    #[error("is over the limit of {MAX_FILE_BYTES} bytes")]
    TooLarge,
    /// The store failed.
    #[error("cannot be used: {0}")]
    Io(io::Error),
}

impl From<io::Error> for FileErrorKind {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound,
            io::ErrorKind::AlreadyExists => Self::AlreadyExists,
            io::ErrorKind::IsADirectory => Self::NotAFile,
            io::ErrorKind::NotADirectory => Self::NotADirectory,
            _ => Self::Io(error),
        }
    }
}

impl FileErrorKind {
    pub(crate) fn at(self, path: impl Into<String>) -> FileError {
        let path = path.into();
        FileError { path, kind: self }
    }
}

impl FileError {
    /// What a model may read of it. A store's own failure can quote what only the host should see.
    pub(crate) fn for_model(self) -> ToolError {
        match &self.kind {
            FileErrorKind::Io(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                ToolError::new(format!("Permission for `{}` was denied.", self.path))
            }
            FileErrorKind::Io(_) => ToolError::internal(self),
            FileErrorKind::AlreadyExists => ToolError::invalid_call(format!("{self}."))
                .with_suggestion("Edit it, or set `overwrite` to replace it."),
            _ => ToolError::invalid_call(format!("{self}.")),
        }
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::middleware("the workspace", error)
    }
}
