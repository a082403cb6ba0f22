//! Reading and walking a schema's nodes.

use serde_json::{Map, Value, json};

use crate::output::by_schema::has_type;

pub(super) type Node = Map<String, Value>;

pub(super) const UNIONS: [&str; 2] = ["anyOf", "oneOf"];
/// The keywords that hold schemas by name, in a list, or singly.
pub(super) const NAMED: [&str; 4] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
];
pub(super) const LISTED: [&str; 4] = ["anyOf", "oneOf", "allOf", "prefixItems"];
pub(super) const SINGLE: [&str; 11] = [
    "items",
    "additionalItems",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
];

/// Whether a keyword only tells about values, and refuses none.
pub(super) fn is_annotation(keyword: &str) -> bool {
    matches!(
        keyword,
        "description"
            | "title"
            | "default"
            | "examples"
            | "deprecated"
            | "readOnly"
            | "writeOnly"
            | "discriminator"
            | "$defs"
    ) || keyword.starts_with("x-")
}

/// The schemas directly inside a schema, each with its keyword. Defaults and examples are data.
pub(super) fn children(node: &mut Node) -> impl Iterator<Item = (&str, &mut Value)> {
    node.iter_mut().flat_map(|(keyword, value)| {
        let keyword = keyword.as_str();
        let found = match value {
            Value::Object(_) if SINGLE.contains(&keyword) => vec![value],
            Value::Object(named) if NAMED.contains(&keyword) => named.values_mut().collect(),
            Value::Array(listed) if LISTED.contains(&keyword) || keyword == "items" => {
                listed.iter_mut().collect()
            }
            _ => Vec::new(),
        };
        found.into_iter().map(move |child| (keyword, child))
    })
}

/// Calls `change` on every schema, innermost first.
pub(super) fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Node)) {
    if let Value::Object(node) = schema {
        children(node).for_each(|(_, child)| visit(child, change));
        change(node);
    }
}

pub(super) fn list<'a>(node: &'a Node, keyword: &str) -> &'a [Value] {
    let listed = node.get(keyword).and_then(Value::as_array);
    listed.map_or(&[], Vec::as_slice)
}

pub(super) fn take_list(node: &mut Node, keyword: &str) -> Vec<Value> {
    match node.shift_remove(keyword) {
        Some(Value::Array(listed)) => listed,
        _ => Vec::new(),
    }
}

/// The names in `type`, which may be one or a list.
pub(super) fn types(node: &Node) -> &[Value] {
    match node.get("type") {
        Some(Value::Array(names)) => names,
        Some(name) => std::slice::from_ref(name),
        None => &[],
    }
}

pub(super) fn set_types(node: &mut Node, mut names: Vec<Value>) {
    let kind = match names.len() {
        1 => names.swap_remove(0),
        _ => names.into(),
    };
    node.insert("type".into(), kind);
}

pub(super) fn is(node: &Node, kind: &str) -> bool {
    types(node).iter().any(|name| name == kind)
}

pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The values that `const` or `enum` allow.
pub(super) fn constants(node: &Node) -> Option<&[Value]> {
    let single = node.get("const").map(std::slice::from_ref);
    single.or_else(|| Some(node.get("enum")?.as_array()?))
}

/// By the rule with which a call's arguments are read.
pub(super) fn may_be_object(schema: &Value) -> bool {
    has_type(schema, &json!({}))
}

/// Whether OpenAI and Anthropic take the schema as a root.
pub(super) fn is_plain_object(schema: &Value) -> bool {
    let refused = ["anyOf", "oneOf", "allOf", "enum", "const", "not", "$ref"];
    schema["type"] == "object" && refused.iter().all(|key| schema.get(key).is_none())
}

pub(super) fn distinct(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut seen = std::collections::HashSet::new();
    let values = values.into_iter();
    values.filter(|value| seen.insert(value.clone())).collect()
}

/// A schema for the values of any of `schemas`.
pub(super) fn any_of(schemas: impl IntoIterator<Item = Value>) -> Value {
    match distinct(schemas).as_mut_slice() {
        [] => json!({}),
        [only] => only.take(),
        several => json!({ "anyOf": several }),
    }
}

pub(super) fn describe(node: &mut Node, line: &str) {
    let text = match node.get("description").and_then(Value::as_str) {
        Some(text) if text.contains(line) => return,
        Some(text) => format!("{text}\n{line}"),
        None => line.to_owned(),
    };
    node.insert("description".into(), text.into());
}

/// Moves the rules that `stays` refuses into the description.
pub(super) fn put_in_words(node: &mut Node, stays: impl Fn(&str, &Value) -> bool) {
    let mut rules = Vec::new();
    node.retain(|keyword, value| {
        let stays = keyword == "description" || stays(keyword, value);
        if !stays {
            rules.push(format!("{keyword}: {value}"));
        }
        stays
    });
    if !rules.is_empty() {
        describe(node, &format!("({})", rules.join(", ")));
    }
}
