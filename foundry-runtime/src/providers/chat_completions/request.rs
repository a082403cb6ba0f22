//! The body of a request. It borrows the history, which is written out again on every round.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::{ChatCompletions, image_url};
use crate::message::Role;
use crate::providers::codec::{Call, Format, Function};
use crate::providers::files::data_url;
use crate::providers::history::{History, Order, Piece, ToolMedia};
use crate::providers::quirks::Quirk;

/// What Gemini documents for a call that it did not make itself.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<ResponseFormat<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a Function<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "json_schema")]
struct ResponseFormat<'a> {
    json_schema: &'a Format<'a>,
}

#[derive(Default, Serialize)]
struct Turn<'a> {
    role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Content<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<SentCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(flatten)]
    reasoning: Option<&'a serde_json::Map<String, Value>>,
    /// Only where `reasoning` has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct SentCall<'a> {
    id: Cow<'a, str>,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: Cow<'a, str>,
    arguments: Cow<'a, str>,
}

impl<'a> Body<'a> {
    pub(super) fn new(dialect: ChatCompletions, call: &'a Call<'a>) -> Self {
        let limit = call.request.max_output_tokens;
        let has_new_name = (dialect == ChatCompletions::OpenAi
            || call.quirks.has(Quirk::NoMaxTokens))
            && !call.quirks.has(Quirk::NoMaxCompletionTokens);
        let ask_for_usage = call.stream && dialect != ChatCompletions::Mistral;
        Self {
            model: call.model,
            messages: turns(dialect, call),
            tools: call
                .tools
                .iter()
                .map(|function| Tool { function })
                .collect(),
            tool_choice: call.forced_choice("required"),
            response_format: call
                .format
                .as_ref()
                .map(|json_schema| ResponseFormat { json_schema }),
            temperature: call.temperature(),
            max_tokens: limit.filter(|_| !has_new_name),
            max_completion_tokens: limit.filter(|_| has_new_name),
            stream: call.stream,
            stream_options: ask_for_usage.then(|| json!({"include_usage": true})),
        }
    }
}

impl<'a> Turn<'a> {
    fn text(role: &'static str, text: Cow<'a, str>) -> Self {
        Self {
            role,
            content: Some(Content::Text(text)),
            ..Self::default()
        }
    }

    fn spoken(role: &'static str, pieces: Vec<Piece<'a>>, call: &Call<'_>) -> Self {
        let own = pieces.iter().rev().find_map(|piece| match piece {
            Piece::Own(own) => Some(*own),
            _ => None,
        });
        let mut turn = Self {
            role,
            content: content(&pieces),
            reasoning: own.and_then(|own| own["message"].as_object()),
            ..Self::default()
        };
        let calls = pieces.into_iter().filter_map(|piece| match piece {
            Piece::Call(made) => Some(SentCall {
                id: made.id,
                function: Invocation {
                    name: made.name,
                    arguments: made.arguments,
                },
                extra_content: own
                    .and_then(|own| own["calls"].get(made.stored_id).map(Cow::Borrowed)),
            }),
            _ => None,
        });
        turn.tool_calls.extend(calls);
        if turn.tool_calls.is_empty() {
            turn.content.get_or_insert(Content::Text("".into()));
        }
        let has_reasoning =
            own.is_some_and(|own| own["message"].get("reasoning_content").is_some());
        if role == "assistant" && !has_reasoning && call.quirks.has(Quirk::NeedsReasoningContent) {
            turn.reasoning_content = Some("");
        }
        if let Some(first) = turn.tool_calls.first_mut()
            && call.quirks.has(Quirk::NeedsSignature)
        {
            let placeholder = || Cow::Owned(json!({"google": {"thought_signature": NO_SIGNATURE}}));
            first.extra_content.get_or_insert_with(placeholder);
        }
        turn
    }
}

fn turns<'a>(dialect: ChatCompletions, call: &'a Call<'a>) -> Vec<Turn<'a>> {
    let order = if call.is_order_free() {
        Order::Free
    } else {
        Order::Template
    };
    let mut history = History::new(
        call,
        order,
        ToolMedia::AfterResults,
        match dialect {
            ChatCompletions::OpenAi => |id| id.len() <= 40,
            ChatCompletions::Mistral | ChatCompletions::Compatible => |_| true,
        },
    );
    let mut turns = Vec::with_capacity(history.turns.len() + 1);
    turns.extend(
        history
            .take_system_text()
            .map(|text| Turn::text("system", text)),
    );
    for turn in history.turns {
        let role = match turn.role {
            Role::System => "system",
            Role::User => "user",
            Role::Assistant => "assistant",
            Role::Tool => {
                turns.extend(turn.pieces.into_iter().filter_map(|piece| match piece {
                    Piece::Result(result) => Some(Turn {
                        tool_call_id: Some(result.id),
                        ..Turn::text("tool", result.content)
                    }),
                    _ => None,
                }));
                continue;
            }
        };
        turns.push(Turn::spoken(role, turn.pieces, call));
    }
    turns
}

/// A plain string wherever it will do, because not every server takes a list.
fn content<'a>(pieces: &[Piece<'a>]) -> Option<Content<'a>> {
    if pieces.iter().any(Piece::is_media) {
        let parts = pieces.iter().filter_map(|piece| match piece {
            Piece::Text(text) if !text.is_empty() => Some(json!({"type": "text", "text": text})),
            Piece::Image(image) => {
                Some(json!({"type": "image_url", "image_url": {"url": image_url(image)}}))
            }
            Piece::Media(file) if file.is_image() => {
                Some(json!({"type": "image_url", "image_url": {"url": data_url(file)}}))
            }
            Piece::Media(file) => {
                let file = json!({"filename": file.name(), "file_data": data_url(file)});
                Some(json!({"type": "file", "file": file}))
            }
            _ => None,
        });
        return Some(Content::Parts(parts.collect()));
    }
    let (mut joined, mut gap) = (Cow::Borrowed(""), "");
    for piece in pieces {
        match piece {
            Piece::Text(text) if joined.is_empty() => joined = text.clone(),
            Piece::Text(text) => joined.to_mut().extend([std::mem::take(&mut gap), text]),
            Piece::Break if !joined.is_empty() => gap = "\n\n",
            _ => {}
        }
    }
    (!joined.is_empty()).then_some(Content::Text(joined))
}
