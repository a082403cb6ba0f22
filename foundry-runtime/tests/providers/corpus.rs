//! Replays exchanges recorded from real providers, from the folder that `FOUNDRY_WIRE_CORPUS` names.
//!
//! Each file is `{exchanges: [{path, request, status, content_type, body}]}`. What a reply should
//! hold is worked out here by searching its JSON, in a way that shares nothing with the codecs.

use std::{env, fs};

use foundry_runtime::{ChatError, ChatErrorKind, ChatResponse, FinishReason};
use serde_json::Value;

use crate::server::{Reply, Server};
use crate::support::{Streamed, Wire, next_round, question, stream};

/// The keys whose values a provider wants to see again.
const RETURNED: [&str; 6] = [
    "call_id",
    "tool_call_id",
    "signature",
    "encrypted_content",
    "encrypted_index",
    "data",
];

struct Exchange {
    name: String,
    wire: Wire,
    request: Value,
    status: u16,
    reply: Reply,
    /// The body's JSON documents.
    documents: Vec<Value>,
}

fn recordings() -> Vec<Vec<Exchange>> {
    let folder = env::var("FOUNDRY_WIRE_CORPUS").expect("set FOUNDRY_WIRE_CORPUS");
    let mut recordings = Vec::new();
    for file in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if file
            .extension()
            .is_some_and(|extension| extension == "json")
        {
            let recording: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
            let exchanges = recording["exchanges"].as_array().unwrap().iter();
            recordings.push(
                exchanges
                    .map(|json| exchange(file.display().to_string(), json))
                    .collect(),
            );
        }
    }
    assert!(!recordings.is_empty());
    recordings
}

fn exchange(name: String, json: &Value) -> Exchange {
    let wire = match json["path"].as_str().unwrap().rsplit('/').next() {
        Some("responses") => Wire::Responses,
        Some("messages") => Wire::Messages,
        _ => Wire::Chat,
    };
    let (body, status) = (
        json["body"].as_str().unwrap(),
        json["status"].as_u64().unwrap() as u16,
    );
    let events = body
        .lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .chain([body]);
    let mut documents: Vec<Value> = events
        .filter_map(|e| serde_json::from_str(e).ok())
        .collect();
    // Responses repeats itself. Finished items and the last usage are what counts.
    documents.retain(|document| {
        let kind = document["type"].as_str().unwrap_or_default();
        !kind.starts_with("response.")
            || kind.ends_with("item.done")
            || document["response"]["usage"].is_object()
    });
    documents
        .iter_mut()
        .filter_map(|d| d.pointer_mut("/response/output"))
        .for_each(|o| *o = Value::Null);
    let reply = Reply::new(status, json["content_type"].as_str().unwrap(), body);
    Exchange {
        name,
        wire,
        request: json["request"].clone(),
        status,
        reply,
        documents,
    }
}

/// Every value at one of `keys`, at any depth, in order.
fn find<'a>(values: impl IntoIterator<Item = &'a Value>, keys: &[&str]) -> Vec<&'a Value> {
    fn search<'a>(value: &'a Value, keys: &[&str], found: &mut Vec<&'a Value>) {
        for (key, child) in value.as_object().into_iter().flatten() {
            // Perplexity sends the text so far as `message`, beside each `delta`.
            if keys.contains(&key.as_str()) && !child.is_null() {
                found.push(child);
            } else if key != "message" || value.get("delta").is_none() {
                search(child, keys, found);
            }
        }
        value
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|item| search(item, keys, found));
    }
    let mut found = Vec::new();
    values
        .into_iter()
        .for_each(|value| search(value, keys, &mut found));
    found
}

fn strings<'a>(values: impl IntoIterator<Item = &'a Value>, keys: &[&str]) -> Vec<&'a str> {
    find(values, keys)
        .into_iter()
        .filter_map(Value::as_str)
        .filter(|text| !text.is_empty())
        .collect()
}

