//! Puts a reply together from its chunks.

use serde_json::{Map, Value, json};

use super::chunk::{Chunk, Content, items, non_empty, text};
use super::fragments::{Draft, Drafts};
use crate::chat::{ChatError, ChatErrorKind, ChatResponse, Delta, FinishReason, Usage};
use crate::message::{Citation, Part};
use crate::providers::codec::Reader;
use crate::providers::json::Lenient;
use crate::providers::transport::Decoder;
use crate::providers::{calls, codec, failure};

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

    fn chunk(&mut self, chunk: Chunk, is_whole: bool) -> Result<(), ChatError> {
        self.id = self.id.take().or(non_empty(chunk.id));
        self.model = self.model.take().or(non_empty(chunk.model));
        self.usage = chunk
            .usage
            .and_then(|counts| counts.usage())
            .unwrap_or(self.usage);
        // Perplexity repeats all its sources in every chunk.
        if items(&chunk.citations).next().is_some() {
            let urls = items(&chunk.citations).filter_map(Value::as_str);
            self.citations = urls.map(|url| Citation::new(url, None)).collect();
        }
        // Only one choice is asked for, but Copilot spreads text and calls over several.
        for choice in chunk.choices.into_iter().flatten() {
            if choice.error.is_object() {
                return Err(failure::reported(&choice.error));
            }
            let content = if is_whole {
                choice.message
            } else {
                choice.delta
            };
            self.saw_choice |= content.is_some() || !is_whole;
            self.content(content.unwrap_or_default(), is_whole)?;
            // A second `stop` must not hide a first `length`.
            if self.finish_reason.as_deref().and_then(reason_for).is_none() {
                self.finish_reason = non_empty(choice.finish_reason).or(self.finish_reason.take());
            }
        }
        Ok(())
    }

    fn content(&mut self, mut message: Content, is_whole: bool) -> Result<(), ChatError> {
        self.reasoning(&mut message);
        self.add_text(text(&message.content));
        for part in items(&message.content) {
            for thought in part.list("thinking") {
                self.reader.send(Delta::Reasoning(thought.text("text")));
            }
            self.add_text(part.text("text"));
        }
        self.refusal.push_str(text(&message.refusal));
        let sources = items(&message.annotations).map(|note| &note["url_citation"]);
        self.citations.extend(sources.filter_map(codec::citation));
        let mut fragments = message.tool_calls.into_iter().flatten();
        fragments.try_for_each(|fragment| self.drafts.add(fragment, is_whole))
    }

    fn add_text(&mut self, text: &str) {
        self.reader.send(Delta::Text(text));
        self.text.push_str(text);
    }

    fn reasoning(&mut self, message: &mut Content) {
        let visible = [
            ("reasoning_content", &message.reasoning_content),
            ("reasoning", &message.reasoning),
            ("reasoning_text", &message.reasoning_text),
        ];
        // A server may send the same text in several of them.
        let shown = visible
            .iter()
            .map(|(_, value)| text(value))
            .find(|text| !text.is_empty());
        self.reader
            .send(Delta::Reasoning(shown.unwrap_or_default()));
        for (field, value) in visible
            .into_iter()
            .chain([("reasoning_opaque", &message.reasoning_opaque)])
        {
            if let Some(more) = value.as_str() {
                self.kept.append(field, more);
            }
        }
        if let Some(extra) = message.extra_content.as_object() {
            codec::merge(&mut self.kept["extra_content"], extra);
        }
        for detail in message.reasoning_details.take().into_iter().flatten() {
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
            self.chunk(Chunk::parse(data)?, false)?;
        }
        Ok(self.saw_end)
    }

    fn whole(&mut self, body: &str) -> Result<(), ChatError> {
        self.saw_end = true;
        self.chunk(Chunk::parse(body)?, true)?;
        if self.saw_choice {
            Ok(())
        } else {
            Err(failure::malformed("no message", body))
        }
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
