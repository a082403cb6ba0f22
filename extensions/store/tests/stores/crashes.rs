//! SIGKILL on both sides of every record, and at seeded random moments, in every scenario.

use crate::place::{Place, on_both};
use crate::scenario::{self, Scenario};
use crate::trial::{Moment, Trial};

/// The boundaries are dealt out among this many sessions, which is cheaper than one for each.
const SESSIONS: usize = 6;
const FEWEST_BOUNDARIES: usize = 24;
const RANDOM_KILLS: usize = 8;

macro_rules! crash {
    ($($test:ident: $scenario:ident),* $(,)?) => {
        on_both!($($test),*);
        $(async fn $test(place: Place) {
            crash_everywhere(place, Scenario::$scenario).await;
        })*
    };
}

crash! {
    agent: Agent,
    handoff: Handoff,
    group_chat: GroupChat,
    sequence: Sequence,
    graph: Graph,
    nested_runs: Nested,
    a_loop: Loop,
    items: Items,
    workflows_as_nodes: Workflows,
    people_and_untrusted_text: People,
}

async fn crash_everywhere(place: Place, scenario: Scenario) {
    let trial = Trial::new(place, scenario).await;
    let (mut boundaries, mut repeats) = (0, 0);
    for first in 0..SESSIONS {
        let mut life = trial.life(&format!("boundary {first}"));
        let mut next = first;
        while life.crash(Moment::Boundary(next)).await {
            next += SESSIONS;
            boundaries += 1;
        }
        repeats += life.finish().await;
    }
    assert!(boundaries >= FEWEST_BOUNDARIES, "{boundaries}");
    let (mut random, mut kills) = (fastrand::Rng::with_seed(scenario as u64), 0);
    for round in 0.. {
        let mut life = trial.life(&format!("random {round}"));
        while kills < RANDOM_KILLS
            && life
                .crash(Moment::random(&mut random, boundaries / 3))
                .await
        {
            kills += 1;
        }
        repeats += life.finish().await;
        if kills == RANDOM_KILLS {
            break;
        }
    }
    println!(
        "{scenario:?}: {boundaries} kills at boundaries, {kills} at random, {repeats} repeats"
    );
    assert!(repeats > 0, "no kill caught a tool in flight");
}

/// The kills compare with an undisturbed run, so that one has to do what the scenario is for.
#[tokio::test]
async fn the_people_scenario_gates_corrects_and_asks() {
    let (outcome, calls) = scenario::undisturbed(Scenario::People).await;
    let sent = calls.iter().filter(|call| call.label.starts_with("<send"));
    assert_eq!(
        sent.filter(|call| call.label.ends_with("after fetch>"))
            .count(),
        2
    );
    let text = outcome["text"].as_str().unwrap();
    assert!(
        text.contains("reply to Which? reply to And then?"),
        "{text}"
    );
    assert_eq!(outcome["exposed_by"], "fetch");
}
