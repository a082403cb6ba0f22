//! Reading a typed value out of an output's text.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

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
            check: |text| parse::<T>(text).map(drop),
        }
    }
}

/// Decodes the output of `name`.
pub(crate) fn decode<T: DeserializeOwned>(name: &str, text: &str) -> Result<T, Error> {
    parse(text).map_err(|cause| {
        ErrorKind::Output {
            name: name.to_owned(),
            cause,
        }
        .into()
    })
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // A string output is not quoted, so text that is not JSON may still be a `T`.
    serde_json::from_str(without_fence(text))
        .or_else(|error| T::deserialize(Value::from(text)).map_err(|_| error.to_string()))
}

/// Models without constrained decoding put JSON in a Markdown code block.
fn without_fence(text: &str) -> &str {
    let fenced = text
        .trim()
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    fenced.map_or(text, |inner| inner.strip_prefix("json").unwrap_or(inner))
}
