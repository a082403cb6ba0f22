//! Reads a reply. A whole one is a single chunk with `message` in place of `delta`.

use serde_json::{Map, Value, json};

use super::fragments::{Draft, Drafts};
use crate::providers::codec::Reader;
use crate::providers::json::{Lenient, count};
use crate::providers::transport::Decoder;
use crate::providers::{calls, codec, failure};
use crate::{ChatError, ChatErrorKind, ChatResponse, Citation, Delta, FinishReason, Part, Usage};

/// Fields with the model's visible reasoning. A server may send the same text in several.
const REASONING: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

pub(super) struct Reply<'a> {
    reader: &'a Reader<'a>,
    text: String,
    refusal: String,
    drafts: Drafts,
    /// The fields of the message that go back with it.
    kept: Value,
    citations: Vec<Citation>,
    finish_reason: Option<String>,
    usage: Usage,
    id: Option<String>,
    model: Option<String>,
    saw_choice: bool,
    saw_end: bool,
}

impl<'a> Reply<'a> {
    pub(super) fn new(reader: &'a Reader<'a>) -> Self {
        Self {
            reader,
            text: String::new(),
            refusal: String::new(),
            drafts: Drafts::default(),
            kept: Value::Null,
            citations: Vec::new(),
            finish_reason: None,
            usage: Usage::default(),
            id: None,
            model: None,
            saw_choice: false,
            saw_end: false,
        }
    }

    fn chunk(&mut self, mut chunk: Value, is_whole: bool) -> Result<(), ChatError> {
        self.id = self.id.take().or_else(|| chunk.owned("id"));
        self.model = self.model.take().or_else(|| chunk.owned("model"));
        if let Some(usage) = chunk
            .get("usage")
            .filter(|usage| usage["prompt_tokens"].is_u64())
        {
            self.usage = read_usage(usage);
        }
        // Perplexity repeats all its sources in every chunk.
        if let sources @ [_, ..] = chunk.list("citations") {
            let urls = sources.iter().filter_map(Value::as_str);
            self.citations = urls.map(|url| Citation::new(url, None)).collect();
        }
        // Only one choice is asked for, but Copilot spreads text and calls over several.
        for mut choice in chunk.take_list("choices") {
            self.saw_choice = true;
            if choice["error"].is_object() {
                return Err(failure::reported(&choice["error"]));
            }
            self.content(
                choice.take_field(if is_whole { "message" } else { "delta" }),
                is_whole,
            )?;
            // A second `stop` must not hide a first `length`.
            if self
                .finish_reason
                .as_deref()
                .is_none_or(|reason| reason_for(reason).is_none())
            {
                self.finish_reason = choice.owned("finish_reason").or(self.finish_reason.take());
            }
        }
        Ok(())
    }

    fn content(&mut self, mut message: Value, is_whole: bool) -> Result<(), ChatError> {
        self.reasoning(&mut message);
        self.add_text(message.text("content"));
        for part in message.list("content") {
            for thought in part.list("thinking") {
                self.reader.send(Delta::Reasoning(thought.text("text")));
            }
            self.add_text(part.text("text"));
        }
        self.refusal.push_str(message.text("refusal"));
        let sources = message
            .list("annotations")
            .iter()
            .map(|note| &note["url_citation"]);
        self.citations.extend(sources.filter_map(codec::citation));
        let mut fragments = message.take_list("tool_calls").into_iter();
        fragments.try_for_each(|fragment| self.drafts.add(fragment, is_whole))
    }

    fn add_text(&mut self, text: &str) {
        self.reader.send(Delta::Text(text));
        self.text.push_str(text);
    }

    fn reasoning(&mut self, message: &mut Value) {
        let mut visible = REASONING.iter().map(|field| message.text(field));
        self.reader.send(Delta::Reasoning(
            visible.find(|text| !text.is_empty()).unwrap_or(""),
        ));
        for field in REASONING.iter().chain(&["reasoning_opaque"]) {
            if let Some(more) = message[field].as_str() {
                self.kept.append(field, more);
            }
        }
        if let Some(extra) = message["extra_content"].as_object() {
            codec::merge(&mut self.kept["extra_content"], extra);
        }
        for detail in message.take_list("reasoning_details") {
            match &mut self.kept["reasoning_details"] {
                Value::Array(details) => add_detail(details, detail),
                none => *none = json!([detail]),
            }
        }
    }
}

