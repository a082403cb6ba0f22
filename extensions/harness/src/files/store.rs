use std::fmt;

use foundry_runtime::BoxFuture;

use super::{FileErrorKind, FilePath};

/// Where a [`Workspace`](super::Workspace) keeps its files. Implement it to add a kind of storage.
///
/// A missing file or directory is [`FileErrorKind::NotFound`].
pub trait FileStore: Send + Sync + 'static {
    /// The file's text.
    fn read<'a>(&'a self, file: &'a FilePath) -> BoxFuture<'a, Result<String, FileErrorKind>>;

    /// Writes a whole file, and makes its directories. Without `overwrite`, a file that exists is
    /// [`FileErrorKind::AlreadyExists`].
    fn write<'a>(
        &'a self,
        file: &'a FilePath,
        content: &'a str,
        overwrite: bool,
    ) -> BoxFuture<'a, Result<(), FileErrorKind>>;

    /// Removes a file.
    fn delete<'a>(&'a self, file: &'a FilePath) -> BoxFuture<'a, Result<(), FileErrorKind>>;

    /// What is directly in a directory, in any order.
    fn list<'a>(
        &'a self,
        directory: &'a FilePath,
    ) -> BoxFuture<'a, Result<Vec<FileEntry>, FileErrorKind>>;

    /// Names the store in the [report](crate::describe_effective_defaults).
    fn describe(&self) -> String {
        "a custom store".to_owned()
    }
}

impl fmt::Debug for dyn FileStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

/// A file or directory in a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileEntry {
    /// Its name, without its directory.
    pub name: String,
    /// Whether it is a directory.
    pub is_directory: bool,
}

impl FileEntry {
    /// An entry of a listing.
    pub fn new(name: impl Into<String>, is_directory: bool) -> Self {
        let name = name.into();
        Self { name, is_directory }
    }
}
