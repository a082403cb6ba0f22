//! One form for the many ways of saying a thing: draft 2020-12 without boolean schemas, with
//! `allOf` merged, and with no rule beside a union, where llama.cpp and strict mode would miss it.

use serde_json::{Value, json};

use super::intersect::intersect;
use super::node::{
    LISTED, NAMED, Node, SINGLE, UNIONS, any_of, children, constants, describe, distinct, is,
    is_annotation, list, put_in_words, set_types, take_list, type_of, types,
};
use super::pattern::{self, MAX_REPEATS};
use super::references::{self, Cycles};
use crate::output::by_schema::{has_type, size};

/// The most values that are copied to move rules into the variants of unions.
const MAX_COPIED: usize = 50_000;
pub(super) const TYPES: [&str; 7] = [
    "object", "array", "string", "integer", "number", "boolean", "null",
];

pub(super) fn form(schema: &Value, cycles: Cycles) -> Value {
    let mut schema = references::inlined(schema, cycles);
    let mut pass = Pass {
        budget: MAX_COPIED,
        rules_dropped: 0,
    };
    normalize(&mut schema, &mut pass);
    if !schema.is_object() {
        schema = nothing();
    }
    schema
}

struct Pass {
    budget: usize,
    rules_dropped: usize,
}

/// Stands for `false` where it cannot be left out.
fn nothing() -> Value {
    json!({ "not": {} })
}

/// Leaves an object, or `false` if no value fits, which the schema around it then does without.
fn normalize(schema: &mut Value, pass: &mut Pass) {
    let fits_some = match schema {
        Value::Object(node) => normalize_node(node, pass),
        Value::Bool(false) => false,
        _ => {
            *schema = json!({});
            true
        }
    };
    if !fits_some {
        *schema = false.into();
    }
}

fn normalize_node(node: &mut Node, pass: &mut Pass) -> bool {
    modernize(node);
    if !merge_all_of(node) {
        return false;
    }
    distribute(node, &mut pass.budget);
    let mut widened = Vec::new();
    for (keyword, child) in children(node) {
        let before = pass.rules_dropped;
        normalize(child, pass);
        widened.extend((pass.rules_dropped > before).then(|| keyword.to_owned()));
    }
    for keyword in widened {
        keep_widened_from_refusing(node, &keyword);
    }
    let properties = node.get("properties").and_then(Value::as_object);
    pass.rules_dropped += properties
        .into_iter()
        .flatten()
        .filter(|(_, it)| *it == false)
        .count();
    if !do_without_false(node) || !name_constants(node) {
        return false;
    }
    complete(node);
    let rules = node.iter();
    pass.rules_dropped += rules.filter(|(key, it)| !has_grammar(key, it)).count();
    put_in_words(node, has_grammar);
    true
}

/// Under some keywords, a schema that accepts more makes the one around it accept less.
fn keep_widened_from_refusing(node: &mut Node, keyword: &str) {
    match keyword {
        "oneOf" if !node.contains_key("anyOf") => {
            let variants = take_list(node, "oneOf");
            node.insert("anyOf".into(), variants.into());
        }
        "if" => put_in_words(node, |key, _| !matches!(key, "if" | "then" | "else")),
        "not" => put_in_words(node, |key, _| key != "not"),
        _ => {}
    }
}

/// Whether a keyword's value is of the kind that the draft asks for. Go and PHP servers write
/// `null` and `[]` for what is absent.
pub(super) fn is_well_formed(keyword: &str, value: &Value) -> bool {
    match keyword {
        "$schema" | "$id" | "id" | "$anchor" | "$dynamicAnchor" | "$comment" => false,
        "description" | "title" | "format" | "pattern" => value.is_string(),
        "required" | "examples" => value.is_array(),
        "uniqueItems" => value.is_boolean(),
        "enum" => value.as_array().is_some_and(|all| !all.is_empty()),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
            value.is_number()
        }
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            value.is_u64()
        }
        _ if NAMED.contains(&keyword) => value.is_object(),
        _ if LISTED.contains(&keyword) => value.as_array().is_some_and(|all| !all.is_empty()),
        _ if SINGLE.contains(&keyword) => value.is_object() || value.is_boolean(),
        _ => true,
    }
}

