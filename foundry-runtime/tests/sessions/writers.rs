//! Several callers on one session, over a store that takes its time.

use std::sync::Mutex;
use std::time::Duration;

use foundry_runtime::store::{
    MemoryStore, SessionInfo, SessionKey, Store, StoreError, StoreLock, StoredRecord,
};
use foundry_runtime::{BoxFuture, Session, Sessions};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::support::{World, look, refund, store_error, texts};
use crate::topologies::diamond;

/// Waits a seeded while before and after each read and write.
struct Slow(MemoryStore, Mutex<fastrand::Rng>);

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

impl Slow {
    fn delay<'a, T: Send + 'a>(&self, work: Answer<'a, T>) -> Answer<'a, T> {
        let wait = || Duration::from_millis(self.1.lock().unwrap().u64(1..10));
        let (before, after) = (wait(), wait());
        Box::pin(async move {
            sleep(before).await;
            let outcome = work.await;
            sleep(after).await;
            outcome
        })
    }
}

impl Store for Slow {
    fn append<'a>(&'a self, key: &'a SessionKey, at: u64, data: &'a str) -> Answer<'a, ()> {
        self.delay(self.0.append(key, at, data))
    }

    fn read<'a>(&'a self, key: &'a SessionKey, from: u64) -> Answer<'a, Vec<StoredRecord>> {
        self.delay(self.0.read(key, from))
    }

    fn prune<'a>(&'a self, key: &'a SessionKey, at: u64, data: &'a str) -> Answer<'a, ()> {
        self.delay(self.0.prune(key, at, data))
    }

    fn list<'a>(&'a self, owner: &'a str) -> Answer<'a, Vec<SessionInfo>> {
        self.0.list(owner)
    }

    fn delete<'a>(&'a self, key: &'a SessionKey) -> Answer<'a, ()> {
        self.0.delete(key)
    }

    fn lock<'a>(&'a self, key: &'a SessionKey) -> Answer<'a, Box<dyn StoreLock>> {
        self.0.lock(key)
    }
}

fn slow_session(world: &World, seed: u64) -> Session {
    let store = Slow(world.store.clone(), fastrand::Rng::with_seed(seed).into());
    Sessions::new(store).open("ada", "main").unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_running_session_refuses_another_run_a_cancel_and_a_delete() {
    let world = World::new();
    let agent = world.agent("clerk");
    let local = Session::new();
    for (session, other) in [(world.session(), world.session()), (local.clone(), local)] {
        world.script("clerk", [look(1).after(Duration::from_secs(2))]);
        let mut run = agent.run("first").session(&session).into_future();
        assert!(timeout(Duration::from_secs(1), &mut run).await.is_err());
        let second = agent.run("second").session(&other).await;
        assert_eq!(store_error(second), StoreError::Conflict);
        assert_eq!(
            store_error(agent.resume(&other).await),
            StoreError::Conflict
        );
        assert_eq!(store_error(other.cancel().await), StoreError::Conflict);
        assert_eq!(store_error(other.delete().await), StoreError::Conflict);
        assert_eq!(run.await.unwrap().text(), "look 1");
    }
}

/// As a host does that handles a message in one arm of a `select!`, with the run in another.
#[tokio::test(start_paused = true)]
async fn the_session_can_be_used_while_its_run_is_not_polled() {
    for moment in 1..60 {
        let world = World::new();
        world.script("clerk", [look(3), look(2), look(1)]);
        let session = slow_session(&world, moment);
        let mut run = world
            .agent("clerk")
            .run("go")
            .session(&session)
            .into_future();
        assert!(
            timeout(Duration::from_millis(moment), &mut run)
                .await
                .is_err()
        );
        let used = timeout(Duration::from_secs(1), session.set_state("clerk", "n", 1));
        used.await.expect("it waited for the run").unwrap();
        assert_eq!(run.await.unwrap().text(), "look 1");
    }
}

#[tokio::test(start_paused = true)]
async fn reads_writes_and_prunes_beside_a_run_lose_nothing() {
    for seed in 0..100 {
        let world = World::new();
        world.script("left", [look(1)]);
        world.script("right", [look(2)]);
        let (graph, session) = (diamond(&world).build().unwrap(), slow_session(&world, seed));
        let handles = [
            session.clone(),
            session.clone(),
            slow_session(&world, !seed),
        ];
        let meddle = async |(index, handle): (usize, &Session)| {
            for n in 0..3 {
                handle
                    .set_state("host", &format!("{index}-{n}"), n)
                    .await
                    .unwrap();
                handle.history().await.unwrap();
            }
            handle.prune().await.unwrap();
        };
        let run = graph.run("go").session(&session).into_future();
        let (result, _) = tokio::join!(run, join_all(handles.iter().enumerate().map(meddle)));
        assert_eq!(result.unwrap().text(), "[right]: look 2");
        assert_eq!((world.calls().len(), world.client.requests().len()), (2, 6));
        for handle in [&session, &world.session()] {
            assert_eq!(
                texts(&handle.history().await.unwrap()),
                ["go", "[right]: look 2"]
            );
            for (index, n) in (0..9).map(|i| (i / 3, i % 3)) {
                let state = handle.state("host", &format!("{index}-{n}")).await;
                assert_eq!(state.unwrap(), Some(n), "seed {seed}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn one_of_two_simultaneous_answers_is_taken() {
    for seed in 0..20 {
        let world = World::new();
        world.script("clerk", [refund(1)]);
        let agent = world.agent("clerk");
        let paused = agent.run("go").session(&world.session()).await.unwrap();
        let request = &paused.pending_approvals()[0];
        let (a, b) = (slow_session(&world, seed), slow_session(&world, !seed));
        let (yes, no) = tokio::join!(a.answer(request.approve()), b.answer(request.deny("")));
        assert_ne!(yes.is_ok(), no.is_ok());
        agent.resume(&world.session()).await.unwrap();
        assert_eq!(world.calls().len(), usize::from(yes.is_ok()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_dropped_in_mid_write_resumes_on_the_same_handle() {
    for moment in 15..70 {
        let world = World::new();
        world.script("clerk", [look(1), look(2), look(3)]);
        let (agent, session) = (world.agent("clerk"), slow_session(&world, moment));
        let run = agent.run("go").session(&session);
        assert!(
            timeout(Duration::from_millis(moment + 15), run)
                .await
                .is_err()
        );
        agent.resume(&session).await.unwrap();
        // A call that ran again did so under the same key.
        let mut calls: Vec<_> = world.calls().into_iter().zip(world.keys()).collect();
        calls.dedup();
        assert!(calls.is_sorted_by(|a, b| a.0 < b.0), "{calls:?}");
        let stored = world.session().history().await.unwrap();
        assert_eq!(session.history().await.unwrap(), stored);
    }
}
