//! A field of a chunk, whose type a server may get wrong.

use std::borrow::Cow;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// Any JSON value. Unlike a [`Value`] it is small, and a string or a count needs no allocation.
#[derive(Default)]
pub(super) enum Field<'a> {
    #[default]
    Absent,
    Text(Cow<'a, str>),
    Count(u64),
    Other(Box<Value>),
}

impl Field<'_> {
    pub(super) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A string, or `""` for anything else.
    pub(super) fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// A string that is not empty.
    pub(super) fn non_empty(&self) -> Option<String> {
        let text = self.as_str().filter(|text| !text.is_empty());
        text.map(str::to_owned)
    }

    pub(super) fn as_u64(&self) -> Option<u64> {
        match self {
            Self::Count(count) => Some(*count),
            // With serde_json's `arbitrary_precision`, every number arrives as a map.
            other => other.nested().as_u64(),
        }
    }

    /// An object or a list, and null for a string or a count.
    pub(super) fn nested(&self) -> &Value {
        match self {
            Self::Other(value) => value,
            _ => &Value::Null,
        }
    }

    /// The items of a list, or none for anything else.
    pub(super) fn items(&self) -> &[Value] {
        self.nested().as_array().map_or(&[], Vec::as_slice)
    }

    pub(super) fn into_value(self) -> Value {
        match self {
            Self::Absent => Value::Null,
            Self::Text(text) => text.into(),
            Self::Count(count) => count.into(),
            Self::Other(value) => *value,
        }
    }

    fn other(value: impl Into<Value>) -> Self {
        Self::Other(Box::new(value.into()))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Field<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Field<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Field<'de>, E> {
        Ok(Field::Absent)
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Field<'de>, E> {
        Ok(Field::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Field<'de>, E> {
        Ok(Field::Text(text.to_owned().into()))
    }

    fn visit_u64<E>(self, count: u64) -> Result<Field<'de>, E> {
        Ok(Field::Count(count))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Field<'de>, E> {
        Ok(Field::other(number))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Field<'de>, E> {
        Ok(Field::other(number))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Field<'de>, E> {
        Ok(Field::other(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Field<'de>, A::Error> {
        Value::deserialize(SeqAccessDeserializer::new(items)).map(Field::other)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Field<'de>, A::Error> {
        Value::deserialize(MapAccessDeserializer::new(fields)).map(Field::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_json_value_is_kept_as_it_came() {
        let all = r#"[null, "a", "\n", 7, -7, 0.5, true, [1, [null]], {"a": {"b": "c"}}]"#;
        let fields: Vec<Field<'_>> = serde_json::from_str(all).unwrap();
        assert!(matches!(fields[1], Field::Text(Cow::Borrowed("a"))));
        let values: Vec<_> = fields.into_iter().map(Field::into_value).collect();
        assert_eq!(values, serde_json::from_str::<Vec<Value>>(all).unwrap());
    }
}
