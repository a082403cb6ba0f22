//! What the clients of one recording share: which replies are used, and what is new.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use foundry_runtime::{ChatError, ChatRequest};

use super::book::{About, Additions, Book};
use super::disk::{self, Writer};
use super::error::refusal;
use super::masks::Masks;
use super::miss::{self, Index};
use super::places::{Asker, CallIds, Places};
use super::reply::Reply;
use super::seen::{Key, Seen};
use super::{ReplayError, ReplayMode, format};

pub(super) struct Tape {
    pub(super) path: PathBuf,
    pub(super) mode: ReplayMode,
    /// As it was when opened.
    pub(super) book: Book,
    masks: Masks,
    /// By client. Made at the first miss.
    indexes: OnceLock<HashMap<String, Index>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// There is none when replaying, or once finished.
    writer: Option<Writer>,
    additions: Additions,
    /// The clients that record.
    live: HashMap<String, About>,
    places: HashMap<(String, Key), Places>,
    call_ids: CallIds,
    misses: usize,
    first_miss: String,
}

/// Where a call's reply comes from.
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(super) enum Source<'a, L> {
    File(&'a Reply),
    Live(L, Slot<'a>),
}

/// A new reply's place. It is taken as the call starts, so a quick reply cannot overtake a slow one.
pub(super) struct Slot<'a> {
    tape: &'a Tape,
    about: &'a About,
    asker: Asker,
    place: usize,
    /// Taken when the slot is filled.
    request: Option<(Seen, Key)>,
}

