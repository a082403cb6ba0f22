//! The quirks that a server's error message gives away.

use super::Quirk::{self, *};
use crate::chat::{ChatError, ChatErrorKind};

const UNSUPPORTED: &[&str] = &[
    "not support",
    "n't support",
    "unsupported",
    "deprecated",
    "unavailable",
    "not permitted",
    "not allowed",
    "extra_forbidden",
    "unknown",
    "unrecognized",
];
const SCHEMA_FIELD: &[&str] = &[
    "response_format",
    "response format",
    "json_schema",
    "json mode",
    "response mime type",
    "output format",
    "output_config",
];
const RESPONSES: &[&str] = &[
    "/responses",
    "responses api",
    "responses endpoint",
    "not accessible via",
];

/// A message names a quirk if it holds a phrase from each list. The narrower quirk comes first.
const SIGNS: [(Quirk, &[&[&str]]); 19] = [
    (ToolsNeedResponses, &[&["tools"], RESPONSES]),
    (
        ToolsNeedResponses,
        &[&["function tools"], &["reasoning"], UNSUPPORTED],
    ),
    (NeedsResponses, &[RESPONSES]),
    (NoTemperature, &[&["temperature"], UNSUPPORTED]),
    (
        NoForcedTool,
        &[
            &["tool_choice", "tool choice"],
            &[
                "not support",
                "unsupported",
                "not compatible",
                "incompatible",
            ],
        ],
    ),
    (
        NoSchemaBesideTools,
        &[
            SCHEMA_FIELD,
            &["tool", "function"],
            &["combined", "together", "unsupported", "not supported"],
        ],
    ),
    (
        NoSchema,
        &[
            SCHEMA_FIELD,
            &[
                "unavailable",
                "does not support",
                "not supported with this model",
                "unknown variant",
            ],
        ],
    ),
    (
        NoThinkingBudget,
        &[&["thinking.type.enabled", "budget_tokens"], UNSUPPORTED],
    ),
    (
        NoEncryptedReasoning,
        &[&["encrypted content", "encrypted_content"], UNSUPPORTED],
    ),
    (NoReasoningSummary, &[&["reasoning"], &["summar"]]),
    (NoMaxTokens, &[&["max_tokens"], UNSUPPORTED]),
    (
        NoMaxCompletionTokens,
        &[&["max_completion_tokens"], UNSUPPORTED],
    ),
    (
        StrictTemplate,
        &[&[
            "must alternate",
            "should alternate",
            "unexpected role",
            "system message must be",
        ]],
    ),
    (ShortIds, &[&["tool call id"], &["length 9", "length of 9"]]),
    (
        NeedsReasoningContent,
        &[&["reasoning_content"], &["missing", "must be passed"]],
    ),
    (
        NeedsSignature,
        &[&["thought_signature", "thought signature"], &["missing"]],
    ),
    (TextResults, &[&["output of tool call should be"]]),
    // Only words that are about every such file: one damaged file says nothing of the next.
    (
        NoPdfs,
        &[&[
            "unsupported content[].type",
            "unknown variant `file`",
            "unknown part type: file",
            "'input_file' is not supported",
        ]],
    ),
    (
        NoImages,
        &[&[
            "image input is not supported",
            "unknown variant `image_url`",
            "image_url is only supported by certain models",
            "not a multimodal model",
        ]],
    ),
];

/// The quirks that may explain `error`.
pub(crate) fn named_in(error: &ChatError) -> impl Iterator<Item = Quirk> {
    // llama.cpp reports a template's refusal as its own failure.
    let is_refusal = error.status.is_some()
        && matches!(
            error.kind,
            ChatErrorKind::InvalidRequest | ChatErrorKind::Server
        );
    // The message starts with the address, which says nothing.
    let quote = error.message.split_once(' ').filter(|_| is_refusal);
    let quote = quote.map(|(_, quote)| quote.to_ascii_lowercase());
    // A fault in one schema says nothing about the next, and is the user's to see.
    let quote = quote.filter(|quote| !quote.contains("invalid schema"));
    SIGNS.into_iter().filter_map(move |(quirk, signs)| {
        let quote = quote.as_deref()?;
        let has_one = |phrases: &&[&str]| phrases.iter().any(|phrase| quote.contains(phrase));
        signs.iter().all(has_one).then_some(quirk)
    })
}
