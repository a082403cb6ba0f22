//! The rules of the [`Store`] seam, as a suite that any store can be put through.
//!
//! ```
//! use foundry_runtime::store::MemoryStore;
//!
//! # #[tokio::main] async fn main() -> Result<(), foundry_store::conformance::Violations> {
//! let store = MemoryStore::new();
//! foundry_store::conformance::check(store.clone(), store).await?;
//! # Ok(()) }
//! ```

mod locks;
mod log;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::store::{SessionKey, Store, StoreError};
use foundry_runtime::{BoxFuture, Sessions};

/// A rule that hangs is broken. No working store comes near this.
const PATIENCE: Duration = Duration::from_secs(120);

/// The rules that a store broke. `Debug` prints the same list as `Display`.
pub struct Violations(Vec<(&'static str, String)>);

impl Violations {
    /// Each broken rule's name, and what the store did.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(rule, seen)| (*rule, seen.as_str()))
    }
}

impl fmt::Display for Violations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the store breaks these rules:")?;
        self.iter()
            .try_for_each(|(rule, seen)| write!(f, "\n- {rule}: {seen}"))
    }
}

impl fmt::Debug for Violations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Violations {}

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;
type Rule = (&'static str, fn(&Subject) -> BoxFuture<'_, Outcome>);

macro_rules! rules {
    ($($module:ident::$rule:ident),* $(,)?) => {
        &[$((stringify!($rule), |subject| Box::pin($module::$rule(subject)))),*]
    };
}

const RULES: &[Rule] = rules![
    log::an_unknown_session_is_empty,
    log::records_are_read_in_order_from_any_position,
    log::only_the_next_position_can_be_written,
    log::one_of_many_writers_gets_a_position,
    log::text_is_kept_exactly,
    log::keys_are_compared_exactly,
    log::a_prune_leaves_only_its_snapshot,
    log::a_reader_never_sees_half_a_prune,
    log::a_list_has_the_sessions_of_one_owner,
    log::a_deleted_session_starts_again,
    log::children_are_found_and_deleted_with_their_parent,
    log::an_abandoned_write_is_whole_or_absent,
    locks::a_lock_excludes_other_locks_until_it_is_released,
    locks::a_lock_stops_no_write_and_outlasts_a_delete,
    locks::one_of_many_callers_gets_a_lock,
    locks::a_dropped_lock_ends,
    locks::an_abandoned_request_leaves_no_lock,
    locks::hundreds_of_locks_are_held_at_once,
];

/// Puts a store through every rule. Call it on a tokio runtime whose clock runs.
///
/// `store` and `peer` are two handles on the same data, opened as two processes would open them.
/// The suite works under owners of its own, and deletes what it wrote. It cannot check that a write
/// outlasts a crash, or that a lock ends with its process.
///
/// # Errors
/// Every rule that the store broke.
pub async fn check(store: impl Store, peer: impl Store) -> Result<(), Violations> {
    let (store, peer): (Arc<dyn Store>, Arc<dyn Store>) = (Arc::new(store), Arc::new(peer));
    let mut broken = Vec::new();
    for (name, rule) in RULES {
        let subject = Subject {
            store: Arc::clone(&store),
            peer: Arc::clone(&peer),
            owner: format!("conformance-{:032x}", fastrand::u128(..)),
        };
        let kept = async { rule(&subject).await.and(subject.clean_up().await) };
        match tokio::time::timeout(PATIENCE, kept).await {
            Ok(Ok(())) => {}
            Ok(Err(seen)) => broken.push((*name, seen.to_string())),
            Err(_) => broken.push((*name, format!("it did not finish in {PATIENCE:?}"))),
        }
    }
    if broken.is_empty() {
        return Ok(());
    }
    Err(Violations(broken))
}

struct Subject {
    store: Arc<dyn Store>,
    peer: Arc<dyn Store>,
    owner: String,
}

impl Subject {
    fn key(&self, id: &str) -> Result<SessionKey, StoreError> {
        SessionKey::new(&self.owner, id)
    }

    /// Differs from the owner only in letter case.
    fn other_owner(&self) -> String {
        self.owner.to_uppercase()
    }

    fn either(&self, turn: usize) -> &dyn Store {
        &**[&self.store, &self.peer][turn % 2]
    }

    async fn clean_up(&self) -> Outcome {
        let sessions = Sessions::new(Arc::clone(&self.store));
        for owner in [self.owner.clone(), self.other_owner()] {
            for session in sessions.list(&owner).await? {
                sessions.open(&owner, session.id)?.delete().await?;
            }
        }
        Ok(())
    }
}

fn same<T: PartialEq<U> + fmt::Debug, U: fmt::Debug>(what: &str, seen: T, wanted: U) -> Outcome {
    if seen == wanted {
        return Ok(());
    }
    Err(format!("{what} gave {seen:?}, not {wanted:?}").into())
}

fn conflicts<T>(what: &str, outcome: Result<T, StoreError>) -> Outcome {
    same(what, outcome.map(drop), Err(StoreError::Conflict))
}

/// The indices of the attempts that won. The others must have met a conflict.
fn winners<T>(attempts: &[Result<T, StoreError>]) -> Result<Vec<usize>, StoreError> {
    let mut won = Vec::new();
    for (index, attempt) in attempts.iter().enumerate() {
        match attempt {
            Ok(_) => won.push(index),
            Err(StoreError::Conflict) => {}
            Err(other) => return Err(other.clone()),
        }
    }
    Ok(won)
}

/// Polls `work` at most this many times, and drops it.
async fn abandon<T>(mut work: BoxFuture<'_, T>, polls: usize) {
    for _ in 0..polls {
        if futures_util::FutureExt::now_or_never(&mut work).is_some() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}
