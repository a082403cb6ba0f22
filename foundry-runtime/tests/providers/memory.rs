//! A reply of any shape takes at most 20 times its size plus 50 MB, through a whole run.
//!
//! Each reply is measured in a process of its own, whose allocator counts only that run.

use std::alloc::System;
use std::env;
use std::process::Command;

use cap::Cap;
use foundry_runtime::providers::OutputMode;
use serde_json::{Value, json};

use crate::agents::{agent, forecaster};
use crate::server::{Reply, Server};
use crate::support::{
    WIRES, Wire, block_delta, block_start, completed, delta, finish, item_done, quick_retries,
    stop_reason,
};

#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, usize::MAX);

const SERVER: &str = "FOUNDRY_TEST_MEASURED_SERVER";
const MB: usize = 1_000_000;

#[tokio::test]
#[ignore = "the other tests of this module run it"]
async fn measured_run() {
    let Ok(server) = env::var(SERVER) else { return };
    let (wire, url) = server.split_once(' ').unwrap();
    let wire = WIRES
        .into_iter()
        .find(|w| format!("{w:?}") == wire)
        .unwrap();
    ALLOCATOR.set_limit(1000 * MB).unwrap();
    let client = wire.client_with(url, quick_retries(), OutputMode::Native);
    let outcome = agent(client, forecaster().0).run("Rain?").await;
    let outcome = outcome.map_or_else(|error| error.to_string(), |_| "answered".into());
    println!("\npeak {} {outcome}", ALLOCATOR.max_allocated());
}

/// Runs an agent on `body`, checks the bound, and checks that the outcome mentions `expected`.
async fn measure(wire: Wire, status: u16, body: impl Into<Vec<u8>>, expected: &str) {
    let body = body.into();
    let (size, start) = (
        body.len(),
        String::from_utf8_lossy(&body[..110]).into_owned(),
    );
    let server = Server::playing([Reply::new(status, "text/plain", body), wire.saying("ok")]).await;
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([
        "--exact",
        "memory::measured_run",
        "--ignored",
        "--nocapture",
    ]);
    child.env(SERVER, format!("{wire:?} {}", server.url));
    let output = tokio::task::spawn_blocking(move || child.output()).await;
    let printed = String::from_utf8(output.unwrap().unwrap().stdout).unwrap();
    let report = printed
        .lines()
        .find_map(|line| line.strip_prefix("peak ")?.split_once(' '));
    let (peak, outcome) = report.unwrap_or_else(|| panic!("the run died on {start}"));
    let (peak, bound) = (peak.parse::<usize>().unwrap(), 20 * size + 50 * MB);
    println!(
        "{} of {} MB for {size} bytes of {start:?}",
        peak / MB,
        bound / MB
    );
    assert!(
        peak <= bound && outcome.contains(expected),
        "{peak} bytes, {outcome}: {start}"
    );
}

fn list(item: &str, count: usize) -> String {
    format!("[{}{item}]", format!("{item},").repeat(count - 1))
}

/// `events` as a stream, with `json` in place of the string `@`.
fn events(events: impl IntoIterator<Item = Value>, json: &str) -> String {
    let events = events.into_iter().map(|event| format!("data: {event}\n\n"));
    events.collect::<String>().replace("\"@\"", json)
}

fn call(wire: Wire, arguments: &str) -> String {
    events(wire.call_events("a", "get_weather", arguments), "")
}

/// A reply that leaves `json` in the session, to be sent back after its call.
fn keeping(wire: Wire, json: &str) -> String {
    let first = match wire {
        Wire::Chat => delta(json!({"reasoning_details": [{"data": "@"}]})),
        Wire::Responses => item_done(json!({"type": "web_search_call", "data": "@"})),
        Wire::Messages => block_start(1, json!({"type": "web_search_tool_result", "data": "@"})),
    };
    events(
        [first]
            .into_iter()
            .chain(wire.call_events("a", "get_weather", "{}")),
        json,
    )
}

const REFUSED: &str = "JSON values";

#[tokio::test]
async fn a_document_of_many_small_values_is_refused() {
    let many = list("{}", 100_000);
    for (wire, key) in [
        (Wire::Chat, "choices"),
        (Wire::Responses, "output"),
        (Wire::Messages, "content"),
    ] {
        let whole = format!("{{\"{key}\":{many}}}");
        measure(wire, 200, format!("data: {whole}\n\n"), REFUSED).await;
        measure(wire, 200, whole, REFUSED).await;
    }
    let error = format!("{{\"error\":{}}}", list("[[[0]]]", 100_000));
    measure(Wire::Chat, 200, &*error, REFUSED).await;
    measure(Wire::Chat, 400, error, "answered 400").await;
}

