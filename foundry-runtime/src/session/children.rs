//! Which child session a nested run belongs in.
//!
//! A call's children are numbered as they are first asked for. When the call runs again it may ask
//! in another order, so each is found by what it ran: its runner and its input.

use std::collections::{BTreeSet, HashMap, HashSet};

use tokio::sync::OnceCell;

use super::journal::Backing;
use super::state::{RunStatus, State};
use super::view::from_host;
use super::{CallUsage, Session};
use crate::error::{Error, ErrorKind};
use crate::machine::{Shape, TopologyKind};
use crate::message::Message;
use crate::store::StoreError;
use crate::sync::Mutex;

type RunnerName = (TopologyKind, String);

/// A runner, and its input as JSON.
type Identity = (RunnerName, String);

fn identity(shape: &Shape, input: &[Message]) -> Identity {
    let content: Vec<_> = input
        .iter()
        .map(|m| (m.role, &m.author, &m.parts))
        .collect();
    let input = serde_json::to_string(&content).unwrap_or_default();
    ((shape.kind, shape.name.clone()), input)
}

/// The nested runs of one tool call or step, over all its attempts.
#[derive(Debug, Default)]
pub(crate) struct Children {
    slots: OnceCell<Mutex<Slots>>,
}

#[derive(Debug, Default)]
struct Slots {
    all: Vec<Slot>,
    by_identity: HashMap<Identity, Vec<usize>>,
    /// For each runner, its latest child, if that may go on with other input and no other has got
    /// as far as an answer or a pause.
    adoptable: HashMap<RunnerName, Option<usize>>,
}

#[derive(Debug)]
struct Slot {
    session: Session,
    /// The latest attempt that asked for it.
    taken_in: Option<u32>,
    /// It was taken for an input that is not its own.
    is_adopted: bool,
}

/// The call's place, for reading the children that it had before.
pub(crate) struct Family<'a> {
    pub(crate) parent: &'a Session,
    /// The call's idempotency key, which its children's names start with.
    pub(crate) key: &'a str,
    /// The call has paused for a child's requests.
    pub(crate) has_paused: bool,
    /// The names of the parent's stored children, if a crash may have left gaps in their numbers.
    pub(crate) stored: Option<&'a BTreeSet<String>>,
}

pub(crate) enum Found {
    Child {
        name: String,
        session: Session,
    },
    /// The child with this very input was given to another nested run of this attempt, on the guess
    /// that its input had only drifted. The call has to start again, and no guess is made then.
    WrongGuess,
}

impl Family<'_> {
    fn name(&self, slot: usize) -> String {
        format!("{}-{slot}", self.key)
    }

    async fn last_stored_slot(&self) -> Result<Option<usize>, StoreError> {
        let prefix = format!("{}-", self.key);
        let last = |stored: &BTreeSet<String>| {
            let names = stored.range(prefix.clone()..);
            let numbers = names.map_while(|name| name.strip_prefix(&prefix));
            numbers.filter_map(|number| number.parse().ok()).max()
        };
        // A pause can cut a child off before its first record too, and may be newer than `stored`.
        Ok(match self.has_paused {
            true => last(&self.parent.stored_children().await?),
            false => self.stored.and_then(last),
        })
    }

    async fn read_slots(&self, count: impl Fn(&str, &[CallUsage])) -> Result<Slots, Error> {
        let (mut slots, last_stored) = (Slots::default(), self.last_stored_slot().await?);
        let mut settled = HashSet::new();
        loop {
            let (slot, name) = (slots.all.len(), self.name(slots.all.len()));
            let session = self.parent.child(&name)?;
            session.refresh().await?;
            let earlier = Earlier::of(&session.known(), self.has_paused);
            match earlier {
                None if last_stored.is_none_or(|last| last <= slot) => return Ok(slots),
                None => {}
                Some(earlier) => {
                    count(&name, &earlier.calls);
                    let runner = &earlier.identity.0;
                    let is_adoptable = earlier.may_drift && !settled.contains(runner);
                    let adoptable = is_adoptable.then_some(slot);
                    slots.adoptable.insert(runner.clone(), adoptable);
                    settled.extend(earlier.is_settled.then(|| runner.clone()));
                    let same = slots.by_identity.entry(earlier.identity);
                    same.or_default().push(slot);
                }
            }
            slots.all.push(Slot::new(session));
        }
    }
}

