//! One document of a reply. A whole reply is a single chunk with `message` in place of `delta`.
//!
//! There is one for every token, so it is read straight into these types. Their leaves are any JSON,
//! so that a field of a surprising type counts as absent.

use serde::Deserialize;
use serde_json::Value;

use super::field::Field;
use crate::chat::{ChatError, Usage};
use crate::providers::failure;
use crate::providers::json::count;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Chunk<'a> {
    pub(super) id: Field<'a>,
    pub(super) model: Field<'a>,
    pub(super) choices: Option<Vec<Choice<'a>>>,
    pub(super) usage: Option<Counts<'a>>,
    pub(super) citations: Field<'a>,
    error: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Choice<'a> {
    pub(super) delta: Option<Box<Content<'a>>>,
    pub(super) message: Option<Box<Content<'a>>>,
    pub(super) finish_reason: Field<'a>,
    pub(super) error: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Content<'a> {
    pub(super) content: Field<'a>,
    pub(super) refusal: Field<'a>,
    pub(super) annotations: Field<'a>,
    pub(super) tool_calls: Option<Vec<Fragment<'a>>>,
    pub(super) reasoning_content: Field<'a>,
    pub(super) reasoning: Field<'a>,
    pub(super) reasoning_text: Field<'a>,
    pub(super) reasoning_opaque: Field<'a>,
    pub(super) reasoning_details: Option<Vec<Value>>,
    pub(super) extra_content: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Fragment<'a> {
    pub(super) index: Field<'a>,
    pub(super) id: Field<'a>,
    pub(super) function: Option<Invocation<'a>>,
    pub(super) extra_content: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Invocation<'a> {
    pub(super) name: Field<'a>,
    pub(super) arguments: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Counts<'a> {
    prompt_tokens: Field<'a>,
    completion_tokens: Field<'a>,
    total_tokens: Field<'a>,
    prompt_tokens_details: Field<'a>,
    completion_tokens_details: Field<'a>,
}

impl<'a> Chunk<'a> {
    pub(super) fn parse(document: &'a str) -> Result<Self, ChatError> {
        match serde_json::from_str::<Self>(document) {
            Ok(chunk) if chunk.choices.is_some() && matches!(chunk.error, Field::Absent) => {
                Ok(chunk)
            }
            // Most likely an error, which comes in many shapes.
            _ => Self::deserialize(failure::parse(document)?)
                .map_err(|problem| failure::malformed(problem, document)),
        }
    }
}

impl Counts<'_> {
    /// `None` for the empty counts that some servers put in every chunk.
    pub(super) fn usage(&self) -> Option<Usage> {
        let input_tokens = self.prompt_tokens.as_u64()?;
        let tokens = |field: &Field<'_>| field.as_u64().unwrap_or(0);
        let written = tokens(&self.completion_tokens);
        // Gemini and xAI count reasoning in the total, and not in the completion.
        let unlisted =
            tokens(&self.total_tokens).saturating_sub(input_tokens.saturating_add(written));
        let reasoning = count(&self.completion_tokens_details.nested()["reasoning_tokens"]);
        Some(Usage {
            input_tokens,
            output_tokens: written + unlisted,
            cache_read_tokens: count(&self.prompt_tokens_details.nested()["cached_tokens"]),
            cache_write_tokens: count(&self.prompt_tokens_details.nested()["cache_write_tokens"]),
            reasoning_tokens: reasoning.max(unlisted),
        })
    }
}
