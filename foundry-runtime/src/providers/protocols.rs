//! Which of OpenAI's two protocols a client speaks.

use hyper::Uri;
use serde_json::{Map, Value, json};

use super::chat_completions::ChatCompletions;
use super::client::Client;
use super::codec::merge;
use super::endpoint::Endpoint;
use super::responses::Responses;
use super::settings::Settings;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Protocol {
    /// Chat Completions, and Responses for the requests that the model takes only there.
    #[default]
    Either,
    ChatCompletions,
    Responses,
}

impl Protocol {
    /// The client at `endpoint`, which is this protocol's address. `responses` is the other one.
    pub(crate) fn client(
        self,
        dialect: ChatCompletions,
        (endpoint, responses): (Endpoint, Uri),
        model: &str,
        settings: &Settings,
    ) -> Client {
        if self == Self::Responses {
            return Client::new(Box::new(Responses), endpoint, model, settings);
        }
        // An address that names the protocol has chosen it.
        let is_chosen = responses.path().contains("/chat/completions");
        let mut other = endpoint.clone();
        other.uri = responses;
        let client = Client::new(Box::new(dialect), endpoint, model, settings);
        if self == Self::ChatCompletions || is_chosen {
            return client;
        }
        let fields = for_responses(&settings.body_fields);
        client.or_responses(Box::new(Responses), other, fields)
    }
}

/// The user's fields for Chat Completions, under the names that Responses has for them.
fn for_responses(fields: &Map<String, Value>) -> Map<String, Value> {
    let mut moved = fields.clone();
    moved.remove("stream_options");
    for old in ["max_tokens", "max_completion_tokens"] {
        if let Some(limit) = moved.remove(old).filter(|limit| !limit.is_null()) {
            moved.insert("max_output_tokens".into(), limit);
        }
    }
    if let Some(choice) = moved.get_mut("tool_choice") {
        lift(choice, "function");
    }
    for (old, outer, inner) in [
        ("reasoning_effort", "reasoning", "effort"),
        ("verbosity", "text", "verbosity"),
        ("response_format", "text", "format"),
    ] {
        if let Some(mut value) = moved.remove(old) {
            lift(&mut value, "json_schema");
            if let Value::Object(object) = moved.entry(outer).or_insert(json!({})) {
                object.insert(inner.into(), value);
            }
        }
    }
    moved
}

/// Moves the fields of the object at `key` up into `value`.
fn lift(value: &mut Value, key: &str) {
    if let Some(Value::Object(inner)) = value.as_object_mut().and_then(|value| value.remove(key)) {
        merge(value, &inner);
    }
}
