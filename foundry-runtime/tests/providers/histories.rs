//! Whatever a session holds goes out as a history that a strict server takes.

use std::collections::HashSet;
use std::sync::mpsc::{Receiver, channel};

use fastrand::Rng;
use foundry_runtime::{
    ChatRequest, File, Image, Message, Part, ProviderData, Role, ToolCall, ToolResult,
};
use minijinja::{Environment, ErrorKind, context};
use serde_json::{Value, json};

use crate::server::{Reply, Server};
use crate::support::{WIRES, Wire, question};

/// Up to eight messages of any role and content. Each text and result has a mark such as `<7>`.
pub(crate) fn random_history(seed: u64, has_images: bool) -> Vec<Message> {
    let mut rng = Rng::with_seed(seed);
    let mut marks = (0..).map(|number| format!("<{number}>"));
    let mut messages: Vec<Message> = Vec::new();
    for _ in 0..rng.usize(..9) {
        let mut role = [Role::System, Role::User, Role::Assistant, Role::Assistant][rng.usize(..4)];
        let mut parts = Vec::new();
        let calls: Vec<_> = messages
            .last()
            .into_iter()
            .flat_map(Message::tool_calls)
            .collect();
        // Now and then a view or a middleware has lost one half of a round.
        if !calls.is_empty() && rng.u8(..10) > 0 {
            role = if rng.u8(..8) > 0 { Role::Tool } else { role };
            for call in calls {
                let mut result = ToolResult::new(
                    call,
                    if rng.u8(..5) > 0 {
                        marks.next().unwrap()
                    } else {
                        String::new()
                    },
                );
                result.is_error = rng.bool();
                if rng.u8(..4) == 0 {
                    result
                        .files
                        .push(random_file(&mut rng, has_images, marks.next().unwrap()));
                }
                parts.push(Part::ToolResult(result));
            }
        } else if rng.u8(..20) == 0 {
            let lost = ToolCall::new("lost", "f", "{}");
            parts.push(Part::ToolResult(ToolResult::new(
                &lost,
                marks.next().unwrap(),
            )));
        }
        let most = if role == Role::Tool && rng.u8(..5) > 0 {
            0
        } else {
            3
        };
        for _ in 0..rng.usize(..=most) {
            parts.push(match rng.u8(..12) {
                0 => Part::Text(["", " \n"][rng.usize(..2)].into()),
                1 if has_images => Part::Image(Image::Url("https://example.com/a.png".into())),
                2 => Part::Provider(ProviderData::new("elsewhere", json!({"type": "thinking"}))),
                kind @ 3..8 if role == Role::Assistant || kind == 3 && rng.bool() => {
                    Part::ToolCall(random_call(&mut rng))
                }
                11 => Part::File(random_file(&mut rng, has_images, marks.next().unwrap())),
                _ => Part::Text(marks.next().unwrap()),
            });
        }
        messages.push(Message::new(role, parts));
    }
    messages
}

fn random_file(rng: &mut Rng, has_images: bool, mark: String) -> File {
    match has_images && rng.bool() {
        true => File::new("a.png", "image/png", [0]),
        false => File::text("a.txt", mark),
    }
}

