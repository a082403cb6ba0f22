//! Schemas reach each server in a form that it accepts.
#![allow(dead_code, reason = "the types are here for their schemas")]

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
    for unchanged in [
        named_like_keywords,
        doubling,
        OutputSchema::of::<Tree>().schema,
    ] {
        assert_eq!(sent_parameters(unchanged.clone()).await, unchanged);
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
    for request in [asking_for::<Scores>(), asking_for::<Tree>()] {
        let schema = &request.output.as_ref().unwrap().schema;
        let format = &Wire::Responses.sent(&request).await["text"]["format"];
        assert_eq!(
            (&format["strict"], &format["schema"]),
            (&json!(false), schema)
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
