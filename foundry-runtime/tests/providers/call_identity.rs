//! Which fragments make up which call, and what becomes of ids and arguments.

use std::collections::HashSet;

use foundry_runtime::{ChatErrorKind, ChatResponse, FinishReason};
use serde_json::{Value, json};

use crate::server::{Reply, Server};
use crate::support::{WIRES, Wire, calls, delta, finish, next_round, question, stop_reason};

const TWO_CALLS: [&str; 2] = [r#"f({"x":1})"#, r#"g({"y":2})"#];

/// A fragment from its index, id, name and arguments. A `null` is left out.
fn fragment(fields: &Value) -> Value {
    let present = |pairs: [(&str, &Value); 2]| -> Value {
        pairs
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(k, v)| (k, v.clone()))
            .collect()
    };
    let mut fragment = present([("index", &fields[0]), ("id", &fields[1])]);
    fragment["function"] = present([("name", &fields[2]), ("arguments", &fields[3])]);
    delta(json!({"tool_calls": [fragment]}))
}

async fn read(fragments: Value, reason: &str) -> ChatResponse {
    let events = fragments
        .as_array()
        .unwrap()
        .iter()
        .map(fragment)
        .chain([finish(reason)]);
    Wire::Chat.read(Reply::events(events)).await.unwrap()
}

async fn assert_calls(fragments: Value, expected: &[&str]) {
    let response = read(fragments, "tool_calls").await;
    assert_eq!(calls(&response), expected);
    let ids: HashSet<_> = response
        .message
        .tool_calls()
        .map(|call| &*call.id)
        .collect();
    assert!(ids.len() == expected.len() && !ids.contains(""), "{ids:?}");
}

#[tokio::test]
async fn no_index() {
    let fragments = json!([
        [null, "a", "f", "{\"x\""],
        [null, null, null, ":1}"],
        [null, "b", "g", "{\"y\":2}"]
    ]);
    assert_calls(fragments, &TWO_CALLS).await;
}

#[tokio::test]
async fn first_index_one_and_interleaved() {
    let fragments = json!([
        [1, "a", "f", ""],
        [2, "b", "g", "{\"y\""],
        [1, null, null, "{\"x\":1}"],
        [2, null, null, ":2}"]
    ]);
    assert_calls(fragments, &TWO_CALLS).await;
}

