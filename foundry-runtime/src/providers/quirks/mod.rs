//! All that differs between models and servers, beyond their protocol.
//!
//! A quirk is either [`known`] from the host and the model's name, or learnt from a server's
//! [`refusal`]. The second way covers gateways, deployment names and models that are yet to come.
//!
//! | What is sent | Known for | Learnt |
//! |---|---|---|
//! | Responses in place of Chat Completions | tools with reasoning at OpenAI, from GPT-5.4 | yes |
//! | No `temperature` | OpenAI's models while they reason; Claude from 4.7, or with thinking on | yes |
//! | An instruction in place of a forced tool | Opus and Sonnet from 5.5, Fable and Mythos from 5.1; DeepSeek or Claude with thinking on | yes |
//! | Adaptive thinking in place of a budget | Claude from 4.7 | yes |
//! | `OutputMode::Instructions` | DeepSeek | yes |
//! | `OutputMode::Tool` where there are tools | Groq | yes |
//! | The output schema in the system prompt too | unknown hosts, since vLLM does not show it to the model | no |
//! | `max_completion_tokens` in place of `max_tokens` | OpenAI, Azure, Copilot | both ways |
//! | No request for encrypted reasoning | OpenAI's models that cannot reason | yes |
//! | No request for a reasoning summary | all but streamed calls of OpenAI's reasoning models | yes |
//! | Call ids of nine letters and digits | Mistral's models | yes |
//! | Empty reasoning, or a placeholder signature, on another model's turn | DeepSeek, Gemini from 3 | yes |
//!
//! Three more differences are handled where replies and requests are converted. Tokens that only a
//! reply's total counts, such as Gemini's thinking, count as output. A call that Groq refuses as
//! `tool_use_failed` becomes the model's reply, so that the model is told what was wrong, or is
//! retried if it cannot be read. Body fields such as `reasoning_effort` are renamed when a request
//! moves to Responses.

mod known;
mod refusal;

use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) use self::known::known;
pub(crate) use self::refusal::named_in;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quirk {
    /// The model is not served on Chat Completions.
    NeedsResponses,
    /// The model is served on Chat Completions, but not with tools.
    ToolsNeedResponses,
    NoTemperature,
    NoForcedTool,
    /// The protocol's field for an output schema is refused.
    NoSchema,
    NoSchemaBesideTools,
    /// The server may only constrain decoding by the schema, and not show it to the model.
    HidesSchema,
    NoThinkingBudget,
    NoEncryptedReasoning,
    NoReasoningSummary,
    NoMaxTokens,
    NoMaxCompletionTokens,
    /// Roles may come in any order.
    FreeOrder,
    /// A chat template has refused the order that the protocol allows.
    StrictTemplate,
    /// A call's id must be nine letters or digits.
    ShortIds,
    /// Every turn of the model needs `reasoning_content`, also one that another model took.
    NeedsReasoningContent,
    /// Every round of calls needs a thought signature, also one that another model made.
    NeedsSignature,
    NoPdfs,
    /// The host takes no PDFs on Chat Completions, whatever it does on another protocol.
    NoPdfsInChat,
    NoImages,
    /// A tool's result can hold only text, though the protocol allows more.
    TextResults,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Quirks(u32);

impl Quirks {
    pub(crate) fn has(self, quirk: Quirk) -> bool {
        self.with(quirk) == self
    }

    pub(crate) fn with(self, quirk: Quirk) -> Self {
        Self(self.0 | 1 << quirk as u32)
    }
}

/// The quirks that a client has met so far, shared by all its calls.
pub(crate) struct SharedQuirks(AtomicU32);

impl SharedQuirks {
    pub(crate) fn new(quirks: Quirks) -> Self {
        Self(quirks.0.into())
    }

    pub(crate) fn get(&self) -> Quirks {
        Quirks(self.0.load(Ordering::Relaxed))
    }

    pub(crate) fn add(&self, quirks: Quirks) {
        self.0.fetch_or(quirks.0, Ordering::Relaxed);
    }
}
