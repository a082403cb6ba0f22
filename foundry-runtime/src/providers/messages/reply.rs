//! Reads a reply, by putting together the blocks that a whole one would have held.

use serde_json::{Value, json};

use crate::chat::{ChatError, ChatErrorKind, ChatResponse, FinishReason, Usage};
use crate::client::Delta;
use crate::message::{Part, ToolCall};
use crate::providers::codec::{self, Reader};
use crate::providers::json::{Lenient, count};
use crate::providers::tally::{self, Tally};
use crate::providers::transport::Decoder;
use crate::providers::{calls, failure};

const COUNTS: [&str; 4] = [
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
];

struct Block {
    index: Option<u64>,
    fields: Value,
    /// The streamed text of a tool's input.
    input: Option<String>,
}

pub(super) struct Reply<'a> {
    reader: &'a Reader<'a>,
    /// The message without its content, as later events amend it.
    message: Value,
    blocks: Vec<Block>,
    tally: Tally,
    saw_end: bool,
}

impl<'a> Reply<'a> {
    pub(super) fn new(reader: &'a Reader<'a>) -> Self {
        Self {
            reader,
            message: json!({}),
            blocks: Vec::new(),
            tally: Tally::default(),
            saw_end: false,
        }
    }

    fn start(&mut self, mut message: Value) -> Result<(), ChatError> {
        let content = message.take_list("content");
        self.amend(&mut message);
        content
            .into_iter()
            .try_for_each(|block| self.start_block(None, block))
    }

    /// Later values replace earlier ones, so counts are never added. A `null` replaces nothing.
    fn amend(&mut self, fields: &mut Value) {
        for key in ["id", "model", "stop_reason"] {
            if fields[key].is_string() {
                self.message[key] = fields.take_field(key);
            }
        }
        if let Some(explanation) = fields["stop_details"].owned("explanation") {
            self.message["explanation"] = explanation.into();
        }
        let usage = &fields["usage"];
        let thinking = ("thinking_tokens", &usage["output_tokens_details"]);
        for (key, counts) in COUNTS.map(|key| (key, usage)).into_iter().chain([thinking]) {
            if let Some(count) = counts[key].as_u64() {
                self.message["usage"][key] = count.into();
            }
        }
    }

    fn start_block(&mut self, index: Option<u64>, fields: Value) -> Result<(), ChatError> {
        if self.blocks.len() == tally::MAX_PARTS {
            return Err(tally::too_many_parts());
        }
        if fields.text("type").is_empty() {
            return Err(failure::malformed(
                "a block has no type",
                &fields.to_string(),
            ));
        }
        self.tally.add(&fields)?;
        self.show(&fields);
        self.blocks.push(Block {
            index,
            fields,
            input: None,
        });
        Ok(())
    }

    fn show(&self, piece: &Value) {
        match piece.text("type") {
            "text" | "text_delta" => self.reader.send(Delta::Text(piece.text("text"))),
            _ => self.reader.send(Delta::Reasoning(piece.text("thinking"))),
        }
    }

    fn continue_block(&mut self, index: Option<u64>, mut delta: Value) -> Result<(), ChatError> {
        let Some(position) = self.blocks.iter().rposition(|block| block.index == index) else {
            return Err(failure::malformed(
                "a block was never started",
                &delta.to_string(),
            ));
        };
        self.show(&delta);
        let Block { fields, input, .. } = &mut self.blocks[position];
        match delta.text("type") {
            "text_delta" => fields.append("text", delta.text("text")),
            "thinking_delta" => fields.append("thinking", delta.text("thinking")),
            "signature_delta" => fields.append("signature", delta.text("signature")),
            "input_json_delta" => input
                .get_or_insert_default()
                .push_str(delta.text("partial_json")),
            "citations_delta" => {
                self.tally.add(&delta["citation"])?;
                let mut citations = fields.take_list("citations");
                citations.push(delta.take_field("citation"));
                fields["citations"] = citations.into();
            }
            _ => {}
        }
        Ok(())
    }

