//! Merges two schemas into one for the values that both accept.

use serde_json::{Value, json};

use super::node::{
    Node, constants, describe, distinct, is_annotation, set_types, take_list, types,
};

/// Keywords that only mean something together.
const GROUPS: [&[&str]; 3] = [
    &["prefixItems", "items"],
    &["if", "then", "else"],
    &["contains", "minContains", "maxContains"],
];

/// Adds the rules of `other` to `node`, or returns `false` if no value can fit both. A rule that
/// cannot be merged stays in `allOf`, as do both sides of a property, for the next pass.
pub(super) fn intersect(node: &mut Node, mut other: Node) -> bool {
    let mut apart = take_list(&mut other, "allOf");
    for group in GROUPS {
        let has = |node: &Node| group.iter().any(|key| node.contains_key(*key));
        let are_lists = |node: &Node| group[0] == "prefixItems" && !node.contains_key(group[0]);
        if has(node) && has(&other) && !(are_lists(node) && are_lists(&other)) {
            let taken = group
                .iter()
                .filter_map(|key| other.shift_remove_entry(*key));
            apart.push(Value::Object(taken.collect()));
        }
    }
    if let (Some(ours), Some(theirs)) = (constants(node), constants(&other)) {
        let common: Vec<_> = ours.iter().filter(|it| theirs.contains(it)).collect();
        let common = json!(common);
        for side in [&mut *node, &mut other] {
            side.retain(|key, _| !matches!(key.as_str(), "const" | "enum"));
        }
        node.insert("enum".into(), common);
    }
    if node.contains_key("type") && other.contains_key("type") {
        let pairs = types(node).iter().flat_map(|ours| {
            let theirs = types(&other).iter();
            theirs.filter_map(move |theirs| common_type(ours, theirs))
        });
        let common = distinct(pairs);
        if common.is_empty() {
            return false;
        }
        set_types(node, common);
        other.shift_remove("type");
    }
    merge_properties(node, &mut other);
    for (keyword, theirs) in other {
        let Some(ours) = node.get_mut(&keyword) else {
            node.insert(keyword, theirs);
            continue;
        };
        match (keyword.as_str(), ours, theirs) {
            (_, ours, theirs) if *ours == theirs => {}
            ("description", _, Value::String(text)) => describe(node, &text),
            ("required", Value::Array(ours), Value::Array(theirs)) => {
                *ours = distinct(ours.drain(..).chain(theirs));
            }
            ("items" | "additionalProperties", ours, theirs) => both(ours, theirs),
            (key, ours, theirs @ Value::Number(_)) if is_bound(key) => {
                let is_lower = key.starts_with("min") || key == "exclusiveMinimum";
                if (theirs.as_f64() > ours.as_f64()) == is_lower {
                    *ours = theirs;
                }
            }
            (key, ..) if is_annotation(key) || key == "format" => {}
            (_, _, theirs) => apart.push(json!({ keyword: theirs })),
        }
    }
    if !apart.is_empty() {
        let mut all = take_list(node, "allOf");
        all.extend(apart);
        node.insert("allOf".into(), all.into());
    }
    true
}

fn is_bound(keyword: &str) -> bool {
    ["min", "max", "exclusiveM"]
        .iter()
        .any(|it| keyword.starts_with(it))
}

fn common_type(ours: &Value, theirs: &Value) -> Option<Value> {
    match (ours.as_str()?, theirs.as_str()?) {
        ("number", "integer") | ("integer", "number") => Some("integer".into()),
        _ => (ours == theirs).then(|| ours.clone()),
    }
}

fn both(ours: &mut Value, theirs: Value) {
    if *ours != theirs {
        *ours = json!({ "allOf": [ours.take(), theirs] });
    }
}

/// A property that one side names is not held to the other's `additionalProperties`, though JSON
/// Schema would: serde does not hold a flattened field or a tag to it either.
fn merge_properties(node: &mut Node, other: &mut Node) {
    if let Some(Value::Object(ours)) = node.get_mut("properties")
        && let Some(Value::Object(theirs)) = other.shift_remove("properties")
    {
        for (name, property) in theirs {
            match ours.get_mut(&name) {
                Some(ours) => both(ours, property),
                None => drop(ours.insert(name, property)),
            }
        }
    }
}
