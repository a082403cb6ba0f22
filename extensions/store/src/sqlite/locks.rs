//! A session's lock is the operating system's lock on one byte of an empty file. It ends with its
//! process, takes no room on the disk, and any number share one descriptor.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use file_guard::{FileGuard, Lock};
use foundry_runtime::store::{SessionKey, StoreError};

use crate::sql::{lock_number, unavailable};

type Files = BTreeMap<PathBuf, HashMap<usize, FileGuard<Arc<File>>>>;

/// On Unix these locks belong to the process: they do not exclude each other, and closing any
/// descriptor of the file ends them all. So all stores share this table, and open a file once.
fn files() -> MutexGuard<'static, Files> {
    static FILES: Mutex<Files> = Mutex::new(BTreeMap::new());
    FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Held {
    path: PathBuf,
    offset: usize,
}

pub(super) fn take(path: &Path, key: &SessionKey) -> Result<Held, StoreError> {
    let failed = |error: io::Error| unavailable(format!("{}: {error}", path.display()));
    // File offsets are signed, so the top bits are shifted out.
    let offset = lock_number(key) as usize >> 2;
    let mut files = files();
    let held = files.get(path);
    if held.is_some_and(|held| held.contains_key(&offset)) {
        return Err(StoreError::Conflict);
    }
    let file = match held.and_then(|held| held.values().next()) {
        Some(other) => Arc::clone(other),
        None => Arc::new(open(path).map_err(failed)?),
    };
    let guard =
        file_guard::try_lock(file, Lock::Exclusive, offset, 1).map_err(|error| {
            match error.kind() {
                ErrorKind::WouldBlock => StoreError::Conflict,
                _ => failed(error),
            }
        })?;
    let path = path.to_owned();
    files.entry(path.clone()).or_default().insert(offset, guard);
    Ok(Held { path, offset })
}

fn open(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).open(path)
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut files = files();
        if let Some(held) = files.get_mut(&self.path) {
            held.remove(&self.offset);
            if held.is_empty() {
                files.remove(&self.path);
            }
        }
    }
}
