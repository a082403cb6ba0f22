//! What the server keeps in a session beside the conversation.

use std::collections::BTreeSet;

use foundry_runtime::{ApprovalAnswer, Error, Session};
use serde::{Deserialize, Serialize};

/// Stands where an agent's name would. No agent has it, so no tool can reach the notes.
const KEEPER: &str = "<foundry-serve>";
const KEY: &str = "notes";
const OLD_ANSWERS_KEPT: usize = 64;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notes {
    /// The latest interrupts that were answered, and whether with a yes. They tell a repeated
    /// resume from a wrong one.
    answers: Vec<(String, bool)>,
    /// Every handoff that the conversation has taken. A history does not show them.
    pub(super) transfers: BTreeSet<(String, String)>,
}

impl Notes {
    pub(super) async fn read(session: &Session) -> Result<Self, Error> {
        Ok(session.state(KEEPER, KEY).await?.unwrap_or_default())
    }

    pub(super) fn was_approved(&self, id: &str) -> Option<bool> {
        let answer = self.answers.iter().rfind(|(known, _)| known == id);
        answer.map(|&(_, approved)| approved)
    }

    pub(super) async fn add_answers(
        &mut self,
        session: &Session,
        answers: &[ApprovalAnswer],
    ) -> Result<(), Error> {
        if answers.is_empty() {
            return Ok(());
        }
        let forgotten = self.answers.len().saturating_sub(OLD_ANSWERS_KEPT);
        self.answers.drain(..forgotten);
        let noted = |answer: &ApprovalAnswer| (answer.id().to_owned(), answer.is_approved());
        self.answers.extend(answers.iter().map(noted));
        session.set_state(KEEPER, KEY, &self).await
    }

    pub(super) async fn add_transfers(
        &mut self,
        session: &Session,
        transfers: Vec<(String, String)>,
    ) -> Result<(), Error> {
        let known = self.transfers.len();
        self.transfers.extend(transfers);
        if self.transfers.len() == known {
            return Ok(());
        }
        session.set_state(KEEPER, KEY, &self).await
    }
}
