//! Puts a reply together from its chunks.

use serde_json::{Map, Value};

use super::chunk::{Chunk, Content};
use super::fragments::{Draft, Drafts};
use super::rejected::{self, Generation};
use crate::chat::{ChatError, ChatErrorKind, ChatResponse, FinishReason, Usage};
use crate::client::Delta;
use crate::message::{Citation, Part};
use crate::providers::codec::Reader;
use crate::providers::json::Lenient;
use crate::providers::tally::Tally;
use crate::providers::transport::Decoder;
use crate::providers::{calls, codec, failure};

pub(super) struct Reply<'a> {
    reader: &'a Reader<'a>,
    text: String,
    refusal: String,
    drafts: Drafts,
    /// The fields of the message that go back with it.
    kept: Value,
    tally: Tally,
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
            tally: Tally::default(),
            citations: Vec::new(),
            finish_reason: None,
            usage: Usage::default(),
            id: None,
            model: None,
            saw_choice: false,
            saw_end: false,
        }
    }

    fn chunk(&mut self, chunk: Chunk<'_>, is_whole: bool) -> Result<(), ChatError> {
        self.id = self.id.take().or_else(|| chunk.id.non_empty());
        self.model = self.model.take().or_else(|| chunk.model.non_empty());
        self.usage = chunk
            .usage
            .and_then(|counts| counts.usage())
            .unwrap_or(self.usage);
        // Perplexity repeats all its sources in every chunk.
        if !chunk.citations.items().is_empty() {
            let urls = chunk.citations.items().iter().filter_map(Value::as_str);
            self.citations = urls.map(|url| Citation::new(url, None)).collect();
        }
        // Only one choice is asked for, but Copilot spreads text and calls over several.
        for choice in chunk.choices.into_iter().flatten() {
            if choice.error.nested().is_object() {
                return Err(failure::reported(choice.error.nested()));
            }
            let content = if is_whole {
                choice.message
            } else {
                choice.delta
            };
            // A filter may leave no message at all.
            let was_stopped = matches!(
                reason_for(choice.finish_reason.text()),
                Some(FinishReason::Length | FinishReason::ContentFilter)
            );
            self.saw_choice |= content.is_some() || !is_whole || was_stopped;
            if let Some(mut content) = content {
                self.content(&mut content, is_whole)?;
            }
            // A second `stop` must not hide a first `length`.
            if self.finish_reason.as_deref().and_then(reason_for).is_none() {
                self.finish_reason = choice
                    .finish_reason
                    .non_empty()
                    .or(self.finish_reason.take());
            }
        }
        Ok(())
    }

    fn content(&mut self, message: &mut Content<'_>, is_whole: bool) -> Result<(), ChatError> {
        self.reasoning(message)?;
        self.add_text(message.content.text());
        for part in message.content.items() {
            for thought in part.list("thinking") {
                self.reader.send(Delta::Reasoning(thought.text("text")));
            }
            self.add_text(part.text("text"));
        }
        self.refusal.push_str(message.refusal.text());
        for source in message
            .annotations
            .items()
            .iter()
            .filter_map(|note| note.get("url_citation"))
        {
            self.tally.add(source)?;
            self.citations.extend(codec::citation(source));
        }
        for fragment in message.tool_calls.take().into_iter().flatten() {
            if fragment.extra_content.nested().is_object() {
                self.tally.add(fragment.extra_content.nested())?;
            }
            self.drafts.add(fragment, is_whole)?;
        }
        Ok(())
    }

    /// Ends the reply with what the server refused to pass on.
    fn recover(&mut self, generation: Generation) -> Result<(), ChatError> {
        match generation {
            Generation::Call(call) => self.drafts.replace_unfinished(call),
            Generation::Text(text) if self.text.is_empty() && !text.is_empty() => {
                self.add_text(&text)
            }
            Generation::Text(_) if !self.text.is_empty() => {}
            Generation::Text(_) => return Err(bad_call("it wrote nothing")),
            Generation::Unreadable { complaint } => return Err(bad_call(&complaint)),
        }
        (self.saw_choice, self.saw_end) = (true, true);
        Ok(())
    }

    fn add_text(&mut self, text: &str) {
        self.reader.send(Delta::Text(text));
        self.text.push_str(text);
    }

    fn reasoning(&mut self, message: &mut Content<'_>) -> Result<(), ChatError> {
        let visible = [
            ("reasoning_content", &message.reasoning_content),
            ("reasoning", &message.reasoning),
            ("reasoning_text", &message.reasoning_text),
        ];
        // A server may send the same text in several of them.
        let shown = visible
            .iter()
            .map(|(_, value)| value.text())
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
        if let Some(extra) = message.extra_content.nested().as_object() {
            self.tally.add(message.extra_content.nested())?;
            codec::merge(&mut self.kept["extra_content"], extra);
        }
        for detail in message.reasoning_details.take().into_iter().flatten() {
            if let Value::Array(details) = &mut self.kept["reasoning_details"] {
                add_detail(details, detail, &mut self.tally)?;
            } else {
                self.tally.add(&detail)?;
                self.kept["reasoning_details"] = vec![detail].into();
            }
        }
        Ok(())
    }
}

