//! A thread's messages as the JSON that clients get. Each is written once, however often it is sent.

use std::hash::{DefaultHasher, Hash, Hasher as _};

use foundry_runtime::{Message, RunResult};
use serde_json::json;

use super::content;
use super::event::Event;
use super::shown::{OpenCall, Shown, ShownMessage, is_from_user, position_of};
use super::turns::Turns;

#[derive(Debug, Default)]
pub(crate) struct Transcript {
    /// The shown messages, each after a comma.
    json: String,
    /// One for each message of the history. What a sequence or graph waits on follows the last.
    places: Vec<Place>,
    pub(super) open_calls: Vec<OpenCall>,
}

/// The transcript up to and including one message of the history.
#[derive(Clone, Copy, Debug, Default)]
struct Place {
    json_bytes: usize,
    history_bytes: usize,
    shown: usize,
    /// The assistant messages among those shown.
    replies: usize,
    /// Of the JSON so far. Clients get it, so nothing that is hidden from them goes into it.
    digest: u64,
    /// Of this message alone, if it is from the user.
    said: Option<u64>,
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn stored_form(message: &Message) -> String {
    // A message holds nothing that JSON cannot.
    serde_json::to_string(message).unwrap_or_default()
}

impl Transcript {
    /// Replaces all but the first `kept` messages of the history.
    pub(super) fn update(&mut self, kept: usize, rest: &[Message], mut shown: Shown<'_>) {
        self.places.truncate(kept);
        self.json.truncate(self.end().json_bytes);
        for (at, message) in rest.iter().enumerate() {
            let (before, stored) = (self.end(), stored_form(message));
            shown.add(self.places.len(), message, rest.get(at + 1));
            let is_reply = matches!(shown.messages[..], [ShownMessage::Assistant { .. }]);
            let added = self.write(&mut shown);
            self.places.push(Place {
                json_bytes: self.json.len(),
                history_bytes: before.history_bytes + stored.len(),
                shown: before.shown + added,
                replies: before.replies + usize::from(is_reply),
                digest: digest((before.digest, &self.json[before.json_bytes..])),
                said: is_from_user(message).then(|| content::digest_of(message)),
            });
        }
        self.open_calls = shown.open_calls;
    }

    /// Adds the calls that a sequence or graph waits on, until the next update.
    pub(super) fn add_waiting(&mut self, run: &RunResult, mut shown: Shown<'_>) {
        shown.add_waiting(self.places.len(), run);
        self.write(&mut shown);
        self.open_calls.append(&mut shown.open_calls);
    }

    fn write(&mut self, shown: &mut Shown<'_>) -> usize {
        let count = shown.messages.len();
        for message in shown.messages.drain(..) {
            self.json.push(',');
            self.json.push_str(&json!(message).to_string());
        }
        count
    }

    fn end(&self) -> Place {
        self.places.last().copied().unwrap_or_default()
    }

    /// The number of messages in the history.
    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    /// About how much memory this and the history take.
    pub(super) fn bytes(&self) -> usize {
        let for_each_message = size_of::<Place>() + size_of::<Message>();
        self.json.capacity() + self.end().history_bytes + self.len() * for_each_message
    }

    /// The position of the first message from the user at or after `position`.
    pub(super) fn input_from(&self, position: usize) -> Option<usize> {
        (position..self.len()).find(|&at| self.places[at].said.is_some())
    }

    /// How many assistant messages are shown from `position` on.
    pub(super) fn replies_from(&self, position: usize) -> usize {
        let before = self.places.get(..position).and_then(<[_]>::last);
        self.end().replies - before.map_or(0, |place| place.replies)
    }

    /// Whether a client's message is a copy of the stored one whose id it has.
    pub(super) fn has(&self, id: &str, digest: u64) -> bool {
        let place = position_of(id).and_then(|at| self.places.get(at));
        place.is_some_and(|place| place.said == Some(digest))
    }

    /// Whether the history's very last message is the user's, with this digest.
    pub(super) fn ends_with(&self, digest: u64) -> bool {
        self.end().said == Some(digest)
    }

    /// The digest of the user's last message.
    pub(super) fn last_said(&self) -> Option<u64> {
        self.places.iter().rev().find_map(|place| place.said)
    }

    /// The shown messages, as a JSON array's contents.
    pub(crate) fn messages(&self) -> &str {
        self.between(0, self.json.len())
    }

    fn between(&self, start: usize, end: usize) -> &str {
        self.json.get(start + 1..end).unwrap_or_default()
    }

    /// Names the history as it is, for a client to say what it has.
    pub(crate) fn mark(&self) -> String {
        self.mark_of(self.len())
    }

    fn mark_of(&self, length: usize) -> String {
        let last = length.checked_sub(1).and_then(|at| self.places.get(at));
        format!("{length}-{:016x}", last.map_or(0, |place| place.digest))
    }

    /// The event that brings a client's messages up to date, or only up to the one at `through`. A
    /// client that gave a `mark` gets what follows it, and any other gets everything.
    pub(super) fn event(&self, mark: Option<&str>, through: Option<usize>, turns: &Turns) -> Event {
        let (length, end) = match through {
            Some(at) => (at + 1, self.places[at].json_bytes),
            None => (self.len(), self.json.len()),
        };
        let Some(mark) = mark else {
            let opening = r#"{"type":"MESSAGES_SNAPSHOT","messages":["#;
            return Event::Written([opening, self.between(0, end), "]}"].concat());
        };
        let known = mark
            .split_once('-')
            .and_then(|(count, _)| count.parse().ok());
        let known = known.filter(|&count| count <= length && self.mark_of(count) == mark);
        let start = known.and_then(|count| self.places[..count].last().copied());
        let Place {
            shown, json_bytes, ..
        } = start.unwrap_or_default();
        let (mark, messages) = (self.mark_of(length), self.between(json_bytes, end));
        let (keep_turns, turns) = turns.since(known.unwrap_or_default());
        let value = format!(
            r#"{{"keep":{shown},"mark":"{mark}","messages":[{messages}],"keepTurns":{keep_turns},"turns":{turns}}}"#
        );
        Event::Written(format!(
            r#"{{"type":"CUSTOM","name":"foundry.messages","value":{value}}}"#
        ))
    }
}
