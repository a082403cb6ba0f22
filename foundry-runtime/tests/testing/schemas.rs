//! Which changes to a Rust type break calls, on the schemas that schemars really derives.

#![expect(dead_code, reason = "the types exist for their schemas")]

use std::collections::HashMap;

use foundry_runtime::OutputSchema;
use schemars::JsonSchema;
use serde_json::json;

use crate::contract::changes;

#[derive(JsonSchema)]
struct One<T> {
    x: T,
}

/// The changes when a tool's parameters go from the fields of `Old` to those of `New`.
fn between<Old: JsonSchema, New: JsonSchema>() -> Vec<String> {
    let [old, new] = [OutputSchema::of::<Old>(), OutputSchema::of::<New>()]
        .map(|output| json!({ "format": 1, "tools": { "t": { "parameters": output.schema } } }));
    let shorten = |change: String| {
        change
            .replace("the parameter ", "")
            .replace(" of the tool `t`", "")
    };
    changes(&old, &new).into_iter().map(shorten).collect()
}

/// Going from `Narrow` to `Wide` is noticed and compatible, and going back is breaking.
#[track_caller]
fn assert_widens<Narrow: JsonSchema, Wide: JsonSchema>() {
    let (forth, back) = (
        between::<One<Narrow>, One<Wide>>(),
        between::<One<Wide>, One<Narrow>>(),
    );
    assert!(forth[0].starts_with("compatible"), "{forth:?}");
    assert!(back[0].starts_with("BREAKING"), "{back:?}");
}

macro_rules! types {
    ($($item:item)*) => { $(#[derive(JsonSchema)] $item)* };
}

types! {
    enum Two { A, B }
    enum Three { A, B, C }
    enum Documented {
        /// The first.
        A,
        /// The second.
        B,
    }
    enum Shape { Dot, Circle { radius: u8 } }
    enum MoreShapes { Dot, Square { side: u8 }, Circle { radius: u8 } }
    #[serde(tag = "kind")]
    enum Tagged { Add { n: u8 } }
    #[serde(tag = "kind")]
    enum MoreTagged { Remove { n: u8 }, Add { n: u8 } }
    struct Short(#[schemars(length(max = 5))] String);
    struct Longer(#[schemars(length(max = 9))] String);
    struct Digits(#[schemars(pattern("^[0-9]+$"))] String);
    #[serde(deny_unknown_fields)]
    struct Closed { x: u8 }
    struct Tree { label: u8, children: Vec<Tree> }
    struct Node { label: u8, children: Vec<Node> }
    struct WideTree { label: u16, children: Vec<WideTree> }
}

#[test]
fn widening_is_compatible_and_narrowing_breaks() {
    assert_widens::<u8, u16>();
    assert_widens::<i32, i64>();
    assert_widens::<u32, i64>();
    assert_widens::<i32, f64>();
    assert_widens::<String, Option<String>>();
    assert_widens::<Shape, Option<Shape>>();
    assert_widens::<Two, Three>();
    assert_widens::<Documented, Three>();
    assert_widens::<Two, String>();
    assert_widens::<Shape, MoreShapes>();
    assert_widens::<Tagged, MoreTagged>();
    assert_widens::<Short, Longer>();
    assert_widens::<Digits, String>();
    assert_widens::<Closed, One<u8>>();
    assert_widens::<Vec<Two>, Vec<Three>>();
    assert_widens::<(u8, Two), (u8, Three)>();
    assert_widens::<HashMap<String, Two>, HashMap<String, Three>>();
    assert_widens::<Tree, WideTree>();
    assert_widens::<bool, serde_json::Value>();
}

#[test]
fn each_change_names_its_parameter() {
    types! {
        struct Old { city: String, days: Option<u8>, unit: Three, exact: bool, stops: Vec<One<i64>> }
        struct New { town: String, days: u8, unit: Two, stops: Vec<One<String>>, key: u64, note: Option<f32> }
    }
    assert_eq!(
        between::<Old, New>(),
        [
            "BREAKING: `days` is now required",
            "BREAKING: `days` no longer accepts null",
            r#"BREAKING: `unit` no longer accepts "C""#,
            "BREAKING: `stops[].x` no longer accepts an integer",
            "BREAKING: `city` is now named `town`",
            "BREAKING: `exact` is gone",
            "BREAKING: `key` is new, and required",
            "compatible: `stops[].x` now accepts a string",
            "compatible: `note` is new, and optional",
        ]
    );
}

#[test]
fn renaming_a_rust_type_is_noticed_and_breaks_nothing() {
    assert!(between::<One<Tree>, One<Tree>>().is_empty());
    assert_eq!(
        between::<One<Tree>, One<Node>>(),
        ["compatible: a schema is written differently, and accepts the same"]
    );
}

#[test]
fn a_schema_that_refers_only_to_itself_ends() {
    let tool = |schema| json!({ "format": 1, "tools": { "t": { "parameters": schema } } });
    let changes = changes(
        &tool(json!({ "type": "object" })),
        &tool(json!({ "$ref": "#" })),
    );
    assert_eq!(
        changes,
        ["BREAKING: the tool `t` no longer accepts an object"]
    );
}
