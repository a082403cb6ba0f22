//! Anthropic's Messages protocol.
//!
//! A block that is neither text nor a tool call is a provider part as a whole. The citations of a
//! text block follow it as a provider part of their own.

mod reply;
mod request;

use super::anthropic::Thinking;
use super::codec::{Call, Codec, Reader, SchemaSupport};
use super::transport::BoxDecoder;
use crate::chat::ChatResponse;

/// Ten minutes of writing, by the rule of Anthropic's SDKs. A silent connection may not last longer.
const MAX_UNSTREAMED_TOKENS: u64 = 21_333;

#[derive(Clone, Debug)]
pub(crate) struct Messages {
    pub(crate) thinking: Option<Thinking>,
    pub(crate) prompt_caching: bool,
}

impl Codec for Messages {
    fn name(&self) -> &'static str {
        "messages"
    }

    fn must_stream(&self, call: &Call<'_>) -> bool {
        let set = call
            .body_fields
            .get("max_tokens")
            .and_then(|set| set.as_u64());
        let limit = set.unwrap_or(request::max_tokens(self, call).into());
        limit > MAX_UNSTREAMED_TOKENS && !call.body_fields.contains_key("stream")
    }

    fn encode(&self, call: &Call<'_>) -> serde_json::Result<Vec<u8>> {
        call.serialize(request::body(self, call))
    }

    fn decoder<'a>(&self, reader: &'a Reader<'a>) -> BoxDecoder<'a, ChatResponse> {
        Box::new(reply::Reply::new(reader))
    }

    fn schema_support(&self) -> SchemaSupport {
        SchemaSupport::Strict
    }

    fn hosts_web_search(&self) -> bool {
        true
    }
}
