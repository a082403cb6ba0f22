//! One parameter of a generated tool. rustc infers its type, which gives the schema and the decoder.

use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, DeserializeOwned, Visitor};
use serde_json::Value;

use crate::tool::ToolError;

pub struct Slot<T> {
    name: &'static str,
    description: &'static str,
    /// As JSON.
    default: Option<&'static str>,
    ty: PhantomData<fn() -> T>,
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

/// Stands for an argument in a call that is type-checked and never made.
pub fn witness<T>() -> T {
    unreachable!("the closure that holds a witness is never called")
}

impl<T> Slot<T> {
    pub fn new(name: &'static str, description: &'static str) -> Self {
        Self {
            name,
            description,
            default: None,
            ty: PhantomData,
        }
    }

    pub fn or(self, default: &'static str) -> Self {
        Self {
            default: Some(default),
            ..self
        }
    }

    pub fn owned(&self) -> T {
        witness()
    }
}

// A box can own a `str`, a slice or any sized type, and asks for no `Clone` as `ToOwned` would.
impl<T: ?Sized> Slot<Box<T>> {
    pub fn borrowed(&self) -> &T {
        witness()
    }
}

impl<T: ?Sized> Slot<Option<Box<T>>> {
    pub fn optional(&self) -> Option<&T> {
        witness()
    }
}

impl<T: DeserializeOwned> Slot<T> {
    /// Decodes this parameter's argument. One that is missing or null is the default, else `None`.
    pub fn take(&self, arguments: &mut Value) -> Result<T, ToolError> {
        let name = self.name;
        match arguments.get_mut(name).map(Value::take) {
            None | Some(Value::Null) => match self.default() {
                Ok(Some((value, _))) => Ok(value),
                Ok(None) => T::deserialize(Absent).map_err(|_| {
                    ToolError::invalid_call(format!("The parameter `{name}` is required."))
                }),
                Err(cause) => Err(ToolError::internal(cause)),
            },
            Some(given) => serde_path_to_error::deserialize(given).map_err(|error| {
                let within = match error.path().iter().next() {
                    Some(_) => format!(" at `{}`", error.path()),
                    None => String::new(),
                };
                ToolError::invalid_call(format!(
                    "The parameter `{name}` is invalid{within}: {}.",
                    error.inner()
                ))
            }),
        }
    }

    /// A string literal that is no `T` may hold the JSON of one, as in `default = "{}"`.
    fn default(&self) -> Result<Option<(T, Value)>, String> {
        let Some(literal) = self.default else {
            return Ok(None);
        };
        let decode = |json| {
            let value: Value = serde_json::from_str(json)?;
            Ok::<_, serde_json::Error>((T::deserialize(&value)?, value))
        };
        let quoted = serde_json::from_str::<String>(literal).ok();
        let decoded = decode(literal).or_else(|error| {
            quoted
                .as_deref()
                .and_then(|inner| decode(inner).ok())
                .ok_or(error)
        });
        decoded.map(Some).map_err(|error| {
            format!(
                "the default of `{}` does not fit its type: {error}",
                self.name
            )
        })
    }
}

/// A [`Slot`] of any type.
pub trait Parameter {
    fn describe(&self, generator: &mut SchemaGenerator) -> Result<Property, String>;
}

pub struct Property {
    pub(super) name: &'static str,
    pub(super) schema: Schema,
    pub(super) is_required: bool,
}

impl<T: DeserializeOwned + JsonSchema> Parameter for Slot<T> {
    fn describe(&self, generator: &mut SchemaGenerator) -> Result<Property, String> {
        let mut schema = generator.subschema_for::<T>();
        let keywords = schema.ensure_object();
        if !self.description.is_empty() {
            keywords.insert("description".to_owned(), self.description.into());
        }
        keywords.extend(
            self.default()?
                .map(|(_, value)| ("default".to_owned(), value)),
        );
        let is_required = self.default.is_none() && T::deserialize(Absent).is_err();
        Ok(Property {
            name: self.name,
            schema,
            is_required,
        })
    }
}

/// An argument that was not given. Only an `Option`, under whatever name, decodes from it.
struct Absent;

impl<'de> de::Deserializer<'de> for Absent {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("absent"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_none()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
