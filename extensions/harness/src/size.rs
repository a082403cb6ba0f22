//! How large messages and requests are, and how they divide without parting a call from its result.

use std::io;

use foundry_runtime::{ChatRequest, File, Image, Message, Part, ToolResult};
use serde_json::Value;

use crate::text::cut;

/// The author of what stands for earlier messages. No agent can have this name.
pub(crate) const SUMMARY: &str = "(summary)";
const COLLAPSED_ARGUMENT_BYTES: usize = 80;
const COLLAPSED_RESULT_BYTES: usize = 200;

struct Counter(usize);

impl io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn json_size(value: &Value) -> usize {
    let mut counter = Counter(0);
    // Neither a `Value` nor this writer can fail.
    let _ = serde_json::to_writer(&mut counter, value);
    counter.0
}

/// The size of a file as it is sent: text unchanged, and anything else in Base64.
fn file_size(file: &File) -> usize {
    let content = file
        .as_text()
        .map_or_else(|| file.size().div_ceil(3) * 4, str::len);
    file.name().len() + file.media_type().len() + content
}

/// The size of a tool's result, without its files.
pub(crate) fn result_size(result: &ToolResult) -> usize {
    result.call_id.len() + result.name.len() + result.content.len()
}

pub(crate) fn part_size(part: &Part) -> usize {
    match part {
        Part::Text(text) | Part::Image(Image::Url(text)) => text.len(),
        Part::Image(Image::Base64 { media_type, data }) => media_type.len() + data.len(),
        Part::ToolCall(call) => call.id.len() + call.name.len() + call.arguments.len(),
        Part::ToolResult(result) => {
            result_size(result) + result.files.iter().map(file_size).sum::<usize>()
        }
        Part::File(file) => file_size(file),
        Part::Provider(provider) => json_size(&provider.data),
        other => serde_json::to_string(other).map_or(0, |json| json.len()),
    }
}

/// The UTF-8 bytes of the text, attachments, calls and results in these messages.
pub fn messages_size(messages: &[Message]) -> usize {
    messages.iter().flat_map(|m| &m.parts).map(part_size).sum()
}

/// [`messages_size`], and the bytes of the instructions and of the tool and output schemas. What a
/// provider's protocol wraps around them is not counted.
pub fn request_size(request: &ChatRequest) -> usize {
    let tools = request.tools.iter();
    let tools = tools.map(|t| t.name.len() + t.description.len() + json_size(&t.parameters));
    let output = request.output.iter();
    let output = output.map(|output| output.name.len() + json_size(&output.schema));
    request.instructions.len()
        + tools.chain(output).sum::<usize>()
        + messages_size(&request.messages)
}

pub(crate) fn has_calls(message: &Message) -> bool {
    message.tool_calls().next().is_some()
}

/// Each message alone, except that one with tool calls stays with their results.
pub(crate) fn units(messages: &[Message]) -> impl DoubleEndedIterator<Item = &[Message]> {
    messages.chunk_by(|before, _| has_calls(before))
}

/// A tool exchange as a few lines of text from the model.
pub(crate) fn collapse(exchange: &[Message]) -> Message {
    let calls = exchange.iter().flat_map(Message::tool_calls);
    let results = exchange.iter().flat_map(Message::tool_results);
    let mut text = "[Earlier tool calls]".to_owned();
    for (call, result) in calls.zip(results) {
        let arguments = cut(&call.arguments, COLLAPSED_ARGUMENT_BYTES);
        let content = cut(&result.content, COLLAPSED_RESULT_BYTES);
        text += &format!("\n{}({arguments}): {content}", call.name);
    }
    Message::assistant(text)
}
