//! Schemas reach each server in a form that it accepts.
#![allow(dead_code, reason = "the types are here for their schemas")]

mod generate;
mod live;
mod properties;
mod rules;
mod types;

use std::collections::BTreeMap;
use std::sync::Arc;

use foundry_runtime::providers::OutputMode;
use foundry_runtime::{ChatRequest, FinishReason, OutputSchema, ToolSpec};
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::server::{Reply, Server};
use crate::support::{WIRES, Wire, calls, delta, question, quick_retries, stream};

#[derive(JsonSchema)]
enum Unit {
    /// Metric.
    Celsius,
    Fahrenheit,
}

#[derive(JsonSchema)]
struct Place {
    name: String,
}

#[derive(JsonSchema)]
struct Query {
    place: Place,
    /// How to measure.
    unit: Option<Unit>,
    days: Option<u32>,
}

#[derive(JsonSchema)]
struct Tree {
    children: Vec<Tree>,
}

#[derive(JsonSchema)]
struct Scores {
    by_name: BTreeMap<String, f64>,
}

fn asking_for<T: JsonSchema>() -> ChatRequest {
    let mut request = question();
    request.output = Some(Arc::new(OutputSchema::of::<T>()));
    request
}

async fn sent_parameters(parameters: Value) -> Value {
    let mut request = question();
    request.tools = vec![Arc::new(ToolSpec::new("f", "", parameters))];
    Wire::Chat.sent(&request).await["tools"][0]["function"]["parameters"].take()
}

#[tokio::test]
async fn tool_parameters_have_no_ref_and_an_optional_enum_has_a_type() {
    let expected = json!({
        "type": "object",
        "properties": {
            "place": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
            "unit": {"type": "string", "enum": ["Fahrenheit", "Celsius"], "description": "How to measure.\n\"Celsius\": Metric."},
            "days": {"type": "integer", "format": "uint32", "minimum": 0},
        },
        "required": ["place"],
    });
    assert_eq!(
        sent_parameters(OutputSchema::of::<Query>().schema).await,
        expected
    );
}

#[tokio::test]
async fn odd_parameters_stay_valid() {
    assert_eq!(
        sent_parameters(json!({})).await,
        json!({"type": "object", "properties": {}})
    );
    let named_like_keywords = json!({
        "type": "object",
        "properties": {"$ref": {"type": "string"}, "definitions": {"type": "object", "default": {"$ref": "x"}}},
    });
    let mut doubling = json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": {"30": {"type": "string"}}});
    for level in 0..30 {
        let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
        doubling["$defs"][level.to_string()] =
            json!({"type": "object", "properties": {"l": next, "r": next}});
    }
    for unchanged in [named_like_keywords, doubling] {
        assert_eq!(sent_parameters(unchanged.clone()).await, unchanged);
    }
}

/// llama.cpp refuses `"$ref": "#"`.
fn tree_with_definitions() -> Value {
    let children = json!({"type": "array", "items": {"$ref": "#/$defs/Root"}});
    let mut tree =
        json!({"type": "object", "properties": {"children": children}, "required": ["children"]});
    tree["$defs"] = json!({"Root": tree});
    tree
}

#[tokio::test]
async fn what_a_server_would_refuse_is_said_another_way() {
    let number = json!({"type": "number"});
    for (given, sent) in [
        (json!(true), json!({})),
        (
            json!({"type": "array"}),
            json!({"type": "array", "items": {}}),
        ),
        (
            json!({"type": "array", "items": [number, number], "additionalItems": false}),
            json!({"type": "array", "prefixItems": [number, number], "items": number, "maxItems": 2}),
        ),
        (
            json!({"type": "Number", "minimum": 0, "exclusiveMinimum": true, "description": null}),
            json!({"type": "number", "exclusiveMinimum": 0}),
        ),
        (
            json!({"type": "any"}),
            json!({"description": "(type: \"any\")"}),
        ),
        (json!({"$ref": "other.json#/a"}), json!({})),
        (
            json!({"type": "object", "properties": [], "required": null}),
            json!({"type": "object"}),
        ),
        (
            json!({"anyOf": [{"not": {}}, number]}),
            json!({"anyOf": [number]}),
        ),
        (
            json!({"type": "string", "pattern": r"^\d{4}\/[\w\.]+$"}),
            json!({"type": "string", "pattern": "^[0-9]{4}/[0-9A-Za-z_.]+$"}),
        ),
        (
            json!({"type": "string", "pattern": "a", "maxLength": 65536}),
            json!({"type": "string", "description": "(pattern: \"a\", maxLength: 65536)"}),
        ),
    ] {
        let parameters = json!({"type": "object", "properties": {"a": given, "never": false}});
        assert_eq!(
            sent_parameters(parameters).await["properties"],
            json!({"a": sent})
        );
    }
    let tree = sent_parameters(OutputSchema::of::<Tree>().schema).await;
    assert_eq!(tree, tree_with_definitions());
}

#[tokio::test]
async fn a_union_at_the_root_is_one_object_that_describes_the_choice() {
    let text = json!({"type": "string"});
    let mut given = json!({"type": "object", "properties": {"id": text, "name": text}});
    let mut expected = given.clone();
    given["oneOf"] = json!([{"required": ["id"]}, {"required": ["name"]}]);
    expected["required"] = json!([]);
    expected["description"] = json!(
        "Give one of these sets of parameters:\n- id, name (optional)\n- id (optional), name"
    );
    assert_eq!(sent_parameters(given).await, expected);

    let expected = json!({
        "type": "object",
        "description": "Give one of these sets of parameters:\n- kind = \"walk\", steps: Goes on foot.\n- kind = \"stop\"",
        "properties": {
            "kind": {"type": "string", "enum": ["walk", "stop"]},
            "steps": {"type": "integer", "format": "uint8", "minimum": 0, "maximum": 255},
        },
        "required": ["kind"],
    });
    assert_eq!(
        sent_parameters(OutputSchema::of::<types::Move>().schema).await,
        expected
    );
}

