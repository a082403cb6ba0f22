use std::fmt;
use std::path::Path;
use std::sync::Arc;

use foundry_runtime::{ChatClient, ChatError, ClientInfo};

use super::book::About;
use super::masks::Masks;
use super::search::Search;
use super::tape::Tape;
use super::{ReplayClient, ReplayError, ReplayMode};

/// A file of model calls, which any number of clients record to and replay from. Clones share it.
///
/// A request is matched on all that the model would see, and not on its call ids or on when it
/// comes. Each recorded reply is given once, so a request that is made three times is recorded three
/// times. To start again, open the file again.
#[derive(Clone)]
pub struct Recording(Arc<Tape>);

impl Recording {
    /// Opens the JSON file at `path`. The modes that record make it, and its folder, if need be.
    ///
    /// # Errors
    /// If the file is damaged or from a later release, if there is none to replay, or if another
    /// `Recording` is writing it and this one would too.
    pub fn open(path: impl AsRef<Path>, mode: ReplayMode) -> Result<Self, ReplayError> {
        Self::open_masked(path, mode, [""; 0])
    }

    /// As [`open`](Self::open), and whatever one of these regular expressions matches in a request
    /// is neither compared nor written. The model still gets it, and replies are not masked.
    ///
    /// A new mask also applies to what is recorded already. The syntax is `regex-lite`'s.
    ///
    /// # Errors
    /// As `open`, and if a mask is not valid.
    pub fn open_masked(
        path: impl AsRef<Path>,
        mode: ReplayMode,
        masks: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, ReplayError> {
        let tape = Tape::open(path.as_ref(), mode, Masks::new(masks)?)?;
        Ok(Self(Arc::new(tape)))
    }

    /// A client whose calls are filed under `name`, and that records from what `connect` makes.
    ///
    /// [`ReplayMode::Replay`] never calls `connect`, and so needs no key. Nor can it know of a change to
    /// the model or to the client's own settings, so put those in the name.
    ///
    /// # Errors
    /// If `connect` fails, or if the name stands for another model whose replies are to be kept.
    pub fn client<C: ChatClient>(
        &self,
        name: &str,
        connect: impl FnOnce() -> Result<C, ChatError>,
    ) -> Result<ReplayClient, ReplayError> {
        if self.0.mode == ReplayMode::Replay {
            return Ok(self.replay_only(name));
        }
        let live = connect().map_err(ReplayError::Client)?;
        let about = About::new(name, live.info(), Search::of(&live.web_search()));
        self.0.admit(&about)?;
        Ok(ReplayClient {
            tape: Arc::clone(&self.0),
            about: Arc::new(about),
            live: Some(Arc::new(live)),
        })
    }

    /// A client that replays the calls under `name`, whatever the mode.
    pub fn replay_only(&self, name: &str) -> ReplayClient {
        let about = match self.0.book.0.get(name) {
            Some(chapter) => chapter.about.clone(),
            // It may have made no call when the file was recorded, and make none now.
            None => About::new(name, ClientInfo::new("replay", name), None),
        };
        ReplayClient {
            tape: Arc::clone(&self.0),
            about: Arc::new(about),
            live: None,
        }
    }

    /// Writes the file, after which nothing more is recorded.
    ///
    /// [`ReplayMode::Record`] now removes the requests that its clients no longer make, unless a request
    /// only failed. Dropping the recording and all its clients writes the file too, but removes
    /// nothing and cannot report an error.
    ///
    /// # Errors
    /// If the file cannot be written, or if any request had no recorded reply.
    pub fn finish(&self) -> Result<(), ReplayError> {
        self.0.finish()
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("path", &self.0.path)
            .field("mode", &self.0.mode)
            .finish_non_exhaustive()
    }
}
