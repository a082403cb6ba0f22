use serde_json::{Value, json};

use super::Messages;
use crate::message::{File, Image, Role};
use crate::providers::anthropic::Thinking;
use crate::providers::codec::Call;
use crate::providers::history::{self, History, Order, Piece, SentResult, ToolMedia};
use crate::providers::json::without_nulls;
use crate::providers::quirks::Quirk;

/// The protocol needs a limit, and every current model allows this one.
const DEFAULT_MAX_TOKENS: u32 = 16_384;

struct Turn {
    role: &'static str,
    content: Vec<Value>,
}

pub(super) fn max_tokens(options: &Messages, call: &Call<'_>) -> u32 {
    let limit = call.request.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    match options.thinking {
        Some(Thinking::Budget(budget)) => limit.saturating_add(budget),
        Some(Thinking::Adaptive) | None => limit,
    }
}

pub(super) fn body(options: &Messages, call: &Call<'_>) -> Value {
    let order = match call.quirks.has(Quirk::StrictTemplate) {
        true => Order::Template,
        false => Order::Alternating,
    };
    let history = History::new(call, order, ToolMedia::InResult, |id| {
        id.bytes()
            .all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c))
    });
    let system = history.system.iter();
    let mut system: Vec<_> = system.filter_map(|text| text_block(text)).collect();
    let mut tools = tools(call);
    let mut turns = turns(history.turns);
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
    let thinking = options.thinking.map(|thinking| match thinking {
        Thinking::Budget(n) if !call.quirks.has(Quirk::NoThinkingBudget) => {
            json!({"type": "enabled", "budget_tokens": n})
        }
        Thinking::Budget(_) | Thinking::Adaptive => json!({"type": "adaptive"}),
    });
    let choice = call.forced_choice("any");
    let format = call.format.as_ref().map(|format| &format.schema);
    let mut body = without_nulls(json!({
        "model": call.model,
        "max_tokens": max_tokens(options, call),
        "system": (!system.is_empty()).then_some(system),
        "tools": (!tools.is_empty()).then_some(tools),
        "tool_choice": choice.map(|choice| json!({"type": choice})),
        "output_config": format.map(|s| json!({"format": {"type": "json_schema", "schema": s}})),
        "temperature": call.temperature(),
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

/// Here the results of tools are the start of the user's turn.
fn turns(history: Vec<history::Turn<'_>>) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for turn in history {
        let role = if turn.role == Role::Assistant {
            "assistant"
        } else {
            "user"
        };
        let mut content = blocks(turn.pieces);
        match turns.last_mut() {
            Some(last) if last.role == role => last.content.append(&mut content),
            _ => turns.push(Turn { role, content }),
        }
    }
    turns
}

fn blocks(pieces: Vec<Piece<'_>>) -> Vec<Value> {
    let mut blocks: Vec<Value> = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => {
                // Nothing may come between the calls and their results.
                let calls = blocks.iter().position(|block| block["type"] == "tool_use");
                let place = calls.unwrap_or(blocks.len());
                blocks.splice(place..place, text_block(&text));
            }
            Piece::Break => {}
            Piece::Image(image) => blocks.push(image_block(image)),
            Piece::Media(file) => blocks.push(media_block(file)),
            Piece::Call(made) => {
                let mut block = json!({"type": "tool_use", "id": made.id, "name": made.name});
                block["input"] = serde_json::from_str(&made.arguments).unwrap_or(json!({}));
                blocks.push(block);
            }
            Piece::Result(result) => blocks.push(without_nulls(json!({
                "type": "tool_result",
                "tool_use_id": result.id,
                "content": result_content(&result),
                "is_error": result.is_error.then_some(true),
            }))),
            Piece::Own(own) if own.get("type").is_some() => blocks.push(own.clone()),
            Piece::Own(own) => {
                if let Some(text) = blocks.iter_mut().rfind(|block| block["type"] == "text") {
                    text["citations"] = own["citations"].clone();
                }
            }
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

fn media_block(file: &File) -> Value {
    let kind = if file.is_image() { "image" } else { "document" };
    let source =
        json!({"type": "base64", "media_type": file.media_type(), "data": &*file.base64()});
    Value::from_iter([("type", kind.into()), ("source", source)])
}

fn result_content(result: &SentResult<'_>) -> Value {
    if result.media.is_empty() {
        return json!(result.content);
    }
    let media = result.media.iter().copied().map(media_block);
    text_block(&result.content)
        .into_iter()
        .chain(media)
        .collect()
}
