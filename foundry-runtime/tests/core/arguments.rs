mod replies;

use std::collections::BTreeMap;

use foundry_runtime::{FunctionTool, Tool, ToolContext, ToolError, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
struct Arguments {
    count: u8,
    ratio: Option<f64>,
    flag: bool,
    text: String,
    list: Vec<i32>,
    point: Option<Point>,
    totals: BTreeMap<String, u32>,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Point {
    x: i32,
}

async fn invoke(tool: FunctionTool, arguments: Value) -> Result<Value, ToolError> {
    (&tool as &dyn Tool)
        .invoke(arguments, &ToolContext::new())
        .await
}

async fn echo(arguments: Value) -> Result<Value, ToolError> {
    invoke(
        FunctionTool::new("echo", "", |given: Arguments, _| async { Ok(given) }),
        arguments,
    )
    .await
}

#[tokio::test]
async fn what_can_mean_one_thing_is_coerced() {
    for (field, given, expected) in [
        ("count", json!("3"), json!(3)),
        ("count", json!(3.0), json!(3)),
        ("count", json!(null), json!(0)),
        ("ratio", json!("0.5"), json!(0.5)),
        ("flag", json!("true"), json!(true)),
        ("text", json!({"a": 1}), json!(r#"{"a":1}"#)),
        ("text", json!("3"), json!("3")),
        ("list", json!(r#"[1, "2"]"#), json!([1, 2])),
        ("point", json!(r#"{"x": "4"}"#), json!({"x": 4})),
        ("totals", json!({"a": "1"}), json!({"a": 1})),
    ] {
        assert_eq!(
            echo(json!({ field: given })).await.unwrap()[field],
            expected,
            "{given}"
        );
    }
    for nothing in [json!(""), json!(null), json!("null")] {
        assert_eq!(echo(nothing).await.unwrap()["count"], 0);
    }
}

#[tokio::test]
async fn anything_else_is_an_error_that_names_the_parameter() {
    for (given, name) in [
        (json!({"count": "three"}), "`count`"),
        (json!({"count": 3.5}), "`count`"),
        (json!({"count": 300}), "`count`"),
        (json!({"flag": "yes"}), "`flag`"),
        (json!({"flag": 1}), "`flag`"),
        (json!({"text": ["a"]}), "`text`"),
        (json!({"point": {"x": "?"}}), "`point.x`"),
        (json!([1]), "JSON object"),
    ] {
        let error = echo(given).await.unwrap_err();
        assert!(
            error.is_invalid_call() && error.message().contains(name),
            "{error}"
        );
    }
}

#[tokio::test]
async fn deep_arguments_and_circular_schemas_end_quickly() {
    let deep = (0..100).fold(json!(1), |inner, _| json!({ "a": inner }));
    assert!(
        echo(deep)
            .await
            .unwrap_err()
            .message()
            .contains("nested more than 64")
    );

    let twice = json!({ "anyOf": [{ "$ref": "#/$defs/a" }, { "$ref": "#/$defs/a" }] });
    let schema = json!({ "type": "object", "properties": { "a": twice }, "$defs": { "a": twice } });
    let tool = FunctionTool::from_spec(ToolSpec::new("t", "", schema), |given: Value, _| async {
        Ok(given)
    });
    assert_eq!(
        invoke(tool, json!({"a": "1"})).await.unwrap(),
        json!({"a": "1"})
    );
}

#[tokio::test]
async fn the_schemas_of_other_languages_guide_the_conversion_too() {
    let schema = json!({
        "type": "object",
        "properties": {
            "pair": {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]},
            "level": {"enum": [1, 2]},
            "either": {"type": ["integer", "string"]},
            "note": {"type": "string", "nullable": true},
            "size": {"allOf": [{"$ref": "#/definitions/Size%3CT%3E"}, {"minimum": 1}]},
            "id": {"type": "string"},
            "name": {"type": "string"},
        },
        "oneOf": [{"required": ["id"]}, {"required": ["name"]}],
        "definitions": {"Size<T>": {"type": "integer"}},
    });
    let tool = FunctionTool::from_spec(ToolSpec::new("t", "", schema), |given: Value, _| async {
        Ok(given)
    });
    let given = json!({"pair": [1, "2"], "level": "2", "either": "3", "note": null, "size": "4", "id": 5, "name": null});
    assert_eq!(
        invoke(tool, given).await.unwrap(),
        json!({"pair": ["1", 2], "level": 2, "either": "3", "note": null, "size": 4, "id": "5"})
    );
}

#[tokio::test]
async fn a_tool_that_takes_no_object_gets_the_one_parameter_that_it_is_offered_with() {
    let sum = FunctionTool::new("sum", "", |all: Vec<u8>, _| async move {
        Ok(all.iter().sum::<u8>())
    });
    assert_eq!(invoke(sum, json!({"value": [1, "2"]})).await.unwrap(), 3);
    let ping = FunctionTool::new("ping", "", |(): (), _| async { Ok("pong") });
    assert_eq!(invoke(ping, json!({})).await.unwrap(), "pong");
}
