//! The subset of OpenAPI 3.0 that Gemini takes. It refuses a request for one keyword beyond it.

use serde_json::{Value, json};

use super::node::{Node, any_of, describe, is, list, put_in_words, take_list, type_of, types};

/// What any schema may have. A `$ref` is left only in an output schema, where Gemini takes it.
const COMMON: [&str; 5] = ["type", "anyOf", "default", "$ref", "$defs"];

fn keywords_of(kind: &Value) -> &'static [&'static str] {
    match kind.as_str() {
        Some("object") => &["properties", "required", "additionalProperties"],
        Some("array") => &["items", "minItems", "maxItems"],
        Some("string") => &["enum", "pattern", "minLength", "maxLength"],
        Some("integer" | "number") => &["minimum", "maximum"],
        _ => &[],
    }
}

/// Rewrites one node in normal form, whose children have been rewritten.
pub(super) fn restrict(node: &mut Node) {
    if let Some(only) = node.shift_remove("const") {
        node.insert("enum".into(), json!([only]));
    }
    if !node.contains_key("anyOf")
        && let Some(variants) = node.shift_remove("oneOf")
    {
        node.insert("anyOf".into(), variants);
    }
    if types(node).len() > 1 && !node.contains_key("anyOf") {
        split_types(node);
    }
    widen_tuple(node);
    for (exclusive, inclusive, step) in [
        ("exclusiveMinimum", "minimum", 1),
        ("exclusiveMaximum", "maximum", -1),
    ] {
        let bound = node.get(exclusive).and_then(Value::as_i64);
        if let Some(bound) = bound.filter(|_| is(node, "integer") && !node.contains_key(inclusive))
        {
            node.shift_remove(exclusive);
            node.insert(inclusive.into(), bound.saturating_add(step).into());
        }
    }
    let is_string = is(node, "string");
    node.retain(|keyword, _| match keyword.as_str() {
        "format" => is_string,
        keyword => !matches!(keyword, "title" | "discriminator"),
    });
    let kind = node.get("type").cloned().unwrap_or_default();
    let has_properties = node.contains_key("properties");
    put_in_words(node, |keyword, value| match keyword {
        "type" => value.is_string(),
        "format" => value == "date-time",
        "required" if !has_properties => false,
        _ => COMMON.contains(&keyword) || keywords_of(&kind).contains(&keyword),
    });
}

/// A list of types becomes a union, each variant with the rules of its type.
fn split_types(node: &mut Node) {
    let kinds = take_list(node, "type");
    let values = take_list(node, "enum");
    let variants = kinds.iter().map(|kind| {
        let own = node
            .iter()
            .filter(|(key, _)| keywords_of(kind).contains(&key.as_str()));
        let mut variant: Node = own.map(|(key, it)| (key.clone(), it.clone())).collect();
        variant.insert("type".into(), kind.clone());
        let values: Vec<_> = values.iter().filter(|it| kind == type_of(it)).collect();
        if !values.is_empty() && kind != "null" {
            variant.insert("enum".into(), json!(values));
        }
        if let Some(positions) = node.get("prefixItems").filter(|_| kind == "array") {
            variant.insert("prefixItems".into(), positions.clone());
        }
        restrict(&mut variant);
        Value::Object(variant)
    });
    let variants = variants.collect();
    node.retain(|key, _| {
        key != "prefixItems"
            && !kinds
                .iter()
                .any(|it| keywords_of(it).contains(&key.as_str()))
    });
    node.insert("anyOf".into(), variants);
}

/// Each item may be what any position is, and the description says which is which.
fn widen_tuple(node: &mut Node) {
    let length = list(node, "prefixItems").len() as u64;
    if length == 0 {
        return;
    }
    let mut positions = take_list(node, "prefixItems");
    if positions.iter().any(|position| *position != positions[0]) {
        let names = positions
            .iter()
            .map(|it| it["type"].as_str().unwrap_or("any"));
        let names = names.collect::<Vec<_>>().join(", ");
        describe(node, &format!("(in this order: {names})"));
    }
    let most = node.get("maxItems").and_then(Value::as_u64);
    if most.is_none_or(|most| most > length) {
        positions.push(node.shift_remove("items").unwrap_or_else(|| json!({})));
    }
    node.insert("items".into(), any_of(positions));
}
