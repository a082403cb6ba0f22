use foundry_runtime::store::SessionKey;
use foundry_runtime::topology::TopologyKind;
use foundry_runtime::{Error, Follower, RunResult, Session};

use super::interrupt::{Interrupt, interrupts};
use super::notes::Notes;
use super::shown::Shown;
use super::summary::Summary;
use super::transcript::Transcript;
use super::turns::Turns;
use crate::server::Host;

/// A session as of its last [`refresh`](Self::refresh), in the protocol's terms.
#[derive(Debug)]
pub(crate) struct Thread {
    key: SessionKey,
    follower: Follower,
    /// None unless the last refresh succeeded.
    log_bytes: Option<usize>,
    pub(super) run: Option<RunResult>,
    pub(super) notes: Notes,
    pub(super) turns: Turns,
    pub(crate) transcript: Transcript,
    pub(crate) interrupts: Vec<Interrupt>,
}

/// Its members pass outputs along edges, and only the last reaches the history.
pub(super) fn is_pipeline(host: &Host) -> bool {
    let kind = host.runner.shape().kind;
    matches!(kind, TopologyKind::Sequence | TopologyKind::Graph)
}

impl Thread {
    /// The cached thread, or else an unread one on `session`.
    pub(crate) fn take(host: &Host, key: SessionKey, session: &Session) -> Self {
        host.threads.take(&key).unwrap_or_else(|| Self {
            key,
            follower: session.follow(),
            log_bytes: None,
            run: None,
            notes: Notes::default(),
            turns: Turns::default(),
            transcript: Transcript::default(),
            interrupts: Vec::new(),
        })
    }

    /// Caches the thread for the next request, if there is anything in it.
    pub(crate) fn put_back(mut self, host: &Host) {
        if let Some(log_bytes @ 1..) = self.log_bytes {
            (self.run, self.interrupts) = (None, Vec::new());
            let bytes = log_bytes.saturating_add(self.transcript.bytes());
            host.threads.put(self.key.clone(), self, bytes);
        }
    }

    pub(super) fn session(&self) -> &Session {
        self.follower.session()
    }

    pub(crate) async fn refresh(&mut self, host: &Host) -> Result<(), Error> {
        self.refresh_messages(host).await?;
        self.notes = Notes::read(self.session()).await?;
        Ok(())
    }

    /// All but the notes, which no one else writes while the session is reserved.
    pub(super) async fn refresh_messages(&mut self, host: &Host) -> Result<(), Error> {
        self.log_bytes = None;
        let update = self.follower.read().await?;
        let (transcript, turns) = (&mut self.transcript, &mut self.turns);
        let (run, disclosure) = (update.result.as_ref(), &host.disclosure);
        if update.kept == 0 {
            *turns = Turns::default();
        }
        turns.read(&self.follower, update.settled, disclosure)?;
        let shown = || Shown::new(disclosure, &turns.reasons);
        transcript.update(update.kept, &update.messages, shown());
        if let Some(run) = run.filter(|_| is_pipeline(host)) {
            transcript.add_waiting(run, shown());
            turns.latest.link(&transcript.open_calls, disclosure);
        }
        turns.latest.dropped = run.is_some() && transcript.len() <= update.settled;
        let asked = run.map(|run| interrupts(run, &transcript.open_calls));
        self.interrupts = asked.unwrap_or_default();
        (self.run, self.log_bytes) = (update.result, Some(update.log_bytes));
        Ok(())
    }

    pub(crate) fn summary(&self, host: &Host) -> Option<Summary<'_>> {
        Some(Summary::of(self.run.as_ref()?, self, host))
    }

    /// The turns that have anything to add to the history, as JSON.
    pub(crate) fn turns(&self) -> String {
        self.turns.since(0).1
    }
}
