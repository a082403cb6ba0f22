//! Reads what a model wrote: typed output, the answer tool's call and a tool's arguments.
//!
//! [`json`] finds the value in the text, and [`convert`] says what else a value can mean. Where a
//! conversion is needed is told by a schema ([`by_schema`]) or by the Rust type ([`by_type`]).

pub(crate) mod by_schema;
mod by_type;
pub(crate) mod convert;
pub(crate) mod json;
mod probe;
pub(crate) mod reference;
pub(crate) mod validate;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::convert::Converter;
use crate::chat::OutputSchema;
use crate::error::{Error, ErrorKind};

/// The type that an agent's answer must have.
#[derive(Clone, Debug)]
pub(crate) struct OutputType {
    pub(crate) schema: Arc<OutputSchema>,
    pub(crate) check: fn(&str) -> Result<(), String>,
}

impl OutputType {
    pub(crate) fn of<T: DeserializeOwned + JsonSchema>() -> Self {
        Self {
            schema: Arc::new(OutputSchema::of::<T>()),
            check: |text| {
                // Not in `decode`, which also reads the output of steps, however large.
                json::check_size(text)?;
                read::<T>(text).map(drop)
            },
        }
    }
}

/// Decodes the output of `name`.
pub(crate) fn decode<T: DeserializeOwned>(name: &str, text: &str) -> Result<T, Error> {
    read(text).map_err(|cause| {
        ErrorKind::Output {
            name: name.to_owned(),
            cause,
        }
        .into()
    })
}

fn read<T: DeserializeOwned>(reply: &str) -> Result<T, String> {
    if let Ok(output) = serde_json::from_str(reply) {
        return Ok(output);
    }
    let text = json::without_thinking(reply);
    let found = match json::find(text) {
        Ok(found) => found,
        Err(cause) => return unquoted(text).ok_or(cause),
    };
    // Where a string is wanted, the words around a quoted one are part of it.
    if found.starts_with('"')
        && !text.trim_start().starts_with(['"', '`'])
        && let Some(whole) = unquoted(text)
    {
        return Ok(whole);
    }
    if let Err(cause) = json::check_size(&found) {
        let takes_objects = json::parse::<T>("{}").is_ok();
        return unquoted(text).filter(|_| !takes_objects).ok_or(cause);
    }
    json::parse(&found).or_else(|cause| {
        let converted = || {
            let value = json::parse(&found).ok()?;
            let value = by_type::repair(value, &Converter::of(&found), &probe::run::<T>)?;
            T::deserialize(value).ok()
        };
        unquoted(text).or_else(converted).ok_or(cause)
    })
}

/// Text that is itself the value, as for a string or a unit variant.
fn unquoted<T: DeserializeOwned>(text: &str) -> Option<T> {
    let decode = |text: &str| T::deserialize(Value::from(text)).ok();
    decode(text).or_else(|| decode(text.trim()))
}
