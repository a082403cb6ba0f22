//! What a running task can see and change, and what it shares with the rest of its run.

mod budget;
mod event;
mod scope;
mod settings;
mod usage;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use event::{Event, EventKind, GraphPosition, NestedRun};
pub(crate) use scope::{Halt, Scope};
pub(crate) use settings::{Inherited, Nesting, Settings, take_files};

use self::budget::Budget;
use self::usage::Counted;

use crate::chat::Usage;
use crate::error::{Error, ErrorKind};
use crate::machine::Task;
use crate::message::{Message, Source};
use crate::session::record::{Change, Effects, HistoryEdit, TaskRecord, Timestamp, Values, now};
use crate::session::task_state::TaskState;
use crate::session::{Session, decode_state, encode_state, view};
use crate::sync::Mutex;
use tokio_util::sync::CancellationToken;

/// One agent's turn, or one step, as its middleware and tools see it.
///
/// What they change through it is stored with the turn's next record, so a crash keeps both or
/// neither.
#[derive(Clone)]
pub struct Turn(Arc<Inner>);

struct Inner {
    scope: Arc<Scope>,
    task: Task,
    /// The `Agent`, which is defined above this module and has the methods that reach it.
    agent: Option<Box<dyn Any + Send + Sync>>,
    position: Option<Box<GraphPosition>>,
    /// The index of the item that its node runs for.
    item: OnceLock<usize>,
    budget: OnceLock<Arc<Budget>>,
    exposed_by: OnceLock<Source>,
    /// Made when it is first asked for, which for a quick step is never.
    cancellation: OnceLock<CancellationToken>,
    started_at: Timestamp,
    writes: AtomicU64,
    changes: Mutex<Changes>,
}

#[derive(Default)]
struct Changes {
    unrecorded: Effects,
    /// Every value that the turn has set. The session lags while a record is being written.
    values: Values,
    usage: Usage,
    /// What the turn has counted of each child session. The session lags here too.
    nested: BTreeMap<String, Counted>,
}

impl Turn {
    pub(crate) fn new(
        scope: Arc<Scope>,
        task: Task,
        agent: Option<Box<dyn Any + Send + Sync>>,
        position: Option<GraphPosition>,
    ) -> Self {
        let so_far = scope
            .session
            .known()
            .task(task.id)
            .map(|t| (t.writes, t.usage, t.exposed_by.clone()));
        let (writes, usage, source) = so_far.unwrap_or_default();
        Self(Arc::new(Inner {
            cancellation: OnceLock::new(),
            scope,
            task,
            agent,
            position: position.map(Box::new),
            item: OnceLock::new(),
            budget: OnceLock::new(),
            exposed_by: source.map_or_else(OnceLock::new, OnceLock::from),
            started_at: now(),
            writes: AtomicU64::new(writes),
            changes: Mutex::new(Changes {
                usage,
                ..Changes::default()
            }),
        }))
    }

    pub(crate) fn detached(settings: Settings) -> Self {
        let scope = Scope::new(Session::new(), String::new(), settings, None, false);
        Self::new(Arc::new(scope), Task { id: 0, node: 0 }, None, None)
    }

    /// The published name of the agent or step.
    pub fn name(&self) -> &str {
        self.0.scope.name_of(self.0.task.node)
    }

    /// The session that the run is in.
    pub fn session(&self) -> &Session {
        &self.0.scope.session
    }

