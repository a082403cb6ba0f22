//! What a model writes for the schema of a Rust type decodes to that type.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use foundry_runtime::{FunctionTool, OutputSchema, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::generate::sample;
use super::properties::{Sender, TARGETS, has_null_field, validator};
use super::rules::Target;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(super) enum Move {
    /// Goes on foot.
    Walk {
        steps: u8,
    },
    Stop,
}

#[derive(Deserialize, JsonSchema)]
enum External {
    Stop,
    /// Waits.
    Wait,
    Go(u8),
    Line(u8, String),
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "t", content = "c")]
enum Expression {
    Number(i8),
    Negated(Box<Expression>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "shape")]
enum Shape {
    Dot(Größe),
    Group { parts: Vec<Shape> },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Größe {
    size: u8,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    ById { id: u8 },
    ByName { name: String },
}

#[derive(Deserialize, JsonSchema)]
struct Flattened {
    id: u8,
    #[serde(flatten)]
    first: Move,
    #[serde(flatten)]
    second: Distance,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Distance {
    Near { metres: u8 },
    Far { city: String },
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Point {
    at: (f64, f64),
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Anything {
    value: Value,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Nested {
    flattened: Option<Flattened>,
    external: Vec<External>,
    untagged: Untagged,
    size: Option<Größe>,
    #[serde(default)]
    count: u8,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Collections {
    pair: Option<(String, u8)>,
    by_name: BTreeMap<String, Value>,
    by_number: BTreeMap<u8, bool>,
    set: BTreeSet<u8>,
    shape: Option<Shape>,
    expression: Option<Expression>,
    next: Option<Box<Collections>>,
}

pub(super) fn tool<T: DeserializeOwned + JsonSchema>() -> FunctionTool {
    FunctionTool::new("f", "Does it.", |_: T, _| async { Ok(()) })
}

/// With `is_union`, parameters are written as their description says, for one of the variants.
async fn decodes<T: DeserializeOwned + JsonSchema>(
    sender: &Sender,
    is_exact: bool,
    is_union: bool,
) {
    let (tool, own) = (tool::<T>(), OutputSchema::of::<T>().schema);
    let parameters = sender.send(&tool.spec().parameters).await.parameters;
    let output = sender.send(&own).await.output;
    let (accepts, is_own) = (validator(&parameters), validator(&own));
    let (mut rng, mut calls) = (Rng::with_seed(1), 0);
    for _ in 0..40 {
        let source = if is_union { &own } else { &parameters };
        let mut written = sample(&mut rng, source, source, 12);
        if is_union {
            if !is_own(&written) || has_null_field(&written) {
                continue;
            }
            if let Value::String(unit) = written {
                written = json!({ unit: null });
            }
            assert!(accepts(&written), "{written}\n{parameters}");
        }
        if accepts(&written) && is_exact {
            let context = ToolContext::new();
            let called = (&tool as &dyn Tool).invoke(written.clone(), &context).await;
            assert!(called.is_ok(), "{called:?}: {written}\n{parameters}");
            calls += 1;
        }
    }
    assert!(calls > 0 || !is_exact, "{parameters}");
    if let Some((schema, _)) = output.filter(|_| is_exact) {
        let accepts = validator(&schema);
        let samples = (0..40).map(|_| sample(&mut rng, &schema, &schema, 12));
        // Strict mode has `minimum` only in words.
        for written in samples.filter(|it| !it.to_string().contains("-1")) {
            assert!(
                !accepts(&written) || T::deserialize(&written).is_ok(),
                "{written}\n{schema}"
            );
        }
    }
}

#[tokio::test]
async fn what_fits_the_schema_that_went_out_decodes_to_the_type() {
    for target in TARGETS {
        let sender = Sender::new(target, 30).await;
        // Gemini cannot say a tuple's positions, a map's keys or recursion.
        let says_all = target != Target::Gemini;
        decodes::<Move>(&sender, true, true).await;
        decodes::<Untagged>(&sender, true, true).await;
        decodes::<Flattened>(&sender, true, true).await;
        decodes::<External>(&sender, says_all, true).await;
        decodes::<Expression>(&sender, says_all, true).await;
        decodes::<Point>(&sender, true, false).await;
        decodes::<Anything>(&sender, true, false).await;
        decodes::<Nested>(&sender, says_all, false).await;
        decodes::<Collections>(&sender, says_all, false).await;
        decodes::<Vec<Move>>(&sender, true, false).await;
        decodes::<BTreeMap<String, u8>>(&sender, true, false).await;
        decodes::<Value>(&sender, true, false).await;
    }
}
