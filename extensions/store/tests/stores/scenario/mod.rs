//! The runs that the tests disturb. Every answer repeats all that its agent was told, so a lost or
//! repeated input changes the result.

mod flows;
mod nested;
mod people;
pub(crate) mod rare;
mod topologies;
mod witness;

use std::sync::{Arc, Mutex};

use foundry_runtime::store::{SessionKey, Store, StoreError};
use foundry_runtime::topology::TopologyKind;
use foundry_runtime::{Error, ErrorKind, RunResult, Runner, Session, Sessions, StopReason};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::people::answers;
pub(crate) use self::witness::Call;
use self::witness::Witness;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Scenario {
    Agent,
    Handoff,
    GroupChat,
    Sequence,
    Graph,
    Nested,
    /// Its model calls are told the time, so no two of its runs are alike.
    NestedWithTime,
    Loop,
    Items,
    Workflows,
    People,
}

pub(crate) fn runner(scenario: Scenario, see: impl Fn(Call) + Send + Sync + 'static) -> Runner {
    let witness = Witness {
        report: Arc::new(see),
        has_digests: true,
    };
    let topology = |kind| {
        let witness = Witness {
            has_digests: false,
            ..witness.clone()
        };
        topologies::runner(kind, &witness)
    };
    match scenario {
        Scenario::Agent => topology(TopologyKind::Agent),
        Scenario::Handoff => topology(TopologyKind::Handoff),
        Scenario::GroupChat => topology(TopologyKind::GroupChat),
        Scenario::Sequence => topology(TopologyKind::Sequence),
        Scenario::Graph => topology(TopologyKind::Graph),
        Scenario::Nested => nested::joined(&witness, fastrand::shuffle),
        Scenario::NestedWithTime => nested::with_time(&witness),
        Scenario::Loop => flows::looping(&witness),
        Scenario::Items => flows::items(&witness),
        Scenario::Workflows => flows::workflows(&witness),
        Scenario::People => people::runner(&witness),
    }
}

/// A runner, and a way to take the calls that it has made.
pub(crate) fn watched(scenario: Scenario) -> (Runner, impl Fn() -> Vec<Call>) {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&calls);
    let runner = runner(scenario, move |call| seen.lock().unwrap().push(call));
    (runner, move || std::mem::take(&mut *calls.lock().unwrap()))
}

pub(crate) fn session(store: &Arc<dyn Store>, owner: &str) -> Session {
    Sessions::new(Arc::clone(store))
        .open(owner, "main")
        .unwrap()
}

/// The key of a session's descendant. `path` is what its id has after the session's child prefix.
pub(crate) fn descendant(session: &Session, path: &str) -> SessionKey {
    let child = |parent: Session, name| parent.child(name).unwrap();
    let descendant = path.split_terminator('\u{1f}').fold(session.clone(), child);
    descendant.key().unwrap().clone()
}

/// Takes the session from wherever it is to its end, answering what is asked.
pub(crate) async fn finish(runner: &Runner, session: &Session) -> Result<RunResult, Error> {
    loop {
        let result = match session.result().await? {
            None => runner.run("go").session(session).await?,
            Some(so_far) => runner.resume(session).answers(answers(&so_far)).await?,
        };
        if *result.stop_reason() != StopReason::Paused {
            return Ok(result);
        }
    }
}

/// All of a finished session that must not depend on what befell it.
pub(crate) async fn outcome(session: &Session) -> Value {
    let result = session.result().await.unwrap().unwrap();
    let mut stages: Vec<_> = result.stages().iter().collect();
    // Parallel branches end in any order.
    stages.sort_by_key(|stage| (&stage.name, stage.pass, stage.item));
    let stages = stages.iter().map(|s| {
        json!([
            s.name, s.pass, s.item, s.status, s.text, s.messages, s.usage
        ])
    });
    json!({
        "text": result.text(),
        "stop_reason": result.stop_reason(),
        "usage": result.usage(),
        "usage_by_agent": result.usage_by_agent(),
        "loops": result.loops(),
        "exposed_by": result.exposed_by(),
        "stages": Vec::from_iter(stages),
        "history": session.history().await.unwrap(),
    })
}

/// The outcome and the calls of a run that nothing disturbs.
pub(crate) async fn undisturbed(scenario: Scenario) -> (Value, Vec<Call>) {
    let ((runner, calls), session) = (watched(scenario), Session::new());
    finish(&runner, &session).await.unwrap();
    (outcome(&session).await, calls())
}

pub(crate) fn store_error<T: std::fmt::Debug>(outcome: Result<T, Error>) -> StoreError {
    match outcome.unwrap_err().kind() {
        ErrorKind::Store(error) => error.clone(),
        other => panic!("not the store's error: {other}"),
    }
}
