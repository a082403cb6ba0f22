//! The messages that one member writes, opened and closed as the protocol asks.

use foundry_runtime::FinishReason;

use super::event::{Author, Event, Metadata, Remark};

#[derive(Default)]
pub(super) struct Reply {
    /// The id of the member's latest reply.
    id: Option<String>,
    is_writing: bool,
    reasoning: Option<String>,
    /// The model has ended its turn with it, and not with a call or a transfer.
    pub(super) is_last: bool,
}

pub(super) fn new_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

impl Reply {
    pub(super) fn id(&mut self) -> String {
        self.id.get_or_insert_with(new_id).clone()
    }

    pub(super) fn write(&mut self, author: Author, delta: String, events: &mut Vec<Event>) {
        self.end_reasoning(events);
        if !std::mem::replace(&mut self.is_writing, true) {
            events.push(Event::TextMessageStart {
                message_id: self.id(),
                role: "assistant",
                name: author.agent,
                metadata: author.round.metadata(),
            });
        }
        let message_id = self.id();
        events.push(Event::TextMessageContent { message_id, delta });
    }

    pub(super) fn reason(&mut self, author: Author, delta: String, events: &mut Vec<Event>) {
        let id = self.reasoning.get_or_insert_with(|| {
            let id = new_id();
            events.push(Event::ReasoningStart {
                message_id: id.clone(),
            });
            events.push(Event::ReasoningMessageStart {
                message_id: id.clone(),
                role: "reasoning",
                metadata: Metadata { foundry: author },
            });
            id
        });
        let message_id = id.clone();
        events.push(Event::ReasoningMessageContent { message_id, delta });
    }

    fn end_reasoning(&mut self, events: &mut Vec<Event>) {
        if let Some(message_id) = self.reasoning.take() {
            events.push(Event::ReasoningMessageEnd {
                message_id: message_id.clone(),
            });
            events.push(Event::ReasoningEnd { message_id });
        }
    }

    /// `reason` is the model's. There is none if it had not finished.
    pub(super) fn end(
        &mut self,
        author: Author,
        reason: Option<&FinishReason>,
        events: &mut Vec<Event>,
    ) {
        self.end_reasoning(events);
        self.is_last = !matches!(reason, None | Some(FinishReason::ToolCalls));
        if !std::mem::take(&mut self.is_writing) {
            return;
        }
        let message_id = self.id();
        events.push(Event::TextMessageEnd { message_id });
        let remark = match reason {
            None => Remark::Unfinished,
            Some(FinishReason::Length) => Remark::CutShort,
            Some(FinishReason::ContentFilter) => Remark::Filtered,
            Some(_) => return,
        };
        events.push(Event::remark(self.id(), author, remark));
    }
}
