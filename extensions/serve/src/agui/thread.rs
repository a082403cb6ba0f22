use foundry_runtime::topology::TopologyKind;
use foundry_runtime::{Error, Message, RunResult, Session};

use super::interrupt::{Interrupt, interrupts};
use super::notes::Notes;
use super::summary::Summary;
use super::transcript::{Transcript, is_from_user};
use crate::server::Host;

/// A session at one moment, in the protocol's terms.
#[derive(Debug)]
pub(crate) struct Thread {
    pub(super) history: Vec<Message>,
    pub(super) run: Option<RunResult>,
    pub(super) notes: Notes,
    pub(crate) transcript: Transcript,
    pub(crate) interrupts: Vec<Interrupt>,
}

/// Its members pass outputs along edges, and only the last reaches the history.
pub(super) fn is_pipeline(host: &Host) -> bool {
    let kind = host.runner.shape().kind;
    matches!(kind, TopologyKind::Sequence | TopologyKind::Graph)
}

impl Thread {
    pub(crate) async fn read(session: &Session, host: &Host) -> Result<Self, Error> {
        let (history, run) = (session.history().await?, session.result().await?);
        let mut transcript = Transcript::of(&history, &host.disclosure);
        if let Some(run) = run.as_ref().filter(|_| is_pipeline(host)) {
            transcript.add_waiting(history.len(), run, &host.disclosure);
        }
        let pending = run.as_ref().map_or(&[][..], RunResult::pending_approvals);
        Ok(Self {
            interrupts: interrupts(pending, &transcript.open_calls),
            notes: Notes::read(session).await?,
            history,
            run,
            transcript,
        })
    }

    /// The history up to the first message from the user at or after `position`, if it has one.
    pub(super) fn through_input(&self, position: usize) -> Option<&[Message]> {
        let offset = self.history.iter().skip(position).position(is_from_user)?;
        Some(&self.history[..=position + offset])
    }

    pub(crate) fn summary(&self, host: &Host) -> Option<Summary<'_>> {
        Some(Summary::of(self.run.as_ref()?, &self.notes, host))
    }
}