/// A child that the call had before it was resumed.
struct Earlier {
    identity: Identity,
    calls: Vec<CallUsage>,
    /// An input that holds the time is never the same again, and a new child would ask for the same
    /// approval for ever. So a child that a pause left behind goes on, whatever its input is now.
    may_drift: bool,
    /// It has an answer or a pending request, unlike one that failed or was cut off.
    is_settled: bool,
}

impl Earlier {
    fn of(state: &State, call_has_paused: bool) -> Option<Self> {
        let run = state.run.as_ref()?;
        let has_failed = matches!(&run.status, RunStatus::Interrupted(error)
            if !matches!(error, ErrorKind::Cancelled | ErrorKind::Deadline));
        let is_waiting = !state.pending_approvals().is_empty();
        Some(Self {
            identity: identity(&run.shape, state.transcript.get(run.input.clone())?),
            calls: run.spent().calls,
            may_drift: !has_failed && (call_has_paused || is_waiting),
            is_settled: is_waiting || run.is_finished(),
        })
    }
}

impl Slot {
    fn new(session: Session) -> Self {
        Self {
            session,
            taken_in: None,
            is_adopted: false,
        }
    }
}

impl Children {
    /// The child that ran `shape` on `input` and that `attempt` has not had yet, or else a new one.
    /// `count` is told what each child from before has used.
    pub(crate) async fn find(
        &self,
        family: &Family<'_>,
        attempt: u32,
        (shape, input): (&Shape, &[Message]),
        count: impl Fn(&str, &[CallUsage]),
    ) -> Result<Found, Error> {
        let identity = identity(shape, &from_host(input.to_vec())?);
        let read = || async { family.read_slots(count).await.map(Mutex::new) };
        let slots = &mut *self.slots.get_or_try_init(read).await?.lock();
        let same = slots.by_identity.get(&identity).into_iter().flatten();
        let is_free = |&slot: &usize| slots.all[slot].taken_in != Some(attempt);
        let exact = same.clone().copied().find(is_free);
        if exact.is_none() && same.clone().any(|&slot| slots.all[slot].is_adopted) {
            slots.adoptable.clear();
            slots
                .all
                .iter_mut()
                .for_each(|slot| slot.is_adopted = false);
            return Ok(Found::WrongGuess);
        }
        let adoptable = slots.adoptable.get(&identity.0).copied().flatten();
        let slot = match exact.or(adoptable.filter(is_free)) {
            Some(slot) => slot,
            None => {
                let slot = slots.all.len();
                let session = family.parent.child(&family.name(slot))?;
                slots.all.push(Slot::new(session));
                slots.by_identity.entry(identity).or_default().push(slot);
                slot
            }
        };
        let taken = &mut slots.all[slot];
        taken.taken_in = Some(attempt);
        taken.is_adopted = exact.is_none() && adoptable == Some(slot);
        let (name, session) = (family.name(slot), taken.session.clone());
        Ok(Found::Child { name, session })
    }
}

impl Session {
    /// The names of its children in the store. A session without one has none there.
    pub(crate) async fn stored_children(&self) -> Result<BTreeSet<String>, StoreError> {
        let Some(Backing { store, key }) = &self.journal().backing else {
            return Ok(BTreeSet::new());
        };
        let (children, prefix) = (store.list_children(key).await?, key.child_prefix());
        let names = children
            .iter()
            .filter_map(|child| child.id.strip_prefix(&prefix));
        Ok(names.map(str::to_owned).collect())
    }
}
