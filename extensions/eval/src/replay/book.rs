//! The recorded replies in memory, and how new ones join them.

use std::collections::{BTreeMap, HashMap};

use foundry_runtime::ClientInfo;
use serde::{Deserialize, Serialize};

use super::masks::Masks;
use super::reply::Reply;
use super::search::Search;
use super::seen::Key;

/// What a client says of itself, so that its replay can say the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct About {
    pub(super) name: String,
    pub(super) provider: String,
    pub(super) model: String,
    /// Decides whose prices apply. The port is left out, since a local server's varies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) host: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) web_search: Option<Search>,
}

impl About {
    pub(super) fn new(name: &str, info: ClientInfo, web_search: Option<Search>) -> Self {
        Self {
            name: name.into(),
            provider: info.provider,
            model: info.model,
            host: info.server.map(|(host, _)| host),
            web_search,
        }
    }

    pub(super) fn info(&self) -> ClientInfo {
        let mut info = ClientInfo::new(&self.provider, &self.model);
        info.server = self.host.clone().map(|host| (host, 0));
        info
    }

    pub(super) fn is_same_model(&self, other: &Self) -> bool {
        (&self.provider, &self.model) == (&other.provider, &other.model)
    }
}

/// One client's calls.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Chapter<R> {
    pub(super) about: About,
    pub(super) calls: HashMap<Key, R>,
}

impl<R> Chapter<R> {
    pub(super) fn new(about: &About) -> Self {
        Self {
            about: about.clone(),
            calls: HashMap::new(),
        }
    }
}

/// A file's content by client name. A request's replies are in the order that it was made in.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Book(pub(super) BTreeMap<String, Chapter<Vec<Reply>>>);

/// New replies to one request, each under its place among that request's. Adding them to a
/// [`Book`] twice is therefore the same as adding them once.
type Placed = BTreeMap<usize, Reply>;

/// What has been recorded since the file was written.
#[derive(Debug, Default)]
pub(super) struct Additions(BTreeMap<String, Chapter<Placed>>);

impl Additions {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, about: &About, key: Key, place: usize, reply: Reply) {
        let chapter = self
            .0
            .entry(about.name.clone())
            .or_insert_with(|| Chapter::new(about));
        chapter.calls.entry(key).or_default().insert(place, reply);
    }
}

fn has_answer(placed: &Placed) -> bool {
    placed.values().any(Reply::is_answer)
}

impl Book {
    pub(super) fn replies(&self, client: &str, key: &Key) -> &[Reply] {
        let replies = self
            .0
            .get(client)
            .and_then(|chapter| chapter.calls.get(key));
        replies.map_or(&[], Vec::as_slice)
    }

    /// Adds the new replies. A request that only failed keeps the answers that it had.
    pub(super) fn add(&mut self, additions: &Additions) {
        for (name, new) in &additions.0 {
            let chapter = self
                .0
                .entry(name.clone())
                .or_insert_with(|| Chapter::new(&new.about));
            if new.about.is_same_model(&chapter.about) {
                chapter.about = new.about.clone();
            } else if new.calls.values().any(has_answer) {
                *chapter = Chapter::new(&new.about);
            } else {
                continue;
            }
            for (key, placed) in &new.calls {
                let (replies, is_answered) = (
                    chapter.calls.entry(key.clone()).or_default(),
                    has_answer(placed),
                );
                for (&place, reply) in placed {
                    // A gap is a call that was still waiting when its process died.
                    if replies.len() <= place {
                        replies.resize(place + 1, Reply::abandoned());
                    }
                    if is_answered || !replies[place].is_answer() {
                        replies[place] = reply.clone();
                    }
                }
            }
        }
    }

    /// Empties the clients that were recorded again, unless a failure may have cut runs short.
    pub(super) fn drop_replaced(&mut self, additions: &Additions) {
        let is_complete = additions.0.iter().all(|(name, new)| {
            let mut unanswered = new.calls.iter().filter(|(_, placed)| !has_answer(placed));
            new.calls.values().any(has_answer)
                && !unanswered.any(|(key, placed)| {
                    placed.values().any(Reply::is_failure)
                        || self.replies(name, key).iter().any(Reply::is_answer)
                })
        });
        if is_complete {
            self.0.retain(|name, _| !additions.0.contains_key(name));
        }
    }

    /// Applies masks that the requests may have been recorded without. Says if any changed.
    pub(super) fn mask(&mut self, masks: &Masks) -> bool {
        let mut has_changed = false;
        for chapter in self.0.values_mut().filter(|_| !masks.is_empty()) {
            let sorted: BTreeMap<_, _> = chapter.calls.drain().collect();
            for (key, replies) in sorted {
                let masked = key.seen().masked(masks).key();
                has_changed |= masked != key;
                chapter.calls.entry(masked).or_default().extend(replies);
            }
        }
        has_changed
    }
}