/// Rewrites what drafts 3 to 7 and OpenAPI say differently.
fn modernize(node: &mut Node) {
    if node.get("items").is_some_and(Value::is_array) {
        let positions = take_list(node, "items");
        node.insert("prefixItems".into(), positions.into());
        if let Some(rest) = node.shift_remove("additionalItems") {
            node.insert("items".into(), rest);
        }
    }
    node.shift_remove("additionalItems");
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if node.get(flag) == Some(&Value::Bool(true))
            && let Some(bound) = node.shift_remove(bound)
        {
            node.insert(flag.into(), bound);
        }
    }
    node.retain(|keyword, value| is_well_formed(keyword, value));
    let properties = node.get("properties").and_then(Value::as_object);
    let marked = (properties.into_iter().flatten()).filter(|(_, it)| it["required"] == true);
    let listed = list(node, "required").iter().filter(|it| it.is_string());
    let required = distinct(listed.cloned().chain(marked.map(|(name, _)| json!(name))));
    if !required.is_empty() || node.contains_key("required") {
        node.insert("required".into(), required.into());
    }
    let nullable = node.shift_remove("nullable") == Some(Value::Bool(true));
    let known = |name: &Value| {
        let name = name.as_str()?.to_ascii_lowercase();
        TYPES.contains(&&*name).then(|| Value::from(name))
    };
    match types(node).iter().map(known).collect::<Option<Vec<_>>>() {
        Some(names) if !names.is_empty() => {
            let null = nullable.then(|| json!("null"));
            set_types(node, distinct(names.into_iter().chain(null)));
        }
        _ => put_in_words(node, |keyword, _| keyword != "type"),
    }
}

/// Returns `false` if the members contradict each other.
fn merge_all_of(node: &mut Node) -> bool {
    let mut members = take_list(node, "allOf");
    members.reverse();
    while let Some(member) = members.pop() {
        match member {
            Value::Object(mut member) => {
                modernize(&mut member);
                members.extend(take_list(&mut member, "allOf").into_iter().rev());
                if !intersect(node, member) {
                    return false;
                }
            }
            Value::Bool(false) => return false,
            _ => {}
        }
    }
    true
}

/// Moves the rules beside a union into each of its variants.
fn distribute(node: &mut Node, budget: &mut usize) {
    let Some(union) = UNIONS.into_iter().find(|key| node.contains_key(*key)) else {
        return;
    };
    let is_shared = |keyword: &str| keyword != union && !is_annotation(keyword);
    let shared = node.iter().filter(|(keyword, _)| is_shared(keyword));
    let shared: Node = shared.map(|(key, it)| (key.clone(), it.clone())).collect();
    let copied = shared.values().map(size).sum::<usize>() * list(node, union).len();
    let Some(left) = budget.checked_sub(copied).filter(|_| copied > 0) else {
        return;
    };
    *budget = left;
    let variants = take_list(node, union).into_iter();
    let variants = variants.map(|variant| json!({ "allOf": [shared, variant] }));
    node.retain(|keyword, _| !is_shared(keyword));
    node.insert(union.into(), variants.collect());
}

/// Returns `false` if no value fits the node itself.
fn do_without_false(node: &mut Node) -> bool {
    for union in UNIONS {
        if let Some(Value::Array(variants)) = node.get_mut(union) {
            // zod says `undefined` as `{"not": {}}`.
            variants.retain(|variant| variant != false && *variant != nothing());
            if variants.is_empty() {
                return false;
            }
        }
    }
    let required = list(node, "required").to_vec();
    if let Some(Value::Object(properties)) = node.get_mut("properties") {
        properties.retain(|name, it| it != false || required.iter().any(|key| key == name));
    }
    let positions = list(node, "prefixItems");
    let ends = node.get("items").is_some_and(|rest| rest == false);
    let length = (positions.iter().position(|it| it == false)).or(ends.then_some(positions.len()));
    if let Some(length) = length {
        let mut positions = take_list(node, "prefixItems");
        positions.truncate(length);
        if length > 0 {
            node.insert("prefixItems".into(), positions.into());
        }
        node.shift_remove("items");
        let stated = node.get("maxItems").and_then(Value::as_u64);
        let most = stated.unwrap_or(u64::MAX).min(length as u64);
        node.insert("maxItems".into(), most.into());
    }
    for (keyword, child) in children(node) {
        if child == false && keyword != "additionalProperties" {
            *child = nothing();
        }
    }
    for (keyword, value) in node.iter_mut() {
        let stays = keyword.ends_with("Properties");
        if let Some(accepts) = value
            .as_bool()
            .filter(|_| !stays && SINGLE.contains(&&**keyword))
        {
            *value = if accepts { json!({}) } else { nothing() };
        }
    }
    true
}

