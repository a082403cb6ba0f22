//! What a turn showed that the history does not keep: the calls of a sequence, a graph or a nested
//! run, unfinished words, and how it ended. These types are stored, so a new field needs a default.

use std::collections::BTreeMap;

use foundry_runtime::StageStatus;
use serde::{Deserialize, Serialize, Serializer};

use super::denial::Denial;
use super::ending::Ending;
use super::event::{Author, Remark, Round, Tokens};
use super::shown::OpenCall;
use crate::disclosure::Disclosure;

/// As clients get it. Its stages go in the summary.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Turn {
    /// The position of its input in the history.
    pub(super) at: usize,
    /// The history did not keep that input.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) dropped: bool,
    /// By the order in which they began.
    #[serde(serialize_with = "as_list")]
    pub(super) entries: BTreeMap<usize, Entry>,
    /// Set once the next turn has begun, unless this one simply gave its answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) end: Option<Ending>,
    #[serde(skip)]
    pub(super) stages: BTreeMap<usize, TimedStage>,
    /// The time that it has run for, without its pauses.
    #[serde(skip)]
    pub(super) worked_ms: f64,
}

fn as_list<S: Serializer>(entries: &BTreeMap<usize, Entry>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(entries.values())
}

/// One level of the nested runs that something happened in.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ShownRun {
    pub(super) id: String,
    pub(super) runner: String,
    /// The member of the run above that waits for it.
    pub(super) node: String,
    #[serde(flatten)]
    pub(super) round: Round,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool_call_id: Option<String>,
}

/// A reply, a remark on one, or a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    /// That of its message or its call in the stream.
    pub(super) id: String,
    /// How many of the turn's assistant messages come before it.
    pub(super) after: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) path: Vec<ShownRun>,
    #[serde(flatten)]
    pub(super) author: Author,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) remark: Option<Remark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) call: Option<Call>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Call {
    pub(super) name: String,
    pub(super) arguments: String,
    /// The reply that it was streamed in. There is none if it had to wait first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) parent_message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) result: Option<CallResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CallResult {
    pub(super) content: String,
    pub(super) is_error: bool,
    #[serde(flatten)]
    pub(super) denial: Denial,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) corrected_arguments: Option<String>,
}

/// A stage at any depth, by a clock that stands still while the run does.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TimedStage {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) path: Vec<ShownRun>,
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) round: Round,
    pub(super) status: StageStatus,
    pub(super) started_ms: f64,
    pub(super) duration_ms: f64,
    pub(super) usage: Tokens,
    pub(super) next: Vec<String>,
}

impl Entry {
    pub(super) fn new(id: &str, after: usize, path: &[ShownRun], author: Author) -> Self {
        Self {
            id: id.to_owned(),
            after,
            path: path.to_vec(),
            author,
            text: String::new(),
            remark: None,
            call: None,
        }
    }

    pub(super) fn is_open_call(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.result.is_none())
    }

    /// Takes out what a server that shows less than the one which wrote it must not show.
    pub(super) fn restrict(&mut self, disclosure: &Disclosure) {
        if !self.path.is_empty() {
            self.text.clear();
        }
        let Some(call) = &mut self.call else { return };
        call.arguments = disclosure.arguments(&call.arguments);
        if let Some(result) = &mut call.result {
            result.content = disclosure.result(&result.content);
            let corrected = result.corrected_arguments.as_deref();
            result.corrected_arguments = corrected.map(|text| disclosure.arguments(text));
        }
    }
}

impl Turn {
    pub(super) fn add(&mut self, entry: Entry) -> usize {
        let number = self.entries.last_key_value().map_or(0, |(n, _)| n + 1);
        self.entries.insert(number, entry);
        number
    }

    /// Once there is an answer, it stands for the finished replies that led to it.
    pub(super) fn fold_replies(&mut self) {
        self.entries.retain(|_, entry| {
            if entry.remark != Some(Remark::Unfinished) {
                entry.text.clear();
            }
            entry.call.is_some() || entry.remark.is_some()
        });
    }

    /// Gives each call that a sequence or graph waits on an entry, under the id that its result
    /// will come with. One that had started has an entry already, under the id that it streamed with.
    pub(super) fn link(&mut self, waiting: &[OpenCall], disclosure: &Disclosure) {
        for batch in waiting.chunk_by(|a, b| a.author == b.author) {
            let is_theirs =
                |entry: &Entry| entry.path.is_empty() && entry.author == batch[0].author;
            let reply_of = |entry: &Entry| entry.call.as_ref()?.parent_message_id.clone();
            let mut theirs = self.entries.values().filter(|entry| is_theirs(entry));
            let reply = theirs
                .rfind(|entry| entry.is_open_call())
                .and_then(reply_of);
            let has_entry = |turn: &Self, id| turn.entries.values().any(|entry| entry.id == id);
            for open in batch {
                if has_entry(self, &*open.id) {
                    continue;
                }
                let arguments = disclosure.arguments(&open.call.arguments);
                let started = self.entries.values_mut().find(|entry| {
                    let is_alike =
                        |call: &Call| call.name == open.call.name && call.arguments == arguments;
                    is_theirs(entry)
                        && entry.call.as_ref().is_some_and(is_alike)
                        && reply.is_some()
                        && reply_of(entry) == reply
                        && batch.iter().all(|other| other.id != entry.id)
                });
                if let Some(entry) = started {
                    entry.id.clone_from(&open.id);
                    continue;
                }
                let call = Call {
                    name: open.call.name.clone(),
                    arguments,
                    ..Call::default()
                };
                self.add(Entry {
                    call: Some(call),
                    ..Entry::new(&open.id, 0, &[], open.author.clone())
                });
            }
        }
    }
}
