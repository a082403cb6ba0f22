//! Decodes a value only to learn where it does not fit a type, and why.
//!
//! serde buffers a tagged, untagged or flattened part before it looks at its fields, so that a
//! deserializer never learns their types. But the errors are still made by the deserializer's error
//! type, which here notes each value that was refused.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Expected, IntoDeserializer as _,
    Unexpected, Visitor,
};
use serde_json::Value;

/// A value of the wrong type, as far as serde describes it.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Refused {
    /// The string whose bytes are at this address.
    Text(usize),
    /// A number, boolean or null that is equal to this one.
    Scalar(Value),
    Object,
}

/// Why a value is not of a type.
pub(super) struct Misfit {
    /// The JSON pointer of the innermost part that failed. What was refused is in it.
    pub(super) part: String,
    /// More than one if the variants of an untagged enum each refused something.
    pub(super) refused: Vec<Refused>,
}

/// A run's outcome, and how many values it looked at.
pub(super) type Outcome = (Result<(), Misfit>, usize);

#[derive(Default)]
struct Notes {
    refused: Vec<Refused>,
    visited: usize,
}

thread_local! {
    /// An untagged enum drops its variants' errors, so they cannot carry the notes themselves.
    static NOTES: RefCell<Notes> = RefCell::default();
}

pub(super) fn run<T: DeserializeOwned>(value: &Value) -> Outcome {
    NOTES.take();
    let decoded = T::deserialize(Probe(value));
    let notes = NOTES.take();
    let outcome = decoded.map(drop).map_err(|failure| Misfit {
        part: failure.part,
        refused: failure.refused.map_or(notes.refused, |only| vec![only]),
    });
    (outcome, notes.visited)
}

/// One step of a JSON pointer.
pub(super) fn step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

#[derive(Debug, Default, thiserror::Error)]
#[error("the value does not fit its type")]
struct Failure {
    part: String,
    refused: Option<Refused>,
}

impl de::Error for Failure {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::default()
    }

    fn invalid_type(found: Unexpected<'_>, _: &dyn Expected) -> Self {
        let refused = match found {
            Unexpected::Str(text) => Refused::Text(text.as_ptr().addr()),
            Unexpected::Bool(flag) => Refused::Scalar(flag.into()),
            Unexpected::Unsigned(number) => Refused::Scalar(number.into()),
            Unexpected::Signed(number) => Refused::Scalar(number.into()),
            Unexpected::Float(number) => Refused::Scalar(number.into()),
            Unexpected::Unit => Refused::Scalar(Value::Null),
            Unexpected::Map => Refused::Object,
            _ => return Self::default(),
        };
        NOTES.with_borrow_mut(|notes| notes.refused.push(refused.clone()));
        Self {
            part: String::new(),
            refused: Some(refused),
        }
    }
}

fn descend<'de, S: DeserializeSeed<'de>>(
    seed: S,
    value: &'de Value,
    key: &dyn fmt::Display,
) -> Result<S::Value, Failure> {
    let decoded = seed.deserialize(Probe(value)).map_err(|mut failure| {
        failure.part.insert_str(0, &step(&key.to_string()));
        failure
    })?;
    NOTES.with_borrow_mut(|notes| {
        notes.refused.clear();
        notes.visited += 1;
    });
    Ok(decoded)
}

struct Probe<'de>(&'de Value);

impl<'de> Deserializer<'de> for Probe<'de> {
    type Error = Failure;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Value::Object(fields) => visitor.visit_map(Fields(fields.iter(), None)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        match self.0 {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Failure> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        match self.0 {
            // An object that was encoded twice is a string of the wrong type, not an unknown name.
            Value::String(name) if variants.contains(&&**name) || !name.starts_with('{') => {
                visitor.visit_enum(name.as_str().into_deserializer())
            }
            Value::Object(fields) => {
                visitor.visit_enum(MapAccessDeserializer::new(Fields(fields.iter(), None)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

struct Items<'de>(std::iter::Enumerate<std::slice::Iter<'de, Value>>);

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Failure> {
        let next = self.0.next();
        next.map(|(index, item)| descend(seed, item, &index))
            .transpose()
    }
}

/// The fields that are left, and the one whose key was read last.
struct Fields<'de>(
    serde_json::map::Iter<'de>,
    Option<(&'de String, &'de Value)>,
);

impl<'de> de::MapAccess<'de> for Fields<'de> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Failure> {
        self.1 = self.0.next();
        self.1
            .map(|(key, _)| seed.deserialize(Key(key)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Failure> {
        let (key, value) = self.1.take().ok_or_else(Failure::default)?;
        descend(seed, value, key)
    }
}

/// A key, which is a string in JSON even where the map's keys are numbers.
struct Key<'de>(&'de str);

macro_rules! parsed_keys {
    ($($visit:ident: $($method:ident)*;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
            visitor.$visit(self.0.parse().map_err(de::Error::custom)?)
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Key<'de> {
    type Error = Failure;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_borrowed_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Failure> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        visitor.visit_enum(self.0.into_deserializer())
    }

    parsed_keys! {
        visit_bool: deserialize_bool;
        visit_i64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64;
        visit_u64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64;
        visit_i128: deserialize_i128;
        visit_u128: deserialize_u128;
    }

    serde::forward_to_deserialize_any! {
        f32 f64 char str string bytes byte_buf option unit unit_struct seq tuple tuple_struct map
        struct identifier ignored_any
    }
}
