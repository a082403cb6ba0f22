//! SIGKILL on both sides of every record, and at seeded random moments, in every topology.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::Session;
use foundry_runtime::store::Store;
use foundry_runtime::topology::TopologyKind;
use serde_json::Value;

use crate::child::{Child, Job, News, wait_for_lock};
use crate::place::{Place, on_both};
use crate::scenario::{self, Call};

/// Five topologies make that at least 250 kills on each database.
const MIN_KILLS: usize = 50;
const RANDOM_KILLS: usize = 20;

on_both!(agent, handoff, group_chat, sequence, graph);

async fn agent(place: Place) {
    crash_everywhere(place, TopologyKind::Agent).await;
}

async fn handoff(place: Place) {
    crash_everywhere(place, TopologyKind::Handoff).await;
}

async fn group_chat(place: Place) {
    crash_everywhere(place, TopologyKind::GroupChat).await;
}

async fn sequence(place: Place) {
    crash_everywhere(place, TopologyKind::Sequence).await;
}

async fn graph(place: Place) {
    crash_everywhere(place, TopologyKind::Graph).await;
}

async fn crash_everywhere(place: Place, kind: TopologyKind) {
    let (outcome, calls) = scenario::undisturbed(kind).await;
    let trial = Trial {
        store: place.open().await,
        labels: calls.into_iter().map(|call| call.label).collect(),
        place,
        kind,
        outcome,
    };
    let (mut boundaries, mut repeats) = (0, 0);
    loop {
        let mut life = trial.life(format!("boundary {boundaries}"));
        if !life.crash(Moment::Boundary(boundaries)).await {
            break;
        }
        repeats += life.finish().await;
        boundaries += 1;
    }
    let (mut random, mut kills) = (fastrand::Rng::with_seed(kind as u64), 0);
    for round in 0.. {
        // One run is killed again and again, and so also while it recovers.
        let mut life = trial.life(format!("random {round}"));
        while kills < RANDOM_KILLS {
            let delay = Duration::from_micros(random.u64(..1500));
            if !life
                .crash(Moment::After(random.usize(1..boundaries / 2), delay))
                .await
            {
                break;
            }
            kills += 1;
        }
        repeats += life.finish().await;
        if kills == RANDOM_KILLS {
            break;
        }
    }
    println!("{kind:?}: {boundaries} kills at boundaries, {kills} at random, {repeats} repeats");
    assert!(boundaries + kills >= MIN_KILLS, "{boundaries}");
    assert!(repeats > 0, "no kill caught a tool in flight");
}

#[derive(Clone, Copy)]
enum Moment {
    Boundary(usize),
    /// This long after the child has said this many things.
    After(usize, Duration),
}

struct Trial {
    place: Place,
    store: Arc<dyn Store>,
    kind: TopologyKind,
    outcome: Value,
    labels: BTreeSet<String>,
}

/// One session, through all the processes that work on it.
struct Life<'a> {
    trial: &'a Trial,
    owner: String,
    keys: HashMap<String, Option<String>>,
    recorded: HashSet<String>,
    /// How often a tool or step ran again.
    repeats: usize,
}

impl Trial {
    fn life(&self, owner: String) -> Life<'_> {
        Life {
            trial: self,
            owner,
            keys: HashMap::new(),
            recorded: HashSet::new(),
            repeats: 0,
        }
    }
}

impl Life<'_> {
    fn session(&self) -> Session {
        scenario::session(&self.trial.store, &self.owner)
    }

    /// Returns whether the kill came before the run's end.
    async fn crash(&mut self, moment: Moment) -> bool {
        let Trial { place, kind, .. } = self.trial;
        let (stop, count, delay) = match moment {
            Moment::Boundary(number) => (Some(number), usize::MAX, Duration::ZERO),
            Moment::After(count, delay) => (None, count, delay),
        };
        let mut child = Child::start(place, &self.owner, Job::Run(*kind, stop));
        let mut news = Vec::new();
        while news.len() < count
            && matches!(news.last(), None | Some(News::Call(_) | News::Boundary))
        {
            news.push(child.next().expect("the child died by itself"));
        }
        std::thread::sleep(delay);
        child.kill();
        news.extend(child);
        let finished = news.contains(&News::Done);
        self.check(news.into_iter().filter_map(|news| match news {
            News::Call(call) => Some(call),
            News::Failed(error) => panic!("the child failed: {error}"),
            _ => None,
        }));
        self.note_what_is_recorded().await;
        !finished
    }

    async fn note_what_is_recorded(&mut self) {
        let Trial { store, labels, .. } = self.trial;
        let (main, mut log) = (self.session(), String::new());
        let key = main.key().unwrap();
        wait_for_lock(&**store, key).await;
        let children = store.list_children(key).await.unwrap().into_iter();
        let children = children.map(|child| main.child(&child.id[key.child_prefix().len()..]));
        for session in children.map(Result::unwrap).chain([main.clone()]) {
            wait_for_lock(&**store, session.key().unwrap()).await;
            let records = store.read(session.key().unwrap(), 0).await.unwrap();
            log.extend(records.into_iter().map(|record| record.data));
        }
        let found = labels.iter().filter(|label| log.contains(*label));
        self.recorded.extend(found.cloned());
    }

    /// Checks the calls of one process.
    fn check(&mut self, calls: impl IntoIterator<Item = Call>) {
        let (owner, mut made) = (&self.owner, HashSet::new());
        for Call { label, key } in calls {
            assert!(
                !self.recorded.contains(&label),
                "{owner}: recorded {label} ran again"
            );
            assert!(made.insert(label.clone()), "{owner}: {label} ran twice");
            if let Some(earlier) = self.keys.insert(label.clone(), key.clone()) {
                assert_eq!(earlier, key, "{owner}: {label} changed its key");
                self.repeats += usize::from(key.is_some());
            }
        }
    }

    async fn finish(mut self) -> usize {
        let (runner, calls) = scenario::watched(self.trial.kind);
        scenario::finish(&runner, &self.session()).await.unwrap();
        self.check(calls());
        let owner = &self.owner;
        assert_eq!(
            scenario::outcome(&self.session()).await,
            self.trial.outcome,
            "{owner}"
        );
        let made: BTreeSet<_> = self.keys.keys().cloned().collect();
        assert_eq!(made, self.trial.labels, "{owner}");
        let keys: Vec<_> = self.keys.values().flatten().collect();
        assert_eq!(HashSet::<_>::from_iter(&keys).len(), keys.len(), "{owner}");
        self.repeats
    }
}
