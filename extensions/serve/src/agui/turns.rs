//! A thread's [`Turn`]s, kept in its session as numbered changes that are each written once.

use foundry_runtime::{Error, Follower, Session};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::denial::Reasons;
use super::ending::Ending;
use super::notes::KEEPER;
use super::turn::{Entry, TimedStage, Turn};
use crate::disclosure::Disclosure;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Change {
    /// The turn's place among those that are kept. A change of no turn has only `reasons`.
    pub(super) turn: Option<usize>,
    pub(super) at: usize,
    /// The `ToolDetail` that the entries were written under.
    pub(super) detail: u8,
    pub(super) entries: Vec<(usize, Entry)>,
    pub(super) stages: Vec<(usize, TimedStage)>,
    pub(super) worked_ms: f64,
    pub(super) is_answered: bool,
    pub(super) dropped: bool,
    pub(super) end: Option<Ending>,
    pub(super) reasons: Vec<u64>,
}

impl Change {
    pub(super) async fn write(&self, session: &Session, number: usize) -> Result<(), Error> {
        session.set_state(KEEPER, &key(number), self).await
    }
}

fn key(number: usize) -> String {
    format!("turns-{number}")
}

/// Only the turns that have anything to add to the history.
#[derive(Debug, Default)]
pub(super) struct Turns {
    stored: Vec<Turn>,
    /// How many changes have been read.
    pub(super) changes: usize,
    pub(super) reasons: Reasons,
    /// The latest run's place in `stored`, which is past the end if nothing of it is stored.
    pub(super) place: usize,
    /// The latest run's, with what only the run itself says.
    pub(super) latest: Turn,
}

impl Turns {
    /// Takes in the changes that are new. The latest run's input is `at` this place in the history.
    pub(super) fn read(
        &mut self,
        follower: &Follower,
        at: usize,
        disclosure: &Disclosure,
    ) -> Result<(), Error> {
        while let Some(change) = follower.state(KEEPER, &key(self.changes))? {
            self.apply(change, disclosure);
            self.changes += 1;
        }
        let latest = (self.stored.last()).filter(|turn| turn.at == at && turn.end.is_none());
        self.place = self.stored.len() - usize::from(latest.is_some());
        self.latest = latest.cloned().unwrap_or_default();
        self.latest.at = at;
        Ok(())
    }

    fn apply(&mut self, change: Change, disclosure: &Disclosure) {
        self.reasons.add(&change.reasons);
        let Some(place) = change.turn else { return };
        if place >= self.stored.len() {
            if let Some(before) = self.stored.last_mut() {
                before.stages.clear();
            }
            self.stored.push(Turn::default());
        }
        let place = place.min(self.stored.len() - 1);
        let turn = &mut self.stored[place];
        for (number, mut entry) in change.entries {
            if change.detail > disclosure.tools as u8 {
                entry.restrict(disclosure);
            }
            turn.entries.insert(number, entry);
        }
        turn.stages.extend(change.stages);
        turn.worked_ms = turn.worked_ms.max(change.worked_ms);
        (turn.at, turn.dropped, turn.end) = (change.at, change.dropped, change.end);
        if change.is_answered {
            turn.fold_replies();
        }
    }

    pub(super) fn is_latest_stored(&self) -> bool {
        self.place < self.stored.len()
    }

    /// For a client that has `known` messages of the history: how many of its turns still stand,
    /// and the rest as JSON.
    pub(super) fn since(&self, known: usize) -> (usize, String) {
        let earlier = &self.stored[..self.place];
        let keep = earlier.partition_point(|turn| turn.at < known);
        let keep = keep.saturating_sub(1);
        let has_latest = self.is_latest_stored() || !self.latest.entries.is_empty();
        let rest = earlier[keep..]
            .iter()
            .chain(has_latest.then_some(&self.latest));
        (keep, json!(rest.collect::<Vec<_>>()).to_string())
    }
}