impl Decoder<ChatResponse> for Reply<'_> {
    fn event(&mut self, data: &str) -> Result<bool, ChatError> {
        self.saw_end = data == "[DONE]";
        if !self.saw_end {
            match Chunk::parse(data) {
                Ok(chunk) => self.chunk(chunk, false)?,
                Err(error) => self.recover(rejected::generation(data).ok_or(error)?)?,
            }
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

    fn rejected(mut self: Box<Self>, body: &str) -> Option<Result<ChatResponse, ChatError>> {
        let recovered = self.recover(rejected::generation(body)?);
        Some(recovered.and_then(|()| self.finish()))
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
        let was_cut = matches!(
            reason,
            Some(FinishReason::Length | FinishReason::ContentFilter)
        );
        let mut parts = Vec::new();
        parts.extend((!self.text.is_empty()).then_some(Part::Text(self.text)));
        parts.extend(self.citations.into_iter().map(Part::Citation));
        let mut signatures = Map::new();
        let mut ids = Vec::new();
        for Draft {
            mut call,
            extra_content,
            ..
        } in self.drafts.finish(was_cut)
        {
            if call.name.is_empty() && !was_cut {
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
            let kept = [("message", self.kept), ("calls", signatures.into())];
            parts.insert(0, self.reader.keep(Value::from_iter(kept)));
        }
        Ok(ChatResponse {
            usage: self.usage,
            id: self.id,
            model: self.model,
            ..calls::reply(parts, reason)?
        })
    }
}

/// The next sample may well be right, so this is retried as a server's failure is.
fn bad_call(complaint: &str) -> ChatError {
    let problem = format!("the model wrote a tool call that cannot be read: {complaint}");
    ChatError::new(ChatErrorKind::Server, problem)
}

/// `None` is an ordinary end.
fn reason_for(reason: &str) -> Option<FinishReason> {
    // Nearly every chunk has one of these.
    if matches!(reason, "" | "stop" | "tool_calls") {
        return None;
    }
    // Gemini adds a detail after a colon.
    let word = reason.split(':').next().unwrap_or_default();
    match &*word.to_ascii_lowercase() {
        "" | "stop" | "tool_calls" | "function_call" | "eos" | "end_turn" => None,
        "length" | "model_length" | "max_tokens" | "model_context_window_exceeded" => {
            Some(FinishReason::Length)
        }
        "content_filter" | "content_filtered" | "safety" | "recitation" | "prohibited_content"
        | "sensitive" | "refusal" => Some(FinishReason::ContentFilter),
        _ => Some(FinishReason::Other(reason.to_owned())),
    }
}

/// OpenRouter streams each block of reasoning in pieces, and its signature covers the whole block.
fn add_detail(details: &mut Vec<Value>, detail: Value, tally: &mut Tally) -> Result<(), ChatError> {
    let continues = |last: &&mut Value| {
        matches!(detail.text("type"), "reasoning.text" | "reasoning.summary")
            && last["type"] == detail["type"]
            && last["index"] == detail["index"]
            && last.text("signature").is_empty()
    };
    let (Some(last), Some(fields)) = (details.last_mut().filter(continues), detail.as_object())
    else {
        return tally.add(&detail).map(|()| details.push(detail));
    };
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("text" | "summary", Value::String(more)) => last.append(key, more),
            _ if value.is_null() || last[key] == *value => {}
            _ => tally.add(value).map(|()| last[key] = value.clone())?,
        }
    }
    Ok(())
}