#[tokio::test]
async fn distinct_calls_all_at_index_zero() {
    let fragments = json!([
        [0, "a", "f", "{\"x\":1}"],
        [0, "b", "g", "{\"y\""],
        [0, null, null, ":2}"]
    ]);
    assert_calls(fragments, &TWO_CALLS).await;
    for id in [json!(null), json!(""), json!("call_0")] {
        let same_tool = json!([[0, id, "f", "{\"x\":1}"], [0, id, "f", "{\"x\":2}"]]);
        assert_calls(same_tool, &[r#"f({"x":1})"#, r#"f({"x":2})"#]).await;
    }
}

#[tokio::test]
async fn a_head_at_index_zero_and_its_tail_at_one() {
    assert_calls(
        json!([
            [0, "a", "f", ""],
            [1, null, null, "{\"x\""],
            [1, null, null, ":1}"]
        ]),
        &TWO_CALLS[..1],
    )
    .await;
    let both = json!([
        [0, "a", "f", ""],
        [0, null, null, "{\"x\":1}"],
        [0, "b", "g", ""],
        [1, null, null, "{\"y\":2}"]
    ]);
    assert_calls(both, &TWO_CALLS).await;
}

#[tokio::test]
async fn no_id_or_an_empty_one() {
    let fragments = json!([
        [0, null, "f", "{\"x\":1}"],
        [1, "", "g", "{\"y\""],
        [1, "", "", ":2}"]
    ]);
    assert_calls(fragments, &TWO_CALLS).await;
    for wire in WIRES {
        let response = wire
            .read(Reply::events(wire.call_events("", "f", "{}")))
            .await
            .unwrap();
        assert_eq!(
            response.message.tool_calls().next().unwrap().id.len(),
            9,
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn the_name_and_id_repeated_or_a_new_id_in_every_fragment() {
    let repeated = json!([
        [0, "a", "f", "{\"x\""],
        [0, "a", "f", ":1}"],
        [0, "a", "f", ""]
    ]);
    assert_calls(repeated, &TWO_CALLS[..1]).await;
    assert_calls(
        json!([[0, "a", "f", "{\"x\""], [0, "b", null, ":1}"]]),
        &TWO_CALLS[..1],
    )
    .await;
}

#[tokio::test]
async fn arguments_before_the_name() {
    let fragments = json!([
        [0, null, null, "{\"x\":1}"],
        [0, "a", "f", null],
        [1, null, null, "{\"y\""],
        [1, "b", "g", ":2}"]
    ]);
    assert_calls(fragments, &TWO_CALLS).await;
}

#[tokio::test]
async fn arguments_after_a_placeholder_repeated_or_cumulative_are_one_call() {
    let whole = r#"{"text":"tea"}"#;
    for pieces in [
        &["{}", "{\"text\":", "\"tea\"}"][..],
        &["{}", whole],
        &["null", whole],
        &[r#"{}{"text":"tea"}"#],
        &[whole, "{}"],
        &["{\"text\":", "\"tea\"}", whole],
        &["{\"te", "{\"text\":", whole],
    ] {
        for (index, id) in [
            (json!(0), json!(null)),
            (json!(0), json!("a")),
            (json!(null), json!(null)),
        ] {
            let head = json!([index, "a", "f", pieces[0]]);
            let tail = pieces[1..]
                .iter()
                .map(|piece| json!([index, id, null, piece]));
            let fragments = [head].into_iter().chain(tail).collect();
            assert_calls(fragments, &[r#"f({"text":"tea"})"#]).await;
        }
    }
    let named = json!([
        [0, "a", "f", "{}"],
        [0, "a", "f", "{\"x\""],
        [0, "a", "f", ":1}"]
    ]);
    assert_calls(named, &TWO_CALLS[..1]).await;
    let interleaved = json!([
        [0, "a", "f", "{}"],
        [1, "b", "g", "{}"],
        [0, null, null, "{\"x\""],
        [1, null, null, "{\"y\":2}"],
        [0, null, null, ":1}"]
    ]);
    assert_calls(interleaved, &TWO_CALLS).await;
    let nested = json!([[0, "a", "f", "{\"x\":"], [0, null, null, "{\"x\":1}}"]]);
    assert_calls(nested, &[r#"f({"x":{"x":1}})"#]).await;
    for wire in WIRES {
        let events = wire.call_events("a", "f", r#"{}{"x":1}"#);
        let response = wire.read(Reply::events(events)).await.unwrap();
        assert_eq!(calls(&response), TWO_CALLS[..1], "{wire:?}");
    }
}

#[tokio::test]
async fn a_call_that_never_gets_a_name_is_an_error() {
    let events = [fragment(&json!([0, "a", null, "{}"])), finish("tool_calls")];
    let error = Wire::Chat.read(Reply::events(events)).await.unwrap_err();
    assert_eq!(error.kind, ChatErrorKind::Protocol);
}

#[tokio::test]
async fn the_same_id_in_every_reply_is_made_unique_in_the_history() {
    for wire in WIRES {
        let server = Server::playing([Reply::events(wire.call_events("call_1", "f", "{}"))]).await;
        let (client, mut request) = (wire.client(&server), question());
        for _ in 0..4 {
            let response = client.complete(&request, None).await.unwrap();
            request = next_round(request, &response);
        }
        let body = server.last().body.to_string();
        for id in ["\"call_1\"", "\"c00000001\"", "\"c00000002\""] {
            assert_eq!(
                body.matches(id).count(),
                2,
                "{id} is one call and its result in {body}"
            );
        }
    }
}

#[tokio::test]
async fn blank_null_and_object_arguments() {
    let fragments = json!([[0, "a", "f", ""], [1, "b", "f", "null"], [2, "c", "f", null], [3, "d", "f", {"x": 1}]]);
    assert_calls(fragments, &["f({})", "f({})", "f({})", r#"f({"x":1})"#]).await;
}

#[tokio::test]
async fn only_the_call_that_the_token_limit_cut_is_marked() {
    for cut in ["{\"y\": \"Os", ""] {
        let fragments = json!([
            [0, "a", "f", "{\"x\":1}"],
            [1, "b", "f", ""],
            [2, "c", "g", cut]
        ]);
        let response = read(fragments, "length").await;
        let marks: Vec<_> = response
            .message
            .tool_calls()
            .map(|call| call.truncated)
            .collect();
        assert_eq!(
            (marks, response.finish_reason),
            (vec![false, false, true], FinishReason::Length)
        );
    }
}

/// A reply with a call that the token limit cut short, in each protocol and form.
pub(crate) fn cut_calls(name: &str) -> [(Wire, Reply); 4] {
    let ending = |wire: Wire, end| {
        let mut events = wire.call_events("a", name, "{\"city\": \"Os");
        *events.last_mut().unwrap() = end;
        (wire, Reply::events(events))
    };
    let details =
        json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}});
    let parsed = json!({"type": "tool_use", "id": "a", "name": name, "input": {"city": "Os"}});
    [
        ending(Wire::Chat, finish("length")),
        ending(
            Wire::Responses,
            json!({"type": "response.incomplete", "response": details}),
        ),
        ending(Wire::Messages, stop_reason("max_tokens")),
        (
            Wire::Messages,
            Reply::json(json!({"content": [parsed], "stop_reason": "max_tokens"})),
        ),
    ]
}

#[tokio::test]
async fn a_cut_call_is_marked_in_every_protocol_and_goes_back_as_valid_json() {
    for (wire, reply) in cut_calls("f") {
        let response = wire.read(reply.clone()).await.unwrap();
        assert!(
            response.message.tool_calls().next().unwrap().truncated,
            "{wire:?}"
        );
        let body = wire.sent_after(reply).await;
        match wire {
            Wire::Chat => assert_eq!(
                body["messages"][1]["tool_calls"][0]["function"]["arguments"],
                "{}"
            ),
            Wire::Responses => assert_eq!(body["input"][1]["arguments"], "{}"),
            Wire::Messages => assert!(body["messages"][1]["content"][0]["input"].is_object()),
        }
    }
}

#[tokio::test]
async fn a_flood_of_calls_is_refused() {
    let events = (0..2000).map(|index| fragment(&json!([index, null, "f", "{}"])));
    let error = Wire::Chat.read(Reply::events(events)).await.unwrap_err();
    assert!(
        error
            .message
            .ends_with("the reply has more than 1024 parts"),
        "{error}"
    );
}
