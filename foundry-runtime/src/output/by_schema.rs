//! Converts a value to the types that a schema asks for, where the meaning is certain.
//!
//! Only the shape counts here: types, constants and keys. Limits such as `minimum` are the tool's.

use std::cell::Cell;

use serde_json::{Map, Value};

use super::convert::Converter;
use super::reference::resolve;

/// Bounds the work on unions within unions. Past it, the rest of the value stays as it is.
const MAX_STEPS: usize = 2_000_000;
/// Bounds the stack on a schema whose references form a cycle.
const MAX_DEPTH: usize = 256;

/// Makes `value` fit `schema` as far as it can. What fits already is neither changed nor copied.
pub(crate) fn coerce(value: &mut Value, schema: &Value, converter: &Converter<'_>) {
    let guide = Guide {
        root: schema,
        converter,
        steps: Cell::new(MAX_STEPS),
    };
    guide.coerce(value, schema, 0);
}

/// Whether the `type` of a schema, if it has one, allows `value`.
pub(crate) fn has_type(schema: &Value, value: &Value) -> bool {
    let is = |name: &Value| match name.as_str() {
        Some("null") => value.is_null(),
        Some("boolean") => value.is_boolean(),
        Some("integer") => value.is_i64() || value.is_u64(),
        Some("number") => value.is_number(),
        Some("string") => value.is_string(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        _ => true,
    };
    match &schema["type"] {
        Value::Array(names) => names.iter().any(is),
        name => is(name),
    }
}

struct Guide<'a> {
    root: &'a Value,
    converter: &'a Converter<'a>,
    steps: Cell<usize>,
}

impl<'a> Guide<'a> {
    fn gives_up(&self, depth: usize) -> bool {
        let steps = self.steps.get().saturating_sub(1);
        self.steps.set(if depth < MAX_DEPTH { steps } else { 0 });
        self.steps.get() == 0
    }

    /// The further schemas that a value of `schema` must fit.
    fn parts(&self, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
        let target = schema["$ref"]
            .as_str()
            .and_then(|to| resolve(self.root, to));
        target.into_iter().chain(list(&schema["allOf"]))
    }

    fn fits(&self, value: &Value, schema: &'a Value, depth: usize) -> bool {
        let Value::Object(keywords) = schema else {
            return schema != false;
        };
        if self.gives_up(depth) || (value.is_null() && schema["nullable"] == true) {
            return true;
        }
        let fits = |value, schema| self.fits(value, schema, depth + 1);
        let outside = keywords
            .iter()
            .all(|(keyword, rule)| match keyword.as_str() {
                "type" => has_type(schema, value),
                "const" => same(rule, value),
                "enum" => !rule.is_array() || list(rule).iter().any(|one| same(one, value)),
                "required" if value.is_object() => {
                    let mut names = list(rule).iter().filter_map(Value::as_str);
                    names.all(|name| value.get(name).is_some())
                }
                "$ref" | "allOf" => self.parts(schema).all(|part| fits(value, part)),
                "anyOf" | "oneOf" => list(rule).iter().any(|variant| fits(value, variant)),
                _ => true,
            });
        outside
            && match value {
                Value::Object(fields) => fields
                    .iter()
                    .all(|(name, field)| fits(field, field_schema(schema, name))),
                Value::Array(items) => (items.iter().enumerate())
                    .all(|(index, item)| fits(item, item_schema(schema, index))),
                _ => true,
            }
    }

    fn coerce(&self, value: &mut Value, schema: &'a Value, depth: usize) {
        if self.fits(value, schema, depth) {
            return;
        }
        let depth = depth + 1;
        if !allows(schema, value) {
            let mut readings = self.converter.readings(value).into_iter();
            match readings.find(|reading| allows(schema, reading)) {
                Some(reading) => *value = reading,
                None => return,
            }
        }
        match value {
            Value::Object(fields) => self.coerce_fields(fields, schema, depth),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.coerce(item, item_schema(schema, index), depth);
                }
            }
            _ => {}
        }
        for part in self.parts(schema) {
            self.coerce(value, part, depth);
        }
        for union in ["anyOf", "oneOf"] {
            self.choose(value, list(&schema[union]), depth);
        }
    }

    fn coerce_fields(&self, fields: &mut Map<String, Value>, schema: &'a Value, depth: usize) {
        // A model writes null for what it means to leave out.
        fields.retain(|name, field| {
            let rule = field_schema(schema, name);
            !field.is_null()
                || list(&schema["required"]).iter().any(|key| key == name)
                || (schema["properties"].get(name).is_none() && rule != false)
                || self.fits(field, rule, depth)
        });
        for (name, field) in fields {
            self.coerce(field, field_schema(schema, name), depth);
        }
    }

    /// Converts `value` for a union, if all the variants that it can be made to fit agree on how.
    fn choose(&self, value: &mut Value, variants: &'a [Value], depth: usize) {
        if variants.iter().any(|one| self.fits(value, one, depth)) {
            return;
        }
        let (mut fitting, mut nearest) = (None, Vec::new());
        for variant in variants.iter().filter(|one| !has_other_tag(one, value)) {
            self.steps.set(self.steps.get().saturating_sub(size(value)));
            let mut converted = value.clone();
            self.coerce(&mut converted, variant, depth);
            if !self.fits(&converted, variant, depth) {
                if converted != *value && nearest.len() < 2 {
                    nearest.push(converted);
                }
            } else if self.gives_up(depth) || fitting.as_ref().is_some_and(|it| *it != converted) {
                return;
            } else {
                fitting = Some(converted);
            }
        }
        // What fits no variant is refused by the tool, which should name the real fault.
        let only = nearest.pop().filter(|_| nearest.is_empty());
        if let Some(converted) = fitting.or(only) {
            *value = converted;
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn same(constant: &Value, value: &Value) -> bool {
    constant == value || (constant.is_f64() && constant.as_f64() == value.as_f64())
}

/// Whether `value` is of the right type. An `enum` or `const` without a `type` implies one.
fn allows(schema: &Value, value: &Value) -> bool {
    if schema.get("type").is_some() {
        return has_type(schema, value);
    }
    let constants = schema.get("const").map(std::slice::from_ref);
    let constants = constants.unwrap_or(list(&schema["enum"]));
    constants.is_empty() || constants.iter().any(|one| same(one, value))
}

fn has_other_tag(variant: &Value, value: &Value) -> bool {
    let mut properties = variant["properties"].as_object().into_iter().flatten();
    properties.any(|(name, property)| {
        property["const"].is_string() && value[name].is_string() && property["const"] != value[name]
    })
}

fn field_schema<'a>(schema: &'a Value, name: &str) -> &'a Value {
    schema["properties"].get(name).unwrap_or_else(|| {
        let more = &schema["additionalProperties"];
        let Some(patterns) = schema["patternProperties"].as_object() else {
            return more;
        };
        // schemars says a map with integer keys so: one pattern, and no other keys.
        match patterns.values().next() {
            Some(only) if patterns.len() == 1 && more == false => only,
            _ => &Value::Null,
        }
    })
}

fn item_schema(schema: &Value, index: usize) -> &Value {
    let (positions, rest) = match &schema["items"] {
        positions @ Value::Array(_) => (positions, &schema["additionalItems"]),
        rest => (&schema["prefixItems"], rest),
    };
    positions.get(index).unwrap_or(rest)
}

/// What a copy of `value` costs, in steps.
pub(crate) fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.values().map(size).sum(),
        Value::String(text) => text.len() / 256,
        _ => 0,
    }
}
