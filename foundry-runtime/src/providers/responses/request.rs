use serde_json::{Value, json};

use crate::message::{File, Role};
use crate::providers::chat_completions::image_url;
use crate::providers::codec::Call;
use crate::providers::files::data_url;
use crate::providers::history::{History, NO_MESSAGE, Order, Piece, SentResult, ToolMedia, Turn};
use crate::providers::json::{Lenient, without_nulls};
use crate::providers::quirks::Quirk;

pub(super) fn body(call: &Call<'_>) -> Value {
    let tagged = |kind: &str, mut object: Value| {
        object["type"] = kind.into();
        object
    };
    let mut tools: Vec<_> = call
        .tools
        .iter()
        .map(|tool| tagged("function", json!(tool)))
        .collect();
    // Here `strict` is on unless it is turned off, and would make optional parameters required.
    tools
        .iter_mut()
        .for_each(|tool| tool["strict"] = false.into());
    tools.extend(
        call.request
            .web_search
            .then(|| json!({"type": "web_search"})),
    );
    let format = call
        .format
        .as_ref()
        .map(|format| tagged("json_schema", json!(format)));
    let order = if call.is_order_free() {
        Order::Free
    } else {
        Order::Template
    };
    let mut history = History::new(call, order, ToolMedia::InResult, |id| id.len() <= 64);
    let keeps_reasoning = !call.quirks.has(Quirk::NoEncryptedReasoning);
    // Only a caller who streams is shown a summary.
    let shows_reasoning = call.stream && !call.quirks.has(Quirk::NoReasoningSummary);
    let mut body = without_nulls(json!({
        "model": call.model,
        "instructions": history.take_system_text(),
        "tools": (!tools.is_empty()).then_some(tools),
        "tool_choice": call.forced_choice("required"),
        "text": format.map(|format| json!({"format": format})),
        "temperature": call.temperature(),
        "max_output_tokens": call.request.max_output_tokens,
        "store": false,
        "include": keeps_reasoning.then_some(["reasoning.encrypted_content"]),
        "reasoning": shows_reasoning.then(|| json!({"summary": "auto"})),
        "stream": call.stream.then_some(true),
    }));
    body["input"] = input(history.turns, order).into();
    body
}

fn input(turns: Vec<Turn<'_>>, order: Order) -> Vec<Value> {
    let mut items = Vec::new();
    for Turn { role, pieces } in turns {
        if role == Role::Assistant {
            items.extend(output(pieces, order));
            continue;
        }
        let mut content = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Result(result) => items.push(result_item(result)),
                Piece::Media(file) => content.push(media_part(file)),
                Piece::Text(text) => content.push(json!({"type": "input_text", "text": text})),
                Piece::Image(image) => content.push(
                    json!({"type": "input_image", "image_url": image_url(image), "detail": "auto"}),
                ),
                _ => {}
            }
        }
        if !content.is_empty() {
            let role = if role == Role::System {
                "system"
            } else {
                "user"
            };
            items.push(json!({"type": "message", "role": role, "content": content}));
        }
    }
    if items.is_empty() {
        items.push(json!({"type": "message", "role": "user", "content": NO_MESSAGE}));
    }
    items
}

fn result_item(result: SentResult<'_>) -> Value {
    let mut item = json!({"type": "function_call_output", "call_id": result.id});
    item["output"] = if result.media.is_empty() {
        result.content.into()
    } else {
        let text = json!({"type": "input_text", "text": result.content});
        let media = result.media.into_iter().map(media_part);
        [text].into_iter().chain(media).collect()
    };
    item
}

fn media_part(file: &File) -> Value {
    if file.is_image() {
        json!({"type": "input_image", "image_url": data_url(file), "detail": "auto"})
    } else {
        json!({"type": "input_file", "filename": file.name(), "file_data": data_url(file)})
    }
}

/// Puts the items of the model's turn together again.
fn output(pieces: Vec<Piece<'_>>, order: Order) -> Vec<Value> {
    let mut items: Vec<Value> = Vec::new();
    let (mut shell, mut gap): (Option<&Value>, _) = (None, "");
    for piece in pieces {
        match piece {
            Piece::Text(text) => {
                let own = shell.take().filter(|shell| shell["type"] == "message");
                let mut item = own.cloned().unwrap_or_else(|| json!({"type": "message"}));
                // A template makes a turn of each message, so the text is one, ahead of the calls.
                // An item that reasoning led to stays, since the server checks that.
                let is_loose = order != Order::Free && !ends_in_reasoning(&items);
                let earlier = items
                    .iter_mut()
                    .rfind(|earlier| earlier["type"] == "message");
                if let Some(earlier) = earlier.filter(|e| is_loose && e["phase"] == item["phase"])
                    && let Some(last) = earlier["content"].as_array_mut().and_then(|c| c.last_mut())
                {
                    last.append("text", &[std::mem::take(&mut gap), &text].concat());
                    continue;
                }
                item["role"] = "assistant".into();
                item["content"] = json!([{"type": "output_text", "text": text, "annotations": []}]);
                let calls = items
                    .iter()
                    .position(|item| item["type"] == "function_call");
                let place = calls.filter(|at| is_loose && !ends_in_reasoning(&items[..*at]));
                items.insert(place.unwrap_or(items.len()), item);
                gap = "";
            }
            Piece::Call(made) => {
                let own = shell
                    .take()
                    .filter(|shell| shell["call_id"] == made.stored_id);
                let mut item = own
                    .cloned()
                    .unwrap_or_else(|| json!({"type": "function_call"}));
                item["call_id"] = made.id.into();
                item["name"] = made.name.into();
                item["arguments"] = made.arguments.into();
                items.push(item);
            }
            Piece::Own(own) if is_shell(own) => shell = Some(own),
            Piece::Own(own) => items.push(own.clone()),
            Piece::Break => {
                drop_last_reasoning(&mut items);
                (shell, gap) = (None, "\n\n");
            }
            Piece::Image(_) | Piece::Media(_) | Piece::Result(_) => {}
        }
    }
    drop_last_reasoning(&mut items);
    items
}

/// Whether `item` is what remains of the text or call that follows it.
fn is_shell(item: &Value) -> bool {
    matches!(item.text("type"), "message" | "function_call") && item.list("content").is_empty()
}

fn ends_in_reasoning(items: &[Value]) -> bool {
    items.last().is_some_and(|item| item["type"] == "reasoning")
}

/// The server refuses reasoning without the item that it led to.
fn drop_last_reasoning(items: &mut Vec<Value>) {
    while ends_in_reasoning(items) {
        items.pop();
    }
}
