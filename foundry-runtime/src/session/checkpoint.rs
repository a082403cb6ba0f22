//! Going back to an earlier point of a session.

use std::sync::Arc;
use std::time::SystemTime;

use super::Session;
use super::codec::Codec;
use super::cursor::Cursor;
use super::journal::Backing;
use super::record::{Change, Record, now, system_time};
use super::state::State;
use crate::error::Error;
use crate::random;
use crate::store::{SessionKey, StoreError, StoredRecord};

/// A point in a session that it can be [forked](Session::fork) from. Every record is one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checkpoint {
    /// The record's place in the log.
    pub position: u64,
    /// When it was written.
    pub at: SystemTime,
    /// What had just happened.
    pub kind: CheckpointKind,
    /// The agent, step or reducer that it happened to.
    pub name: Option<String>,
}

/// What happened just before a [`Checkpoint`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CheckpointKind {
    /// A run took its input.
    RunStarted,
    /// A run was resumed.
    RunResumed,
    /// A run failed or was cancelled.
    RunInterrupted,
    /// A run gave its answer.
    RunFinished,
    /// A model replied.
    ModelReplied,
    /// A tool call got its result.
    ToolFinished,
    /// Approval was asked for, or a question was asked.
    ApprovalRequested,
    /// The host answered.
    ApprovalAnswered,
    /// Messages were injected, or sent between iterations.
    MessagesAdded,
    /// The host changed an agent's state.
    StateSet,
    /// An agent's turn, a step or a reducer ended.
    StageFinished,
    /// The session was pruned or forked.
    Snapshot,
    /// The list that a node runs for was made.
    ItemsListed,
}

fn kind_of(record: &Record) -> CheckpointKind {
    match record {
        Record::Started { .. } => CheckpointKind::RunStarted,
        Record::Resumed { .. } => CheckpointKind::RunResumed,
        Record::Interrupted { .. } => CheckpointKind::RunInterrupted,
        Record::Finished { .. } => CheckpointKind::RunFinished,
        Record::Answered { .. } => CheckpointKind::ApprovalAnswered,
        Record::Injected { .. } => CheckpointKind::MessagesAdded,
        Record::StateSet { .. } => CheckpointKind::StateSet,
        Record::Snapshot(_) => CheckpointKind::Snapshot,
        Record::Task(task) => match &task.change {
            Change::Paused { approvals } if approvals.is_empty() => CheckpointKind::StageFinished,
            Change::Replied { .. } => CheckpointKind::ModelReplied,
            Change::ToolFinished { .. } => CheckpointKind::ToolFinished,
            Change::Paused { .. } => CheckpointKind::ApprovalRequested,
            Change::Completed { .. } | Change::Failed { .. } => CheckpointKind::StageFinished,
            Change::Listed { .. } => CheckpointKind::ItemsListed,
            Change::Drained {}
            | Change::Repair { .. }
            | Change::Continued { .. }
            | Change::Restarted { .. } => CheckpointKind::MessagesAdded,
        },
    }
}

impl Session {
    async fn records(&self) -> Result<Vec<StoredRecord>, StoreError> {
        match &self.journal().backing {
            Some(Backing { store, key }) => store.read(key, 0).await,
            None => Ok(Vec::new()),
        }
    }

    /// The checkpoints since the last prune, oldest first. A session without a store has none.
    ///
    /// # Errors
    /// If the session cannot be read.
    pub async fn checkpoints(&self) -> Result<Vec<Checkpoint>, Error> {
        let (mut cursor, mut shape, mut checkpoints) = (Cursor::default(), None, Vec::new());
        for stored in self.records().await? {
            let (at, record) = cursor.read(&stored)?;
            let mut name = None;
            match &record {
                Record::Started {
                    shape: Some(new), ..
                } => shape = Some(Arc::clone(new)),
                Record::Snapshot(state) => shape = state.run.as_ref().map(|run| run.shape.clone()),
                Record::Task(task) => {
                    let node = shape.as_ref().and_then(|shape| shape.nodes.get(task.node));
                    name = node.map(|node| node.name.clone());
                }
                _ => {}
            }
            let at = system_time(at);
            checkpoints.push(Checkpoint {
                position: stored.position,
                at,
                kind: kind_of(&record),
                name,
            });
        }
        Ok(checkpoints)
    }

    /// Makes a new session `id`, of the same owner, that is this one as of a checkpoint.
    ///
    /// Its tool calls get idempotency keys of their own, so approvals do not carry over: they are
    /// asked for again. Child sessions are not copied, so an unfinished nested run starts again.
    /// Records after the checkpoint are ignored, so this also rescues what precedes a damaged one.
    ///
    /// # Errors
    /// If there is no such checkpoint, or `id` is taken or invalid.
    pub async fn fork(&self, position: u64, id: impl Into<String>) -> Result<Self, Error> {
        let records = self.records().await?;
        let last = records
            .iter()
            .position(|record| record.position == position);
        let (Some(last), Some(Backing { store, key })) = (last, &self.journal().backing) else {
            return Err(StoreError::NoCheckpoint { position }.into());
        };
        let key = SessionKey::new(key.owner(), id)?;
        let mut state = State::default();
        Cursor::default().fold(&mut state, &records[..=last])?;
        if let Some(run) = &mut state.run {
            (run.nonce, run.claim) = (random::id(), random::id());
            run.tasks.iter_mut().for_each(|(&id, task)| task.fork(id));
        }
        let encoded = Codec::default().encode(0, now(), &Record::Snapshot(Box::new(state)))?;
        match store.append(&key, 0, &encoded.data).await {
            Ok(()) => Ok(Self::stored(
                Backing {
                    store: Arc::clone(store),
                    key,
                },
                self.0.always_redacted.clone(),
            )),
            Err(StoreError::Conflict) => Err(StoreError::Exists {
                id: key.id().into(),
            }
            .into()),
            Err(error) => Err(error.into()),
        }
    }

    /// Replaces the log by one snapshot. The history, state and an unfinished run are kept, and
    /// the earlier checkpoints are not.
    ///
    /// # Errors
    /// If the session cannot be read or written.
    pub async fn prune(&self) -> Result<(), Error> {
        self.journal().refresh().await?;
        let prepare = |state: &State, record: &mut Record| {
            *record = Record::Snapshot(Box::new(state.clone()));
            Ok(!state.is_empty())
        };
        self.journal()
            .append(Record::Snapshot(Box::default()), prepare)
            .await
    }
}
