//! The events that the server sends. Clients refuse a `null` where a field may be absent.

use std::time::Duration;

use axum::response::sse;
use foundry_runtime::{GraphPosition, Stage, StageStatus, Usage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::denial::Denial;
use super::interrupt::Interrupt;
use crate::failure::{Notice, Refusal};

pub(super) const PROTOCOL_VERSION: &str = "1.0";

#[derive(Debug, Serialize)]
#[serde(
    tag = "type",
    rename_all = "SCREAMING_SNAKE_CASE",
    rename_all_fields = "camelCase"
)]
pub(super) enum Event {
    RunStarted {
        thread_id: String,
        run_id: String,
        protocol_version: &'static str,
    },
    RunFinished {
        thread_id: String,
        run_id: String,
        outcome: Outcome,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<String>,
        usage: [Tokens; 1],
    },
    RunError {
        code: &'static str,
        message: String,
        usage: [Tokens; 1],
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<Value>,
    },
    StepStarted {
        step_name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<Metadata<StageStart>>,
    },
    StepFinished {
        step_name: String,
        metadata: Metadata<StageEnd>,
    },
    TextMessageStart {
        message_id: String,
        role: &'static str,
        name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<Metadata<Round>>,
    },
    TextMessageContent {
        message_id: String,
        delta: String,
    },
    TextMessageEnd {
        message_id: String,
    },
    ReasoningStart {
        message_id: String,
    },
    ReasoningMessageStart {
        message_id: String,
        role: &'static str,
        metadata: Metadata<Author>,
    },
    ReasoningMessageContent {
        message_id: String,
        delta: String,
    },
    ReasoningMessageEnd {
        message_id: String,
    },
    ReasoningEnd {
        message_id: String,
    },
    ToolCallStart {
        tool_call_id: String,
        tool_call_name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        parent_message_id: Option<String>,
        metadata: Metadata<Author>,
    },
    ToolCallArgs {
        tool_call_id: String,
        delta: String,
    },
    ToolCallEnd {
        tool_call_id: String,
    },
    ToolCallResult {
        message_id: String,
        tool_call_id: String,
        role: &'static str,
        content: String,
        metadata: Metadata<CallEnd>,
    },
    Custom {
        name: String,
        value: Value,
    },
    /// An event that is JSON already.
    #[serde(skip)]
    Written(String),
}

impl Event {
    pub(super) fn into_sse(self) -> Result<sse::Event, axum::Error> {
        match self {
            Self::Written(json) => Ok(sse::Event::default().data(json)),
            event => sse::Event::default().json_data(event),
        }
    }

    pub(super) fn custom(name: &str, value: Value) -> Self {
        let name = name.to_owned();
        Self::Custom { name, value }
    }

    pub(super) fn remark(message_id: String, author: Author, remark: Remark) -> Self {
        let remarked = Remarked {
            message_id,
            author,
            remark,
        };
        Self::custom("foundry.remark", json!(remarked))
    }

    pub(super) fn error(Notice { code, message }: Notice, used: Tokens) -> Self {
        Self::RunError {
            code,
            message: message.to_owned(),
            usage: [used],
            metadata: None,
        }
    }

    pub(super) fn refusal(refusal: Refusal) -> Self {
        Self::RunError {
            code: refusal.code,
            message: refusal.message,
            usage: [Tokens::default()],
            metadata: (refusal.interrupt_id).map(|id| json!({ "foundry": { "interruptId": id } })),
        }
    }
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Outcome {
    Success,
    Interrupt { interrupts: Vec<Interrupt> },
    Cancelled,
}

/// What the protocol has no field for.
#[derive(Debug, Serialize)]
pub(super) struct Metadata<T> {
    pub(super) foundry: T,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StageEnd {
    pub(super) status: StageStatus,
    pub(super) duration_ms: f64,
    pub(super) usage: Tokens,
}

#[derive(Debug, Serialize)]
pub(super) struct StageStart {
    pub(super) node: String,
    #[serde(flatten)]
    pub(super) round: Round,
    /// The length of the list, for the step that stands around its items.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) items: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Author {
    pub(super) agent: String,
    #[serde(flatten)]
    pub(super) round: Round,
}

/// What a reader must know about a reply, which its words do not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Remark {
    /// The run was stopped, or the model's stream broke, while it was being written.
    Unfinished,
    /// It reached the model's token limit.
    CutShort,
    Filtered,
    Empty,
    /// It is a nested run's, which ended because it had no turns left.
    OutOfTurns,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Remarked {
    pub(super) message_id: String,
    #[serde(flatten)]
    pub(super) author: Author,
    pub(super) remark: Remark,
}

/// Which of a node's many runs is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Round {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) pass: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) item: Option<usize>,
}

impl Round {
    /// Of a node that runs once.
    pub(super) const ONLY: Self = Self {
        pass: None,
        item: None,
    };

    pub(super) fn at(position: Option<&GraphPosition>) -> Self {
        position.map_or(Self::ONLY, |&GraphPosition { pass, item, .. }| Self {
            pass,
            item,
        })
    }

    pub(super) fn of(&Stage { pass, item, .. }: &Stage) -> Self {
        Self { pass, item }
    }

    pub(super) fn step_name(self, node: &str) -> String {
        match self.item {
            Some(item) => format!("{node}[{item}]"),
            None => node.to_owned(),
        }
    }

    pub(super) fn metadata(self) -> Option<Metadata<Self>> {
        (self != Self::ONLY).then_some(Metadata { foundry: self })
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CallEnd {
    pub(super) is_error: bool,
    #[serde(flatten)]
    pub(super) denial: Denial,
    pub(super) duration_ms: f64,
    /// As text, like the arguments that the call was announced with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) corrected_arguments: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
    total_tokens: u64,
    reasoning_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
}

impl Tokens {
    /// What was used after `before`. A resumed run reports only its own part.
    pub(super) fn between(before: Usage, after: Usage) -> Self {
        // The protocol's counts, and their total, must fit a JavaScript number.
        let since = |count: fn(&Usage) -> u64| {
            let used = count(&after).saturating_sub(count(&before));
            used.min((1 << 52) - 1)
        };
        let (input_tokens, output_tokens) = (since(|u| u.input_tokens), since(|u| u.output_tokens));
        Self {
            input_tokens,
            output_tokens,
            total_tokens: input_tokens + output_tokens,
            reasoning_tokens: since(|u| u.reasoning_tokens),
            cached_input_tokens: since(|u| u.cache_read_tokens),
            cache_write_input_tokens: since(|u| u.cache_write_tokens),
        }
    }
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        Self::between(Usage::default(), usage)
    }
}

pub(super) fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
