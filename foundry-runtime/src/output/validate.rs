//! Checks a person's answer against a JSON Schema, where the Rust type is not at hand.
//!
//! It knows the keywords that say what a value must be, and passes those that it does not know.
//! Whoever takes the value decodes it, and so has the last word.

use std::cell::Cell;

use serde_json::{Map, Number, Value};

use super::reference::resolve;

const MAX_DEPTH: usize = 128;
/// Unions within unions multiply the work, and a schema can come from a server.
const MAX_STEPS: usize = 1_000_000;

/// Where a value breaks its schema, and how.
#[derive(Debug, thiserror::Error)]
#[error("{} {problem}", if .place.is_empty() { "the value".to_owned() } else { format!("`{}`", .place.trim_start_matches('.')) })]
pub(crate) struct Violation {
    place: String,
    problem: String,
}

type Checked = Result<(), Violation>;

pub(crate) fn check(value: &Value, schema: &Value) -> Checked {
    let validator = Validator {
        root: schema,
        steps: Cell::new(0),
    };
    validator.check(value, schema, 0)
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Checked {
    if holds {
        return Ok(());
    }
    Err(Violation {
        place: String::new(),
        problem: problem(),
    })
}

fn within(step: impl Fn() -> String, checked: Checked) -> Checked {
    checked.map_err(|violation| Violation {
        place: step() + &violation.place,
        ..violation
    })
}

struct Validator<'a> {
    root: &'a Value,
    steps: Cell<usize>,
}

impl Validator<'_> {
    fn check(&self, value: &Value, schema: &Value, depth: usize) -> Checked {
        self.steps.set(self.steps.get() + 1);
        let is_bounded = depth < MAX_DEPTH && self.steps.get() < MAX_STEPS;
        require(is_bounded, || "is too large or deep to check".into())?;
        require(*schema != false, || "is not allowed".into())?;
        let same = |other: &Value| self.check(value, other, depth + 1);
        let target = schema["$ref"]
            .as_str()
            .and_then(|to| resolve(self.root, to));
        target
            .into_iter()
            .chain(list(&schema["allOf"]))
            .try_for_each(same)?;
        check_type(value, schema)?;
        if let Some(constant) = schema.get("const") {
            require(value == constant, || format!("must be {constant}"))?;
        }
        if let Some(all) = schema["enum"].as_array() {
            require(all.contains(value), || {
                format!("must be one of {}", schema["enum"])
            })?;
        }
        for forms in [list(&schema["anyOf"]), list(&schema["oneOf"])] {
            let faults: Vec<_> = forms.iter().map_while(|form| same(form).err()).collect();
            if faults.len() == forms.len() && !forms.is_empty() {
                return Err(nearest(faults));
            }
        }
        if let Some(excluded) = schema.get("not") {
            require(same(excluded).is_err(), || "is not allowed".into())?;
        }
        match value {
            Value::Number(number) => check_number(number, schema),
            Value::String(text) => check_text(text, schema),
            Value::Array(items) => self.check_items(items, schema, depth + 1),
            Value::Object(fields) => self.check_fields(fields, schema, depth + 1),
            Value::Null | Value::Bool(_) => Ok(()),
        }
    }

    fn check_items(&self, items: &[Value], schema: &Value, depth: usize) -> Checked {
        check_count(items.len(), schema, ["minItems", "maxItems"], "items")?;
        let (first, rest) = match &schema["items"] {
            Value::Array(first) => (&first[..], &schema["additionalItems"]),
            rest => (list(&schema["prefixItems"]), rest),
        };
        items.iter().enumerate().try_for_each(|(index, item)| {
            let checked = self.check(item, first.get(index).unwrap_or(rest), depth);
            within(|| format!("[{index}]"), checked)
        })
    }

    fn check_fields(&self, fields: &Map<String, Value>, schema: &Value, depth: usize) -> Checked {
        for name in list(&schema["required"]).iter().filter_map(Value::as_str) {
            let is_there = require(fields.contains_key(name), || "is missing".into());
            within(|| format!(".{name}"), is_there)?;
        }
        fields.iter().try_for_each(|(name, field)| {
            let mut patterns = schema["patternProperties"]
                .as_object()
                .into_iter()
                .flatten();
            let by_pattern = || Some(patterns.find(|(pattern, _)| matches(pattern, name))?.1);
            let own = schema["properties"].get(name).or_else(by_pattern);
            let checked = self.check(field, own.unwrap_or(&schema["additionalProperties"]), depth);
            within(|| format!(".{name}"), checked)
        })
    }
}

