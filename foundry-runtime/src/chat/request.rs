use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::message::{File, Message};
use crate::spec::ToolSpec;

/// Everything that one model call is given.
///
/// Its serde form has all of it, but for those marks on a [`ToolSpec`] that are not public fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ChatRequest {
    /// The published name of the agent that asks. It is not sent.
    pub agent: String,
    /// Tells apart one agent's work that goes on side by side: the run's [tag](crate::Run::tag), then
    /// `/` and the index of each item that the call is within, outermost first. It is filled in after
    /// middleware, if still empty, and is not sent.
    pub tag: String,
    /// The system prompt, or empty for none.
    pub instructions: String,
    /// The conversation. Every tool call in it is followed by its result.
    pub messages: Vec<Message>,
    /// The tools that the model may call.
    pub tools: Vec<Arc<ToolSpec>>,
    /// Whether it has to call one.
    pub tool_choice: ToolChoice,
    /// The schema that the reply's text must follow.
    pub output: Option<Arc<OutputSchema>>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The longest reply.
    pub max_output_tokens: Option<u32>,
    /// Declares the provider's hosted web search.
    pub web_search: bool,
    /// The caller retries, so the client must not: retries would multiply.
    pub single_attempt: bool,
    /// The files in `messages` that are not from this run's input, so that the caller cannot take
    /// them back. A client that cannot send one tells the model so, as it does for a tool's file. For
    /// any other it fails.
    pub earlier_files: Vec<File>,
}

impl ChatRequest {
    /// A request with only these messages.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        Self {
            messages: messages.into_iter().collect(),
            ..Self::default()
        }
    }
}

/// Whether the model has to call a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// It may call none.
    None,
    /// It must call one.
    Required,
    /// It must call this one.
    Named(String),
}

/// The shape of a structured reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputSchema {
    /// A name that providers accept.
    pub name: String,
    /// A JSON Schema.
    pub schema: Value,
}

impl OutputSchema {
    /// A schema under `name`. Characters that providers refuse in a name become `_`.
    pub fn new(name: &str, schema: Value) -> Self {
        Self {
            name: crate::names::acceptable(name),
            schema,
        }
    }

    /// The schema of `T`.
    pub fn of<T: JsonSchema>() -> Self {
        Self::new(&T::schema_name(), crate::spec::schema_of::<T>())
    }
}