fn random_call(rng: &mut Rng) -> ToolCall {
    let long = "x".repeat(80);
    let mut pick = |choices: &[&str]| choices[rng.usize(..choices.len())].to_owned();
    ToolCall::new(
        pick(&["call_1", "call_1", "", "functions.f:0", &long]),
        pick(&["f", "shop.look", "", "天気", &long]),
        pick(&["{}", r#"{"x":1}"#, "", "[1]", "{\"x\":", r#""{\"x\":1}""#]),
    )
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(content: &Value) -> String {
    let parts = items(content)
        .iter()
        .filter_map(|part| match part["type"].as_str() {
            Some("image" | "image_url" | "input_image") => Some("(image)"),
            _ => part["text"].as_str(),
        });
    content.as_str().into_iter().chain(parts).collect()
}

/// The messages that a server makes of `body` for its template, whatever the protocol.
fn as_chat(wire: Wire, body: &Value) -> Vec<Value> {
    let said = |role: &Value, content: &Value| json!({"role": role, "content": text_of(content), "tool_calls": []});
    let result = |id: &Value, content: &Value| json!({"role": "tool", "tool_call_id": id, "content": text_of(content)});
    let call = |id: &Value, name: &Value, arguments: Value| json!({"id": id, "function": {"name": name, "arguments": arguments}});
    let system = ["system", "instructions"]
        .into_iter()
        .filter_map(|key| body.get(key));
    let mut chat: Vec<_> = system.map(|text| said(&json!("system"), text)).collect();
    for item in items(
        &body[if wire == Wire::Responses {
            "input"
        } else {
            "messages"
        }],
    ) {
        match (wire, item["type"].as_str()) {
            (Wire::Chat, _) => {
                chat.push(item.clone());
                chat.last_mut().unwrap()["content"] = text_of(&item["content"]).into();
            }
            (Wire::Responses, Some("function_call")) => {
                if chat.last().is_none_or(|last| last["role"] != "assistant") {
                    chat.push(said(&json!("assistant"), &Value::Null));
                }
                let calls = chat.last_mut().unwrap()["tool_calls"]
                    .as_array_mut()
                    .unwrap();
                calls.push(call(
                    &item["call_id"],
                    &item["name"],
                    item["arguments"].clone(),
                ));
            }
            (Wire::Responses, Some("function_call_output")) => {
                chat.push(result(&item["call_id"], &item["output"]))
            }
            (Wire::Responses, _) => chat.push(said(&item["role"], &item["content"])),
            (Wire::Messages, _) => {
                let blocks = items(&item["content"]);
                let results = blocks
                    .iter()
                    .take_while(|block| block["type"] == "tool_result");
                chat.extend(
                    results
                        .clone()
                        .map(|block| result(&block["tool_use_id"], &block["content"])),
                );
                let mut turn = said(&item["role"], &item["content"]);
                let calls = blocks
                    .iter()
                    .rev()
                    .take_while(|block| block["type"] == "tool_use");
                let calls: Vec<_> = calls
                    .map(|b| call(&b["id"], &b["name"], b["input"].to_string().into()))
                    .collect();
                turn["tool_calls"] = calls.into_iter().rev().collect();
                if results.count() < blocks.len() || blocks.is_empty() {
                    chat.push(turn);
                }
            }
        }
    }
    chat
}

fn to_jinja(value: &Value) -> minijinja::Value {
    match value {
        Value::Array(items) => items.iter().map(to_jinja).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, value)| (key.clone(), to_jinja(value)));
            fields.collect::<std::collections::BTreeMap<_, _>>().into()
        }
        other => other.as_str().unwrap_or_default().into(),
    }
}