/// Of a union's faults, that of the form which the value got furthest into.
fn nearest(faults: Vec<Violation>) -> Violation {
    let mut problems: Vec<_> = faults.iter().map(|fault| &*fault.problem).collect();
    problems.dedup();
    let of_all = Violation {
        place: String::new(),
        problem: problems.join(", or "),
    };
    let inside = faults.into_iter().filter(|fault| !fault.place.is_empty());
    // A wrong tag only says that another form was meant.
    let weight = |fault: &Violation| (!fault.problem.starts_with("must be \""), fault.place.len());
    inside.max_by_key(weight).unwrap_or(of_all)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn check_type(value: &Value, schema: &Value) -> Checked {
    let types = match &schema["type"] {
        one @ Value::String(_) => std::slice::from_ref(one),
        several => list(several),
    };
    let types = || types.iter().filter_map(Value::as_str);
    let is_of = |name| match name {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    };
    require(types().next().is_none() || types().any(is_of), || {
        format!(
            "must be of type {}",
            types().collect::<Vec<_>>().join(" or ")
        )
    })
}

fn check_number(number: &Number, schema: &Value) -> Checked {
    // schemars gives the width of the larger integers only as a format.
    let range = match schema["format"].as_str() {
        Some("int32") => i32::MIN.into()..=i32::MAX.into(),
        Some("uint32") => 0..=u32::MAX.into(),
        Some("int64" | "int") => i64::MIN.into()..=i64::MAX.into(),
        _ => i128::MIN..=i128::MAX,
    };
    require(number.as_i128().is_none_or(|n| range.contains(&n)), || {
        format!("must be from {} to {}", range.start(), range.end())
    })?;
    let bounds = [
        ("minimum", "at least", f64::ge as fn(&f64, &f64) -> bool),
        ("maximum", "at most", f64::le),
        ("exclusiveMinimum", "more than", f64::gt),
        ("exclusiveMaximum", "less than", f64::lt),
    ];
    bounds.into_iter().try_for_each(|(keyword, words, holds)| {
        let both = number.as_f64().zip(schema[keyword].as_f64());
        require(
            both.is_none_or(|(number, bound)| holds(&number, &bound)),
            || format!("must be {words} {}", schema[keyword]),
        )
    })
}

fn check_text(text: &str, schema: &Value) -> Checked {
    check_count(
        text.chars().count(),
        schema,
        ["minLength", "maxLength"],
        "characters",
    )?;
    let pattern = schema["pattern"].as_str();
    require(pattern.is_none_or(|pattern| matches(pattern, text)), || {
        format!("must match {}", schema["pattern"])
    })
}

/// A pattern that cannot be compiled here passes, and so does text that its classes may misjudge.
fn matches(pattern: &str, text: &str) -> bool {
    !text.is_ascii() || regex_lite::Regex::new(pattern).map_or(true, |regex| regex.is_match(text))
}

fn check_count(count: usize, schema: &Value, [least, most]: [&str; 2], unit: &str) -> Checked {
    let (count, least, most) = (count as u64, &schema[least], &schema[most]);
    require(least.as_u64().is_none_or(|least| count >= least), || {
        format!("must have at least {least} {unit}")
    })?;
    require(most.as_u64().is_none_or(|most| count <= most), || {
        format!("must have at most {most} {unit}")
    })
}
