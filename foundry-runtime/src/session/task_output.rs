//! What a task hands on, and how it is read as a type again.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::Error;
use crate::message::Source;
use crate::output;

/// An agent, step or workflow whose output can be named by its type. The generated code
/// implements it.
#[diagnostic::on_unimplemented(
    message = "the output of `{Self}` cannot be read by its type",
    note = "it must be a declared agent, step or workflow, whose `output` is as visible as itself"
)]
pub trait DeclaredNode: 'static {
    /// The published name.
    const NODE: &'static str;
    /// Whether it declares an `output`. If not, its output is its text.
    const IS_TYPED: bool;
    /// The declared `output`, or `String`.
    type Output: DeserializeOwned;
}

/// An output as a model reads it: a string as it is, and any other value as JSON.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TaskOutput {
    pub(crate) text: Arc<str>,
    /// It is known to be a string, even if it reads as JSON. So `"null"` is not taken for `None`.
    pub(crate) is_string: bool,
    pub(crate) exposed_by: Option<Source>,
}

impl TaskOutput {
    pub(crate) fn of(value: Value) -> Self {
        let is_string = value.is_string();
        let text = match value {
            Value::String(text) => text.into(),
            // Quicker than `Display`, and a `Value` is always written.
            other => serde_json::to_string(&other).unwrap_or_default().into(),
        };
        Self::new(text, is_string)
    }

    pub(crate) fn new(text: Arc<str>, is_string: bool) -> Self {
        Self {
            text,
            is_string,
            exposed_by: None,
        }
    }

    /// The same, from a node that has no type unless `is_typed`, and whose text then stands as it is.
    pub(crate) fn typed(self, is_typed: bool) -> Self {
        let is_string = self.is_string || !is_typed;
        Self { is_string, ..self }
    }

    /// `name` is whose output it is.
    pub(crate) fn decode<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        decode(name, &self.text, self.is_string)
    }

    /// The outputs in the array of a node that ran for each item.
    pub(crate) fn decode_each<N: DeclaredNode>(&self) -> Result<Vec<N::Output>, Error> {
        let items: Vec<Value> = output::decode(N::NODE, &self.text)?;
        let decode = |item| Self::of(item).typed(N::IS_TYPED).decode(N::NODE);
        items.into_iter().map(decode).collect()
    }
}

pub(crate) fn decode<T: DeserializeOwned>(
    name: &str,
    text: &str,
    is_string: bool,
) -> Result<T, Error> {
    if is_string && let Ok(value) = T::deserialize(Value::from(text)) {
        return Ok(value);
    }
    output::decode(name, text)
}
