//! What the server keeps in a session beside the conversation.

use std::collections::{BTreeMap, BTreeSet};

use foundry_runtime::{ApprovalAnswer, Error, Session};
use serde::{Deserialize, Serialize};

/// Stands where an agent's name would. No agent has it, so no tool can reach the notes.
pub(crate) const KEEPER: &str = "<foundry-serve>";
const KEY: &str = "notes";
const OLD_ANSWERS_KEPT: usize = 64;

/// An answer that is about to be given.
#[derive(Debug)]
pub(super) struct Answered {
    pub(super) answer: ApprovalAnswer,
    /// The digest of its payload, if that held a value or a correction.
    pub(super) payload: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notes {
    /// The latest interrupts that were answered, and whether with a yes. They tell a repeated
    /// resume from a wrong one.
    answers: Vec<(String, bool)>,
    /// The digests of those that held more than a yes or a no.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    payloads: BTreeMap<String, u64>,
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

    pub(super) fn payload_of(&self, id: &str) -> Option<u64> {
        self.payloads.get(id).copied()
    }

    pub(super) async fn add_answers(
        &mut self,
        session: &Session,
        answers: &[Answered],
    ) -> Result<(), Error> {
        if answers.is_empty() {
            return Ok(());
        }
        let forgotten = self.answers.len().saturating_sub(OLD_ANSWERS_KEPT);
        for (id, _) in self.answers.drain(..forgotten) {
            self.payloads.remove(&id);
        }
        for Answered { answer, payload } in answers {
            let id = answer.id().to_owned();
            self.payloads.remove(&id);
            self.payloads
                .extend(payload.map(|digest| (id.clone(), digest)));
            self.answers.push((id, answer.is_approved()));
        }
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
