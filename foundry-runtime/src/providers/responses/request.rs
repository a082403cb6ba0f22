use serde_json::{Value, json};

use crate::message::{Message, Part, Role};
use crate::providers::calls::{WireIds, arguments_to_send};
use crate::providers::chat_completions::image_url;
use crate::providers::codec::Call;
use crate::providers::json::{Lenient, without_nulls};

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
    let mut body = without_nulls(json!({
        "model": call.model,
        "instructions": (!call.instructions.is_empty()).then_some(&call.instructions),
        "tools": (!tools.is_empty()).then_some(tools),
        "tool_choice": call.forced_choice("required"),
        "text": format.map(|format| json!({"format": format})),
        "temperature": call.request.temperature,
        "max_output_tokens": call.request.max_output_tokens,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "stream": call.stream.then_some(true),
    }));
    body["input"] = input(call).into();
    body
}

fn input(call: &Call<'_>) -> Vec<Value> {
    let mut ids = WireIds::new(|id| id.len() <= 64);
    let mut items = Vec::new();
    for message in &call.request.messages {
        if message.role == Role::Assistant {
            add_output(call, message, &mut ids, &mut items);
            continue;
        }
        items.extend(message.tool_results().map(|result| {
            let id = ids.of_result(result);
            json!({"type": "function_call_output", "call_id": id, "output": result.content})
        }));
        let content = message.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(json!({"type": "input_text", "text": text})),
            Part::Image(image) => Some(
                json!({"type": "input_image", "image_url": image_url(image), "detail": "auto"}),
            ),
            _ => None,
        });
        let content: Vec<_> = content.collect();
        if !content.is_empty() {
            let role = if message.role == Role::System {
                "system"
            } else {
                "user"
            };
            items.push(json!({"type": "message", "role": role, "content": content}));
        }
    }
    items
}

/// Puts the items of an earlier reply together again.
fn add_output<'a>(
    call: &Call<'_>,
    message: &'a Message,
    ids: &mut WireIds<'a>,
    items: &mut Vec<Value>,
) {
    let mut shell: Option<&Value> = None;
    for part in &message.parts {
        match part {
            Part::Text(text) => {
                let own = shell.take().filter(|shell| shell["type"] == "message");
                let mut item = own.cloned().unwrap_or_else(|| json!({"type": "message"}));
                item["role"] = "assistant".into();
                item["content"] = json!([{"type": "output_text", "text": text, "annotations": []}]);
                items.push(item);
            }
            Part::ToolCall(made) => {
                let own = shell
                    .take()
                    .filter(|shell| shell["call_id"] == made.id.as_str());
                let mut item = own
                    .cloned()
                    .unwrap_or_else(|| json!({"type": "function_call"}));
                item["call_id"] = ids.of_call(made).into();
                item["name"] = made.name.as_str().into();
                item["arguments"] = arguments_to_send(made).into();
                items.push(item);
            }
            _ => match call.own(part) {
                Some(own) if matches!(own.text("type"), "message" | "function_call") => {
                    shell = Some(own);
                }
                own => items.extend(own.cloned()),
            },
        }
    }
    // The server refuses reasoning without the item that it led to.
    while items.last().is_some_and(|item| item["type"] == "reasoning") {
        items.pop();
    }
}
