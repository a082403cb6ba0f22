//! Keeping a recording whole on disk.
//!
//! Each new reply is appended to a journal beside the file, whose lock keeps other writers out. The
//! file itself is sorted, so it is only ever replaced whole.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::book::{Additions, Book};
use super::{ReplayError, format};

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn journal_path(path: &Path) -> PathBuf {
    beside(path, ".journal")
}

fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>, ReplayError> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(ReplayError::io(path)),
    }
}

/// The file's content, if it has any.
fn read_file(path: &Path) -> Result<Option<Book>, ReplayError> {
    let Some(bytes) = read_if_there(path)?.filter(|bytes| !bytes.is_empty()) else {
        return Ok(None);
    };
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => format::read(path, &text).map(Some),
        (.., true) => Err(ReplayError::invalid(path, "it is not UTF-8")),
    }
}

/// The file's content, with any replies that a writer has not put in it yet.
pub(super) fn read(path: &Path) -> Result<Book, ReplayError> {
    // The journal first: a writer removes it only when the file has its content.
    let journal = journal_path(path);
    let additions = format::read_lines(&journal, &read_if_there(&journal)?.unwrap_or_default())?;
    let mut book = match read_file(path)? {
        None if additions.is_empty() => return Err(ReplayError::NotRecorded { path: path.into() }),
        book => book.unwrap_or_default(),
    };
    book.add(&additions);
    Ok(book)
}

/// The right to write one recording.
#[derive(Debug)]
pub(super) struct Writer {
    path: PathBuf,
    journal: File,
    /// The bytes of the journal's whole lines.
    length: u64,
}

impl Writer {
    pub(super) fn lock(path: &Path) -> Result<Self, ReplayError> {
        let journal_path = journal_path(path);
        let failed = ReplayError::io(&journal_path);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .map_err(&failed)?;
        loop {
            let opened = File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(&journal_path);
            let journal = opened.map_err(&failed)?;
            match journal.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    return Err(ReplayError::Busy { path: path.into() });
                }
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
                // The writer before removed it between our opening and locking it.
                Ok(()) if !journal_path.exists() => {}
                Ok(()) => {
                    let length = journal.metadata().map_err(&failed)?.len();
                    return Ok(Self {
                        path: path.into(),
                        journal,
                        length,
                    });
                }
            }
        }
    }

    /// The file's content, and what a writer that died has left in the journal.
    pub(super) fn read(&mut self) -> Result<(Book, Additions), ReplayError> {
        let (path, mut bytes) = (journal_path(&self.path), Vec::new());
        self.journal
            .read_to_end(&mut bytes)
            .map_err(ReplayError::io(&path))?;
        let additions = format::read_lines(&path, &bytes)?;
        let book = read_file(&self.path)?.unwrap_or_default();
        let whole = bytes
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |last| last + 1);
        self.cut_journal(whole as u64)?;
        Ok((book, additions))
    }

    pub(super) fn append(&mut self, line: &str) -> Result<(), ReplayError> {
        if let Err(cause) = self.journal.write_all(line.as_bytes()) {
            // Half a line would spoil the next.
            self.cut_journal(self.length)?;
            return Err(ReplayError::io(&journal_path(&self.path))(cause));
        }
        self.length += line.len() as u64;
        Ok(())
    }

    /// Replaces the file, and then empties the journal.
    pub(super) fn save(&mut self, book: &Book) -> Result<(), ReplayError> {
        // Through a symbolic link, not over it.
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let next = beside(&path, ".next");
        let replace = || {
            let mut file = File::create(&next)?;
            if let Ok(before) = fs::metadata(&path) {
                file.set_permissions(before.permissions())?;
            }
            file.write_all(format::write(book).as_bytes())?;
            file.sync_all()?;
            fs::rename(&next, &path)
        };
        replace()
            .inspect_err(|_| _ = fs::remove_file(&next))
            .map_err(ReplayError::io(&path))?;
        self.cut_journal(0)
    }

    fn cut_journal(&mut self, length: u64) -> Result<(), ReplayError> {
        let cut = self
            .journal
            .set_len(length)
            .and_then(|()| self.journal.seek(SeekFrom::Start(length)));
        cut.map_err(ReplayError::io(&journal_path(&self.path)))?;
        self.length = length;
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.length == 0 {
            // An empty one that stays does no harm.
            let _ = fs::remove_file(journal_path(&self.path));
        }
    }
}