    /// The value of this type that the host gave the run.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.0.scope.settings.values.get()
    }

    /// Fires when the turn is cancelled or the run fails, and not when it pauses or finishes.
    pub fn cancellation(&self) -> &CancellationToken {
        let of_run = &self.0.scope.settings.cancellation;
        self.0.cancellation.get_or_init(|| of_run.child_token())
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        let token = self.0.cancellation.get();
        token
            .unwrap_or(&self.0.scope.settings.cancellation)
            .is_cancelled()
    }

    /// How many times middleware has sent the agent round again in this turn.
    pub fn iteration(&self) -> u32 {
        self.with_task(|task| task.iteration)
    }

    /// How many replies the model has given in this iteration.
    pub fn round(&self) -> u32 {
        self.with_task(|task| task.rounds)
    }

    /// The source of the untrusted text that has reached this turn, if any has.
    pub fn exposed_by(&self) -> Option<&str> {
        self.0.exposed_by.get().map(|source| &**source)
    }

    /// Says that untrusted text from `source` has reached this turn. From the model's next reply on,
    /// its calls wait for approval unless they are harmless. Nothing undoes it.
    pub fn expose(&self, source: impl Into<Arc<str>>) {
        self.0.exposed_by.get_or_init(|| source.into());
    }

    pub(crate) fn source(&self) -> Option<Source> {
        self.0.exposed_by.get().cloned()
    }

    pub(crate) fn expose_to(&self, source: Option<Source>) {
        source.into_iter().for_each(|source| self.expose(source));
    }

    /// The session that the host started, if this turn's run is nested in that one's.
    pub(crate) fn outermost_session(&self) -> Option<&Session> {
        let nesting = self.0.scope.settings.nesting.as_ref();
        let outer = &nesting.filter(|nesting| nesting.child.is_some())?.outer;
        Some(outer.outermost_session().unwrap_or(outer.session()))
    }

    /// What this agent keeps in the session under `key`, or the default.
    ///
    /// # Errors
    /// If the stored value is not a `T`.
    pub fn state<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, Error> {
        self.read_state(&self.0.changes.lock(), key)
    }

    /// Changes what this agent keeps under `key`, as one step among concurrent tools. `update` must
    /// not use the turn.
    ///
    /// # Errors
    /// If the stored value is not a `T`, or the new one cannot be written as JSON.
    pub fn update_state<T: Serialize + DeserializeOwned + Default, R>(
        &self,
        key: &str,
        update: impl FnOnce(&mut T) -> R,
    ) -> Result<R, Error> {
        let changes = &mut *self.0.changes.lock();
        let mut state: T = self.read_state(changes, key)?;
        let before = encode_state(key, &state)?;
        let returned = update(&mut state);
        let after = encode_state(key, &state)?;
        if after != before {
            changes.values.insert(key.to_owned(), Arc::clone(&after));
            changes.unrecorded.values.insert(key.to_owned(), after);
        }
        Ok(returned)
    }

    fn read_state<T: DeserializeOwned + Default>(
        &self,
        own: &Changes,
        key: &str,
    ) -> Result<T, Error> {
        let stored = || {
            self.session()
                .known()
                .values
                .get(self.name())?
                .get(key)
                .cloned()
        };
        let value = own.values.get(key).cloned().or_else(stored);
        value.map_or_else(|| Ok(T::default()), |value| decode_state(key, &value))
    }

    /// Queues a message for this turn's next model call, behind any tool results.
    ///
    /// # Errors
    /// If the message holds tool calls or results.
    pub fn inject(&self, message: impl Into<Message>) -> Result<(), Error> {
        let mut message = message.into().with_author(self.name());
        self.redact(std::slice::from_mut(&mut message));
        if !view::is_paired(std::slice::from_ref(&message)) {
            return Err(ErrorKind::UnpairedToolCall.into());
        }
        self.0.changes.lock().unrecorded.injected.push(message);
        Ok(())
    }

    /// Puts an [`EventKind::Custom`] on the run's stream, if it has one.
    pub fn report(&self, name: &str, data: Value) {
        self.emit(|| EventKind::Custom {
            name: name.to_owned(),
            data,
        });
    }

    pub(crate) fn actor<T: Any>(&self) -> Option<&T> {
        self.0.agent.as_ref()?.downcast_ref()
    }

    pub(crate) fn scope(&self) -> &Scope {
        &self.0.scope
    }

    pub(crate) fn task(&self) -> Task {
        self.0.task
    }

    /// Where in a graph it stands, if anyone listens.
    pub(crate) fn position(&self) -> Option<GraphPosition> {
        let active_branches = self.0.scope.active_tasks.load(Ordering::Relaxed);
        self.0.position.as_deref().map(|at| GraphPosition {
            active_branches,
            ..at.clone()
        })
    }

    pub(crate) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        let Some(events) = &self.0.scope.events else {
            return;
        };
        // Nobody listens once the stream is dropped.
        let _ = events.send(Event {
            source: self.name().to_owned(),
            path: self.0.scope.settings.path().to_vec(),
            graph: self.position(),
            kind: kind(),
        });
    }

    pub(crate) fn with_task<T>(&self, read: impl FnOnce(&TaskState) -> T) -> T {
        match self.session().known().task(self.0.task.id) {
            Some(task) => read(task),
            None => read(&TaskState::default()),
        }
    }

    pub(crate) fn has_waiting_messages(&self) -> bool {
        let unrecorded = !self.0.changes.lock().unrecorded.injected.is_empty();
        let state = self.session().known();
        let own = state
            .task(self.0.task.id)
            .is_some_and(|task| !task.inbox.is_empty());
        unrecorded || own || !state.inbox.is_empty()
    }

    pub(crate) fn edit_history(&self, edit: HistoryEdit) {
        self.0.changes.lock().unrecorded.history = Some(edit);
    }

    /// Records `change`, with what tools and middleware have changed since the last record.
    pub(crate) async fn commit(&self, change: Change) -> Result<(), Error> {
        let mut effects = {
            let changes = &mut *self.0.changes.lock();
            let effects = std::mem::take(&mut changes.unrecorded);
            match change {
                // What was prepared for a step that failed is prepared again on resume.
                Change::Failed { .. } => effects.only_usage(),
                Change::Restarted { .. } => {
                    changes.values.clone_from(&effects.values);
                    effects
                }
                _ => effects,
            }
        };
        let is_unrecorded = |_: &Source| self.with_task(|task| task.exposed_by.is_none());
        effects.exposed_by = self.source().filter(is_unrecorded);
        let Inner {
            scope,
            task: Task { id, node },
            started_at,
            writes,
            ..
        } = &*self.0;
        let record = TaskRecord {
            id: *id,
            node: *node,
            started_at: *started_at,
            change,
            effects,
        };
        self.session()
            .record_task(&scope.claim, || writes.load(Ordering::Relaxed), record)
            .await?;
        writes.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn")
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
