//! Reads a reply. Deltas only feed the sink: the result is built from finished items, so that no
//! event has to say which item it continues. llama.cpp's events do not.

use serde_json::Value;

use crate::chat::{ChatError, ChatErrorKind, ChatResponse, FinishReason, Usage};
use crate::client::Delta;
use crate::message::{Part, ToolCall};
use crate::providers::codec::{self, Reader};
use crate::providers::json::{Lenient, count, without_nulls};
use crate::providers::tally::{self, Tally};
use crate::providers::transport::Decoder;
use crate::providers::{calls, failure};

pub(super) struct Reply<'a> {
    reader: &'a Reader<'a>,
    items: Vec<Value>,
    tally: Tally,
    response: Option<Value>,
    /// The message that is being written is commentary.
    is_commentary: bool,
    /// Commentary that waits: it is the reply's text, unless a final answer follows.
    commentary: String,
}

impl<'a> Reply<'a> {
    pub(super) fn new(reader: &'a Reader<'a>) -> Self {
        Self {
            reader,
            items: Vec::new(),
            tally: Tally::default(),
            response: None,
            is_commentary: false,
            commentary: String::new(),
        }
    }

    fn show_text(&mut self, text: &str) {
        if self.is_commentary {
            self.commentary.push_str(text);
        } else if !text.is_empty() {
            let commentary = std::mem::take(&mut self.commentary);
            self.reader.send(Delta::Reasoning(&commentary));
            self.reader.send(Delta::Text(text));
        }
    }

    fn add_parts(
        &self,
        mut item: Value,
        has_answer: bool,
        parts: &mut Vec<Part>,
    ) -> Result<(), ChatError> {
        match item.text("type") {
            "message" if has_answer && is_commentary(&item) => {
                parts.push(self.reader.keep(without_nulls(item)));
            }
            "message" => {
                let content = item.take_list("content");
                if let Some(refusal) = content.iter().find_map(|part| part.owned("refusal")) {
                    return Err(ChatError::new(ChatErrorKind::Refusal, refusal));
                }
                let text: String = content.iter().map(|part| part.text("text")).collect();
                if !text.is_empty() {
                    parts.extend([self.reader.keep(without_nulls(item)), Part::Text(text)]);
                }
                let notes = content.iter().flat_map(|part| part.list("annotations"));
                parts.extend(notes.filter_map(codec::citation).map(Part::Citation));
            }
            "function_call" => {
                let arguments = calls::arguments_text(item.take_field("arguments"));
                let mut call = ToolCall::new(item.text("call_id"), item.text("name"), arguments);
                if call.name.is_empty() {
                    return Err(failure::malformed(
                        "a tool call has no name",
                        &call.arguments,
                    ));
                }
                call.truncated = matches!(item.text("status"), "incomplete" | "in_progress");
                parts.extend([self.reader.keep(without_nulls(item)), Part::ToolCall(call)]);
            }
            // Without its content the server would look the item up, and it stored nothing.
            "reasoning"
                if item.text("encrypted_content").is_empty() && item.list("content").is_empty() => {
            }
            "" => {}
            _ => parts.push(self.reader.keep(without_nulls(item))),
        }
        Ok(())
    }
}

impl Decoder<ChatResponse> for Reply<'_> {
    fn event(&mut self, data: &str) -> Result<bool, ChatError> {
        if data == "[DONE]" {
            return Ok(true);
        }
        let mut event = failure::parse(data)?;
        match event.text("type") {
            "response.output_item.added" => self.is_commentary = is_commentary(&event["item"]),
            "response.output_text.delta" => self.show_text(event.text("delta")),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                self.reader.send(Delta::Reasoning(event.text("delta")));
            }
            "response.output_item.done" => {
                self.tally.add(&event["item"])?;
                self.items.push(event.take_field("item"));
            }
            "response.completed" | "response.incomplete" => {
                let is_incomplete = event["type"] == "response.incomplete";
                let mut response = event.take_field("response");
                if is_incomplete && response.is_object() && response["status"].is_null() {
                    response["status"] = "incomplete".into();
                }
                self.response = Some(response);
            }
            "response.failed" => return Err(failure::reported(&event["response"]["error"])),
            _ => {}
        }
        Ok(self.response.is_some())
    }

    fn whole(&mut self, body: &str) -> Result<(), ChatError> {
        let response = failure::parse(body)?;
        if !response["output"].is_array() {
            return Err(failure::malformed("no output", body));
        }
        self.response = Some(response);
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<ChatResponse, ChatError> {
        let mut response = self.response.take().ok_or_else(failure::cut_short)?;
        let reason = match (
            response.text("status"),
            response["incomplete_details"].text("reason"),
        ) {
            ("completed" | "", _) => None,
            ("incomplete", "max_output_tokens" | "max_tokens" | "length") => {
                Some(FinishReason::Length)
            }
            ("incomplete", "content_filter") => Some(FinishReason::ContentFilter),
            ("incomplete", other) => Some(FinishReason::Other(other.to_owned())),
            (status, _) => {
                return Err(ChatError::new(
                    ChatErrorKind::Server,
                    format!("the reply is `{status}`"),
                ));
            }
        };
        // An item that was cut short has no `done` event, and is only in the final list.
        let (streamed, listed) = (
            std::mem::take(&mut self.items),
            response.take_list("output"),
        );
        let items = if listed.len() > streamed.len() {
            listed
        } else {
            streamed
        };
        if items.len() > tally::MAX_PARTS {
            return Err(tally::too_many_parts());
        }
        let has_answer = items.iter().any(|item| {
            let has_text = item
                .list("content")
                .iter()
                .any(|part| !part.text("text").is_empty());
            item["type"] == "message" && !is_commentary(item) && has_text
        });
        let mut parts = Vec::new();
        items
            .into_iter()
            .try_for_each(|item| self.add_parts(item, has_answer, &mut parts))?;
        Ok(ChatResponse {
            usage: read_usage(&response["usage"]),
            id: response.owned("id"),
            model: response.owned("model"),
            ..calls::reply(parts, reason)?
        })
    }
}

/// Whether `item` is what the model says on the way to its answer.
fn is_commentary(item: &Value) -> bool {
    item["phase"] == "commentary"
}

fn read_usage(usage: &Value) -> Usage {
    let mut read = Usage::new(
        count(&usage["input_tokens"]),
        count(&usage["output_tokens"]),
    );
    read.cache_read_tokens = count(&usage["input_tokens_details"]["cached_tokens"]);
    read.cache_write_tokens = count(&usage["input_tokens_details"]["cache_write_tokens"]);
    read.reasoning_tokens = count(&usage["output_tokens_details"]["reasoning_tokens"]);
    read
}