#[tokio::test]
async fn small_events_that_add_up_are_refused() {
    let some = list(r#"{"":0}"#, 10_000);
    let many = |event: &dyn Fn(u32) -> Value| events((0..12).map(event), &some);
    let text = events([block_start(0, json!({"type": "text"}))], "");
    let citation = |_| block_delta(0, json!({"type": "citations_delta", "citation": "@"}));
    for (wire, body) in [
        (
            Wire::Chat,
            many(&|_| delta(json!({"reasoning_details": "@"}))),
        ),
        (
            Wire::Chat,
            many(&|n| {
                delta(
                    json!({"reasoning_details": [{"type": "reasoning.text", n.to_string(): "@"}]}),
                )
            }),
        ),
        (
            Wire::Chat,
            many(&|n| delta(json!({"extra_content": {n.to_string(): "@"}}))),
        ),
        (
            Wire::Chat,
            many(&|n| {
                delta(json!({"tool_calls": [{"id": "a", "extra_content": {n.to_string(): "@"}}]}))
            }),
        ),
        (Wire::Responses, many(&|_| item_done(json!("@")))),
        (
            Wire::Messages,
            many(&|n| block_start(n, json!({"type": "other", "data": "@"}))),
        ),
        (Wire::Messages, text + &many(&citation)),
    ] {
        measure(wire, 200, body, REFUSED).await;
    }
    let usage = many(&|n| json!({"type": "message_delta", "usage": {n.to_string(): "@"}}));
    let answer = events(Wire::Messages.text_events("ok"), "");
    measure(Wire::Messages, 200, usage + &answer, "answered").await;
}

#[tokio::test]
async fn json_inside_strings_is_counted_too() {
    let many = list(r#"{"":0}"#, 40_000);
    let object = format!("{{\"a\":{many}}}");
    let escaped = format!(
        "\"{}\"",
        object
            .replace('"', "\\\"")
            .replace('{', "\\u007b")
            .replace(',', "\\u002C")
    );
    for wire in WIRES {
        measure(wire, 200, call(wire, &object), REFUSED).await;
    }
    for arguments in [
        json!(object).to_string(),
        json!({"a": many}).to_string(),
        escaped,
        format!("A \" and ```{object}```"),
    ] {
        measure(Wire::Chat, 200, call(Wire::Chat, &arguments), REFUSED).await;
    }
    let some = format!("{{\"a\":{}}}", list(r#"{"":0}"#, 10_000));
    let calls = (0..20).map(|index| delta(json!({"tool_calls": [{"index": index, "function": {"name": "get_weather", "arguments": some}}]})));
    measure(
        Wire::Chat,
        200,
        events(calls.chain([finish("stop")]), ""),
        REFUSED,
    )
    .await;
    let hosted = [
        block_start(0, json!({"type": "server_tool_use"})),
        block_delta(
            0,
            json!({"type": "input_json_delta", "partial_json": object}),
        ),
        stop_reason("end_turn"),
    ];
    measure(Wire::Messages, 200, events(hosted, ""), REFUSED).await;
}

#[tokio::test]
async fn the_most_that_is_accepted_stays_within_the_bound() {
    for (item, values) in [("0", 1), (r#"{"":0}"#, 5), ("[[[[0]]]]", 13)] {
        for wire in WIRES {
            let arguments = format!("{{\"a\":{}}}", list(item, 129_000 / values));
            measure(wire, 200, call(wire, &arguments), "answered").await;
            measure(
                wire,
                200,
                keeping(wire, &list(item, 129_000 / values)),
                "answered",
            )
            .await;
        }
        let twice = [item_done(json!({"x": "@"})), completed(json!([{"x": "@"}]))];
        measure(
            Wire::Responses,
            200,
            events(twice, &list(item, 129_000 / values)),
            "answered",
        )
        .await;
    }
    let choices = format!("{{\"choices\":{}}}", list(r#"{"message":{}}"#, 16_000));
    measure(Wire::Chat, 200, choices, "answered").await;
}

#[tokio::test]
async fn long_text_and_token_probabilities_are_not_counted() {
    let tokens = list(r#"{"token":"a","logprob":-1,"top_logprobs":[]}"#, 20_000);
    let reply = json!({"choices": [{"logprobs": {"content": "@"}, "message": {"content": "a"}}]});
    measure(
        Wire::Chat,
        200,
        reply.to_string().replace("\"@\"", &tokens),
        "answered",
    )
    .await;
    let text = "a, b: {c} [d] ".repeat(50_000);
    measure(
        Wire::Chat,
        200,
        events(Wire::Chat.text_events(&text), ""),
        "answered",
    )
    .await;
    let arguments = json!({"text": text}).to_string();
    measure(
        Wire::Messages,
        200,
        call(Wire::Messages, &arguments),
        "answered",
    )
    .await;
}

#[tokio::test]
async fn bytes_that_are_not_text_stay_within_the_bound() {
    let body = call(
        Wire::Messages,
        &json!({"text": "~".repeat(2 * MB)}).to_string(),
    );
    let body: Vec<_> = body
        .bytes()
        .map(|byte| if byte == b'~' { 0xff } else { byte })
        .collect();
    measure(Wire::Messages, 200, body, "").await;
}
