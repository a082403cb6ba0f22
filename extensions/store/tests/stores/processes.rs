//! Several processes on one database.

use foundry_runtime::store::{SessionKey, StoreError};
use futures_util::future::join_all;

use crate::child::{Child, Job, News, wait_for_lock};
use crate::place::{Place, administrator, on_both};
use crate::scenario::{self, Scenario};

on_both!(
    one_of_two_simultaneous_resumes_proceeds,
    locks_share_their_resources_and_end_with_their_process,
    many_processes_create_the_tables_at_once,
    hundreds_of_sessions_run_at_once,
);

fn start_together(place: &Place, jobs: impl Iterator<Item = (String, Job)>) -> Vec<Child> {
    let start = |(owner, job): (String, Job)| Child::start(place, &owner, job);
    let mut children: Vec<_> = jobs.map(start).collect();
    for child in &mut children {
        assert_eq!(child.next(), Some(News::Waiting));
    }
    children.iter_mut().for_each(Child::signal);
    children
}

async fn one_of_two_simultaneous_resumes_proceeds(place: Place) {
    use Scenario::{Agent, Graph, GroupChat, Handoff, Sequence};
    let store = place.open().await;
    for kind in [Agent, Handoff, GroupChat, Sequence, Graph] {
        let (owner, (runner, calls)) = (format!("{kind:?}"), scenario::watched(kind));
        let session = scenario::session(&store, &owner);
        runner.run("go").session(&session).await.unwrap();
        let jobs = (0..2).map(|_| (owner.clone(), Job::Resume(kind)));
        let mut children = start_together(&place, jobs);

        // The winner stands in its first call until the loser has had its answer.
        let mut news: Vec<_> = children.iter_mut().map(Child::next).collect();
        let lost = Some(News::Failed(StoreError::Conflict));
        let winner = 1 - news.iter().position(|news| *news == lost).unwrap();
        let (mut calls, mut next) = (calls(), news.remove(winner));
        while let Some(News::Call(call)) = next {
            calls.push(call);
            children[winner].signal();
            next = children[winner].next();
        }
        assert_eq!(next, Some(News::Done));
        let (outcome, each_once) = scenario::undisturbed(kind).await;
        assert_eq!(calls.len(), each_once.len());
        assert_eq!(scenario::outcome(&session).await, outcome);
    }
}

async fn locks_share_their_resources_and_end_with_their_process(place: Place) {
    const LOCKS: usize = 1500;
    let mut child = Child::start(&place, "ada", Job::Lock(LOCKS));
    assert_eq!(child.next(), Some(News::Waiting));
    if cfg!(target_os = "linux") {
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", child.id()));
        assert!(descriptors.unwrap().count() < 30);
    }
    if matches!(place, Place::Postgres { .. }) {
        let most = "SELECT count(*) FROM pg_locks GROUP BY pid ORDER BY 1 DESC LIMIT 1";
        let row = administrator().await.query_one(most, &[]).await.unwrap();
        assert_eq!(row.get::<_, i64>(0), LOCKS as i64);
    }
    let store = place.open().await;
    let keys = [0, 1, LOCKS - 1].map(|n| SessionKey::new("ada", n.to_string()).unwrap());
    for key in &keys {
        assert_eq!(store.lock(key).await.err(), Some(StoreError::Conflict));
    }
    child.kill();
    for key in &keys {
        wait_for_lock(&*store, key).await;
    }
}

async fn many_processes_create_the_tables_at_once(place: Place) {
    let owners = || (0..6).map(|n| n.to_string());
    for mut child in start_together(&place, owners().map(|owner| (owner, Job::Open))) {
        assert_eq!(child.next(), Some(News::Done));
    }
    let store = place.open().await;
    for owner in owners() {
        assert_eq!(store.list(&owner).await.unwrap().len(), 1);
    }
}

async fn hundreds_of_sessions_run_at_once(place: Place) {
    let (store, kind) = (place.open().await, Scenario::Sequence);
    let runner = scenario::runner(kind, drop);
    let (outcome, _) = scenario::undisturbed(kind).await;
    let runs = (0..500).map(|n| {
        let (runner, session) = (runner.clone(), scenario::session(&store, &n.to_string()));
        tokio::spawn(async move { scenario::finish(&runner, &session).await.unwrap() })
    });
    for result in join_all(runs).await {
        assert_eq!(result.unwrap().text(), outcome["text"]);
    }
}
