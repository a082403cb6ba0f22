use std::collections::BTreeMap;

use foundry_runtime::BoxFuture;
use tokio::sync::Mutex;

use super::{FileEntry, FileErrorKind, FilePath, FileStore};

type Files = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct InMemory(Mutex<Files>);

/// The paths below `directory`, relative to it.
fn below<'a>(files: &'a Files, directory: &FilePath) -> impl Iterator<Item = &'a str> + use<'a> {
    let prefix = match directory.is_root() {
        true => String::new(),
        false => format!("{directory}/"),
    };
    let from = files.range(prefix.clone()..);
    from.map_while(move |(path, _)| path.strip_prefix(&prefix))
}

/// Refuses what a disk would: a directory, or a path below a file.
fn check_is_file(files: &Files, file: &FilePath) -> Result<(), FileErrorKind> {
    let path = file.as_str();
    let mut parents = path.match_indices('/').map(|(end, _)| &path[..end]);
    if parents.any(|parent| files.contains_key(parent)) {
        Err(FileErrorKind::NotADirectory)
    } else if below(files, file).next().is_some() {
        Err(FileErrorKind::NotAFile)
    } else {
        Ok(())
    }
}

impl FileStore for InMemory {
    fn read<'a>(&'a self, file: &'a FilePath) -> BoxFuture<'a, Result<String, FileErrorKind>> {
        Box::pin(async move {
            let files = self.0.lock().await;
            check_is_file(&files, file)?;
            let content = files.get(file.as_str());
            content.cloned().ok_or(FileErrorKind::NotFound)
        })
    }

    fn write<'a>(
        &'a self,
        file: &'a FilePath,
        content: &'a str,
        overwrite: bool,
    ) -> BoxFuture<'a, Result<(), FileErrorKind>> {
        Box::pin(async move {
            let mut files = self.0.lock().await;
            check_is_file(&files, file)?;
            if !overwrite && files.contains_key(file.as_str()) {
                return Err(FileErrorKind::AlreadyExists);
            }
            files.insert(file.to_string(), content.to_owned());
            Ok(())
        })
    }

    fn delete<'a>(&'a self, file: &'a FilePath) -> BoxFuture<'a, Result<(), FileErrorKind>> {
        Box::pin(async move {
            let mut files = self.0.lock().await;
            check_is_file(&files, file)?;
            let removed = files.remove(file.as_str());
            removed.map(drop).ok_or(FileErrorKind::NotFound)
        })
    }

    fn list<'a>(
        &'a self,
        directory: &'a FilePath,
    ) -> BoxFuture<'a, Result<Vec<FileEntry>, FileErrorKind>> {
        Box::pin(async move {
            let files = self.0.lock().await;
            if files.contains_key(directory.as_str()) {
                return Err(FileErrorKind::NotADirectory);
            }
            let entry = |path: &str| match path.split_once('/') {
                Some((name, _)) => FileEntry::new(name, true),
                None => FileEntry::new(path, false),
            };
            let mut entries: Vec<_> = below(&files, directory).map(entry).collect();
            entries.dedup();
            if entries.is_empty() && !directory.is_root() {
                return Err(FileErrorKind::NotFound);
            }
            Ok(entries)
        })
    }

    fn describe(&self) -> String {
        "files in memory".to_owned()
    }
}