/// Turns a choice between documented constants into one `enum`, and gives constants their `type`.
/// Returns `false` if there are none of the node's type.
fn name_constants(node: &mut Node) -> bool {
    fn strings(variant: &Value) -> Option<&[Value]> {
        let variant = variant.as_object()?;
        let is_known =
            |key: &String| matches!(&**key, "type" | "const" | "enum") || is_annotation(key);
        let values = constants(variant).filter(|_| variant.keys().all(is_known))?;
        values.iter().all(Value::is_string).then_some(values)
    }
    for union in UNIONS {
        let variants = list(node, union);
        if variants.is_empty()
            || constants(node).is_some()
            || !variants.iter().all(|it| strings(it).is_some())
        {
            continue;
        }
        let variants = take_list(node, union);
        let all = variants.iter().filter_map(strings).flatten().cloned();
        node.insert("enum".into(), distinct(all).into());
        for variant in &variants {
            let meaning = variant["description"]
                .as_str()
                .or(variant["title"].as_str());
            if let (Some(meaning), Some([value])) = (meaning, strings(variant)) {
                describe(node, &format!("{value}: {meaning}"));
            }
        }
    }
    let Some(values) = constants(node) else {
        return true;
    };
    let typed = json!({ "type": node.get("type") });
    let values = distinct(values.iter().filter(|it| has_type(&typed, it)).cloned());
    let names = distinct(values.iter().map(|value| type_of(value).into()));
    if names.is_empty() {
        return false;
    }
    if types(node).len() != 1 {
        set_types(node, names);
    }
    if node.contains_key("const") {
        node.shift_remove("enum");
    } else {
        node.insert("enum".into(), values.into());
    }
    true
}

/// Adds what servers insist on.
fn complete(node: &mut Node) {
    for (keyword, kind) in [
        ("properties", "object"),
        ("items", "array"),
        ("prefixItems", "array"),
    ] {
        if node.contains_key(keyword) {
            node.entry("type").or_insert_with(|| kind.into());
        }
    }
    if is(node, "array") && !node.contains_key("prefixItems") {
        node.entry("items").or_insert_with(|| json!({}));
    }
    // A grammar has no place for a key that is required and not declared.
    let required = list(node, "required").to_vec();
    let more = node.get("additionalProperties").filter(|it| it.is_object());
    let more = more.filter(|it| size(it) * required.len() < 1000).cloned();
    if let Some(Value::Object(properties)) = node.get_mut("properties") {
        for name in required.iter().filter_map(Value::as_str) {
            let any = || more.clone().unwrap_or_else(|| json!({}));
            properties.entry(name).or_insert_with(any);
        }
    }
    if let Some(Value::String(written)) = node.get_mut("pattern")
        && let Some(plain) = pattern::plain(written)
    {
        *written = plain;
    }
}

/// Whether llama.cpp can make a grammar of a rule.
pub(super) fn has_grammar(keyword: &str, value: &Value) -> bool {
    match keyword {
        "pattern" => value.as_str().is_some_and(pattern::is_plain),
        "minLength" | "maxLength" | "minItems" | "maxItems" => value.as_u64() < Some(MAX_REPEATS),
        _ => true,
    }
}

/// OpenAI and Gemini want `items` on every array. llama.cpp reads nothing else once it is there, so
/// it allows what any position does.
pub(super) fn give_tuple_items(node: &mut Node) {
    let positions = list(node, "prefixItems");
    if positions.is_empty() || node.contains_key("items") {
        return;
    }
    let most = node.get("maxItems").and_then(Value::as_u64);
    let is_closed = most.is_some_and(|most| most <= positions.len() as u64);
    // Tuples in tuples would double at each level.
    let items = match is_closed && positions.iter().map(size).sum::<usize>() < 1000 {
        true => any_of(positions.iter().cloned()),
        false => json!({}),
    };
    node.insert("items".into(), items);
}
