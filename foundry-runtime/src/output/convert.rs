//! What else a value of the wrong JSON type can certainly mean.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde_json::{Number, Value};

use super::json;
use crate::chat::values::MAX_VALUES;

/// Converts the values of one JSON text.
#[derive(Default)]
pub(crate) struct Converter<'a> {
    source: Option<&'a str>,
    /// How each number that is not an integer was written, or `None` if in several ways.
    spellings: OnceCell<HashMap<u64, Option<String>>>,
}

impl<'a> Converter<'a> {
    /// For values that were parsed from `source`.
    pub(crate) fn of(source: &'a str) -> Self {
        Self {
            source: Some(source),
            ..Self::default()
        }
    }

    /// The readings of `value` as another type. No two are of the same type.
    pub(super) fn readings(&self, value: &Value) -> Vec<Value> {
        match value {
            Value::String(text) => from_text(text).into_iter().collect(),
            Value::Number(number) => {
                let text = self.spelling(number).map(Value::from);
                whole(number).into_iter().chain(text).collect()
            }
            Value::Bool(_) | Value::Object(_) => vec![value.to_string().into()],
            // `["a"]` for a string could be `a` as well as its JSON.
            Value::Array(_) | Value::Null => Vec::new(),
        }
    }

    /// A number as it was written, because version 1.10 is not version 1.1.
    fn spelling(&self, number: &Number) -> Option<String> {
        let Some(source) = self.source.filter(|_| number.is_f64()) else {
            return Some(number.to_string());
        };
        let spellings = self.spellings.get_or_init(|| {
            let mut all = HashMap::new();
            let words = source.split(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c));
            for word in words.filter(|word| !word.is_empty()).take(MAX_VALUES) {
                let number = word.parse().ok().filter(Number::is_f64);
                if let Some(number) = number.as_ref().and_then(Number::as_f64) {
                    let known = all
                        .entry(number.to_bits())
                        .or_insert_with(|| Some(word.to_owned()));
                    known.take_if(|known| *known != word);
                }
            }
            all
        });
        spellings.get(&number.as_f64()?.to_bits())?.clone()
    }
}

fn from_text(text: &str) -> Option<Value> {
    match text.trim() {
        "True" | "TRUE" => Some(true.into()),
        "False" | "FALSE" => Some(false.into()),
        text => match json::parse(text).ok()? {
            Value::String(encoded_again) => from_text(&encoded_again),
            Value::Number(number) => Some(whole(&number).unwrap_or(number.into())),
            other => Some(other),
        },
    }
}

/// The integer that a number such as `3.0` is.
fn whole(number: &Number) -> Option<Value> {
    const MAX_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let float = number.as_f64().filter(|_| number.is_f64())?;
    (float.fract() == 0.0 && float.abs() < MAX_EXACT).then(|| (float as i64).into())
}
