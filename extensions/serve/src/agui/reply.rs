//! The messages that one member writes, opened and closed as the protocol asks.

use super::event::{Author, Event, Metadata};

#[derive(Default)]
pub(super) struct Reply {
    /// The id of the member's latest reply.
    id: Option<String>,
    is_writing: bool,
    reasoning: Option<String>,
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

    pub(super) fn end(&mut self, events: &mut Vec<Event>) {
        self.end_reasoning(events);
        if std::mem::take(&mut self.is_writing) {
            let message_id = self.id();
            events.push(Event::TextMessageEnd { message_id });
        }
    }
}
