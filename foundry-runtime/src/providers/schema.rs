//! Rewrites JSON Schemas into the subsets that model servers accept.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// The most references that are inlined in one schema. Types that share types multiply.
const MAX_INLINED: usize = 1000;
/// The deepest that a reference is inlined. A recursive type always exceeds it.
const MAX_DEPTH: usize = 64;

const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
const STRING_FORMATS: [&str; 9] = [
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
];
/// The keywords that every strict mode understands.
const STRUCTURAL: [&str; 9] = [
    "type",
    "description",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "anyOf",
    "enum",
    "const",
];
const LIMITS: [&str; 7] = [
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "pattern",
];

/// A tool's parameters without `$ref`, and with a plain `type` on enums and optional parameters.
///
/// A recursive schema keeps its references. Most schemas need no change, and are not copied.
pub(super) fn portable(schema: &Value) -> Cow<'_, Value> {
    if is_plain(schema) && schema.get("type").is_some() && schema.get("properties").is_some() {
        return Cow::Borrowed(schema);
    }
    let mut schema = inlined(schema).unwrap_or_else(|| schema.clone());
    visit(&mut schema, &mut |node| {
        name_enum_type(node);
        drop_null_from_optional_properties(node);
    });
    if !schema.is_object() {
        schema = json!({});
    }
    if let Some(root) = schema.as_object_mut() {
        root.remove("$schema");
        root.entry("type").or_insert_with(|| json!("object"));
        root.entry("properties").or_insert_with(|| json!({}));
    }
    Cow::Owned(schema)
}

/// The schema for a provider's strict mode: closed objects with every key required.
///
/// Limits such as `minimum` move into the description unless the server `enforces_limits`. Returns
/// `None` for what strict mode cannot say: a map, a tuple, any value, or recursion.
pub(super) fn strict(schema: &Value, enforces_limits: bool) -> Option<Value> {
    let mut schema = inlined(schema)?;
    let mut possible = schema.is_object();
    visit(&mut schema, &mut |node| {
        name_enum_type(node);
        possible &= close(node);
        keep_known_keywords(node, enforces_limits);
    });
    possible.then_some(schema)
}

/// Tells the model the schema in words, for when the provider cannot enforce it.
pub(super) fn instruction(schema: &Value) -> String {
    format!("Reply with JSON alone, valid against this JSON Schema:\n{schema}")
}

fn is_plain(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.iter().all(|(key, child)| match key.as_str() {
            "$ref" | "$schema" | "anyOf" | "oneOf" => false,
            "enum" => object.contains_key("type"),
            "type" if child.is_array() => false,
            _ => is_plain(child),
        }),
        Value::Array(items) => items.iter().all(is_plain),
        _ => true,
    }
}

/// The schemas directly inside a schema. Defaults, examples and property names are data.
fn children(node: &mut Object) -> impl Iterator<Item = &mut Value> {
    node.iter_mut()
        .flat_map(|(key, value)| match (key.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => named.values_mut().collect(),
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().collect()
            }
            ("items" | "additionalProperties" | "not", single) => vec![single],
            _ => Vec::new(),
        })
}

/// Calls `change` on every schema, innermost first.
fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Object)) {
    if let Value::Object(node) = schema {
        children(node).for_each(|child| visit(child, change));
        change(node);
    }
}

fn inlined(root: &Value) -> Option<Value> {
    fn expand(schema: &mut Value, root: &Value, depth: usize, budget: &mut usize) -> Option<()> {
        let Value::Object(node) = schema else {
            return Some(());
        };
        node.retain(|key, _| !DEFINITIONS.contains(&key.as_str()));
        children(node).try_for_each(|child| expand(child, root, depth + 1, budget))?;
        if let Some(reference) = node.remove("$ref") {
            *budget = budget.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
            let mut target = root
                .pointer(reference.as_str()?.strip_prefix('#')?)?
                .clone();
            expand(&mut target, root, depth + 1, budget)?;
            absorb(node, target);
        }
        Some(())
    }
    let mut schema = root.clone();
    expand(&mut schema, root, 0, &mut { MAX_INLINED })?;
    Some(schema)
}

/// Adds the keywords of `inner` to `node`, keeping both descriptions.
fn absorb(node: &mut Object, inner: Value) {
    let Value::Object(inner) = inner else { return };
    for (key, value) in inner {
        match (key.as_str(), value, node.get_mut(&key)) {
            ("description", Value::String(text), _) => describe(node, &text),
            // A tagged enum's variant names its tag beside the reference to its fields.
            ("properties", Value::Object(more), Some(Value::Object(own))) => own.extend(more),
            ("required", Value::Array(more), Some(Value::Array(own))) => own.extend(more),
            (_, value, None) => drop(node.insert(key, value)),
            _ => {}
        }
    }
}

