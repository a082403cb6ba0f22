//! All that differs between models and servers, beyond their protocol.
//!
//! A quirk is either [`known`] from the host and the model's name, or learnt from a server's
//! [`refusal`]. The second way covers gateways, deployment names and models that are yet to come.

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
