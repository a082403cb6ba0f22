//! A scenario's sessions, each through the processes that are killed while they work on it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::Session;
use foundry_runtime::store::Store;
use serde_json::Value;

use crate::child::{Child, Job, News, is_progress, wait_for_lock};
use crate::place::Place;
use crate::scenario::{self, Call, Scenario};

#[derive(Clone, Copy)]
pub(crate) enum Moment {
    /// Counted from the session's start: 0 is before its first record, and 1 after it.
    Boundary(usize),
    /// This long after the child has said this many things.
    After(usize, Duration),
}

impl Moment {
    /// Somewhere in the next `news` things that a child says, or just after them.
    pub(crate) fn random(random: &mut fastrand::Rng, news: usize) -> Self {
        Self::After(
            random.usize(1..=news),
            Duration::from_micros(random.u64(..1500)),
        )
    }
}

pub(crate) struct Trial {
    place: Place,
    store: Arc<dyn Store>,
    scenario: Scenario,
    outcome: Value,
    labels: BTreeSet<String>,
}

/// One session, through all the processes that work on it.
pub(crate) struct Life<'a> {
    trial: &'a Trial,
    owner: String,
    keys: HashMap<String, Option<String>>,
    recorded: HashSet<String>,
    /// How many records of progress it has, with those of its descendants.
    records: usize,
    /// How often a tool or step ran again.
    repeats: usize,
}

impl Trial {
    pub(crate) async fn new(place: Place, scenario: Scenario) -> Self {
        let (outcome, calls) = scenario::undisturbed(scenario).await;
        Self {
            store: place.open().await,
            labels: calls.into_iter().map(|call| call.label).collect(),
            place,
            scenario,
            outcome,
        }
    }

    pub(crate) fn life(&self, name: &str) -> Life<'_> {
        Life {
            trial: self,
            owner: format!("{:?} {name}", self.scenario),
            records: 0,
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
    pub(crate) async fn crash(&mut self, moment: Moment) -> bool {
        let Trial {
            place, scenario, ..
        } = self.trial;
        let (stop, count, delay) = match moment {
            Moment::Boundary(number) => (
                Some(number.saturating_sub(2 * self.records)),
                usize::MAX,
                Duration::ZERO,
            ),
            Moment::After(count, delay) => (None, count, delay),
        };
        let mut child = Child::start(place, &self.owner, Job::Run(*scenario, stop));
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
        let children = children
            .map(|child| scenario::descendant(&main, &child.id[key.child_prefix().len()..]));
        self.records = 0;
        for key in children.chain([key.clone()]) {
            wait_for_lock(&**store, &key).await;
            for record in store.read(&key, 0).await.unwrap() {
                self.records += usize::from(is_progress(&record.data));
                log += &record.data;
            }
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

    /// Returns how often a tool or step ran again.
    pub(crate) async fn finish(mut self) -> usize {
        let (runner, calls) = scenario::watched(self.trial.scenario);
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
