//! The limits on what one reply may hold.
//!
//! JSON values are counted before they are parsed: in each body or event, and in all that is taken
//! from the reply, with its calls' arguments and JSON inside their strings. A key counts as one
//! value, an object or a list as four, and text not at all.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use crate::chat::values::{self, CONTAINER, MAX_VALUES};
use crate::chat::{ChatError, ChatErrorKind};
use crate::message::Part;

/// The most calls or blocks in one reply. It bounds the search for the one that an event continues.
pub(crate) const MAX_PARTS: usize = 1024;

pub(crate) fn too_many_parts() -> ChatError {
    let problem = format!("the reply has more than {MAX_PARTS} parts");
    ChatError::new(ChatErrorKind::Protocol, problem)
}

pub(crate) fn too_many_values() -> ChatError {
    let problem = format!("the reply has more than {MAX_VALUES} JSON values");
    ChatError::new(ChatErrorKind::Protocol, problem)
}

/// Fails if `json` is too much to parse.
pub(crate) fn check(json: &str) -> Result<(), ChatError> {
    values::fits(json).then_some(()).ok_or_else(too_many_values)
}

/// A body or an event, fit to be parsed. Token probabilities, which can outnumber all else and
/// which no client reads, are left out where they would pass the limit.
pub(crate) fn admit(document: &str) -> Result<Cow<'_, str>, ChatError> {
    const KEY: &str = "\"logprobs\":";
    if values::fits(document) {
        return Ok(document.into());
    }
    let (mut admitted, mut rest) = (String::new(), document);
    while let Some((before, after)) = rest.split_once(KEY) {
        let mut stream = Deserializer::from_str(after).into_iter::<IgnoredAny>();
        stream
            .next()
            .and_then(Result::ok)
            .ok_or_else(too_many_values)?;
        let value;
        (value, rest) = after.split_at(stream.byte_offset());
        let is_unread = value.contains("\"top_logprobs\"");
        admitted.extend([before, KEY, if is_unread { "null" } else { value }]);
    }
    admitted.push_str(rest);
    check(&admitted).map(|()| admitted.into())
}

/// Counts the values that a decoder holds on to. Each event is checked alone, but they add up.
#[derive(Default)]
pub(crate) struct Tally(usize);

impl Tally {
    pub(crate) fn add(&mut self, value: &Value) -> Result<(), ChatError> {
        self.0 += weight(value);
        (self.0 <= MAX_VALUES)
            .then_some(())
            .ok_or_else(too_many_values)
    }
}

/// Fails if `parts` hold too much together. All of a reply's calls are parsed before one runs.
pub(crate) fn check_parts(parts: &[Part]) -> Result<(), ChatError> {
    let is_short = |part: &Part| match part {
        Part::ToolCall(call) => call.arguments.len() * CONTAINER * parts.len() <= MAX_VALUES,
        part => matches!(part, Part::Text(_)),
    };
    if parts.iter().all(is_short) {
        return Ok(());
    }
    let counts = parts.iter().map(|part| match part {
        Part::Provider(own) => weight(&own.data),
        Part::Citation(_) => 2,
        Part::ToolCall(call) => values::count_in_arguments(&call.arguments),
        _ => 0,
    });
    (counts.sum::<usize>() <= MAX_VALUES)
        .then_some(())
        .ok_or_else(too_many_values)
}

/// What [`values::count`] gives for the text of `value`.
fn weight(value: &Value) -> usize {
    match value {
        Value::Array(items) => CONTAINER + items.iter().map(weight).sum::<usize>().max(1),
        Value::Object(fields) => {
            CONTAINER + fields.len() + fields.values().map(weight).sum::<usize>().max(1)
        }
        _ => 1,
    }
}
