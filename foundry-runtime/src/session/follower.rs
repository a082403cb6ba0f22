//! Reading a long conversation again and again, at the cost of what is new in it.

use serde::de::DeserializeOwned;

use super::{RunResult, Session, decode_state};
use crate::error::Error;
use crate::message::Message;

/// Keeps a host's own copy of a history up to date. [`Session::follow`] makes one.
#[derive(Debug)]
pub struct Follower {
    session: Session,
    /// The journal's epoch at the last read. Within one, only the latest run's messages change.
    epoch: u64,
    /// How many messages came before the latest run then.
    settled: usize,
}

/// A session at one moment, without the messages that its [`Follower`] has already given.
#[derive(Debug)]
#[non_exhaustive]
pub struct SessionUpdate {
    /// How many messages of the history that the last read gave still stand. They hold no tool call
    /// without its result. It is 0 once another handle has pruned or deleted the session.
    pub kept: usize,
    /// How many messages of the history come before the latest run's input.
    pub settled: usize,
    /// The rest of the [history](Session::history).
    pub messages: Vec<Message>,
    /// The [latest run](Session::result).
    pub result: Option<RunResult>,
    /// The size of the stored records that the handle has taken in: a guide to the memory it holds.
    pub log_bytes: usize,
}

impl Session {
    /// A follower that has read nothing yet.
    pub fn follow(&self) -> Follower {
        Follower {
            session: self.clone(),
            epoch: 0,
            settled: 0,
        }
    }
}

impl Follower {
    /// The session that it follows.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// As [`Session::state`], as of the handle's last read or write: the store is not asked.
    ///
    /// # Errors
    /// If the value is not a `T`.
    pub fn state<T: DeserializeOwned>(&self, agent: &str, key: &str) -> Result<Option<T>, Error> {
        let state = self.session.known();
        let value = state.values.get(agent).and_then(|values| values.get(key));
        value.map(|value| decode_state(key, value)).transpose()
    }

    /// What any handle has changed since the last read.
    ///
    /// # Errors
    /// If the session cannot be read.
    pub async fn read(&mut self) -> Result<SessionUpdate, Error> {
        let session = &self.session;
        session.journal().refresh().await?;
        let (epoch, log_bytes, state) = session.journal().state_with_place();
        let kept = if epoch == self.epoch { self.settled } else { 0 };
        let run = state.run.as_ref();
        (self.epoch, self.settled) = (epoch, run.map_or(0, |run| run.input.start));
        Ok(SessionUpdate {
            kept,
            settled: self.settled,
            messages: state.history_from(kept),
            result: run.map(|run| RunResult::new(session, run, &run.machine())),
            log_bytes,
        })
    }
}
