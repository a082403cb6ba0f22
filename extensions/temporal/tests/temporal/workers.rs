use std::collections::HashSet;
use std::time::Duration;

use foundry_temporal_app::Call;
use foundry_temporal_app::generated::Workflows as _;
use futures::future::try_join_all;

use crate::fleet::{Fleet, patiently};

const RUNS: usize = 100;

fn keys<'a>(calls: impl IntoIterator<Item = &'a Call>) -> HashSet<&'a str> {
    calls.into_iter().map(|call| call.key.as_str()).collect()
}

#[tokio::test]
async fn a_hundred_runs_survive_a_killed_worker_and_repeat_no_recorded_call() {
    let fleet = Fleet::new().await;
    // Neither can hold all the runs.
    let (doomed, _survivor) = (fleet.worker(60), fleet.worker(60));
    let shift = fleet.foundry.create_shift_sequential_workflow();
    let starts = (0..RUNS).map(|n| fleet.temporal.run(&shift, format!("Run {n}")).start());
    let runs = try_join_all(starts).await.unwrap();

    // Each is now in its second turn, with two model calls and a tool call of it recorded.
    let waiting = fleet.wait_for_calls("gate", RUNS).await;
    let lost = keys(waiting.iter().filter(|call| call.process == doomed.id()));
    assert!(lost.len() >= 40);
    drop(doomed);
    fleet.probe.open_gate();

    let results = patiently(try_join_all(runs.iter().map(|run| run.result()))).await;
    for result in results.unwrap() {
        assert_eq!(result.responses().len(), 3);
        assert_eq!(result.usage().total_tokens(), 50);
    }
    for (name, each) in [("Ping", 1), ("Left", 3), ("note", 1), ("Pong", 1)] {
        let calls = fleet.probe.calls(name);
        let counts = (calls.len(), keys(&calls).len());
        assert_eq!(counts, (RUNS * each, RUNS * each), "{name}");
    }
    let gates = fleet.probe.calls("gate");
    assert_eq!(keys(&gates).len(), RUNS, "each keeps its idempotency key");
    assert!(keys(&gates[RUNS..]).is_superset(&lost));
}

#[tokio::test]
async fn a_worker_that_shuts_down_hands_its_turn_on_at_once() {
    let fleet = Fleet::new().await;
    let first = fleet.worker(8);
    let left = fleet.foundry.agent_named("Left").unwrap();
    let run = fleet.temporal.run(left, "Go").max_attempts(1);
    let run = run.heartbeat_timeout(Duration::from_secs(3600));
    let run = run.start().await.unwrap();
    fleet.wait_for_calls("gate", 1).await;
    first.shut_down().await;
    let _second = fleet.worker(8);
    fleet.wait_for_calls("gate", 2).await;
    fleet.probe.open_gate();
    let result = patiently(run.result()).await.unwrap();
    assert!(result.text().ends_with("passed"));
    assert_eq!(fleet.probe.calls("note").len(), 1);
}

#[tokio::test]
async fn a_running_turn_sends_heartbeats() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let right = fleet.foundry.agent_named("Right").unwrap();
    let run = fleet.temporal.run(right, "Go").start().await.unwrap();
    fleet.wait_for_calls("gate", 1).await;
    let mut beats = HashSet::new();
    patiently(async {
        while beats.len() < 3 {
            let workflow = fleet.workflow(&run).describe(Default::default()).await;
            let activity = &workflow.unwrap().into_raw().pending_activities[0];
            assert_eq!(activity.attempt, 1);
            beats.extend(activity.last_heartbeat_time.map(|time| time.seconds));
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_frozen_worker_loses_its_turn_and_records_nothing_when_it_wakes() {
    let fleet = Fleet::new().await;
    let frozen = fleet.worker(8);
    let right = fleet.foundry.agent_named("Right").unwrap();
    let run = fleet.temporal.run(right, "Go");
    let run = run.heartbeat_timeout(Duration::ZERO).start().await.unwrap();
    fleet.wait_for_calls("gate", 1).await;
    frozen.signal("STOP");
    fleet.probe.open_gate();
    let _other = fleet.worker(8);
    patiently(run.result()).await.unwrap();
    let recorded = run.session().checkpoints().await.unwrap();
    frozen.signal("CONT");
    let id = frozen.id();
    frozen.shut_down().await;
    assert_eq!(run.session().checkpoints().await.unwrap(), recorded);
    let calls = fleet.probe.calls("Right");
    assert_eq!(calls.iter().filter(|call| call.process == id).count(), 1);
}
