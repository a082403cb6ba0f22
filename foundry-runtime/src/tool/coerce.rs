//! Converts arguments to the types that a schema asks for, where the meaning is certain.

use serde_json::Value;

/// Bounds the work on a schema whose references form a cycle.
const MAX_ALTERNATIVES: usize = 256;

pub(super) fn coerce(value: &mut Value, schema: &Value, root: &Value, depth: usize) {
    let Some(depth) = depth.checked_sub(1) else {
        return;
    };
    let Some(alternatives) = alternatives(schema, root) else {
        return;
    };
    let accepts = |value: &Value| alternatives.iter().any(|schema| has_type(schema, value));
    if !accepts(value)
        && let Some(converted) = convert(value).filter(accepts)
    {
        *value = converted;
    }
    let mut fitting = alternatives.iter().filter(|schema| has_type(schema, value));
    let (Some(schema), None) = (fitting.next(), fitting.next()) else {
        return;
    };
    match value {
        Value::Object(fields) => {
            let field_schema = |name: &str| schema["properties"].get(name);
            let required = schema["required"]
                .as_array()
                .map(Vec::as_slice)
                .unwrap_or_default();
            // Strict mode makes a model write null for what it means to leave out.
            fields.retain(|name, field| {
                !field.is_null()
                    || required.iter().any(|required| required == name)
                    || field_schema(name).is_none_or(|schema| accepts_null(schema, root))
            });
            for (name, field) in fields {
                let schema = field_schema(name).unwrap_or(&schema["additionalProperties"]);
                coerce(field, schema, root, depth);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let schema = schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
                coerce(item, schema, root, depth);
            }
        }
        _ => {}
    }
}

/// The typed schemas that a value may match, or none if it may be of any type.
fn alternatives<'a>(schema: &'a Value, root: &'a Value) -> Option<Vec<&'a Value>> {
    let (mut typed, mut open) = (Vec::new(), vec![schema]);
    for _ in 0..MAX_ALTERNATIVES {
        let Some(schema) = open.pop() else {
            return Some(typed);
        };
        if schema.get("type").is_some() {
            typed.push(schema);
        } else if let Some(reference) = schema["$ref"].as_str() {
            open.push(root.pointer(reference.strip_prefix('#')?)?);
        } else {
            open.extend(
                ["anyOf", "oneOf", "allOf"]
                    .iter()
                    .find_map(|key| schema[key].as_array())?,
            );
        }
    }
    None
}

fn accepts_null(schema: &Value, root: &Value) -> bool {
    alternatives(schema, root).is_none_or(|all| all.iter().any(|one| has_type(one, &Value::Null)))
}

fn has_type(schema: &Value, value: &Value) -> bool {
    let is = |name: &Value| match name.as_str() {
        Some("null") => value.is_null(),
        Some("boolean") => value.is_boolean(),
        Some("integer") => value.is_i64() || value.is_u64(),
        Some("number") => value.is_number(),
        Some("string") => value.is_string(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        _ => false,
    };
    match &schema["type"] {
        Value::Array(names) => names.iter().any(is),
        name => is(name),
    }
}

/// The one other thing that the value can mean.
fn convert(value: &Value) -> Option<Value> {
    const MAX_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::String(text) => serde_json::from_str(text)
            .ok()
            .filter(|v: &Value| !v.is_string()),
        Value::Object(_) => Some(value.to_string().into()),
        Value::Number(number) => {
            let whole = number
                .as_f64()
                .filter(|n| n.fract() == 0.0 && n.abs() < MAX_EXACT)?;
            Some((whole as i64).into())
        }
        _ => None,
    }
}
