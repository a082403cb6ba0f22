//! An answer that arrives while other branches run.

use std::time::Duration;

use foundry_runtime::topology::Join;
use foundry_runtime::{Edge, Inputs, Node, Session, StageStatus, Step, StopReason, Workflow};
use tokio::time::{Instant, sleep};

use crate::support::{World, refund};

fn step(name: &str, seconds: u64) -> Step {
    Step::new(name, move |inputs: Inputs| async move {
        sleep(Duration::from_secs(seconds)).await;
        Ok(inputs.iter().map(|(_, text)| text).collect::<String>())
    })
}

/// The clerk and a branch that takes an hour, which meet at `end`.
fn race(clerk: Node, join: Join) -> Workflow {
    let graph = Workflow::graph("race", step("start", 0))
        .node(clerk)
        .node(step("slow", 3600))
        .node(step("end", 0));
    let edges = ["clerk", "slow"].map(|name| [Edge::new("start", name), Edge::new(name, "end")]);
    let graph = edges.into_iter().flatten().fold(graph, |g, e| g.edge(e));
    graph.join("end", join).build().unwrap()
}

async fn approve_after_a_minute(session: &Session) {
    sleep(Duration::from_secs(60)).await;
    let pending = session.pending_approvals().await.unwrap();
    session.answer(pending[0].approve()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_approved_branch_wins_at_wait_any_whichever_handle_has_the_answer() {
    for (handles, is_nested) in (0..3).flat_map(|handles| [(handles, false), (handles, true)]) {
        let world = World::new();
        world.script("clerk", [refund(1), refund(2)]);
        let clerk = world.agent("clerk");
        let inner = Workflow::sequence("clerk", [&clerk]).unwrap();
        let node = if is_nested {
            inner.into()
        } else {
            clerk.into()
        };
        let running = [Session::new(), world.session(), world.session()][handles].clone();
        let answering = [running.clone(), running.clone(), world.session()][handles].clone();
        let host = async {
            approve_after_a_minute(&answering).await;
            approve_after_a_minute(&answering).await;
        };
        let (run, started) = (race(node, Join::WaitAny).run("go"), Instant::now());
        let (result, ()) = tokio::join!(run.session(&running).into_future(), host);
        let result = result.unwrap();
        assert_eq!(result.text(), "refund 2");
        assert_eq!(result.stage("slow").unwrap().status, StageStatus::Cancelled);
        assert_eq!(started.elapsed().as_secs(), 120);
    }
}

#[tokio::test(start_paused = true)]
async fn an_approved_tool_runs_at_once_under_wait_all() {
    let world = World::new();
    world.script("clerk", [refund(1)]);
    let run = race(world.agent("clerk").into(), Join::WaitAll).run("go");
    let host = async {
        approve_after_a_minute(&world.session()).await;
        sleep(Duration::from_secs(1)).await;
        world.calls()
    };
    let (result, calls) = tokio::join!(run.session(&world.session()).into_future(), host);
    assert_eq!(calls, ["refund 1"]);
    assert_eq!(*result.unwrap().stop_reason(), StopReason::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_loses_the_race_is_withdrawn() {
    let world = World::new();
    world.script("clerk", [refund(1)]);
    let run = race(world.agent("clerk").into(), Join::WaitAny).run("go");
    let result = run.session(&world.session()).await.unwrap();
    assert_eq!(*result.stop_reason(), StopReason::Completed);
    assert_eq!(world.session().pending_approvals().await.unwrap(), []);
    assert!(world.calls().is_empty());
}
