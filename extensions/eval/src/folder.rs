//! The folder that an evaluation keeps as it goes: a journal of attempts, and the reports.

use std::fs::{self, File, TryLockError};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::attempt::Attempt;
use crate::error::EvalError;
use crate::report::{Contents, Report};
use crate::stored;

/// Its first line is the report before any attempt, and each other line an [`Entry`].
const JOURNAL: &str = "attempts.jsonl";

/// The reports are written again no sooner than this...
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// ...nor than this for each case, since a report's size grows with them...
const PAUSE_PER_CASE: Duration = Duration::from_millis(1);
/// ...nor so often that they take more than one part in so many of the time.
const PAUSE_PER_WRITE: u32 = 20;

#[derive(Serialize, Deserialize)]
struct Entry<A> {
    case: usize,
    attempt: A,
}

pub(crate) struct Folder {
    path: PathBuf,
    journal: File,
    next_refresh: Instant,
    /// The journal has attempts that the reports lack.
    is_behind: bool,
}

impl Folder {
    /// Replaces whatever an earlier evaluation left, so that its reports cannot pass for this one's.
    pub(crate) fn open(path: &Path, report: &Report) -> Result<Self, EvalError> {
        fs::create_dir_all(path).map_err(EvalError::io(path))?;
        let name = path.join(JOURNAL);
        let journal = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&name);
        let journal = journal.map_err(EvalError::io(&name))?;
        // Any other error is from a file system without locks.
        if let Err(TryLockError::WouldBlock) = journal.try_lock() {
            return Err(EvalError::file(
                path,
                "another evaluation is writing to this folder",
            ));
        }
        journal.set_len(0).map_err(EvalError::io(&name))?;
        let mut folder = Self {
            path: path.to_owned(),
            journal,
            next_refresh: Instant::now(),
            is_behind: false,
        };
        folder.append(&report.0)?;
        folder.refresh(report)?;
        Ok(folder)
    }

    pub(crate) fn record(&mut self, case: usize, attempt: &Attempt) -> Result<(), EvalError> {
        self.is_behind = true;
        self.append(&Entry { case, attempt })
    }

    /// Unbuffered, so that a line outlives the process however that ends.
    fn append(&mut self, value: &impl Serialize) -> Result<(), EvalError> {
        let written = serde_json::to_vec(value)
            .map_err(Into::into)
            .and_then(|mut line| {
                line.push(b'\n');
                self.journal.write_all(&line)
            });
        written.map_err(|error| EvalError::io(&self.path.join(JOURNAL))(error))
    }

    /// When the reports are to be written again, if they lack anything.
    pub(crate) fn refresh_at(&self) -> Option<Instant> {
        self.is_behind.then_some(self.next_refresh)
    }

    pub(crate) fn refresh(&mut self, report: &Report) -> Result<(), EvalError> {
        let started = std::time::Instant::now();
        self.is_behind = false;
        stored::replace(&self.path.join("junit.xml"), &report.to_junit())?;
        stored::replace(&self.path.join("report.json"), &report.to_json())?;
        stored::replace(&self.path.join("report.html"), &report.to_html())?;
        let by_size = PAUSE_PER_CASE.mul_f64(report.cases().len() as f64);
        let pause = by_size.max(started.elapsed() * PAUSE_PER_WRITE);
        self.next_refresh = Instant::now() + pause.max(SHORTEST_PAUSE);
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // A child process that is being started shares the file, and would keep it locked.
        let _ = self.journal.unlock();
    }
}

impl Report {
    /// The report in a [folder](crate::Evaluation::save_to), with every attempt that had ended, even
    /// if the process was killed.
    ///
    /// # Errors
    /// If the folder has no journal, or that is damaged.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self, EvalError> {
        let path = folder.as_ref().join(JOURNAL);
        let bytes = fs::read(&path).map_err(EvalError::io(&path))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let damaged =
            |line: usize, cause: String| EvalError::file(&path, format!("line {line}: {cause}"));
        let mut lines = text.split_inclusive('\n');
        let contents: Contents = stored::parse_versioned(lines.next().unwrap_or_default())
            .map_err(|cause| damaged(1, cause))?;
        if !contents.is_consistent() {
            return Err(damaged(1, "it describes no evaluation".to_owned()));
        }
        let mut report = Self(contents);
        for (number, line) in (2..).zip(lines).filter(|(_, line)| !line.trim().is_empty()) {
            let Entry { case, attempt } = match serde_json::from_str(line) {
                Ok(entry) => entry,
                // The process ended while it wrote this line.
                Err(_) if !line.ends_with('\n') => break,
                Err(error) => return Err(damaged(number, error.to_string())),
            };
            if !report.add(case, attempt) {
                return Err(damaged(
                    number,
                    "the attempt is there twice, or is of no case".to_owned(),
                ));
            }
        }
        Ok(report)
    }
}
