//! A recording as text: the file, and the lines of its journal.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ReplayError;
use super::book::{About, Additions, Book, Chapter};
use super::reply::Reply;
use super::seen::{self, Key, Seen};

const VERSION: u64 = 1;

/// The only key of an object that stands for a string of several lines.
const LINES: &str = "$lines";

/// How much deeper the file nests a request or a reply than a journal's line does, at most.
const EXTRA_DEPTH: usize = 10;

/// The most replies to one request. A damaged journal could otherwise ask for any amount of memory.
const MAX_PLACE: usize = 1_000_000;

#[derive(Serialize, Deserialize)]
struct File<'a> {
    version: u64,
    clients: Vec<Client<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Client<'a> {
    #[serde(flatten)]
    about: Cow<'a, About>,
    prompts: Vec<Prompt<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Prompt<'a> {
    setup: Value,
    calls: Vec<Call<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Call<'a> {
    messages: Value,
    replies: Cow<'a, [Reply]>,
}

#[derive(Serialize, Deserialize)]
struct Line<A, S, R> {
    version: u64,
    client: A,
    request: S,
    place: usize,
    reply: R,
}

/// The file's text, which does not depend on the order that different requests came in.
pub(super) fn write(book: &Book) -> String {
    let clients = book.0.values().map(|chapter| Client {
        about: Cow::Borrowed(&chapter.about),
        prompts: prompts(chapter),
    });
    let file = File {
        version: VERSION,
        clients: clients.collect(),
    };
    readable(json!(file)) + "\n"
}

fn prompts(chapter: &Chapter<Vec<Reply>>) -> Vec<Prompt<'_>> {
    let mut by_setup = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (key, replies) in &chapter.calls {
        // Without the closing bracket, a conversation comes before its continuations.
        let order = key.messages.trim_end_matches(']');
        by_setup
            .entry(&key.setup)
            .or_default()
            .insert((order, &key.messages), replies);
    }
    let prompts = by_setup.into_iter().map(|(setup, calls)| {
        let calls = calls.into_iter().map(|((_, messages), replies)| Call {
            messages: seen::parse(messages),
            replies: replies.into(),
        });
        Prompt {
            setup: seen::parse(setup),
            calls: calls.collect(),
        }
    });
    let mut prompts: Vec<_> = prompts.collect();
    // So that an agent keeps its place in the file when its instructions change.
    prompts.sort_by_cached_key(|prompt| {
        let replies = prompt.calls.iter().flat_map(|call| call.replies.iter());
        replies.map(|reply| &reply.asker.agent).min().cloned()
    });
    prompts
}

/// Indented JSON in which each line of a text has a line of its own.
pub(super) fn readable(mut value: Value) -> String {
    split_lines(&mut value);
    format!("{value:#}")
}

fn split_lines(value: &mut Value) {
    match value {
        Value::String(text) if text.contains('\n') => {
            *value = json!({ LINES: text.split('\n').collect::<Vec<_>>() });
        }
        Value::Array(items) => items.iter_mut().for_each(split_lines),
        Value::Object(fields) => fields.values_mut().for_each(split_lines),
        _ => {}
    }
}

fn join_lines(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(join_lines),
        Value::Object(fields) => {
            let lines = fields.get(LINES).filter(|_| fields.len() == 1);
            match lines.and_then(|lines| Vec::<&str>::deserialize(lines).ok()) {
                Some(lines) => *value = lines.join("\n").into(),
                None => fields.values_mut().for_each(join_lines),
            }
        }
        _ => {}
    }
}

pub(super) fn read(path: &Path, text: &str) -> Result<Book, ReplayError> {
    let mut value =
        serde_json::from_str(text).map_err(|cause| ReplayError::invalid(path, cause))?;
    join_lines(&mut value);
    let (file, mut book): (File<'_>, _) = (versioned(path, value)?, Book::default());
    for Client { about, prompts } in file.clients {
        let chapter = book
            .0
            .entry(about.name.clone())
            .or_insert_with(|| Chapter::new(&about));
        for prompt in prompts {
            let setup: Arc<str> = prompt.setup.to_string().into();
            for call in prompt.calls {
                let key = Key {
                    setup: Arc::clone(&setup),
                    messages: call.messages.to_string().into(),
                };
                chapter
                    .calls
                    .entry(key)
                    .or_default()
                    .extend(call.replies.into_owned());
            }
        }
    }
    Ok(book)
}

/// The version is checked first, since a later one may have any shape.
fn versioned<T: DeserializeOwned>(path: &Path, value: Value) -> Result<T, ReplayError> {
    match value["version"].as_u64() {
        None | Some(0) => Err(ReplayError::invalid(
            path,
            "it has no `version` of 1 or more",
        )),
        Some(found) if found > VERSION => Err(ReplayError::NewerVersion {
            path: path.into(),
            found,
            supported: VERSION,
        }),
        Some(_) => serde_path_to_error::deserialize(value)
            .map_err(|cause| ReplayError::invalid(path, cause)),
    }
}

/// One reply as a line of the journal. There is none for one that could not be read back.
pub(super) fn write_line(
    client: &About,
    request: &Seen,
    place: usize,
    reply: &Reply,
) -> Option<String> {
    let line = Line {
        version: VERSION,
        client,
        request,
        place,
        reply,
    };
    let line = serde_json::to_string(&line).ok()?;
    let as_in_file = ["[".repeat(EXTRA_DEPTH), "]".repeat(EXTRA_DEPTH)].join(&line);
    let is_readable = place <= MAX_PLACE && serde_json::from_str::<Value>(&as_in_file).is_ok();
    is_readable.then(|| line + "\n")
}

pub(super) fn read_lines(path: &Path, journal: &[u8]) -> Result<Additions, ReplayError> {
    let mut additions = Additions::default();
    // A crash can cut the last line short.
    let lines = journal
        .split_inclusive(|&byte| byte == b'\n')
        .filter(|line| line.ends_with(b"\n"));
    for (line, number) in lines.zip(1..) {
        let damaged = || ReplayError::invalid(path, format!("its line {number} is damaged"));
        let value = serde_json::from_slice(line).map_err(|_| damaged())?;
        let line: Line<About, Seen, Reply> = versioned(path, value)?;
        if line.place > MAX_PLACE {
            return Err(damaged());
        }
        additions.add(&line.client, line.request.key(), line.place, line.reply);
    }
    Ok(additions)
}
