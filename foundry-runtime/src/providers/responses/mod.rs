//! OpenAI's Responses protocol, used without state on the server.
//!
//! An output item that is text or a call becomes that part, after a provider part with the rest of
//! the item, such as its id. Any other item is a provider part as a whole, and so is commentary
//! beside a final answer.

mod reply;
mod request;

use super::codec::{Call, Codec, Reader, SchemaSupport};
use super::transport::BoxDecoder;
use crate::chat::ChatResponse;

pub(crate) struct Responses;

impl Codec for Responses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn schema_support(&self) -> SchemaSupport {
        SchemaSupport::Objects
    }

    fn hosts_web_search(&self) -> bool {
        true
    }

    fn encode(&self, call: &Call<'_>) -> serde_json::Result<Vec<u8>> {
        call.serialize(request::body(call))
    }

    fn decoder<'a>(&self, reader: &'a Reader<'a>) -> BoxDecoder<'a, ChatResponse> {
        Box::new(reply::Reply::new(reader))
    }
}
