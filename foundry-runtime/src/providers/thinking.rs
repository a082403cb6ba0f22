//! Reasoning that a model writes at the start of its text, where the server does not take it out.
//!
//! Such a block goes back to the model only with a call that it led to. Text before a `</think>`
//! that has a line to itself and no opening tag is taken out of the answer too, but has by then
//! been streamed as text. On Responses, commentary beside a final answer also counts as reasoning.

use serde_json::{Value, json};

use crate::chat::{ChatRequest, ChatResponse, FinishReason};
use crate::client::Delta;
use crate::message::{Part, ProviderData, Role};

/// Tags that models are trained to write.
const TRAINED: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
];
/// Tags that are also a format that a prompt may ask for, and then part of the answer.
const PROMPTED: [(&str, &str); 2] = [("<thinking>", "</thinking>"), ("<thought>", "</thought>")];

/// The most that is held back to see whether a tag follows.
const MAX_HELD: usize = 256;
const KEY: &str = "think_block";

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    /// In a block that ends with this tag.
    Inside(&'static str),
    AfterBlock,
    Answer,
}

/// Tells reasoning from the answer, wherever the text is cut into pieces.
#[derive(Default)]
pub(crate) struct Splitter {
    place: Place,
    /// What may be the start of a tag.
    held: String,
}

impl Splitter {
    pub(crate) fn push(
        &mut self,
        piece: &str,
        request: &ChatRequest,
        mut emit: impl FnMut(Delta<'_>),
    ) {
        let mut joined = std::mem::take(&mut self.held);
        let mut rest = piece;
        if !joined.is_empty() {
            joined.push_str(piece);
            rest = &joined;
        }
        loop {
            match self.place {
                Place::Answer => return emit(Delta::Text(rest)),
                Place::Inside(close) => {
                    let Some((thought, after)) = rest.split_once(close) else {
                        let starts = (1..close.len()).rev().filter_map(|end| close.get(..end));
                        let held = starts.into_iter().find(|start| rest.ends_with(start));
                        self.held.push_str(held.unwrap_or_default());
                        return emit(Delta::Reasoning(&rest[..rest.len() - self.held.len()]));
                    };
                    emit(Delta::Reasoning(thought));
                    (self.place, rest) = (Place::AfterBlock, after);
                }
                Place::Start | Place::AfterBlock => {
                    let trimmed = rest.trim_start();
                    if self.place == Place::AfterBlock {
                        rest = trimmed;
                    }
                    let mut tags = TRAINED.iter().chain(&PROMPTED);
                    if let Some((open, close)) = opening(trimmed, request) {
                        (self.place, rest) = (Place::Inside(close), &trimmed[open.len()..]);
                    } else if rest.len() < MAX_HELD
                        && tags.any(|(open, _)| open.starts_with(trimmed))
                    {
                        return self.held.push_str(rest);
                    } else {
                        self.place = Place::Answer;
                    }
                }
            }
        }
    }
}

fn opening(text: &str, request: &ChatRequest) -> Option<(&'static str, &'static str)> {
    let opens = |(open, _): &(&str, &str)| text.starts_with(open);
    let is_asked_for = |open: &str| {
        let prompts = request.messages.iter();
        let mut prompts = prompts.filter(|message| message.role != Role::Assistant);
        request.instructions.contains(open) || prompts.any(|prompt| prompt.text().contains(open))
    };
    let prompted = || PROMPTED.into_iter().find(opens);
    (TRAINED.into_iter().find(opens)).or_else(|| prompted().filter(|(open, _)| !is_asked_for(open)))
}

/// Moves the reasoning at the start of a reply's text into a part that only `origin` gets back.
pub(crate) fn set_apart(response: &mut ChatResponse, request: &ChatRequest, origin: &str) {
    let is_final = response.finish_reason == FinishReason::Stop;
    let parts = &mut response.message.parts;
    let Some((position, text)) = parts
        .iter_mut()
        .enumerate()
        .find_map(|(at, part)| match part {
            Part::Text(text) => Some((at, text)),
            _ => None,
        })
    else {
        return;
    };
    let (mut splitter, mut answer) = (Splitter::default(), 0);
    splitter.push(text, request, |delta| {
        if let Delta::Text(text) = delta {
            answer = text.len();
        }
    });
    let answer = match splitter.place {
        // A model that ends by itself without closing the block has put its answer in it.
        Place::Inside(_) if is_final => return,
        Place::Inside(_) => 0,
        Place::Start | Place::AfterBlock => splitter.held.len(),
        Place::Answer if answer == text.len() => after_lone_close(text).unwrap_or(text).len(),
        Place::Answer => answer,
    };
    if answer == text.len() {
        return;
    }
    let answer = text.split_off(text.len() - answer);
    let mut kept = json!({});
    kept[KEY] = std::mem::take(text).into();
    let kept = Part::Provider(ProviderData::new(origin, kept));
    let answer = (!answer.is_empty()).then_some(Part::Text(answer));
    parts.splice(position..=position, [kept].into_iter().chain(answer));
}

/// Some templates write the opening tag themselves, so that the reply has only the closing one.
fn after_lone_close(text: &str) -> Option<&str> {
    let (thought, answer) = text.split_once("</think>")?;
    let is_own_line = (thought.is_empty() || thought.ends_with('\n')) && answer.starts_with('\n');
    let is_quoted = thought.contains("<think>") || thought.matches("```").count() % 2 == 1;
    (is_own_line && !is_quoted).then(|| answer.trim_start())
}

/// The block, tags included, that [`set_apart`] kept as `data`.
pub(crate) fn kept_block(data: &Value) -> Option<&str> {
    data.get(KEY)?.as_str()
}
