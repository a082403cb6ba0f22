//! The body of a request. It borrows the history, which is written out again on every round.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::{ChatCompletions, image_url};
use crate::message::{Message, Part, Role};
use crate::providers::calls::{WireIds, arguments_to_send};
use crate::providers::codec::{Call, Format, Function};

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
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

impl<'a> Body<'a> {
    pub(super) fn new(dialect: ChatCompletions, call: &'a Call<'a>) -> Self {
        let limit = call.request.max_output_tokens;
        let is_openai = dialect == ChatCompletions::OpenAi;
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
            temperature: call.request.temperature,
            max_tokens: limit.filter(|_| !is_openai),
            max_completion_tokens: limit.filter(|_| is_openai),
            stream: call.stream,
            stream_options: ask_for_usage.then(|| json!({"include_usage": true})),
        }
    }
}

impl<'a> Turn<'a> {
    fn text(role: &'static str, text: &'a str) -> Self {
        Self {
            role,
            content: Some(Content::Text(text.into())),
            ..Self::default()
        }
    }
}

fn turns<'a>(dialect: ChatCompletions, call: &'a Call<'a>) -> Vec<Turn<'a>> {
    let mut ids = WireIds::new(match dialect {
        ChatCompletions::OpenAi => |id| id.len() <= 40,
        ChatCompletions::Mistral => {
            |id| id.len() == 9 && id.bytes().all(|c| c.is_ascii_alphanumeric())
        }
        ChatCompletions::Compatible => |_| true,
    });
    let mut turns = Vec::with_capacity(call.request.messages.len() + 1);
    if !call.instructions.is_empty() {
        turns.push(Turn::text("system", &call.instructions));
    }
    for message in &call.request.messages {
        turns.extend(message.tool_results().map(|result| Turn {
            tool_call_id: Some(ids.of_result(result)),
            ..Turn::text("tool", &result.content)
        }));
        let role = match message.role {
            Role::System => "system",
            Role::Assistant => "assistant",
            Role::User | Role::Tool => "user",
        };
        let own = message.parts.iter().find_map(|part| call.own(part));
        let tool_calls = message.tool_calls().map(|made| SentCall {
            id: ids.of_call(made),
            function: Invocation {
                name: &made.name,
                arguments: arguments_to_send(made),
            },
            extra_content: own.and_then(|own| own["calls"].get(&made.id)),
        });
        let turn = Turn {
            role,
            content: content(message),
            tool_calls: tool_calls.collect(),
            tool_call_id: None,
            reasoning: own.and_then(|own| own["message"].as_object()),
        };
        if turn.content.is_some() || !turn.tool_calls.is_empty() {
            turns.push(turn);
        } else if message.role == Role::User {
            turns.push(Turn::text(role, ""));
        }
    }
    turns
}

/// A plain string wherever it will do, because not every server takes a list.
fn content(message: &Message) -> Option<Content<'_>> {
    if message
        .parts
        .iter()
        .any(|part| matches!(part, Part::Image(_)))
    {
        let parts = message.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(json!({"type": "text", "text": text})),
            Part::Image(image) => {
                Some(json!({"type": "image_url", "image_url": {"url": image_url(image)}}))
            }
            _ => None,
        });
        return Some(Content::Parts(parts.collect()));
    }
    let text = match message.parts.as_slice() {
        [Part::Text(text)] => Cow::Borrowed(text.as_str()),
        _ => Cow::Owned(message.text()),
    };
    (!text.is_empty()).then_some(Content::Text(text))
}
