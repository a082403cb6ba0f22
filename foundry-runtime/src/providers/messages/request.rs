use serde_json::{Value, json};

use super::Messages;
use crate::message::{Image, Message, Part, Role};
use crate::providers::anthropic::Thinking;
use crate::providers::calls::{WireIds, arguments_to_send};
use crate::providers::codec::Call;
use crate::providers::json::without_nulls;

/// The protocol needs a limit, and every current model allows this one.
const DEFAULT_MAX_TOKENS: u32 = 16_384;

struct Turn {
    role: &'static str,
    content: Vec<Value>,
}

pub(super) fn body(options: &Messages, call: &Call<'_>) -> Value {
    let messages = &call.request.messages;
    let leading = messages
        .iter()
        .take_while(|message| message.role == Role::System)
        .count();
    let system = messages[..leading].iter().map(Message::text);
    let system = [call.instructions.to_string()].into_iter().chain(system);
    let mut system: Vec<_> = system.filter_map(|text| text_block(&text)).collect();
    let mut tools = tools(call);
    let mut turns = turns(call, &messages[leading..]);
    if options.prompt_caching {
        // One mark serves every conversation of this agent, and one the next round of this one.
        let shared = system.last_mut().or(tools.last_mut());
        let latest = turns.iter_mut().rfind(|turn| turn.role == "user");
        for block in shared
            .into_iter()
            .chain(latest.and_then(|turn| turn.content.last_mut()))
        {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    let (thinking, budget) = match options.thinking {
        None => (None, 0),
        Some(Thinking::Adaptive) => (Some(json!({"type": "adaptive"})), 0),
        Some(Thinking::Budget(n)) => (Some(json!({"type": "enabled", "budget_tokens": n})), n),
    };
    // A model that thinks takes neither a temperature nor a forced tool call.
    let choice = call
        .forced_choice("any")
        .filter(|choice| thinking.is_none() || *choice == "none");
    let format = call.format.as_ref().map(|format| &format.schema);
    let limit = call.request.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let mut body = without_nulls(json!({
        "model": call.model,
        "max_tokens": limit.saturating_add(budget),
        "system": (!system.is_empty()).then_some(system),
        "tools": (!tools.is_empty()).then_some(tools),
        "tool_choice": choice.map(|choice| json!({"type": choice})),
        "output_config": format.map(|s| json!({"format": {"type": "json_schema", "schema": s}})),
        "temperature": call.request.temperature.filter(|_| thinking.is_none()),
        "thinking": thinking,
        "stream": call.stream.then_some(true),
    }));
    let turns = turns.into_iter().map(|Turn { role, content }| {
        Value::from_iter([("role", Value::from(role)), ("content", content.into())])
    });
    body["messages"] = turns.collect();
    body
}

fn tools(call: &Call<'_>) -> Vec<Value> {
    let functions = call.tools.iter().map(|tool| {
        json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
    });
    let search = || json!({"type": "web_search_20250305", "name": "web_search"});
    functions
        .chain(call.request.web_search.then(search))
        .collect()
}

/// The roles have to alternate, so neighbours of one role share a turn. A system message in the
/// middle of a conversation stays in its place, as the user's.
fn turns<'a>(call: &Call<'_>, messages: &'a [Message]) -> Vec<Turn> {
    let mut ids: WireIds<'a> = WireIds::new(|id| {
        id.bytes()
            .all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c))
    });
    let mut turns: Vec<Turn> = Vec::new();
    for message in messages {
        let role = if message.role == Role::Assistant {
            "assistant"
        } else {
            "user"
        };
        let mut content = blocks(call, message, &mut ids);
        match turns.last_mut() {
            Some(last) if last.role == role => last.content.append(&mut content),
            _ if content.is_empty() => {}
            _ => turns.push(Turn { role, content }),
        }
    }
    turns
}

fn blocks<'a>(call: &Call<'_>, message: &'a Message, ids: &mut WireIds<'a>) -> Vec<Value> {
    let mut blocks: Vec<Value> = Vec::new();
    for part in &message.parts {
        match part {
            Part::Text(text) => blocks.extend(text_block(text)),
            Part::Image(image) => blocks.push(image_block(image)),
            Part::ToolCall(made) => {
                let input = serde_json::from_str(arguments_to_send(made)).unwrap_or(json!({}));
                let id = ids.of_call(made);
                blocks
                    .push(json!({"type": "tool_use", "id": id, "name": made.name, "input": input}));
            }
            Part::ToolResult(result) => blocks.push(without_nulls(json!({
                "type": "tool_result",
                "tool_use_id": ids.of_result(result),
                "content": result.content,
                "is_error": result.is_error.then_some(true),
            }))),
            _ => match call.own(part) {
                Some(own) if own.get("type").is_none() => {
                    if let Some(text) = blocks.last_mut().filter(|last| last["type"] == "text") {
                        text["citations"] = own["citations"].clone();
                    }
                }
                own => blocks.extend(own.cloned()),
            },
        }
    }
    blocks
}

/// The server refuses a text block that is blank.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

fn image_block(image: &Image) -> Value {
    let source = match image {
        Image::Url(url) => json!({"type": "url", "url": url}),
        Image::Base64 { media_type, data } => {
            json!({"type": "base64", "media_type": media_type, "data": data})
        }
    };
    json!({"type": "image", "source": source})
}
