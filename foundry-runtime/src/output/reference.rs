//! Follows a schema's `$ref`.

use serde_json::Value;

/// The schema in `root` that `reference` names. Nothing outside `root` is ever fetched.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let own = root["$id"]
        .as_str()
        .and_then(|id| reference.strip_prefix(id));
    let Some(fragment) = own.unwrap_or(reference).strip_prefix('#') else {
        return find(root, &|schema| schema["$id"] == reference);
    };
    if fragment.is_empty() || fragment.starts_with('/') {
        return root
            .pointer(fragment)
            .or_else(|| root.pointer(&percent_decoded(fragment)?));
    }
    find(root, &|schema| {
        schema["$anchor"] == fragment || schema["$id"] == reference
    })
}

fn find<'a>(value: &'a Value, is_it: &dyn Fn(&Value) -> bool) -> Option<&'a Value> {
    match value {
        Value::Object(_) if is_it(value) => Some(value),
        Value::Object(fields) => fields.values().find_map(|field| find(field, is_it)),
        Value::Array(items) => items.iter().find_map(|item| find(item, is_it)),
        _ => None,
    }
}

/// schemars encodes the names of generic types, and names that are not ASCII.
fn percent_decoded(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}
