//! A conversation, put in an order that the server takes.
//!
//! A session may hold any roles in any order, and chat templates take few. What each message becomes
//! depends only on those before it, so a request extends the last one and prompt caches stay valid.
//!
//! | In the session | In the request |
//! |---|---|
//! | Neighbours of one role | one turn |
//! | System messages | one at the start, and later ones as the user's |
//! | The model speaks first, or the user says nothing | the user says `(no message)` |
//! | The user follows a tool's result | the model says `OK.` between them; on Messages only after a server has refused the pair |
//! | An image that is not the user's, or a result without its call | the user's |
//! | A call without its result | the result `(no result)` |
//! | An id that is missing, repeated or of a form that the server refuses | a new id |
//! | An invented name such as `shop.look` | `shop_look` |
//! | Arguments that are not a JSON object | what the tool got, or else `{}` |
//!
//! OpenAI and Azure take any order, so the first four rows apply there only after a refusal. Chat
//! Completions has no files in a tool's result, so those follow the round's results as a user turn.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use serde_json::Value;

use super::calls::arguments_to_send;
use super::codec::Call;
use super::json::Lenient;
use super::quirks::Quirk;
use super::{files, thinking};
use crate::message::{File, Image, Message, Part, Role, ToolCall, ToolResult};
use crate::names;

/// Stands for the user where the model spoke first, or the user said nothing.
pub(crate) const NO_MESSAGE: &str = "(no message)";
/// Stands for the model between a tool's result and the user.
const ACKNOWLEDGEMENT: &str = "OK.";
const NO_RESULT: &str = "(no result)";

/// Which orders of roles a server takes. In all of them each call is followed by its result.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    #[cfg_attr(not(feature = "openai"), allow(dead_code))]
    Free,
    /// System text only at the start. Then the user and the model in turn, the user first.
    #[cfg_attr(not(feature = "anthropic"), allow(dead_code))]
    Alternating,
    /// As `Alternating`, and only the model follows a tool's result.
    Template,
}

/// Where the images and PDFs that a tool returned go.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ToolMedia {
    InResult,
    /// In a turn of the user, after the round's last result.
    AfterResults,
}

pub(crate) struct History<'a> {
    /// The instructions, and the system messages that come before any other.
    pub(crate) system: Vec<Cow<'a, str>>,
    pub(crate) turns: Vec<Turn<'a>>,
}

/// Only the model's turn has calls and `Own`, only the user's images and media, and a tool's has only results.
pub(crate) struct Turn<'a> {
    pub(crate) role: Role,
    pub(crate) pieces: Vec<Piece<'a>>,
}