fn check_reply(exchange: &Exchange, response: &ChatResponse, streamed: &Streamed) {
    let Exchange {
        name,
        documents,
        wire,
        ..
    } = exchange;
    let text = strings(
        documents,
        &[if *wire == Wire::Chat {
            "content"
        } else {
            "text"
        }],
    )
    .concat();
    assert_eq!(
        (&response.message.text(), &streamed.text),
        (&text, &text),
        "{name}"
    );
    let reasoning = strings(documents, &["reasoning_content", "reasoning", "thinking"]).concat();
    assert_eq!(streamed.reasoning, reasoning, "{name}");

    let calls: Vec<_> = response.message.tool_calls().collect();
    let mut tools = strings(
        documents
            .iter()
            .map(|d| d.get("item").unwrap_or(d))
            .filter(|d| d.get("response").is_none()),
        &["name"],
    );
    tools.retain(|tool| *tool != "web_search");
    assert_eq!(
        calls.iter().map(|call| &*call.name).collect::<Vec<_>>(),
        tools,
        "{name}"
    );
    let mut arguments = strings(documents, &["arguments", "partial_json"]).concat();
    if arguments.is_empty() && !calls.is_empty() {
        arguments = find(documents, &["input"])
            .iter()
            .map(ToString::to_string)
            .collect();
    }
    let decoded: String = calls.iter().map(|call| &*call.arguments).collect();
    assert_eq!(decoded, arguments.replace("null", "{}"), "{name}");

    let reasons = strings(documents, &["finish_reason", "stop_reason", "reason"]);
    let was_cut = reasons
        .iter()
        .any(|reason| *reason == "length" || reason.starts_with("max_"));
    assert_eq!(
        response.finish_reason == FinishReason::Length,
        was_cut,
        "{name}"
    );
    assert!(calls.iter().all(|call| call.truncated == was_cut), "{name}");
    let count = |keys| {
        find(documents, keys)
            .last()
            .and_then(|count| count.as_u64())
    };
    assert_eq!(
        Some(response.usage.input_tokens),
        count(&["prompt_tokens", "input_tokens"]),
        "{name}"
    );
    assert_eq!(
        Some(response.usage.output_tokens),
        count(&["completion_tokens", "output_tokens"]),
        "{name}"
    );
}

fn check_error(exchange: &Exchange, error: &ChatError) {
    let Exchange {
        name,
        documents,
        status,
        ..
    } = exchange;
    let mut messages = strings(documents, &["message"]);
    messages.extend(strings(documents, &["error", "detail"]));
    assert!(error.message.contains(messages[0]), "{name}: {error}");
    let is_about_key = messages[0].to_lowercase().contains("api key");
    let kind = if is_about_key {
        ChatErrorKind::Auth
    } else {
        ChatErrorKind::InvalidRequest
    };
    assert_eq!((error.kind, error.status), (kind, Some(*status)), "{name}");
}

#[tokio::test]
#[ignore = "needs FOUNDRY_WIRE_CORPUS"]
async fn every_exchange_decodes_in_one_piece_and_byte_by_byte() {
    for exchange in recordings().iter().flatten() {
        for reply in [
            exchange.reply.clone(),
            exchange.reply.clone().byte_by_byte(),
        ] {
            let server = Server::playing([reply]).await;
            match stream(&*exchange.wire.client(&server), &question()).await {
                (Ok(response), streamed) => check_reply(exchange, &response, &streamed),
                (Err(error), _) => check_error(exchange, &error),
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs FOUNDRY_WIRE_CORPUS"]
async fn the_next_request_carries_what_the_recorded_one_did() {
    let keys = [&RETURNED[..], &["id"]].concat();
    let history = |body: &Value| {
        let mut found = strings([&body["messages"], &body["input"]], &keys);
        found.sort_unstable();
        found.join(" ")
    };
    let mut rounds = 0;
    for exchanges in recordings().iter().filter(|exchanges| exchanges.len() > 1) {
        let server = Server::playing(exchanges.iter().map(|exchange| exchange.reply.clone())).await;
        let (client, mut request) = (exchanges[0].wire.client(&server), question());
        for exchange in exchanges {
            let response = stream(&*client, &request).await.0.unwrap();
            assert_eq!(
                history(&server.last().body),
                history(&exchange.request),
                "{}",
                exchange.name
            );
            request = next_round(request, &response);
            rounds += 1;
        }
    }
    assert_ne!(rounds, 0);
}

#[tokio::test]
#[ignore = "needs FOUNDRY_WIRE_CORPUS"]
async fn ids_reasoning_and_signatures_go_back() {
    for exchange in recordings()
        .iter()
        .flatten()
        .filter(|exchange| exchange.status == 200)
    {
        let Exchange {
            name,
            documents,
            wire,
            reply,
            ..
        } = exchange;
        if strings(documents, &["status"]).contains(&"incomplete") {
            continue; // Reasoning that led to nothing is rightly left out.
        }
        let sent = [wire.sent_after(reply.clone()).await];
        assert_eq!(
            strings(&sent, &RETURNED[2..]),
            strings(documents, &RETURNED[2..]),
            "{name}"
        );
        for key in ["reasoning_content", "reasoning", "thinking"] {
            assert_eq!(
                strings(&sent, &[key]).concat(),
                strings(documents, &[key]).concat(),
                "{name}"
            );
        }
        let sent_ids = strings(&sent, &["id", "call_id"]);
        for id in strings(documents, &["id", "call_id"]) {
            let is_call = id.starts_with("call_") || id.contains("toolu_");
            assert!(!is_call || sent_ids.contains(&id), "{name}: {id}");
        }
    }
}
