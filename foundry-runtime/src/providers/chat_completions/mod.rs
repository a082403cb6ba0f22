//! The Chat Completions protocol, which most servers speak, each in its own way.

mod chunk;
mod field;
mod fragments;
mod rejected;
mod reply;
mod request;

use super::codec::{Call, Codec, Reader, SchemaSupport, to_bytes};
use super::transport::BoxDecoder;
use crate::chat::ChatResponse;
use crate::message::Image;

/// Where servers differ in what they accept.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ChatCompletions {
    /// OpenAI's own service, also on Azure.
    OpenAi,
    /// Mistral, which refuses fields that it does not know.
    Mistral,
    Compatible,
}

impl ChatCompletions {
    pub(crate) fn spoken_at(host: &str) -> Self {
        match host {
            _ if host.ends_with(".openai.com") || host.ends_with(".azure.com") => Self::OpenAi,
            _ if host.ends_with(".mistral.ai") => Self::Mistral,
            _ => Self::Compatible,
        }
    }
}

impl Codec for ChatCompletions {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn schema_support(&self) -> SchemaSupport {
        if *self == Self::OpenAi {
            SchemaSupport::Objects
        } else {
            SchemaSupport::Any
        }
    }

    fn hosts_web_search(&self) -> bool {
        false
    }

    fn encode(&self, call: &Call<'_>) -> serde_json::Result<Vec<u8>> {
        let body = request::Body::new(*self, call);
        if call.body_fields.is_empty() {
            return to_bytes(&body);
        }
        call.serialize(serde_json::to_value(body)?)
    }

    fn decoder<'a>(&self, reader: &'a Reader<'a>) -> BoxDecoder<'a, ChatResponse> {
        Box::new(reply::Reply::new(reader))
    }
}

pub(super) fn image_url(image: &Image) -> String {
    match image {
        Image::Url(url) => url.clone(),
        Image::Base64 { media_type, data } => format!("data:{media_type};base64,{data}"),
    }
}
