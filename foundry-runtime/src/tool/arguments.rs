//! From what a model wrote to the object that a tool gets.

use serde_json::{Map, Value};

use super::ToolError;
use crate::message::ToolCall;
use crate::output::by_schema::{coerce, has_type};
use crate::output::convert::Converter;
use crate::output::json;

const MAX_NESTING: usize = 64;

pub(crate) fn parse_arguments(call: &ToolCall, schema: &Value) -> Result<Value, ToolError> {
    if call.truncated {
        let error = ToolError::invalid_call("The arguments were cut off by the token limit.");
        return Err(error.with_suggestion("Call the tool again with shorter arguments."));
    }
    let text = &call.arguments;
    fit(parse(text)?, schema, &Converter::of(text))
}

pub(super) fn prepare(arguments: Value, schema: &Value) -> Result<Value, ToolError> {
    fit(arguments, schema, &Converter::default())
}

fn parse(text: &str) -> Result<Value, ToolError> {
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    json::read(text)
        .map_err(|cause| ToolError::invalid_call(format!("The arguments are not JSON: {cause}.")))
}

fn fit(arguments: Value, schema: &Value, converter: &Converter<'_>) -> Result<Value, ToolError> {
    let arguments = match arguments {
        Value::String(encoded_twice) => parse(&encoded_twice)?,
        other => other,
    };
    let mut arguments = match arguments {
        Value::Null => Value::Object(Map::new()),
        object @ Value::Object(_) => object,
        _ => {
            return Err(ToolError::invalid_call(
                "The arguments must be a JSON object.",
            ));
        }
    };
    // A tool that takes something else, such as a list, is offered with one parameter for it.
    if !has_type(schema, &arguments) {
        match arguments.get_mut("value") {
            Some(value) => arguments = value.take(),
            None if schema["type"] == "null" => arguments = Value::Null,
            None => {}
        }
    }
    coerce(&mut arguments, schema, converter);
    if nests_deeper(&arguments, MAX_NESTING) {
        let message = format!("The arguments are nested more than {MAX_NESTING} levels deep.");
        return Err(ToolError::invalid_call(message));
    }
    Ok(arguments)
}

fn nests_deeper(value: &Value, limit: usize) -> bool {
    let is_deeper = |child| limit == 0 || nests_deeper(child, limit - 1);
    match value {
        Value::Array(items) => items.iter().any(is_deeper),
        Value::Object(fields) => fields.values().any(is_deeper),
        _ => false,
    }
}
