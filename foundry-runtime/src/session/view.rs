//! The transcript as one agent sees it.

use serde::{Deserialize, Serialize};

use super::record::{HistoryEdit, Piece};
use super::state::{OutOfPlace, State};
use crate::error::ErrorKind;
use crate::message::{File, Message, Part, Role};

/// What an agent carries in place of the start of the transcript.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Carried {
    pub(super) messages: Vec<Message>,
    pub(super) through: usize,
}

/// Another member's words, as a model is given them.
pub(crate) fn labelled(author: &str, text: &str) -> Message {
    Message::user(label(author) + text).with_author(author)
}

fn label(author: &str) -> String {
    format!("[{author}]: ")
}

/// Whether each message with tool calls is followed by exactly their results, in order.
pub(crate) fn is_paired(messages: &[Message]) -> bool {
    let calls = [None].into_iter().chain(messages.iter().map(Some));
    let results = messages.iter().map(Some).chain([None]);
    calls.zip(results).all(|(before, after)| {
        let calls = before
            .into_iter()
            .flat_map(Message::tool_calls)
            .map(|call| &call.id);
        calls.eq(after
            .into_iter()
            .flat_map(Message::tool_results)
            .map(|result| &result.call_id))
    })
}

/// The host's messages, fit for the transcript, where an author marks what is that agent's own.
pub(crate) fn from_host(mut messages: Vec<Message>) -> Result<Vec<Message>, ErrorKind> {
    if !is_paired(&messages) {
        return Err(ErrorKind::UnpairedToolCall);
    }
    let mut caller = None;
    for message in &mut messages {
        match message.role {
            Role::Assistant => caller.clone_from(&message.author),
            Role::Tool => message.author.clone_from(&caller),
            Role::User | Role::System => {
                let label = message
                    .author
                    .take()
                    .map(|author| Part::Text(label(&author)));
                message.parts.splice(..0, label);
            }
        }
    }
    Ok(messages)
}

impl State {
    /// What `agent` is given of the first `through` messages of the transcript.
    pub(crate) fn view(
        &self,
        agent: &str,
        share_tool_results: bool,
        through: usize,
    ) -> Vec<Message> {
        let carried = self.carried.get(agent).cloned().unwrap_or_default();
        self.view_after(carried, agent, share_tool_results, through)
    }

    /// What `member` is given of the runs before the latest.
    pub(crate) fn view_before_input(&self, member: &str) -> Vec<Message> {
        let start = self.run.as_ref().map_or(0, |run| run.input.start);
        self.view_after(Carried::default(), member, false, start)
    }

    /// The files in `history` that the latest run's input does not have.
    pub(crate) fn earlier_files(&self, history: &[Message]) -> Vec<File> {
        let given = self.input().iter().flat_map(Message::files);
        let files = history.iter().flat_map(Message::files);
        let earlier = files.filter(|&file| given.clone().all(|given| given != file));
        earlier.cloned().collect()
    }

    fn view_after(
        &self,
        carried: Carried,
        agent: &str,
        share_tool_results: bool,
        through: usize,
    ) -> Vec<Message> {
        let (mut view, start) = (carried.messages, carried.through);
        for message in self.transcript.get(start..through).unwrap_or_default() {
            match (
                message.author.as_deref().filter(|&author| author != agent),
                message.role,
            ) {
                (None, _) => view.push(message.clone()),
                (Some(author), Role::Assistant) => {
                    let text = message.text();
                    view.extend((!text.trim().is_empty()).then(|| Message {
                        exposed_by: message.exposed_by.clone(),
                        ..labelled(author, &text)
                    }));
                }
                (Some(author), Role::Tool) if share_tool_results => {
                    view.extend(message.tool_results().map(|result| {
                        let text = format!("{} returned {}", result.name, result.content);
                        let files = result.files.iter().cloned();
                        files.fold(labelled(author, &text), Message::with_file)
                    }));
                }
                // Another agent's tool results, and what was said to it alone.
                (Some(_), _) => {}
            }
        }
        view
    }

    pub(super) fn edit_history(
        &mut self,
        agent: &str,
        share_tool_results: bool,
        edit: HistoryEdit,
    ) -> Result<(), OutOfPlace> {
        const TOO_FAR: OutOfPlace = OutOfPlace("the edit is outside the history");
        if edit.through > self.transcript.len() {
            return Err(TOO_FAR);
        }
        let carried = self.carried.remove(agent).unwrap_or_default();
        let mut messages = self.view_after(carried, agent, share_tool_results, edit.through);
        // What is kept from the start stays where it is, so that a small edit costs little.
        let (untouched, skipped) = match edit.pieces.first() {
            Some(Piece::Keep(range)) if range.start == 0 => (range.end, 1),
            _ => (0, 0),
        };
        let mut rest = Vec::new();
        for piece in edit.pieces.into_iter().skip(skipped) {
            match piece {
                Piece::Keep(range) => rest.extend_from_slice(messages.get(range).ok_or(TOO_FAR)?),
                Piece::New(message) => rest.push(message),
            }
        }
        messages.get(..untouched).ok_or(TOO_FAR)?;
        messages.truncate(untouched);
        messages.append(&mut rest);
        self.carried.insert(
            agent.to_owned(),
            Carried {
                messages,
                through: edit.through,
            },
        );
        Ok(())
    }
}

impl HistoryEdit {
    pub(crate) fn between(before: &[Message], after: &[Message], through: usize) -> Self {
        let mut pieces = Vec::new();
        let mut next = 0;
        for message in after {
            let Some(skipped) = before[next..].iter().position(|old| old == message) else {
                pieces.push(Piece::New(message.clone()));
                continue;
            };
            let index = next + skipped;
            next = index + 1;
            match pieces.last_mut() {
                Some(Piece::Keep(range)) if range.end == index => range.end = next,
                _ => pieces.push(Piece::Keep(index..next)),
            }
        }
        Self { through, pieces }
    }
}
