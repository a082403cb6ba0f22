//! A conversation's title: the start of its first message.
//!
//! It is kept in a child session, which is deleted with the thread and can be read without it.

use std::time::SystemTime;

use foundry_runtime::store::{SessionInfo, SessionKey};
use foundry_runtime::{Error, Message, Session};

use crate::agui::{KEEPER, is_from_user};
use crate::cache::Cache;
use crate::server::Host;

const KEY: &str = "title";
const MAX_CHARS: usize = 200;
const CACHED_TITLES: usize = 100_000;
const CACHED_BYTES: usize = 32 << 20;

/// The titles that were read last, each with the time of its thread's last record then.
#[derive(Debug)]
pub(crate) struct Titles(Cache<(SystemTime, String)>);

impl Default for Titles {
    fn default() -> Self {
        Self(Cache::new(CACHED_TITLES, CACHED_BYTES))
    }
}

fn title_of(history: &[Message]) -> String {
    let Some(first) = history.iter().find(|message| is_from_user(message)) else {
        return String::new();
    };
    let text = first.text();
    let names = first.files().map(|file| file.name());
    let words = text.split_whitespace().chain(names);
    let letters = words.flat_map(|word| word.chars().chain([' ']));
    let title: String = letters.take(MAX_CHARS).collect();
    title.trim_end().to_owned()
}

/// Call it once the thread has its first message, which is then redacted as the session asks.
pub(crate) async fn save(session: &Session) -> Result<(), Error> {
    let title = title_of(&session.history().await?);
    session.child(KEY)?.set_state(KEEPER, KEY, title).await
}

impl Titles {
    pub(crate) fn forget(&self, key: &SessionKey) {
        self.0.take(key);
    }
}

impl Host {
    pub(crate) async fn title(&self, owner: &str, thread: &SessionInfo) -> Result<String, Error> {
        let key = SessionKey::new(owner, &thread.id)?;
        let cached = self.titles.0.take(&key);
        let title = match cached.filter(|(as_of, _)| *as_of == thread.updated_at) {
            Some((_, title)) => title,
            None => {
                let session = self.sessions.open(owner, &thread.id)?;
                match session.child(KEY)?.state(KEEPER, KEY).await? {
                    Some(title) => title,
                    // It is in its first turn, or no server of this release began it.
                    None => title_of(&session.history().await?),
                }
            }
        };
        let bytes = title.len() + 2 * (owner.len() + thread.id.len());
        (self.titles.0).put(key, (thread.updated_at, title.clone()), bytes);
        Ok(title)
    }
}
