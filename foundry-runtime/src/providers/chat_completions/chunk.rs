//! One document of a reply. A whole reply is a single chunk with `message` in place of `delta`.
//!
//! There is one for every token, so it is read straight into these types. Their leaves are any JSON,
//! so that a field of a surprising type counts as absent.

use serde::Deserialize;
use serde_json::Value;

use crate::chat::{ChatError, Usage};
use crate::providers::failure;
use crate::providers::json::count;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Chunk {
    pub(super) id: Value,
    pub(super) model: Value,
    pub(super) choices: Option<Vec<Choice>>,
    pub(super) usage: Option<Counts>,
    pub(super) citations: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Choice {
    pub(super) delta: Option<Box<Content>>,
    pub(super) message: Option<Box<Content>>,
    pub(super) finish_reason: Value,
    pub(super) error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Content {
    pub(super) content: Value,
    pub(super) refusal: Value,
    pub(super) annotations: Value,
    pub(super) tool_calls: Option<Vec<Fragment>>,
    pub(super) reasoning_content: Value,
    pub(super) reasoning: Value,
    pub(super) reasoning_text: Value,
    pub(super) reasoning_opaque: Value,
    pub(super) reasoning_details: Option<Vec<Value>>,
    pub(super) extra_content: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fragment {
    pub(super) index: Value,
    pub(super) id: Value,
    pub(super) function: Option<Invocation>,
    pub(super) extra_content: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Invocation {
    pub(super) name: Value,
    pub(super) arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Counts {
    prompt_tokens: Value,
    completion_tokens: Value,
    total_tokens: Value,
    prompt_tokens_details: Value,
    completion_tokens_details: Value,
}

impl Chunk {
    pub(super) fn parse(document: &str) -> Result<Self, ChatError> {
        match serde_json::from_str::<Self>(document) {
            Ok(chunk) if chunk.choices.is_some() && chunk.error.is_null() => Ok(chunk),
            // Most likely an error, which comes in many shapes.
            _ => serde_json::from_value(failure::parse(document)?)
                .map_err(|problem| failure::malformed(problem, document)),
        }
    }
}

impl Counts {
    /// `None` for the empty counts that some servers put in every chunk.
    pub(super) fn usage(&self) -> Option<Usage> {
        let input_tokens = self.prompt_tokens.as_u64()?;
        let written = count(&self.completion_tokens);
        // Gemini and xAI count reasoning in the total, and not in the completion.
        let unlisted =
            count(&self.total_tokens).saturating_sub(input_tokens.saturating_add(written));
        let reasoning = count(&self.completion_tokens_details["reasoning_tokens"]);
        Some(Usage {
            input_tokens,
            output_tokens: written + unlisted,
            cache_read_tokens: count(&self.prompt_tokens_details["cached_tokens"]),
            cache_write_tokens: count(&self.prompt_tokens_details["cache_write_tokens"]),
            reasoning_tokens: reasoning.max(unlisted),
        })
    }
}

/// A string, or `""` for anything else.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A string that is not empty.
pub(super) fn non_empty(value: Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text),
        _ => None,
    }
}

/// The items of an array, or none for anything else.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
