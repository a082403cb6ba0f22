//! Random loops, lists, joins, failures and finishing orders.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foundry_runtime::topology::{Command, Machine, Outcome, Task, TaskEnd, Verdict};
use foundry_runtime::{Inputs, RunResult, Sessions, StageStatus, Step, StopReason, ToolError};

use crate::loop_reference::{Reference, Wiring, Work};
use crate::support::Notes;

fn random_end(rng: &mut fastrand::Rng, wiring: &Wiring, node: usize, work: Work) -> TaskEnd {
    let edges = 0..wiring.links(|link| link.from == node).len();
    match work {
        _ if rng.u8(..16) == 0 => TaskEnd::Failed,
        Work::List => TaskEnd::Listed(rng.usize(..4)),
        Work::Items(_) => TaskEnd::Completed(Vec::new()),
        // Spent edges are among these, which the machine must refuse by itself.
        Work::Output => TaskEnd::Completed(edges.filter(|_| rng.u8(..5) > 0).collect()),
    }
}

#[test]
fn the_machine_agrees_with_the_reference_on_loops_and_lists() {
    let (mut repeats, mut nested, mut failures, mut cancellations) = (0, 0, 0, 0);
    for seed in 0..1500 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let wiring = Wiring::random(rng);
        let workflow = wiring.workflow(|name| Step::new(name, |_| async { Ok(0) }));
        let shape = workflow.shape();
        let (mut machine, mut reference) =
            (Machine::new(shape.clone(), 0), Reference::new(&wiring));
        let (mut started, mut outcomes) = (BTreeMap::new(), Vec::new());
        let mut running = BTreeMap::<usize, Task>::new();
        loop {
            for command in machine.take_commands() {
                match command {
                    Command::Start(task) => {
                        assert_eq!(started.insert(task.id, task.node), None, "{seed}");
                        running.insert(task.id, task);
                    }
                    Command::Cancel(task) => {
                        assert_eq!(running.remove(&task.id), Some(task), "{seed}");
                        cancellations += 1;
                    }
                }
            }
            let mut nodes: Vec<_> = running.values().map(|task| task.node).collect();
            nodes.sort_unstable();
            assert_eq!(nodes, reference.running(), "{seed}: {reference:?}");
            if rng.u8(..8) == 0 {
                let mut replayed = Machine::replay(shape.clone(), 0, &outcomes).running();
                replayed.sort_by_key(|task| task.id);
                assert!(replayed.iter().eq(running.values()), "{seed}");
            }
            let Some(&task) = rng.choice(running.values()) else {
                break;
            };
            assert_eq!(machine.verdict(), None, "{seed}");
            let end = random_end(rng, &wiring, task.node, reference.work[task.node]);
            running.remove(&task.id);
            reference.finish(task.node, &end);
            // The outcome of a task that has ended, in this pass or another, must change nothing.
            let ended = started.keys().filter(|id| !running.contains_key(id));
            let stale = *rng.choice(ended.collect::<Vec<_>>()).unwrap();
            for outcome in [
                Outcome::new(task.id, end),
                Outcome::new(stale, TaskEnd::Failed),
            ] {
                machine.apply(&outcome);
                outcomes.push(outcome);
            }
        }
        match machine.verdict() {
            Some(Verdict::Failed(_)) if reference.failed => failures += 1,
            Some(Verdict::Completed(answer)) if !reference.failed => {
                let nodes: Vec<_> = answer.iter().map(|id| started[id]).collect();
                assert_eq!(nodes, reference.answer(), "{seed}: {reference:?}");
            }
            other => panic!("{seed}: {other:?} for {reference:?}"),
        }
        let replayed = Machine::replay(shape.clone(), 0, &outcomes);
        assert_eq!(replayed.verdict(), machine.verdict(), "{seed}");
        repeats += reference.repeats;
        let around = |node| wiring.bodies.iter().filter(|b| b.contains(&node)).count();
        nested += usize::from((0..wiring.joins.len()).any(|node| around(node) > 1));
    }
    let counts = [repeats / 10, nested, failures, cancellations];
    assert!(
        counts.iter().all(|&count| count > 200),
        "{counts:?} exercise too little"
    );
}

/// Takes a random time and fails now and then. It notes its idempotency key when it succeeds.
fn flaky_step(name: String, rng: &Arc<Mutex<fastrand::Rng>>, succeeded: &Notes) -> Step {
    let (rng, succeeded) = (Arc::clone(rng), succeeded.clone());
    Step::new(name, move |inputs: Inputs| {
        let (bits, succeeded) = (rng.lock().unwrap().u64(..), succeeded.clone());
        async move {
            let rng = &mut fastrand::Rng::with_seed(bits);
            tokio::time::sleep(Duration::from_millis(rng.u64(..20))).await;
            if rng.u8(..6) == 0 {
                return Err(ToolError::new("no"));
            }
            succeeded.add(inputs.context().idempotency_key());
            Ok(bits)
        }
    })
}

fn assert_within_bounds(wiring: &Wiring, result: &RunResult, seed: u64) {
    for node in 0..wiring.joins.len() {
        let around = (0..wiring.joins.len()).filter(|&at| wiring.bodies[at].contains(&node));
        let most: u32 = around.map(|target| wiring.most_passes(target)).product();
        let stages = result.stages().iter();
        let own = stages.filter(|stage| stage.name == node.to_string() && stage.item.is_none());
        assert!(own.count() <= most as usize, "{seed}: node {node}");
    }
}

#[tokio::test(start_paused = true)]
async fn resuming_after_each_failure_finishes_and_repeats_no_finished_task() {
    let mut resumes = 0;
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let wiring = Wiring::random(&mut rng);
        let (rng, succeeded) = (Arc::new(Mutex::new(rng)), Notes::default());
        let workflow = wiring.workflow(|name| flaky_step(name, &rng, &succeeded));
        let sessions = Sessions::in_memory();
        let session = || sessions.open("ada", "main").unwrap();
        let mut ended = workflow.run("go").session(&session()).await;
        for attempt in 0.. {
            let Err(error) = &ended else { break };
            assert!(attempt < 200, "{seed}: {error}");
            assert!(error.to_string().contains("no"), "{seed}: {error}");
            if attempt % 2 == 1 {
                session().prune().await.unwrap();
            }
            resumes += 1;
            ended = workflow.resume(&session()).await;
        }
        let result = ended.unwrap();
        assert_eq!(*result.stop_reason(), StopReason::Completed, "{seed}");
        let statuses: HashSet<_> = result.stages().iter().map(|stage| stage.status).collect();
        assert!(!statuses.contains(&StageStatus::Pending), "{seed}");
        let keys = succeeded.all();
        assert_eq!(BTreeSet::from_iter(&keys).len(), keys.len(), "{seed}");
        assert_within_bounds(&wiring, &result, seed);
        let stored = session().result().await.unwrap().unwrap();
        assert_eq!(stored.stages(), result.stages(), "{seed}");
        assert_eq!(stored.loops(), result.loops(), "{seed}");
    }
    assert!(resumes > 200, "{resumes} exercise too little");
}
