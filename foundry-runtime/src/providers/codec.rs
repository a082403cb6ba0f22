//! What a wire protocol implements, and what it is given.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde_json::{Map, Value};

use super::json::Lenient;
use super::quirks::{Quirk, Quirks};
use super::thinking::Splitter;
use super::transport::BoxDecoder;
use crate::chat::{ChatRequest, ChatResponse, ToolChoice};
use crate::client::{Delta, DeltaSink};
use crate::message::{Citation, Part, ProviderData};
use crate::sync::Mutex;

/// Writes one protocol's requests and reads its replies. It does no I/O.
pub(crate) trait Codec: Send + Sync + 'static {
    fn name(&self) -> &'static str;

    fn schema_support(&self) -> SchemaSupport;

    fn hosts_web_search(&self) -> bool;

    /// Whether the reply must be streamed, also for a caller who wants it whole.
    fn must_stream(&self, _call: &Call<'_>) -> bool {
        false
    }

    fn encode(&self, call: &Call<'_>) -> serde_json::Result<Vec<u8>>;

    fn decoder<'a>(&self, reader: &'a Reader<'a>) -> BoxDecoder<'a, ChatResponse>;
}

/// Which output schemas a server takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SchemaSupport {
    #[cfg(feature = "openai")]
    Any,
    #[cfg(feature = "openai")]
    Objects,
    #[cfg(feature = "anthropic")]
    Strict,
}

/// A request, with its tools and output schema in the form that the server accepts.
pub(crate) struct Call<'a> {
    pub(crate) request: &'a ChatRequest,
    pub(crate) model: &'a str,
    pub(crate) quirks: Quirks,
    /// Marks the [`ProviderData`] that this client may send.
    pub(crate) origin: &'a str,
    pub(crate) instructions: Cow<'a, str>,
    pub(crate) tools: Vec<Function<'a>>,
    pub(crate) tool_choice: ToolChoice,
    pub(crate) format: Option<Format<'a>>,
    pub(crate) stream: bool,
    pub(crate) body_fields: &'a Map<String, Value>,
}

#[derive(Serialize)]
pub(crate) struct Function<'a> {
    pub(crate) name: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(crate) description: &'a str,
    pub(crate) parameters: Cow<'a, Value>,
}

#[derive(Serialize)]
pub(crate) struct Format<'a> {
    pub(crate) name: &'a str,
    pub(crate) schema: Cow<'a, Value>,
    pub(crate) strict: bool,
}

impl Call<'_> {
    /// The agent's temperature, unless the model refuses any or the user's own field replaces it.
    pub(crate) fn temperature(&self) -> Option<f64> {
        let is_taken =
            !self.quirks.has(Quirk::NoTemperature) && !self.body_fields.contains_key("temperature");
        self.request.temperature.filter(|_| is_taken)
    }

    /// Whether a server of Chat Completions or Responses takes roles in any order.
    #[cfg(feature = "openai")]
    pub(crate) fn is_order_free(&self) -> bool {
        self.quirks.has(Quirk::FreeOrder) && !self.quirks.has(Quirk::StrictTemplate)
    }

    /// Adds a paragraph to the instructions.
    pub(crate) fn instruct(&mut self, instruction: &str) {
        let instructions = self.instructions.to_mut();
        if !instructions.is_empty() {
            instructions.push_str("\n\n");
        }
        instructions.push_str(instruction);
    }

    /// The tool choice to send, if not the default. `required` is the protocol's word for that.
    pub(crate) fn forced_choice(&self, required: &'static str) -> Option<&'static str> {
        match self.tool_choice {
            _ if self.tools.is_empty() => None,
            ToolChoice::Auto => None,
            ToolChoice::None => Some("none"),
            ToolChoice::Required | ToolChoice::Named(_) => Some(required),
        }
    }

    /// The bytes of `body`, with the user's own fields merged in.
    pub(crate) fn serialize(&self, mut body: Value) -> serde_json::Result<Vec<u8>> {
        merge(&mut body, self.body_fields);
        to_bytes(&body)
    }
}

pub(crate) fn to_bytes(body: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(1024);
    serde_json::to_writer(&mut bytes, body).map(|()| bytes)
}

/// A JSON merge patch (RFC 7396).
pub(crate) fn merge(target: &mut Value, patch: &Map<String, Value>) {
    if !target.is_object() {
        *target = Map::new().into();
    }
    let Value::Object(target) = target else {
        return;
    };
    for (key, value) in patch {
        match value {
            Value::Null => drop(target.remove(key)),
            Value::Object(patch) => merge(target.entry(key).or_insert(Value::Null), patch),
            _ => drop(target.insert(key.clone(), value.clone())),
        }
    }
}

/// Whoever reads a reply as it arrives. It outlives retries, and remembers what was passed on.
pub(crate) struct Reader<'a> {
    origin: &'a str,
    request: &'a ChatRequest,
    sink: Option<&'a dyn DeltaSink>,
    splitter: Mutex<Splitter>,
    sent_text: AtomicBool,
    sent_reasoning: AtomicBool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        origin: &'a str,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> Self {
        Self {
            origin,
            request,
            sink,
            splitter: Mutex::default(),
            sent_text: false.into(),
            sent_reasoning: false.into(),
        }
    }

    /// Forgets the text that an attempt which failed has not passed on.
    pub(crate) fn restart(&self) -> &Self {
        *self.splitter.lock() = Splitter::default();
        self
    }

    pub(crate) fn send(&self, delta: Delta<'_>) {
        let Some(sink) = self.sink else { return };
        let pass_on = |delta: Delta<'_>| {
            let (piece, sent) = match delta {
                Delta::Text(piece) => (piece, &self.sent_text),
                Delta::Reasoning(piece) => (piece, &self.sent_reasoning),
            };
            if !piece.is_empty() {
                sent.store(true, Ordering::Relaxed);
                sink.send(delta);
            }
        };
        match delta {
            Delta::Text(piece) if !self.has_text() => {
                self.splitter.lock().push(piece, self.request, pass_on);
            }
            _ => pass_on(delta),
        }
    }

    pub(crate) fn has_text(&self) -> bool {
        self.sent_text.load(Ordering::Relaxed)
    }

    pub(crate) fn has_anything(&self) -> bool {
        self.has_text() || self.sent_reasoning.load(Ordering::Relaxed)
    }

    /// Wraps content that must go back to this server, and to no other.
    pub(crate) fn keep(&self, data: Value) -> Part {
        Part::Provider(ProviderData::new(self.origin, data))
    }
}

/// The source that an object with a `url` and perhaps a `title` names.
pub(crate) fn citation(source: &Value) -> Option<Citation> {
    Some(Citation::new(source.owned("url")?, source.owned("title")))
}
