//! The patterns that a handle applies to what it is given.

use super::Session;
use crate::message::Redaction;

impl Session {
    /// Those of its [`Sessions`](super::Sessions), and of the latest run through this handle.
    pub(crate) fn redaction(&self) -> Option<Redaction> {
        self.0.redaction.lock().clone()
    }

    /// Takes the patterns of a run in place of the last one's, and returns all that now apply.
    pub(crate) fn redact_run(&self, of_run: Option<Redaction>) -> Option<Redaction> {
        let all = Redaction::union(self.0.always_redacted.iter().chain(&of_run));
        self.0.redaction.lock().clone_from(&all);
        all
    }
}
