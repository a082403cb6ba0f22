//! Where a message holds text.

use serde_json::Value;

use super::Redaction;
use crate::message::{File, Image, Message, Part};

/// The keys of providers' data under which a match would be chance, and a change would break it.
const OPAQUE: [&str; 8] = [
    "call_id",
    "encrypted_content",
    "encrypted_index",
    "id",
    "signature",
    "thought_signature",
    "tool_use_id",
    "type",
];

impl Redaction {
    pub(crate) fn messages(&self, messages: &mut [Message]) {
        messages
            .iter_mut()
            .for_each(|message| self.message(message));
    }

    pub(crate) fn message(&self, message: &mut Message) {
        self.join_split_matches(message);
        message.parts.retain_mut(|part| self.part(part));
    }

    /// A message's texts are read as one, so a match may lie across two of them.
    fn join_split_matches(&self, message: &mut Message) {
        let texts = message.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text),
            _ => None,
        });
        let whole = texts
            .clone()
            .nth(1)
            .and_then(|_| self.changed(&message.text()));
        let Some(whole) = whole else { return };
        let one_by_one: String = texts
            .map(|text| self.changed(text).unwrap_or_else(|| text.clone()))
            .collect();
        if whole != one_by_one {
            let mut whole = Some(whole);
            message.parts.retain_mut(|part| match part {
                Part::Text(text) => whole.take().map(|whole| *text = whole).is_some(),
                _ => true,
            });
        }
    }

    /// Returns whether the part stays.
    fn part(&self, part: &mut Part) -> bool {
        match part {
            Part::Text(text) | Part::Image(Image::Url(text)) => _ = self.text(text),
            Part::Image(Image::Base64 { .. }) => {}
            Part::File(file) => self.file(file),
            Part::ToolCall(call) => _ = self.text(&mut call.arguments),
            Part::ToolResult(result) => {
                self.text(&mut result.content);
                result.files.iter_mut().for_each(|file| self.file(file));
            }
            Part::Citation(citation) => {
                self.text(&mut citation.url);
                citation
                    .title
                    .iter_mut()
                    .for_each(|title| _ = self.text(title));
            }
            Part::Provider(own) => {
                // The signature no longer fits a changed block, and the server would refuse it.
                return !(self.provider_data(&mut own.data) && own.data.get("signature").is_some());
            }
        }
        true
    }

    pub(crate) fn file(&self, file: &mut File) {
        self.text(&mut file.name);
        if let Some(clean) = file.as_text().and_then(|text| self.changed(text)) {
            *file = File::new(file.name(), file.media_type(), clean);
        }
    }

    /// Returns whether it changed.
    fn provider_data(&self, data: &mut Value) -> bool {
        let any = |changed, inner| self.provider_data(inner) | changed;
        match data {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().fold(false, any),
            Value::Object(fields) => {
                let kind = fields.get("type").and_then(Value::as_str);
                let is_sealed = matches!(kind, Some("redacted_thinking" | "reasoning.encrypted"));
                let readable = fields
                    .iter_mut()
                    .filter(|(key, _)| !is_sealed && !OPAQUE.contains(&key.as_str()));
                readable.map(|(_, field)| field).fold(false, any)
            }
            _ => false,
        }
    }
}
