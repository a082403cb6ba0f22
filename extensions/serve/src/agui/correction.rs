//! `editedArgs`: a client may change the parameters that a tool lists as editable, and no others.

use foundry_runtime::ApprovalRequest;
use serde_json::{Map, Value, json};

/// Why `editedArgs` are refused, before their values are looked at.
#[derive(Debug, thiserror::Error)]
pub(super) enum Forbidden {
    #[error("`editedArgs` must be an object with all the arguments")]
    NotAnObject,
    #[error("`{}` cannot be changed, added or left out", .0.escape_debug())]
    Fixed(String),
}

pub(super) fn editable(request: &ApprovalRequest) -> &[String] {
    match request.arguments() {
        Value::Object(_) => request.editable(),
        _ => &[],
    }
}

/// The arguments to run with, unless `edited` changes nothing. Every value that is not editable
/// is taken from the request, and never from the client.
pub(super) fn apply(request: &ApprovalRequest, edited: &Value) -> Result<Option<Value>, Forbidden> {
    let both = request.arguments().as_object().zip(edited.as_object());
    let (proposed, edited) = both.ok_or(Forbidden::NotAnObject)?;
    let mut corrected = proposed.clone();
    let added = edited.keys().filter(|name| !proposed.contains_key(*name));
    for name in proposed.keys().chain(added) {
        match (proposed.get(name), edited.get(name)) {
            (Some(old), Some(new)) if is_same(old, new) => {}
            _ if !editable(request).contains(name) => return Err(Forbidden::Fixed(name.clone())),
            (_, Some(new)) => drop(corrected.insert(name.clone(), new.clone())),
            (_, None) => corrected.retain(|other, _| other != name),
        }
    }
    Ok((corrected != *proposed).then_some(Value::Object(corrected)))
}

/// Equality, except that `2.0` may come back as `2`, which is how JavaScript writes it.
fn is_same(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Number(old), Value::Number(new)) if old.is_f64() => old.as_f64() == new.as_f64(),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_same(old, new))
        }
        (Value::Object(old), Value::Object(new)) => {
            let is_kept = |(name, old)| new.get(name).is_some_and(|new| is_same(old, new));
            old.len() == new.len() && old.iter().all(is_kept)
        }
        _ => old == new,
    }
}

/// Adds `editedArgs` to the schema of an answer, if there is anything to edit: clients take it as
/// the sign. Of the tool's own schema it shows only what the editable parameters need.
pub(super) fn offer(request: &ApprovalRequest, response: &mut Value) {
    let (editable, Some(parameters)) = (editable(request), request.parameters()) else {
        return;
    };
    if editable.is_empty() {
        return;
    }
    let (mut properties, mut required) = (Map::new(), Vec::new());
    let proposed = request.arguments().as_object().into_iter().flatten();
    for (name, value) in proposed.filter(|(name, _)| !editable.contains(name)) {
        properties.insert(name.clone(), json!({ "const": value, "readOnly": true }));
        required.push(name);
    }
    let demanded = parameters["required"].as_array();
    for name in editable {
        let own = parameters["properties"].get(name);
        let own = own.filter(|own| copy_definitions(own, parameters, response));
        properties.insert(name.clone(), own.cloned().unwrap_or_else(|| json!({})));
        if demanded.is_some_and(|names| names.iter().any(|other| other == name)) {
            required.push(name);
        }
    }
    response["properties"]["editedArgs"] = json!({
        "type": "object",
        "description": "All the arguments, in place of the proposed ones.",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    });
}

/// Copies the definitions that `schema` refers to from one root to another. It is false if
/// `schema` refers to anything else.
fn copy_definitions(schema: &Value, from: &Value, to: &mut Value) -> bool {
    let mut unread = vec![schema];
    let mut found = Vec::new();
    while let Some(next) = unread.pop() {
        unread.extend(next.as_array().into_iter().flatten());
        unread.extend(next.as_object().into_iter().flat_map(Map::values));
        let Some(reference) = next["$ref"].as_str() else {
            continue;
        };
        let place = (reference.strip_prefix("#/")).and_then(|path| path.split_once('/'));
        let Some((group @ ("$defs" | "definitions"), name)) = place else {
            return false;
        };
        let Some(definition) = from[group].get(name) else {
            return false;
        };
        if !found.contains(&(group, name)) {
            found.push((group, name));
            unread.push(definition);
        }
    }
    for (group, name) in found {
        to[group][name] = from[group][name].clone();
    }
    true
}