impl Tape {
    pub(super) fn open(path: &Path, mode: ReplayMode, masks: Masks) -> Result<Self, ReplayError> {
        let (book, writer) = if mode == ReplayMode::Replay {
            let mut book = disk::read(path)?;
            book.mask(&masks);
            (book, None)
        } else {
            let mut writer = Writer::lock(path)?;
            let (mut book, left_behind) = writer.read()?;
            book.add(&left_behind);
            // The journal's places refer to the file, which must therefore be as it is in memory.
            if book.mask(&masks) || !left_behind.is_empty() {
                writer.save(&book)?;
            }
            (book, Some(writer))
        };
        Ok(Self {
            path: path.into(),
            mode,
            book,
            masks,
            indexes: OnceLock::new(),
            state: Mutex::new(State {
                writer,
                ..State::default()
            }),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets a client record, unless that would put two models' replies under one name.
    pub(super) fn admit(&self, about: &About) -> Result<(), ReplayError> {
        let mut state = self.state();
        let kept = self
            .book
            .0
            .get(&about.name)
            .filter(|_| self.mode != ReplayMode::Record);
        let known = state
            .live
            .get(&about.name)
            .or(kept.map(|chapter| &chapter.about));
        if let Some(known) = known.filter(|known| !known.is_same_model(about)) {
            let [recorded, now] = [known, about].map(|a| format!("{} at {}", a.model, a.provider));
            let name = about.name.clone();
            return Err(ReplayError::OtherModel {
                name,
                recorded,
                now,
            });
        }
        state.live.insert(about.name.clone(), about.clone());
        Ok(())
    }

    /// Decides who answers `request`. `live` is what can, if the file is not to.
    pub(super) fn source<'a, L>(
        &'a self,
        about: &'a About,
        live: Option<L>,
        request: &ChatRequest,
    ) -> Result<Source<'a, L>, ChatError> {
        let seen = Seen::of(request).masked(&self.masks);
        let key = seen.key();
        let recorded = match (&live, self.mode) {
            (Some(_), ReplayMode::Record) => &[],
            _ => self.book.replies(&about.name, &key),
        };
        let (asker, place, can_write) = {
            let mut state = self.state();
            let asker = state.call_ids.asker(request);
            let places = state.places.entry((about.name.clone(), key.clone()));
            let places = places.or_insert_with(|| Places::new(recorded.iter().map(|r| &r.asker)));
            let place = places.take(&asker, live.is_none());
            (asker, place, state.writer.is_some())
        };
        match (recorded.get(place), live) {
            (Some(reply), live) if live.is_none() || reply.is_answer() => Ok(Source::File(reply)),
            (_, Some(live)) if can_write => {
                let (tape, request) = (self, Some((seen, key)));
                Ok(Source::Live(
                    live,
                    Slot {
                        tape,
                        about,
                        asker,
                        place,
                        request,
                    },
                ))
            }
            (_, Some(_)) => Err(self.finished()),
            (_, None) => {
                let why = match recorded.len() {
                    0 => self.explain(&about.name, &seen, &key),
                    times => format!(
                        "It was recorded {times} time(s), and this is time {}.",
                        place + 1
                    ),
                };
                Err(self.miss(&about.name, &request.agent, &why))
            }
        }
    }

    fn finished(&self) -> ChatError {
        refusal(format!(
            "{} is finished, and records no more calls",
            self.path.display()
        ))
    }

    fn explain(&self, client: &str, seen: &Seen, key: &Key) -> String {
        let indexes = self.indexes.get_or_init(|| {
            let chapters = self.book.0.iter();
            chapters
                .map(|(name, chapter)| (name.clone(), Index::new(chapter.calls.keys())))
                .collect()
        });
        match indexes.get(client).and_then(|index| index.nearest(key)) {
            Some(nearest) => format!(
                "Record it, or mask what varies. The nearest recorded request (-) and this one (+):\n{}",
                miss::difference(&nearest.seen(), seen)
            ),
            None => {
                let names: Vec<_> = self.book.0.keys().collect();
                format!("It has no calls of that client. Its clients are {names:?}.")
            }
        }
    }

    fn miss(&self, client: &str, agent: &str, why: &str) -> ChatError {
        let asker = match agent {
            "" => String::new(),
            agent => format!(" of `{agent}`"),
        };
        let path = self.path.display();
        let error = refusal(format!(
            "{path} has no reply to this request{asker} to `{client}`. {why}"
        ));
        let mut state = self.state();
        if state.misses == 0 {
            state.first_miss.clone_from(&error.message);
        }
        state.misses += 1;
        error
    }

    /// Writes the file and gives it up. `is_over` says that every run has ended as it meant to.
    fn save(&self, is_over: bool) -> Result<(), ReplayError> {
        let state = &mut *self.state();
        // A file without calls is still written, so that there is one to replay.
        let is_new = || is_over && !self.path.metadata().is_ok_and(|file| file.len() > 0);
        if let Some(writer) = &mut state.writer
            && (!state.additions.is_empty() || is_new())
        {
            let mut book = self.book.clone();
            if is_over && self.mode == ReplayMode::Record {
                book.drop_replaced(&state.additions);
            }
            book.add(&state.additions);
            writer.save(&book)?;
        }
        state.writer = None;
        Ok(())
    }

    pub(super) fn finish(&self) -> Result<(), ReplayError> {
        self.save(true)?;
        let state = self.state();
        match state.misses {
            0 => Ok(()),
            count => Err(ReplayError::Missed {
                count,
                first: state.first_miss.clone(),
            }),
        }
    }
}

impl Drop for Tape {
    fn drop(&mut self) {
        if let Err(error) = self.save(false) {
            tracing::warn!(%error, "the new replies stay in the recording's journal");
        }
    }
}

impl Slot<'_> {
    pub(super) fn fill(&mut self, mut reply: Reply) -> Result<(), ChatError> {
        let Some((seen, key)) = self.request.take() else {
            return Ok(());
        };
        let state = &mut *self.tape.state();
        reply.asker = std::mem::take(&mut self.asker);
        if let Some(message) = reply.message_mut() {
            state.call_ids.replace(message, self.place);
        }
        let line = format::write_line(self.about, &seen, self.place, &reply);
        let why = "its JSON is nested over 110 deep, or it was made over a million times";
        let line = line.ok_or_else(|| refusal(format!("this call cannot be recorded: {why}")))?;
        let writer = state.writer.as_mut().ok_or_else(|| self.tape.finished())?;
        state.additions.add(self.about, key, self.place, reply);
        writer.append(&line).map_err(refusal)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        // Nobody waits for the call, so there is nobody to tell of a failure.
        let _ = self.fill(Reply::abandoned());
    }
}
