//! Strict mode: closed objects with every key required, within the provider's limits of size.

use serde_json::{Value, json};

use super::Target;
use super::node::{
    Node, any_of, constants, is, is_plain_object, list, put_in_words, take_list, type_of, types,
    visit,
};

const OPENAI_MAX_DEPTH: usize = 10;
const OPENAI_MAX_PROPERTIES: usize = 5000;
const OPENAI_MAX_CONSTANTS: usize = 1000;
const ANTHROPIC_MAX_UNIONS: usize = 16;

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
const STRUCTURAL: [&str; 8] = [
    "type",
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
/// With every key required, a rule about which keys are there could never be met, or always.
const INEXPRESSIBLE: [&str; 8] = [
    "$ref",
    "allOf",
    "oneOf",
    "not",
    "prefixItems",
    "patternProperties",
    "maxProperties",
    "dependentSchemas",
];

/// The strict form of a schema in normal form. There is none for what strict mode cannot say (a
/// map, a tuple, any value, recursion), or for what is over the target's limits.
pub(super) fn of(schema: &Value, target: Target) -> Option<Value> {
    let enforces_limits = matches!(target, Target::Compatible | Target::Gemini);
    let mut schema = schema.clone();
    let mut possible = true;
    visit(&mut schema, &mut |node| {
        possible = possible && close(node);
        if possible {
            keep_known_keywords(node, enforces_limits);
            split_mixed_enum(node);
        }
    });
    let (mut unions, mut properties, mut values) = (0, 0, 0);
    visit(&mut schema, &mut |node| {
        unions += usize::from(node.contains_key("anyOf") || types(node).len() > 1);
        properties += list(node, "required").len();
        values += list(node, "enum").len();
    });
    let is_taken = match target {
        Target::OpenAi => {
            is_plain_object(&schema)
                && depth(&schema) <= OPENAI_MAX_DEPTH
                && properties <= OPENAI_MAX_PROPERTIES
                && values <= OPENAI_MAX_CONSTANTS
        }
        Target::Anthropic { limits_unions } => !limits_unions || unions <= ANTHROPIC_MAX_UNIONS,
        Target::Gemini | Target::Compatible => true,
    };
    (possible && is_taken).then_some(schema)
}

/// How deep objects nest.
fn depth(schema: &Value) -> usize {
    let properties = schema["properties"].as_object();
    let inside = properties.into_iter().flat_map(Node::values);
    let variants = schema["anyOf"].as_array().into_iter().flatten();
    let deepest = inside.chain(variants).chain(schema.get("items")).map(depth);
    usize::from(properties.is_some()) + deepest.max().unwrap_or(0)
}

/// Makes one schema strict, or returns `false` if that would change what it means.
fn close(node: &mut Node) -> bool {
    // Variants that differed only in which keys they require are the same once closed.
    let variants = list(node, "oneOf");
    let is_repeated = |(index, variant): (usize, &Value)| {
        let same = |other: &Value| other["properties"] == variant["properties"];
        variant["properties"].is_object() && variants[..index].iter().any(same)
    };
    if !variants.is_empty()
        && !node.contains_key("anyOf")
        && !variants.iter().enumerate().any(is_repeated)
    {
        let variants = take_list(node, "oneOf");
        node.insert("anyOf".into(), variants.into());
    }
    let has = |key: &str| node.contains_key(key);
    let is_object = is(node, "object");
    let is_open = node
        .get("additionalProperties")
        .map_or(!has("properties"), |more| more != false);
    let is_compound = |value: &Value| value.is_object() || value.is_array();
    if INEXPRESSIBLE.into_iter().any(has)
        || has("type") == has("anyOf")
        || (is_object && is_open)
        || constants(node).is_some_and(|all| all.iter().any(is_compound))
    {
        return false;
    }
    if is_object {
        let properties = node.entry("properties").or_insert_with(|| json!({}));
        let keys = properties.as_object().into_iter().flat_map(Node::keys);
        let keys = keys.cloned().collect();
        node.insert("required".into(), keys);
        node.insert("additionalProperties".into(), false.into());
    }
    true
}

fn keep_known_keywords(node: &mut Node, enforces_limits: bool) {
    node.retain(|keyword, value| match keyword.as_str() {
        "format" => STRING_FORMATS.iter().any(|format| value == format),
        keyword => keyword != "title",
    });
    put_in_words(node, |keyword, _| {
        keyword == "format"
            || STRUCTURAL.contains(&keyword)
            || (enforces_limits && LIMITS.contains(&keyword))
    });
}

/// Anthropic refuses an `enum` beside a list of types, such as a nullable one.
fn split_mixed_enum(node: &mut Node) {
    if types(node).len() < 2 || !node.contains_key("enum") {
        return;
    }
    let values = take_list(node, "enum");
    let variants = take_list(node, "type").into_iter().map(|kind| {
        let values: Vec<_> = values.iter().filter(|it| kind == type_of(it)).collect();
        match kind == "null" {
            true => json!({ "type": kind }),
            false => json!({ "type": kind, "enum": values }),
        }
    });
    if let Value::Object(union) = any_of(variants) {
        node.extend(union);
    }
}
