//! What a member is shown besides the conversation.

use serde::Deserialize as _;
use serde_json::Value;

use super::Assignment;
use crate::message::Message;
use crate::session::TaskOutput;
use crate::session::view::labelled;

impl Assignment<'_> {
    /// Whether it is shown the run's input, and the conversation before that.
    pub(super) fn sees_input(&self) -> bool {
        self.node.sees.as_ref().is_none_or(|sees| sees.input)
    }

    /// In a sequence or graph its inputs, and in a handoff why it has the turn.
    pub(super) fn briefing(&self) -> Vec<Message> {
        if self.assigner.shape.kind.is_conversation() {
            return self.handoff_note().into_iter().collect();
        }
        let (handed, nodes) = (&self.handed, &self.assigner.shape.nodes);
        let from = |(source, output): &(usize, TaskOutput)| {
            if *source != self.turn.task().node {
                return Some(labelled(&nodes[*source].name, &output.text));
            }
            let own = Message::assistant(&*output.text).with_author(self.turn.name());
            (!output.text.is_empty()).then_some(own)
        };
        let seen = |(name, output): &(String, Option<TaskOutput>)| {
            Some(labelled(name, &output.as_ref()?.text))
        };
        let mut messages: Vec<_> = match self.node.sees {
            Some(_) => handed.reads.iter().filter_map(seen).collect(),
            None => handed.outputs.iter().filter_map(from).collect(),
        };
        messages.extend(self.item_message());
        // No model takes a conversation that is empty, or that it has opened itself.
        if messages.is_empty() && !self.sees_input() {
            messages.push(Message::user("Begin."));
        }
        messages.extend(handed.feedback.iter().filter_map(from));
        messages
    }

    fn item_message(&self) -> Option<Message> {
        let (source, item) = self.handed.item.as_ref()?;
        if item.is_message
            && let Ok(message) = Message::deserialize(&*item.value)
        {
            return Some(message);
        }
        let text = TaskOutput::of(Value::clone(&item.value)).text;
        Some(labelled(&self.assigner.shape.nodes[*source].name, &text))
    }

    fn handoff_note(&self) -> Option<Message> {
        let state = self.turn.session().known();
        let before = state.task(self.turn.task().id.checked_sub(1)?)?;
        let reason = before.handoff.as_ref()?.reason.as_ref()?;
        let from = &self.assigner.shape.nodes[before.node].name;
        Some(labelled(from, &format!("Handing over to you: {reason}")))
    }
}
