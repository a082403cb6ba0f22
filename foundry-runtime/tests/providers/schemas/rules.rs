//! What each target refuses, from its SDK, its error messages and, for llama.cpp, a real server.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Target {
    OpenAi,
    Anthropic,
    Gemini,
    LlamaCpp,
}

/// Every schema in `schema`, itself included.
fn nodes(schema: &Value) -> Vec<&Value> {
    let named = ["properties", "patternProperties", "$defs"].map(|key| schema[key].as_object());
    let listed = ["anyOf", "oneOf", "allOf", "prefixItems"].map(|key| schema[key].as_array());
    let more = schema
        .get("additionalProperties")
        .filter(|it| !it.is_boolean());
    let children = (named.into_iter().flatten().flat_map(|all| all.values()))
        .chain(listed.into_iter().flatten().flatten())
        .chain(
            ["items", "not"]
                .into_iter()
                .filter_map(|key| schema.get(key)),
        )
        .chain(more);
    children.flat_map(nodes).chain([schema]).collect()
}

fn is(node: &Value, kind: &str) -> bool {
    node["type"] == kind
        || node["type"]
            .as_array()
            .is_some_and(|all| all.contains(&kind.into()))
}

fn has_only(node: &Value, keywords: &str) -> bool {
    let mut keys = node.as_object().into_iter().flat_map(|node| node.keys());
    keys.all(|key| keywords.split(' ').any(|known| known == key))
}

fn require(holds: bool, rule: &str, node: &Value) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| format!("{rule}: {node}"))
}

fn plain_root(schema: &Value) -> Result<(), String> {
    let refused = ["oneOf", "anyOf", "allOf", "enum", "const", "not", "$ref"];
    let is_plain = refused.iter().all(|key| schema.get(key).is_none());
    let is_object = schema["type"] == "object" && schema["properties"].is_object();
    require(is_plain && is_object, "the root is a plain object", schema)
}

fn any_schema(schema: &Value, target: Target, needs_items: bool) -> Result<(), String> {
    for node in nodes(schema) {
        require(node.is_object(), "no boolean schemas", node)?;
        let has_items = node["items"].is_object() || !needs_items;
        require(has_items || !is(node, "array"), "an array has items", node)?;
        if let Some(to) = node["$ref"].as_str() {
            let found = to
                .strip_prefix("#/$defs/")
                .and_then(|name| schema["$defs"].get(name));
            require(found.is_some(), "references go to the root's $defs", node)?;
        }
        let pattern = node["pattern"].as_str().unwrap_or("^$");
        let is_simple =
            pattern.starts_with('^') && pattern.ends_with('$') && !pattern.contains(r"\d");
        require(is_simple, "patterns are anchored and simple", node)?;
        require(
            node["maxLength"].as_u64() < Some(2000),
            "few repetitions",
            node,
        )?;
        if target == Target::Gemini {
            let known = "type description default anyOf properties required additionalProperties \
                items minItems maxItems enum pattern minLength maxLength minimum maximum format $ref $defs";
            require(has_only(node, known), "only OpenAPI's keywords", node)?;
            require(!node["type"].is_array(), "one type", node)?;
            require(
                node["enum"].is_null() || node["type"] == "string",
                "enums of strings",
                node,
            )?;
            let mut required = node["required"].as_array().into_iter().flatten();
            let is_declared =
                |name: &Value| node["properties"].get(name.as_str().unwrap()).is_some();
            require(
                required.all(is_declared),
                "required keys are declared",
                node,
            )?;
        }
    }
    Ok(())
}

pub(super) fn parameters(schema: &Value, target: Target) -> Result<(), String> {
    plain_root(schema)?;
    let has_references = nodes(schema).iter().any(|node| node.get("$ref").is_some());
    require(
        target != Target::Gemini || !has_references,
        "no references",
        schema,
    )?;
    any_schema(schema, target, true)
}

pub(super) fn output(schema: &Value, is_strict: bool, target: Target) -> Result<(), String> {
    any_schema(schema, target, target != Target::LlamaCpp)?;
    if target == Target::OpenAi {
        plain_root(schema)?;
    }
    if !is_strict || matches!(target, Target::Gemini | Target::LlamaCpp) {
        return Ok(());
    }
    let mut unions = 0;
    for node in nodes(schema) {
        let known = "type description anyOf properties required additionalProperties items enum const format";
        require(has_only(node, known), "only strict mode's keywords", node)?;
        require(
            node["type"].is_null() != node["anyOf"].is_null(),
            "a type or a union",
            node,
        )?;
        require(
            node["enum"].is_null() || node["type"].is_string(),
            "an enum has one type",
            node,
        )?;
        if is(node, "object") {
            let keys: Value = node["properties"]
                .as_object()
                .unwrap()
                .keys()
                .cloned()
                .collect();
            let is_closed = node["additionalProperties"] == false && node["required"] == keys;
            require(is_closed, "objects are closed and require every key", node)?;
        }
        unions += usize::from(node["type"].is_array() || node["anyOf"].is_array());
    }
    require(
        target != Target::Anthropic || unions <= 16,
        "at most 16 unions",
        schema,
    )
}