/// A server that refuses what the local model's template does, and the histories that it is sent.
async fn strict_server(wire: Wire) -> (Server, Receiver<Vec<Value>>) {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../scripts/local-model/tools.jinja"
    );
    let mut jinja = Environment::new();
    jinja
        .add_template_owned("chat", std::fs::read_to_string(path).unwrap())
        .unwrap();
    jinja.add_function("raise_exception", |message: String| {
        Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    let (sender, seen) = channel();
    let server = Server::responding(move |request| {
        let chat = as_chat(wire, &request.body);
        let messages: Vec<_> = chat.iter().map(to_jinja).collect();
        sender.send(chat).unwrap();
        match jinja
            .get_template("chat")
            .unwrap()
            .render(context! { messages => messages })
        {
            Ok(_) => wire.saying("ok"),
            Err(error) => Reply::error(400, json!({"error": {"message": error.to_string()}})),
        }
    });
    (server.await, seen)
}

/// The rules that hosted services check, beyond the order of roles.
fn assert_well_formed(chat: &[Value]) {
    let (mut ids, mut open) = (HashSet::new(), Vec::new());
    assert!(chat.iter().any(|turn| turn["role"] == "user"));
    for turn in chat {
        if turn["role"] == "tool" {
            let position = open.iter().position(|id| *id == &turn["tool_call_id"]);
            open.remove(position.expect("a result without its call"));
            continue;
        }
        assert!(open.is_empty(), "a call without its result");
        let (text, calls) = (text_of(&turn["content"]), items(&turn["tool_calls"]));
        assert!(!text.trim().is_empty() || !calls.is_empty(), "a blank turn");
        assert!(turn["role"] == "user" || !text.contains("(image)"));
        assert!(turn["role"] == "assistant" || calls.is_empty());
        for call in calls {
            let name = call["function"]["name"].as_str().unwrap();
            let is_legal = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
            assert!((1..=64).contains(&name.len()) && name.chars().all(is_legal));
            let arguments = call["function"]["arguments"].as_str().unwrap();
            assert!(
                serde_json::from_str::<Value>(arguments)
                    .unwrap()
                    .is_object()
            );
            assert!(call["id"] != "" && ids.insert(&call["id"]));
            open.push(&call["id"]);
        }
    }
    assert!(open.is_empty(), "a call without its result");
}

/// The marks in `json`, sorted.
fn marks(json: &str) -> Vec<&str> {
    let mut marks: Vec<_> = json
        .split('<')
        .skip(1)
        .filter_map(|rest| rest.split('>').next())
        .collect();
    marks.sort_unstable();
    marks
}

#[tokio::test]
async fn any_history_is_accepted_whole_and_extended_by_the_next() {
    for wire in WIRES {
        let (server, seen) = strict_server(wire).await;
        let (client, mut refusals) = (wire.client(&server), 0);
        for seed in 0..200 {
            let mut request = ChatRequest::new(random_history(seed, true));
            request.instructions = ["", "Be brief."][seed as usize % 2].into();
            let stored = json!(request.messages).to_string();
            println!("{wire:?}, seed {seed}");
            client.complete(&request, None).await.unwrap();
            request.messages.push(Message::assistant("ok"));
            request.messages.extend(random_history(seed + 1000, true));
            client.complete(&request, None).await.unwrap();

            let sent: Vec<_> = seen.try_iter().collect();
            sent.iter().for_each(|chat| assert_well_formed(chat));
            assert_eq!(marks(&json!(sent[0]).to_string()), marks(&stored));
            refusals += sent.len() - 2;
            if let [first, next] = &sent[..]
                && first.last().unwrap()["role"] != "assistant"
            {
                assert_eq!(next[..first.len()], first[..]);
            }
        }
        // Messages allows the user's text beside a result, until a server has refused that once.
        assert_eq!(refusals, usize::from(wire == Wire::Messages), "{wire:?}");
    }
}

fn round(name: &str, arguments: &str) -> [Message; 2] {
    let call = ToolCall::new("a", name, arguments);
    let result = Part::ToolResult(ToolResult::new(&call, "Rain"));
    [
        Message::new(Role::Assistant, [Part::ToolCall(call)]),
        Message::new(Role::Tool, [result]),
    ]
}

#[tokio::test]
async fn neighbours_share_a_turn_and_the_model_follows_a_result() {
    let mut request = question();
    request.instructions = "Be brief.".into();
    request.messages = vec![
        Message::system("Be kind."),
        "Hi".into(),
        "[writer]: Draft".into(),
    ];
    request.messages.extend(round("f", "{}"));
    request.messages.push(Message::system("Wrap up."));
    let body = Wire::Chat.sent(&request).await;
    let turns = items(&body["messages"]).iter();
    let turns: Vec<_> = turns
        .map(|turn| json!([turn["role"], turn["content"]]))
        .collect();
    let expected = json!([
        ["system", "Be brief.\n\nBe kind."],
        ["user", "Hi\n\n[writer]: Draft"],
        ["assistant", null],
        ["tool", "Rain"],
        ["assistant", "OK."],
        ["user", "Wrap up."],
    ]);
    assert_eq!(json!(turns), expected);
}

#[tokio::test]
async fn a_call_goes_back_under_a_legal_name_with_what_the_tool_got() {
    for wire in WIRES {
        let mut request = question();
        request
            .messages
            .extend(round("shop.look", r#""{\"text\":\"tea\"}""#));
        let chat = as_chat(wire, &wire.sent(&request).await);
        let expected = json!({"name": "shop_look", "arguments": r#"{"text":"tea"}"#});
        assert_eq!(chat[1]["tool_calls"][0]["function"], expected, "{wire:?}");
    }
}
