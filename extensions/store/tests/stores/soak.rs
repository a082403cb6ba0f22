//! Many more kills than CI has time for: `make soak`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use crate::place::Place;
use crate::scenario::Scenario::{self, *};
use crate::trial::{Moment, Trial};

const SCENARIOS: &[Scenario] = &[
    Agent, Handoff, GroupChat, Sequence, Graph, Nested, Loop, Items, Workflows, People,
];
/// A short life for each process makes a kill cheap, and lands more of them in a recovery.
const MOST_NEWS: usize = 16;

#[derive(Default)]
struct Counts {
    kills: AtomicUsize,
    sessions: AtomicUsize,
    repeats: AtomicUsize,
}

fn setting(name: &str) -> u64 {
    let text = std::env::var(name).expect("run this with `make soak`");
    text.parse().expect(name)
}

#[test]
#[ignore = "takes minutes: make soak"]
fn kills_at_random_moments() {
    let (kills, seed) = (setting("KILLS") as usize, setting("SEED"));
    let (counts, started) = (Counts::default(), Instant::now());
    println!("seed {seed}");
    std::thread::scope(|threads| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            threads.spawn(|| kill_until(kills, seed, &counts));
        }
    });
    let [kills, sessions, repeats] =
        [&counts.kills, &counts.sessions, &counts.repeats].map(|count| count.load(Relaxed));
    let seconds = started.elapsed().as_secs();
    println!(
        "{kills} kills in {sessions} sessions, {repeats} calls repeated with their keys, {seconds} s"
    );
}

#[tokio::main(flavor = "current_thread")]
async fn kill_until(kills: usize, seed: u64, counts: &Counts) {
    // A kill loses nothing that the kernel has, so a disk would only add the time of its syncs.
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
    let (folder, mut trials) = (folder.unwrap(), Vec::new());
    for &scenario in SCENARIOS {
        let place = Place::Sqlite(folder.path().join("sessions.db"));
        trials.push(Trial::new(place, scenario).await);
    }
    while counts.kills.load(Relaxed) < kills {
        let number = counts.sessions.fetch_add(1, Relaxed);
        let mut random = fastrand::Rng::with_seed(seed.wrapping_add(number as u64));
        let mut life = trials[number % trials.len()].life(&number.to_string());
        while life.crash(Moment::random(&mut random, MOST_NEWS)).await {
            counts.kills.fetch_add(1, Relaxed);
        }
        counts.repeats.fetch_add(life.finish().await, Relaxed);
    }
}