impl Decoder<ChatResponse> for Reply<'_> {
    fn event(&mut self, data: &str) -> Result<bool, ChatError> {
        self.saw_end = data == "[DONE]";
        if !self.saw_end {
            self.chunk(failure::parse(data)?, false)?;
        }
        Ok(self.saw_end)
    }

    fn whole(&mut self, body: &str) -> Result<(), ChatError> {
        let chunk = failure::parse(body)?;
        if !chunk["choices"][0]["message"].is_object() && !chunk["choices"][0]["error"].is_object()
        {
            return Err(failure::malformed("no message", body));
        }
        self.saw_end = true;
        self.chunk(chunk, true)
    }

    fn finish(self: Box<Self>) -> Result<ChatResponse, ChatError> {
        if !self.saw_choice || !(self.saw_end || self.finish_reason.is_some()) {
            return Err(failure::cut_short());
        }
        if !self.refusal.is_empty() {
            return Err(ChatError::new(ChatErrorKind::Refusal, self.refusal));
        }
        if let Some(reason @ ("error" | "insufficient_system_resource")) =
            self.finish_reason.as_deref()
        {
            return Err(ChatError::new(
                ChatErrorKind::Server,
                format!("the reply ended in `{reason}`"),
            ));
        }
        let reason = self.finish_reason.as_deref().and_then(reason_for);
        let mut parts = Vec::new();
        parts.extend((!self.text.is_empty()).then_some(Part::Text(self.text)));
        parts.extend(self.citations.into_iter().map(Part::Citation));
        let mut signatures = Map::new();
        let mut ids = Vec::new();
        for Draft {
            mut call,
            extra_content,
            ..
        } in self.drafts.0
        {
            if call.name.is_empty() && reason != Some(FinishReason::Length) {
                return Err(failure::malformed(
                    "a tool call has no name",
                    &call.arguments,
                ));
            } else if call.name.is_empty() {
                continue;
            }
            // The signature is filed under the id, which therefore has to be the call's alone.
            if call.id.is_empty() || ids.contains(&call.id) {
                call.id = calls::new_id();
            }
            ids.push(call.id.clone());
            if !extra_content.is_null() {
                signatures.insert(call.id.clone(), extra_content);
            }
            parts.push(Part::ToolCall(call));
        }
        if !self.kept.is_null() || !signatures.is_empty() {
            parts.insert(
                0,
                self.reader
                    .keep(json!({"message": self.kept, "calls": signatures})),
            );
        }
        Ok(ChatResponse {
            usage: self.usage,
            id: self.id,
            model: self.model,
            ..calls::reply(parts, reason)
        })
    }
}

/// `None` is an ordinary end.
fn reason_for(reason: &str) -> Option<FinishReason> {
    match reason {
        "stop" | "tool_calls" | "function_call" | "eos" | "end_turn" => None,
        "length" | "model_length" | "max_tokens" => Some(FinishReason::Length),
        "content_filter" => Some(FinishReason::ContentFilter),
        other => Some(FinishReason::Other(other.to_owned())),
    }
}

fn read_usage(usage: &Value) -> Usage {
    let input = &usage["prompt_tokens_details"];
    Usage {
        input_tokens: count(&usage["prompt_tokens"]),
        output_tokens: count(&usage["completion_tokens"]),
        cache_read_tokens: count(&input["cached_tokens"]),
        cache_write_tokens: count(&input["cache_write_tokens"]),
        reasoning_tokens: count(&usage["completion_tokens_details"]["reasoning_tokens"]),
    }
}

/// OpenRouter streams each block of reasoning in pieces, and its signature covers the whole block.
fn add_detail(details: &mut Vec<Value>, detail: Value) {
    let continues = |last: &&mut Value| {
        matches!(detail.text("type"), "reasoning.text" | "reasoning.summary")
            && last["type"] == detail["type"]
            && last["index"] == detail["index"]
            && last.text("signature").is_empty()
    };
    let (Some(last), Some(fields)) = (details.last_mut().filter(continues), detail.as_object())
    else {
        return details.push(detail);
    };
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("text" | "summary", Value::String(more)) => last.append(key, more),
            (_, Value::Null) => {}
            _ => last[key] = value.clone(),
        }
    }
}