fn describe(node: &mut Object, line: &str) {
    let text = match node.get("description").and_then(Value::as_str) {
        Some(text) => format!("{text}\n{line}"),
        None => line.to_owned(),
    };
    node.insert("description".into(), text.into());
}

/// Turns a choice between documented constants into one `enum`, and gives an `enum` its `type`.
fn name_enum_type(node: &mut Object) {
    fn constants(variant: &Value) -> Option<&[Value]> {
        let single = variant.get("const").map(std::slice::from_ref);
        let values = single.or_else(|| Some(variant.get("enum")?.as_array()?))?;
        values.iter().all(Value::is_string).then_some(values)
    }
    if let Some(Value::Array(variants)) = node.get("oneOf").cloned()
        && let Some(values) = variants.iter().map(constants).collect::<Option<Vec<_>>>()
    {
        node.remove("oneOf");
        node.insert("enum".into(), values.concat().into());
        for (variant, values) in variants.iter().zip(values) {
            if let (Some(meaning), [value]) = (variant["description"].as_str(), values) {
                describe(node, &format!("{value}: {meaning}"));
            }
        }
    }
    if let Some(Value::Array(values)) = node.get("enum")
        && values
            .iter()
            .all(|value| value.is_string() || value.is_null())
    {
        let nullable = values.contains(&Value::Null);
        let kind = if nullable {
            json!(["string", "null"])
        } else {
            json!("string")
        };
        node.entry("type").or_insert(kind);
    }
}

/// A property that may be left out need not also be `null`, and then has a single type.
fn drop_null_from_optional_properties(node: &mut Object) {
    let required = node
        .get("required")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    let Some(Value::Object(properties)) = node.get_mut("properties") else {
        return;
    };
    for (name, property) in properties {
        if let Value::Object(property) = property
            && !required.iter().any(|key| key == name)
        {
            drop_null(property);
        }
    }
}

fn drop_null(node: &mut Object) {
    if let Some(Value::Array(variants)) = node.get_mut("anyOf")
        && let [first, second] = variants.as_mut_slice()
        && second["type"] == "null"
    {
        let only = first.take();
        node.remove("anyOf");
        absorb(node, only);
    }
    if let Some(Value::Array(kinds)) = node.get_mut("type")
        && kinds.len() == 2
        && let Some(null) = kinds.iter().position(|kind| kind == "null")
    {
        let only = kinds.swap_remove(1 - null);
        node.insert("type".into(), only);
    }
    if let Some(Value::Array(values)) = node.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if node.get("default") == Some(&Value::Null) {
        node.remove("default");
    }
}

/// Makes one schema strict, or returns `false` if that would change what it means.
fn close(node: &mut Object) -> bool {
    if let Some(variants) = node.remove("oneOf") {
        node.insert("anyOf".into(), variants);
    }
    let has = |key: &str| node.contains_key(key);
    let is = |kind: &str| match node.get("type") {
        Some(Value::Array(kinds)) => kinds.iter().any(|other| other == kind),
        other => other.is_some_and(|other| other == kind),
    };
    let is_object = is("object");
    let is_open = node
        .get("additionalProperties")
        .map_or(!has("properties"), |more| more != false);
    if ["allOf", "not", "prefixItems", "patternProperties"]
        .into_iter()
        .any(has)
        || !["type", "anyOf", "enum", "const"].into_iter().any(has)
        || (is_object && (is_open || has("anyOf")))
        || (is("array") && !node.get("items").is_some_and(Value::is_object))
    {
        return false;
    }
    if is_object {
        let properties = node
            .entry("properties")
            .or_insert_with(|| json!({}))
            .as_object();
        let Some(properties) = properties.filter(|all| all.values().all(Value::is_object)) else {
            return false;
        };
        let keys = properties.keys().cloned().collect();
        node.insert("required".into(), keys);
        node.insert("additionalProperties".into(), false.into());
    }
    true
}

fn keep_known_keywords(node: &mut Object, enforces_limits: bool) {
    let mut limits = Vec::new();
    node.retain(|key, value| match key.as_str() {
        "format" => STRING_FORMATS.iter().any(|format| value == format),
        "$schema" | "title" => false,
        key if STRUCTURAL.contains(&key) || (enforces_limits && LIMITS.contains(&key)) => true,
        key => {
            limits.push(format!("{key}: {value}"));
            false
        }
    });
    if !limits.is_empty() {
        describe(node, &format!("({})", limits.join(", ")));
    }
}
