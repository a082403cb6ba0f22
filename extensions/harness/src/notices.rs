//! Tells the model what the features hold, such as the todo list, without changing what it was sent.
//!
//! A provider's prompt cache, and the signatures of a model's thinking, hold only while each
//! request extends the one before. So a notice stays where it was first sent, and another follows
//! only when there is something new to say.

use std::collections::BTreeMap;
use std::future::ready;

use foundry_runtime::middleware::{Layer, Middleware, RunSetup};
use foundry_runtime::{BoxFuture, Error, Message, Part, Role, Turn};

use crate::exposure;

/// The author of a notice. No agent can have this name.
const AUTHOR: &str = "(notice)";
/// By topic, the last notice that was sent after this turn began, and so is not in its history.
const STATE: &str = "harness.notices";
const NONE: &str = ": none.";

/// What a notice is about.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Topic {
    Todos,
    Mode,
    Memory,
    Tasks,
}

impl Topic {
    const ALL: [Self; 4] = [Self::Todos, Self::Mode, Self::Memory, Self::Tasks];

    /// How each of its notices starts.
    fn opening(self) -> &'static str {
        match self {
            Self::Todos => "Your todo list",
            Self::Mode => "The mode was changed",
            Self::Memory => "Your memory files",
            Self::Tasks => "Your background tasks",
        }
    }

    /// Offers the notice that is this topic's opening and then `rest`.
    pub(crate) fn tell(self, setup: &mut RunSetup, rest: &str) {
        let notice = Message::user(format!("{}{rest}", self.opening()));
        setup.notices.push(notice.with_author(AUTHOR));
    }

    /// Offers a list, one entry a line. An empty one is news only after one that was not.
    pub(crate) fn list(self, setup: &mut RunSetup, lines: &str) {
        match lines {
            "" => self.tell(setup, NONE),
            lines => self.tell(setup, &format!(":\n{lines}")),
        }
    }

    /// The text of `message`, if it is a notice on this topic for `agent`.
    fn text_of<'a>(self, message: &'a Message, agent: &str) -> Option<&'a str> {
        let author = message.author.as_deref()?;
        let is_notice = message.role == Role::User && (author == AUTHOR || author == agent);
        match message.parts.as_slice() {
            [Part::Text(text)] if is_notice && text.starts_with(self.opening()) => Some(text),
            _ => None,
        }
    }
}

/// Takes the notices that the features offer, and keeps those that are new. It comes after
/// compaction, so that it repeats one that was compacted away.
pub(crate) struct Notices;

impl Middleware for Notices {
    fn name(&self) -> Option<&str> {
        Some(STATE)
    }

    fn layer(&self) -> Layer {
        Layer::Context
    }

    fn before_run<'a>(
        &'a self,
        turn: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(ready(keep_new(turn, setup)))
    }
}

fn keep_new(turn: &Turn, setup: &mut RunSetup) -> Result<(), Error> {
    exposure::take_on_stored(turn)?;
    let is_ours = |notice: &mut Message| notice.author.as_deref() == Some(AUTHOR);
    let offered: Vec<_> = setup.notices.extract_if(.., is_ours).collect();
    let is_start = turn.iteration() == 0 && !setup.is_resumed();
    let mut told: BTreeMap<String, String> = match is_start {
        true => BTreeMap::new(),
        false => turn.state(STATE)?,
    };
    let mut new = Vec::new();
    for (topic, text) in topics_of(&offered, turn.name()) {
        let mut history = setup.history().iter().rev();
        let last = told.get(topic.opening()).map(String::as_str);
        let last = last.or_else(|| history.find_map(|old| topic.text_of(old, turn.name())));
        let is_new = match (topic, last) {
            (Topic::Mode, _) => true,
            // Within an iteration the model changed these itself, and has read the results.
            (Topic::Todos | Topic::Memory, _) if setup.is_resumed() => false,
            (_, None) => text.strip_prefix(topic.opening()) != Some(NONE),
            (_, Some(last)) => last != text,
        };
        if is_new {
            new.push(Message::user(text).with_author(AUTHOR));
            told.extend((!is_start).then(|| (topic.opening().to_owned(), text.to_owned())));
        }
    }
    turn.update_state(STATE, |state| *state = told)?;
    if !is_start {
        return new.into_iter().try_for_each(|notice| turn.inject(notice));
    }
    if new.is_empty() {
        return Ok(());
    }
    let mut history = setup.history().to_vec();
    let at = first_unsent(&history);
    history.splice(at..at, new);
    setup.replace_history(history)
}

fn topics_of<'a>(notices: &'a [Message], agent: &str) -> impl Iterator<Item = (Topic, &'a str)> {
    notices.iter().filter_map(move |notice| {
        let mut topics = Topic::ALL.into_iter();
        topics.find_map(|topic| Some((topic, topic.text_of(notice, agent)?)))
    })
}

/// Where a new notice goes: just before the turn's input, or after the agent's last reply if that
/// is later, as in a group chat.
fn first_unsent(history: &[Message]) -> usize {
    let input = (history.iter()).rposition(|it| it.role == Role::User && it.author.is_none());
    let replied = (history.iter()).rposition(|it| matches!(it.role, Role::Assistant | Role::Tool));
    let after_reply = replied.map(|index| index + 1);
    input.max(after_reply).unwrap_or(history.len())
}

/// Moves each topic's last notice to the end of `earlier`, so that trimming the oldest spares it.
pub(crate) fn bring_forward(earlier: &mut [Message], agent: &str) {
    for topic in [Topic::Todos, Topic::Memory, Topic::Tasks] {
        let is_it = |message| topic.text_of(message, agent).is_some();
        if let Some(last) = earlier.iter().rposition(is_it) {
            earlier[last..].rotate_left(1);
        }
    }
}
