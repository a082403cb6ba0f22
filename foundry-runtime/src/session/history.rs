//! The conversation, as a host or a driver reads it from the state.

use std::borrow::Cow;

use super::state::State;
use crate::message::Message;

impl State {
    /// The conversation so far, including the turn in progress.
    pub(crate) fn history(&self) -> Vec<Message> {
        self.history_from(0)
    }

    /// The same without its first `start` messages, which precede the latest run.
    pub(super) fn history_from(&self, start: usize) -> Vec<Message> {
        let mut history = self.transcript.get(start..).unwrap_or_default().to_vec();
        match &self.run {
            Some(run) if run.failed_unanswered() => {
                history.truncate(run.input.start.saturating_sub(start))
            }
            Some(run) if run.shape.kind.is_conversation() => {
                let unfinished = run.tasks.values().filter(|task| task.output.is_none());
                history.extend(unfinished.flat_map(|task| task.messages.iter().cloned()));
            }
            _ => {}
        }
        history
    }

    /// The transcript, and after it the outputs that a sequence or graph has so far.
    pub(crate) fn transcript_with_outputs(&self) -> Cow<'_, [Message]> {
        let Some(run) = self
            .run
            .as_ref()
            .filter(|run| !run.shape.kind.is_conversation())
        else {
            return Cow::Borrowed(&self.transcript);
        };
        let outputs = run.outcomes.iter().filter_map(|outcome| {
            let task = run.tasks.get(&outcome.task)?;
            let output = Message::assistant(task.output.as_deref()?);
            Some(output.with_author(&run.shape.nodes[task.node].name))
        });
        self.transcript.iter().cloned().chain(outputs).collect()
    }

    /// Who spoke last, counting a turn that new input is about to abandon.
    pub(crate) fn latest_speaker(&self) -> Option<&str> {
        let unfinished = self
            .run
            .as_ref()
            .filter(|run| run.shape.kind.is_conversation());
        let speaking = unfinished.and_then(|run| {
            let task = run
                .tasks
                .values()
                .next_back()
                .filter(|task| !task.messages.is_empty())?;
            Some(run.shape.nodes[task.node].name.as_str())
        });
        speaking.or(self.last_speaker.as_deref())
    }

    /// The latest run's input.
    pub(crate) fn input(&self) -> &[Message] {
        let input = self.run.as_ref().map(|run| run.input.clone());
        self.transcript
            .get(input.unwrap_or_default())
            .unwrap_or_default()
    }
}
