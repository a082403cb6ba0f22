use std::path::Path;
use std::sync::Arc;

use tokio::sync::MutexGuard;

use super::disk::Disk;
use super::in_memory::InMemory;
use super::{FileEntry, FileError, FileErrorKind, FilePath, FileStore, MAX_FILE_BYTES};
use crate::locks::Locks;

/// A tree of text files that no path leads out of. Clones are the same tree.
///
/// Every method refuses a path that [`FilePath::new`] does, and a file over 4 MiB.
///
/// The tools on it are `write`, `read`, `delete`, `ls`, `grep`, `replace` and `replace_lines`,
/// after the prefix `file_memory_` or `file_access_`. A file with a byte-order mark or CRLF reads
/// like a clean one, and an edit keeps both.
///
/// | Tool | Returns at most |
/// |---|---|
/// | `read` | 64 KiB; `start_line` reads on |
/// | `ls` | 1,000 entries |
/// | `grep` | 200 lines of 300 bytes, from 20,000 entries; `.git` is left out |
#[derive(Clone, Debug)]
pub struct Workspace {
    store: Arc<dyn FileStore>,
    root: FilePath,
    locks: Arc<Locks>,
}

impl Workspace {
    /// The files in a store of your own.
    pub fn new(store: impl FileStore) -> Self {
        Self {
            store: Arc::new(store),
            root: FilePath::default(),
            locks: Arc::default(),
        }
    }

    /// Files that last as long as this handle and its clones.
    pub fn in_memory() -> Self {
        Self::new(InMemory::default())
    }

    /// The files below `directory`. Symbolic links in it are neither listed nor followed.
    ///
    /// That holds even for a link that appears during a call. An overwrite is renamed into place.
    ///
    /// # Errors
    /// If the directory does not exist or cannot be opened.
    pub fn on_disk(directory: impl AsRef<Path>) -> Result<Self, FileError> {
        Disk::open(directory.as_ref()).map(Self::new)
    }

    /// The part of this tree below `directory`, which need not exist yet.
    ///
    /// # Errors
    /// If the path is refused.
    pub fn folder(&self, directory: &str) -> Result<Self, FileError> {
        Ok(Self {
            root: self.root.join(&FilePath::new(directory)?),
            ..self.clone()
        })
    }

    /// The text of a file, or `None` if there is no such file.
    ///
    /// # Errors
    /// If the path is refused, or is not that of a UTF-8 file.
    pub async fn read(&self, file: &str) -> Result<Option<String>, FileError> {
        match self.store.read(&self.file(file)?).await {
            Ok(text) if text.len() > MAX_FILE_BYTES => Err(FileErrorKind::TooLarge.at(file)),
            read => found(read, file),
        }
    }

    /// Writes a file in place of any that is there, and makes its directories.
    ///
    /// # Errors
    /// If the path is refused or the store fails.
    pub async fn write(&self, file: &str, content: &str) -> Result<(), FileError> {
        let _held = self.lock(file).await?;
        self.write_locked(file, content, true).await
    }

    /// Removes a file, and says whether it was there.
    ///
    /// # Errors
    /// If the path is refused or the store fails.
    pub async fn delete(&self, file: &str) -> Result<bool, FileError> {
        let _held = self.lock(file).await?;
        Ok(found(self.store.delete(&self.file(file)?).await, file)?.is_some())
    }

    /// What is directly in a directory: directories first, each kind by name. The root is `""`, and
    /// a directory that does not exist is empty.
    ///
    /// # Errors
    /// If the path is refused or the store fails.
    pub async fn list(&self, directory: &str) -> Result<Vec<FileEntry>, FileError> {
        Ok(self.list_existing(directory).await?.unwrap_or_default())
    }

    pub(super) async fn list_existing(
        &self,
        directory: &str,
    ) -> Result<Option<Vec<FileEntry>>, FileError> {
        let path = self.root.join(&FilePath::new(directory)?);
        let mut listed = found(self.store.list(&path).await, directory)?;
        if let Some(entries) = &mut listed {
            entries.sort_by(|a, b| (b.is_directory, &a.name).cmp(&(a.is_directory, &b.name)));
        }
        Ok(listed)
    }

    /// Keeps other changes to `file` out, so that two edits in one reply both take effect.
    pub(super) async fn lock(&self, file: &str) -> Result<MutexGuard<'_, ()>, FileError> {
        // Some file systems ignore case.
        let key = self.file(file)?.as_str().to_lowercase();
        Ok(self.locks.lock(key).await)
    }

    pub(super) async fn write_locked(
        &self,
        file: &str,
        content: &str,
        overwrite: bool,
    ) -> Result<(), FileError> {
        if content.len() > MAX_FILE_BYTES {
            return Err(FileErrorKind::TooLarge.at(file));
        }
        let path = self.file(file)?;
        let written = self.store.write(&path, content, overwrite).await;
        written.map_err(|kind| kind.at(file))
    }

    pub(crate) fn describe(&self) -> String {
        self.store.describe()
    }

    fn file(&self, file: &str) -> Result<FilePath, FileError> {
        match FilePath::new(file)? {
            path if path.is_root() => {
                Err(FileErrorKind::InvalidPath("a file needs a name").at(file))
            }
            path => Ok(self.root.join(&path)),
        }
    }
}

fn found<T>(result: Result<T, FileErrorKind>, path: &str) -> Result<Option<T>, FileError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(FileErrorKind::NotFound) => Ok(None),
        Err(kind) => Err(kind.at(path)),
    }
}
