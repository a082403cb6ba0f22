//! A directory on disk. Each name is opened from its parent's handle and no link is followed, so
//! nothing that is swapped in between two steps can lead outside.

use std::io::{self, Read as _, Write as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{DirExt as _, FollowSymlinks, OpenOptionsFollowExt as _, OpenOptionsSyncExt as _};
use cap_std::fs::{Dir, Metadata, OpenOptions, Permissions};
use foundry_runtime::BoxFuture;

use super::{FileEntry, FileError, FileErrorKind, FilePath, FileStore, MAX_FILE_BYTES};
use crate::text::unique_id;

#[derive(Clone)]
pub(crate) struct Disk {
    root: Arc<Dir>,
    pub(crate) location: PathBuf,
}

/// Turns the operating system's refusal to open `name` into an error that says why.
fn explain(parent: &Dir, name: &str, error: io::Error) -> FileErrorKind {
    match parent.symlink_metadata(name) {
        Ok(found) if found.is_symlink() => FileErrorKind::Symlink,
        _ => error.into(),
    }
}

fn regular_file(parent: &Dir, name: &str) -> Result<Metadata, FileErrorKind> {
    match parent.symlink_metadata(name)? {
        found if found.is_symlink() => Err(FileErrorKind::Symlink),
        found if !found.is_file() => Err(FileErrorKind::NotAFile),
        found => Ok(found),
    }
}

/// Writes a file that is not there yet, and leaves none if that fails.
fn create(
    parent: &Dir,
    name: &str,
    content: &str,
    permissions: Option<Permissions>,
) -> io::Result<()> {
    let mut file = parent.open_with(name, OpenOptions::new().write(true).create_new(true))?;
    let written = permissions
        .map_or(Ok(()), |permissions| file.set_permissions(permissions))
        .and_then(|()| file.write_all(content.as_bytes()))
        .and_then(|()| file.sync_data());
    drop(file);
    written.inspect_err(|_| drop(parent.remove_file(name)))
}

impl Disk {
    pub(crate) fn open(path: &Path) -> Result<Self, FileError> {
        let open = || -> io::Result<_> {
            let location = path.canonicalize()?;
            let root = Dir::open_ambient_dir(&location, cap_std::ambient_authority())?.into();
            Ok(Self { root, location })
        };
        open().map_err(|error| FileErrorKind::from(error).at(path.display().to_string()))
    }

    fn descend<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
        make: bool,
    ) -> Result<Dir, FileErrorKind> {
        let mut directory = self.root.try_clone()?;
        for name in names {
            if make
                && let Err(error) = directory.create_dir(name)
                && error.kind() != io::ErrorKind::AlreadyExists
            {
                return Err(error.into());
            }
            let opened = directory.open_dir_nofollow(name);
            directory = opened.map_err(|error| explain(&directory, name, error))?;
        }
        Ok(directory)
    }

    fn parent<'a>(&self, file: &'a FilePath, make: bool) -> Result<(Dir, &'a str), FileErrorKind> {
        let mut names = file.segments();
        let name = names.next_back().ok_or(FileErrorKind::NotAFile)?;
        Ok((self.descend(names, make)?, name))
    }

    pub(crate) fn read_now(&self, file: &FilePath) -> Result<String, FileErrorKind> {
        let (parent, name) = self.parent(file, false)?;
        let mut options = OpenOptions::new();
        // Opening a named pipe would otherwise wait for a writer.
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let opened = parent.open_with(name, &options);
        let opened = opened.map_err(|error| explain(&parent, name, error))?;
        let found = opened.metadata()?;
        if !found.is_file() {
            return Err(FileErrorKind::NotAFile);
        }
        if found.len() > MAX_FILE_BYTES as u64 {
            return Err(FileErrorKind::TooLarge);
        }
        let mut bytes = Vec::new();
        let mut limited = opened.take(MAX_FILE_BYTES as u64 + 1);
        limited.read_to_end(&mut bytes)?;
        String::from_utf8(bytes).map_err(|_| FileErrorKind::NotText)
    }

    fn write_now(
        &self,
        file: &FilePath,
        content: &str,
        overwrite: bool,
    ) -> Result<(), FileErrorKind> {
        let (parent, name) = self.parent(file, true)?;
        let permissions = match regular_file(&parent, name) {
            Err(FileErrorKind::NotFound) => return Ok(create(&parent, name, content, None)?),
            Err(other) => return Err(other),
            Ok(_) if !overwrite => return Err(FileErrorKind::AlreadyExists),
            Ok(found) => found.permissions(),
        };
        if permissions.readonly() {
            return Err(io::Error::from(io::ErrorKind::PermissionDenied).into());
        }
        // Renamed into place, so that a full disk or a crash leaves the old content.
        let draft = format!(".{}.tmp", unique_id());
        create(&parent, &draft, content, Some(permissions))?;
        let renamed = parent.rename(&draft, &parent, name);
        Ok(renamed.inspect_err(|_| drop(parent.remove_file(&draft)))?)
    }

    fn delete_now(&self, file: &FilePath) -> Result<(), FileErrorKind> {
        let (parent, name) = self.parent(file, false)?;
        regular_file(&parent, name)?;
        Ok(parent.remove_file(name)?)
    }

    /// Leaves out links, devices and names that are not Unicode.
    pub(crate) fn list_now(&self, directory: &FilePath) -> Result<Vec<FileEntry>, FileErrorKind> {
        let mut entries = Vec::new();
        for entry in self.descend(directory.segments(), false)?.entries()? {
            let entry = entry?;
            if let (Ok(kind), Ok(name)) = (entry.file_type(), entry.file_name().into_string())
                && (kind.is_dir() || kind.is_file())
            {
                entries.push(FileEntry::new(name, kind.is_dir()));
            }
        }
        Ok(entries)
    }

    fn off_executor<T: Send + 'static>(
        &self,
        path: &FilePath,
        work: impl FnOnce(&Self, &FilePath) -> Result<T, FileErrorKind> + Send + 'static,
    ) -> BoxFuture<'static, Result<T, FileErrorKind>> {
        let (disk, path) = (self.clone(), path.clone());
        Box::pin(async move {
            let ended = tokio::task::spawn_blocking(move || work(&disk, &path)).await;
            ended.map_err(io::Error::other)?
        })
    }
}

impl FileStore for Disk {
    fn read<'a>(&'a self, file: &'a FilePath) -> BoxFuture<'a, Result<String, FileErrorKind>> {
        self.off_executor(file, Self::read_now)
    }

    fn write<'a>(
        &'a self,
        file: &'a FilePath,
        content: &'a str,
        overwrite: bool,
    ) -> BoxFuture<'a, Result<(), FileErrorKind>> {
        let content = content.to_owned();
        self.off_executor(file, move |disk, file| {
            disk.write_now(file, &content, overwrite)
        })
    }

    fn delete<'a>(&'a self, file: &'a FilePath) -> BoxFuture<'a, Result<(), FileErrorKind>> {
        self.off_executor(file, Self::delete_now)
    }

    fn list<'a>(
        &'a self,
        directory: &'a FilePath,
    ) -> BoxFuture<'a, Result<Vec<FileEntry>, FileErrorKind>> {
        self.off_executor(directory, Self::list_now)
    }

    fn describe(&self) -> String {
        format!("the directory {}", self.location.display())
    }
}