#[tokio::test]
async fn strict_mode_is_left_where_a_schema_is_over_its_limits() {
    let asking = |schema| {
        let mut request = question();
        request.output = Some(Arc::new(OutputSchema::new("a", schema)));
        request
    };
    for (unions, is_native) in [(16, true), (17, false)] {
        let field = json!({"type": ["string", "null"], "enum": ["a", null]});
        let fields = (0..unions).map(|name| (name.to_string(), field.clone()));
        let schema = json!({"type": "object", "properties": Value::from_iter(fields)});
        let body = Wire::Messages.sent(&asking(schema)).await;
        let split = json!({"anyOf": [{"type": "string", "enum": ["a"]}, {"type": "null"}]});
        let sent = body.pointer("/output_config/format/schema/properties/0");
        assert_eq!(sent, is_native.then_some(&split));
    }
    for (depth, is_strict) in [(10, true), (11, false)] {
        let nest = |inner, _| json!({"type": "object", "properties": {"a": inner}});
        let schema = (0..depth).fold(json!({"type": "string"}), nest);
        let body = Wire::Responses.sent(&asking(schema)).await;
        assert_eq!(body["text"]["format"]["strict"], is_strict);
    }
}

#[tokio::test]
async fn a_strict_schema_is_closed_and_requires_every_key() {
    let unit = json!({"type": "string", "enum": ["Fahrenheit", "Celsius"], "description": "\"Celsius\": Metric."});
    let mut schema = json!({
        "type": "object",
        "properties": {
            "place": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"], "additionalProperties": false},
            "unit": {"description": "How to measure.", "anyOf": [unit, {"type": "null"}]},
            "days": {"type": ["integer", "null"], "description": "(minimum: 0)"},
        },
        "required": ["place", "unit", "days"],
        "additionalProperties": false,
    });
    let request = asking_for::<Query>();
    let format = json!({"type": "json_schema", "name": "Query", "strict": true, "schema": schema});
    assert_eq!(
        Wire::Responses.sent(&request).await["text"]["format"],
        format
    );
    let format = json!({"type": "json_schema", "schema": schema});
    assert_eq!(
        Wire::Messages.sent(&request).await["output_config"]["format"],
        format
    );
    schema["properties"]["days"] = json!({"type": ["integer", "null"], "minimum": 0});
    let format = json!({"type": "json_schema", "json_schema": {"name": "Query", "strict": true, "schema": schema}});
    assert_eq!(Wire::Chat.sent(&request).await["response_format"], format);
}

#[tokio::test]
async fn what_strict_mode_cannot_say_is_sent_as_it_is_or_in_words() {
    for (request, loose) in [
        (asking_for::<Scores>(), OutputSchema::of::<Scores>().schema),
        (asking_for::<Tree>(), tree_with_definitions()),
    ] {
        let schema = &request.output.as_ref().unwrap().schema;
        let format = &Wire::Responses.sent(&request).await["text"]["format"];
        assert_eq!(
            (&format["strict"], &format["schema"]),
            (&json!(false), &loose)
        );
        let body = Wire::Messages.sent(&request).await;
        assert_eq!(body.get("output_config"), None);
        assert!(
            body["system"][0]["text"]
                .as_str()
                .unwrap()
                .ends_with(&schema.to_string())
        );
    }
    let body = Wire::Responses.sent(&asking_for::<Vec<String>>()).await;
    assert!(body.get("text").is_none() && body["instructions"].as_str().unwrap().contains("array"));
}

#[tokio::test]
async fn the_answer_tool_gives_text_in_every_protocol() {
    for wire in WIRES {
        for (request, arguments, text) in [
            (
                asking_for::<Place>(),
                r#"{"name":"Oslo"}"#,
                r#"{"name":"Oslo"}"#,
            ),
            (
                asking_for::<Vec<Place>>(),
                r#"{"value":[{"name":"Oslo"}]}"#,
                r#"[{"name":"Oslo"}]"#,
            ),
            (asking_for::<Vec<u8>>(), r#""{\"value\":[1]}""#, "[1]"),
        ] {
            let reply = Reply::events(wire.call_events("a", "final_answer", arguments));
            let server = Server::playing([reply]).await;
            let client = wire.client_with(&server.url, quick_retries(), OutputMode::Tool);
            let (response, streamed) = stream(&*client, &request).await;
            let response = response.unwrap();
            assert_eq!((&*response.message.text(), &*streamed.text), (text, text));
            assert_eq!(
                (calls(&response).len(), response.finish_reason),
                (0, FinishReason::Stop)
            );
            let body = server.last().body;
            assert!(body["tool_choice"] == "required" || body["tool_choice"]["type"] == "any");
            assert!(!body["tools"][1].to_string().contains("$ref"), "{body}");
        }
    }
}

#[tokio::test]
async fn an_answer_beside_another_call_is_dropped() {
    let early =
        json!({"index": 1, "id": "b", "function": {"name": "final_answer", "arguments": "{}"}});
    let mut events = Wire::Chat.call_events("a", "get_weather", "{}");
    events.insert(1, delta(json!({"tool_calls": [early]})));
    let server = Server::playing([Reply::events(events)]).await;
    let client = Wire::Chat.client_with(&server.url, quick_retries(), OutputMode::Tool);
    let response = client.complete(&asking_for::<Place>(), None).await.unwrap();
    assert_eq!(
        (calls(&response), response.message.text()),
        (vec!["get_weather({})".into()], "".into())
    );
}