pub(crate) enum Piece<'a> {
    Text(Cow<'a, str>),
    /// The border between two messages that share a turn.
    Break,
    Image(&'a Image),
    /// An image or a PDF.
    Media(&'a File),
    Call(SentCall<'a>),
    Result(SentResult<'a>),
    /// What this very server and model sent, to have it back.
    Own(&'a Value),
}

pub(crate) struct SentCall<'a> {
    pub(crate) id: Cow<'a, str>,
    /// The id that the session, and so any `Own` piece, knows it by.
    #[cfg_attr(not(feature = "openai"), allow(dead_code))]
    pub(crate) stored_id: &'a str,
    pub(crate) name: Cow<'a, str>,
    pub(crate) arguments: Cow<'a, str>,
}

pub(crate) struct SentResult<'a> {
    pub(crate) id: Cow<'a, str>,
    pub(crate) content: Cow<'a, str>,
    pub(crate) media: Vec<&'a File>,
    #[cfg_attr(not(feature = "anthropic"), allow(dead_code))]
    pub(crate) is_error: bool,
}

impl<'a> History<'a> {
    pub(crate) fn new(
        call: &'a Call<'a>,
        order: Order,
        tool_media: ToolMedia,
        accepts_id: fn(&str) -> bool,
    ) -> Self {
        let mut messages = call.request.messages.as_slice();
        let mut system = vec![Cow::Borrowed(&*call.instructions)];
        let is_text = |part: &Part| matches!(part, Part::Text(_));
        while let [first, rest @ ..] = messages
            && order != Order::Free
            && first.role == Role::System
            && first.parts.iter().all(is_text)
        {
            system.push(first.text().into());
            messages = rest;
        }
        system.retain(|text| !text.trim().is_empty());
        let mut writer = Writer {
            call,
            order,
            accepts_id: match call.quirks.has(Quirk::ShortIds) {
                true => |id| id.len() == 9 && id.bytes().all(|c| c.is_ascii_alphanumeric()),
                false => accepts_id,
            },
            tool_media: match call.quirks.has(Quirk::TextResults) {
                true => ToolMedia::AfterResults,
                false => tool_media,
            },
            after_results: Vec::new(),
            used_ids: HashSet::new(),
            unanswered: VecDeque::new(),
            turns: Vec::with_capacity(messages.len()),
        };
        messages.iter().for_each(|message| writer.add(message));
        writer.answer_the_rest();
        if writer.turns.is_empty() && order != Order::Free {
            writer.say(Role::User, NO_MESSAGE);
        }
        let turns = writer.turns;
        Self { system, turns }
    }

    /// The system text as one message, which is all that many templates take.
    #[cfg(feature = "openai")]
    pub(crate) fn take_system_text(&mut self) -> Option<Cow<'a, str>> {
        match self.system.len() {
            0 | 1 => self.system.pop(),
            _ => Some(self.system.join("\n\n").into()),
        }
    }
}

struct Writer<'a> {
    call: &'a Call<'a>,
    order: Order,
    accepts_id: fn(&str) -> bool,
    tool_media: ToolMedia,
    /// The media of the open round's results.
    after_results: Vec<Piece<'a>>,
    used_ids: HashSet<Cow<'a, str>>,
    /// The stored id and the sent id of each call that waits for its result.
    unanswered: VecDeque<(&'a str, Cow<'a, str>)>,
    turns: Vec<Turn<'a>>,
}

impl<'a> Writer<'a> {
    fn add(&mut self, message: &'a Message) {
        // What the message holds that only the user may say.
        let mut heard = Vec::new();
        for result in message.tool_results() {
            if !self.answer(result) {
                let text = format!("{} returned {}", result.name, result.content);
                heard.extend([Piece::Text(text.into()), Piece::Break]);
                result
                    .files
                    .iter()
                    .for_each(|file| self.show(file, &mut heard));
            }
        }
        let is_models = message.role == Role::Assistant;
        for part in &message.parts {
            match part {
                Part::Text(text) if !is_models => heard.push(Piece::Text(text.into())),
                Part::Image(image) => heard.push(Piece::Image(image)),
                Part::File(file) => self.show(file, &mut heard),
                _ => {}
            }
        }
        if heard.iter().any(Piece::says_something) {
            let stays = message.role == Role::System
                && self.order == Order::Free
                && !heard.iter().any(Piece::is_media);
            self.push(if stays { Role::System } else { Role::User }, heard);
        } else if message.role == Role::User
            && matches!(self.last_role(), None | Some(Role::Assistant))
        {
            // Left out, it would make the model's last words the start of its reply.
            let is_free = self.order == Order::Free;
            self.say(Role::User, if is_free { "" } else { NO_MESSAGE });
        }
        if is_models || message.tool_calls().next().is_some() {
            self.add_models_turn(message);
        }
    }

    fn show(&self, file: &'a File, pieces: &mut Vec<Piece<'a>>) {
        let (text, is_media) = files::describe(file, self.call.quirks);
        pieces.extend([Piece::Break, Piece::Text(text.into())]);
        pieces.extend(is_media.then_some(Piece::Media(file)));
        pieces.push(Piece::Break);
    }

    fn add_models_turn(&mut self, message: &'a Message) {
        let is_models = message.role == Role::Assistant;
        let has_calls = message.tool_calls().next().is_some();
        if has_calls {
            self.answer_the_rest();
        }
        let (mut pieces, mut made) = (Vec::new(), Vec::new());
        for part in &message.parts {
            let piece = match part {
                Part::ToolCall(call) => {
                    let call = self.sent(call);
                    made.push((call.stored_id, call.id.clone()));
                    Piece::Call(call)
                }
                Part::Text(text) if is_models => Piece::Text(text.into()),
                Part::Provider(own) if is_models && own.provider == self.call.origin => {
                    match thinking::kept_block(&own.data) {
                        // A model goes on from the reasoning that led to a call, and needs no other.
                        Some(block) if has_calls => Piece::Text(block.into()),
                        Some(_) => continue,
                        None => Piece::Own(&own.data),
                    }
                }
                _ => continue,
            };
            pieces.push(piece);
        }
        if pieces.iter().any(Piece::says_something) {
            self.push(Role::Assistant, pieces);
            self.unanswered.extend(made);
        }
    }

    /// Some servers call every first call `call_1`, and others refuse such a history.
    fn sent(&mut self, call: &'a ToolCall) -> SentCall<'a> {
        let mut id = Cow::Borrowed(call.id.as_str());
        let mut number = self.used_ids.len();
        while id.is_empty() || !(self.accepts_id)(&id) || !self.used_ids.insert(id.clone()) {
            id = Cow::Owned(format!("c{number:08}"));
            number += 1;
        }
        let mut offered = self.call.request.tools.iter();
        let name = match names::is_acceptable(&call.name) || offered.any(|t| t.name == call.name) {
            true => Cow::Borrowed(call.name.as_str()),
            false => Cow::Owned(names::acceptable(&call.name)),
        };
        SentCall {
            id,
            stored_id: &call.id,
            name,
            arguments: arguments_to_send(call),
        }
    }

    /// Adds `result`, if a call waits for it.
    fn answer(&mut self, result: &'a ToolResult) -> bool {
        let mut waiting = self.unanswered.iter();
        let position = waiting.position(|(stored_id, _)| *stored_id == result.call_id);
        let Some((_, id)) = position.and_then(|position| self.unanswered.remove(position)) else {
            return false;
        };
        // Anthropic refuses an error without content.
        let is_mute = result.is_error && result.content.trim().is_empty();
        let content = if is_mute { NO_RESULT } else { &result.content };
        let (mut content, mut media) = (Cow::Borrowed(content), Vec::new());
        for file in &result.files {
            let (text, is_media) = files::describe(file, self.call.quirks);
            content.to_mut().extend(["\n\n", &text]);
            if is_media && self.tool_media == ToolMedia::InResult {
                media.push(file);
            } else if is_media {
                let origin = format!(
                    "From the result of `{}`, not from the user: {text}",
                    result.name
                );
                self.after_results
                    .extend([Piece::Text(origin.into()), Piece::Media(file)]);
            }
        }
        self.push_result(SentResult {
            id,
            content,
            media,
            is_error: result.is_error,
        });
        true
    }

    fn answer_the_rest(&mut self) {
        while let Some((_, id)) = self.unanswered.pop_front() {
            self.push_result(SentResult {
                id,
                content: NO_RESULT.into(),
                media: Vec::new(),
                is_error: true,
            });
        }
        if !self.after_results.is_empty() {
            let pieces = std::mem::take(&mut self.after_results);
            self.push(Role::User, pieces);
        }
    }

    fn push_result(&mut self, result: SentResult<'a>) {
        let piece = Piece::Result(result);
        match self.turns.last_mut() {
            Some(last) if last.role == Role::Tool => last.pieces.push(piece),
            _ => self.turns.push(Turn {
                role: Role::Tool,
                pieces: vec![piece],
            }),
        }
    }

    fn say(&mut self, role: Role, text: &'static str) {
        self.push(role, vec![Piece::Text(text.into())]);
    }

    fn push(&mut self, role: Role, pieces: Vec<Piece<'a>>) {
        self.answer_the_rest();
        match (self.order, self.last_role(), role) {
            (Order::Free, ..) => {}
            (_, None, Role::Assistant) => self.say(Role::User, NO_MESSAGE),
            (Order::Template, Some(Role::Tool), Role::User) => {
                self.say(Role::Assistant, ACKNOWLEDGEMENT);
            }
            _ => {}
        }
        match self.turns.last_mut() {
            Some(last) if last.role == role && self.order != Order::Free => {
                last.pieces.push(Piece::Break);
                last.pieces.extend(pieces);
            }
            _ => self.turns.push(Turn { role, pieces }),
        }
    }

    fn last_role(&self) -> Option<Role> {
        self.turns.last().map(|turn| turn.role)
    }
}

impl Piece<'_> {
    pub(crate) fn is_media(&self) -> bool {
        matches!(self, Self::Image(_) | Self::Media(_))
    }

    /// Whether a server takes a turn that holds nothing else.
    fn says_something(&self) -> bool {
        match self {
            Self::Text(text) => !text.trim().is_empty(),
            Self::Break => false,
            Self::Image(_) | Self::Media(_) | Self::Call(_) | Self::Result(_) => true,
            // The work of a hosted tool counts. Reasoning and the ids of other parts do not.
            Self::Own(data) => !matches!(
                data.text("type"),
                "" | "thinking" | "redacted_thinking" | "reasoning" | "message" | "function_call"
            ),
        }
    }
}