    /// `None` is an ordinary end.
    fn finish_reason(&self) -> Result<Option<FinishReason>, ChatError> {
        Ok(match self.message.text("stop_reason") {
            "" if !self.saw_end => return Err(failure::cut_short()),
            "" | "end_turn" | "stop_sequence" | "tool_use" => None,
            "max_tokens" | "model_context_window_exceeded" | "length" => Some(FinishReason::Length),
            "content_filter" | "sensitive" => Some(FinishReason::ContentFilter),
            "pause_turn" => Some(FinishReason::Paused),
            "refusal" => {
                let explanation = self.message.owned("explanation");
                let message = explanation.unwrap_or_else(|| "the model declined to answer".into());
                return Err(ChatError::new(ChatErrorKind::Refusal, message));
            }
            "schema_enforcement_failed" => {
                let message = "the server could not make the reply follow its schema";
                return Err(ChatError::new(ChatErrorKind::Server, message));
            }
            other => Some(FinishReason::Other(other.to_owned())),
        })
    }

    fn add_parts(
        &mut self,
        block: Block,
        may_be_cut: bool,
        parts: &mut Vec<Part>,
    ) -> Result<(), ChatError> {
        let Block {
            mut fields, input, ..
        } = block;
        match fields.text("type") {
            "text" => {
                parts.extend(fields.owned("text").map(Part::Text));
                let sources = fields.take_list("citations");
                let cited: Vec<_> = sources.iter().filter_map(codec::citation).collect();
                if !sources.is_empty() {
                    parts.push(self.reader.keep(Value::from_iter([("citations", sources)])));
                }
                parts.extend(cited.into_iter().map(Part::Citation));
            }
            "tool_use" => {
                let streamed = input.filter(|input| !input.is_empty());
                // An input that the server has parsed looks complete, however much of it is missing.
                let truncated = may_be_cut && streamed.is_none();
                let arguments =
                    streamed.unwrap_or_else(|| calls::arguments_text(fields.take_field("input")));
                let call = ToolCall::new(fields.text("id"), fields.text("name"), arguments);
                parts.push(Part::ToolCall(ToolCall { truncated, ..call }));
            }
            // Thinking that was cut short has no signature, and would be refused.
            "thinking" if may_be_cut && fields.text("signature").is_empty() => {}
            _ => {
                let input = input.unwrap_or_default();
                tally::check(&input)?;
                if let Ok(input) = serde_json::from_str(&input) {
                    self.tally.add(&input)?;
                    fields["input"] = input;
                }
                parts.push(self.reader.keep(fields));
            }
        }
        Ok(())
    }
}

impl Decoder<ChatResponse> for Reply<'_> {
    fn event(&mut self, data: &str) -> Result<bool, ChatError> {
        let mut event = failure::parse(data)?;
        let index = event["index"].as_u64();
        match event.text("type") {
            "message_start" => self.start(event.take_field("message"))?,
            "content_block_start" => self.start_block(index, event.take_field("content_block"))?,
            "content_block_delta" => self.continue_block(index, event.take_field("delta"))?,
            "message_delta" => {
                self.amend(&mut event.take_field("delta"));
                self.amend(&mut event);
            }
            "message_stop" => self.saw_end = true,
            _ => {}
        }
        Ok(self.saw_end)
    }

    fn whole(&mut self, body: &str) -> Result<(), ChatError> {
        let message = failure::parse(body)?;
        if !message["content"].is_array() {
            return Err(failure::malformed("no content", body));
        }
        self.saw_end = true;
        self.start(message)
    }

    fn finish(mut self: Box<Self>) -> Result<ChatResponse, ChatError> {
        let reason = self.finish_reason()?;
        let mut parts = Vec::new();
        let mut blocks = std::mem::take(&mut self.blocks).into_iter();
        while let Some(block) = blocks.next() {
            let may_be_cut = blocks.len() == 0 && reason == Some(FinishReason::Length);
            self.add_parts(block, may_be_cut, &mut parts)?;
        }
        Ok(ChatResponse {
            usage: read_usage(&self.message["usage"]),
            id: self.message.owned("id"),
            model: self.message.owned("model"),
            ..calls::reply(parts, reason)?
        })
    }
}

/// This protocol counts cached tokens beside the input, and not within it.
fn read_usage(usage: &Value) -> Usage {
    let cache_read_tokens = count(&usage["cache_read_input_tokens"]);
    let cache_write_tokens = count(&usage["cache_creation_input_tokens"]);
    let cached = cache_read_tokens.saturating_add(cache_write_tokens);
    Usage {
        input_tokens: count(&usage["input_tokens"]).saturating_add(cached),
        output_tokens: count(&usage["output_tokens"]),
        cache_read_tokens,
        cache_write_tokens,
        reasoning_tokens: count(&usage["thinking_tokens"]),
    }
}
