use crate::client::Delta;
use crate::message::{HeldText, Redaction};
use crate::sync::Mutex;

/// What one attempt at a reply has written and the stream has not been given. It is dropped with an
/// attempt that fails, since it may end in half of a secret.
pub(super) struct HeldReply<'a> {
    redaction: &'a Redaction,
    reasoning: Mutex<HeldText>,
    text: Mutex<HeldText>,
}

impl<'a> HeldReply<'a> {
    pub(super) fn new(redaction: &'a Redaction) -> Self {
        Self {
            redaction,
            reasoning: Mutex::default(),
            text: Mutex::default(),
        }
    }

    pub(super) fn push(&self, delta: Delta<'_>, forward: impl Fn(Delta<'_>)) {
        match delta {
            Delta::Reasoning(piece) => {
                forward(Delta::Reasoning(
                    &self.reasoning.lock().push(piece, self.redaction),
                ));
            }
            Delta::Text(piece) => {
                let clean = self.text.lock().push(piece, self.redaction);
                if !clean.is_empty() {
                    self.after_reasoning(&clean, forward);
                }
            }
        }
    }

    pub(super) fn finish(&self, forward: impl Fn(Delta<'_>)) {
        self.after_reasoning(&self.text.lock().finish(self.redaction), forward);
    }

    fn after_reasoning(&self, text: &str, forward: impl Fn(Delta<'_>)) {
        forward(Delta::Reasoning(
            &self.reasoning.lock().finish(self.redaction),
        ));
        forward(Delta::Text(text));
    }
}
