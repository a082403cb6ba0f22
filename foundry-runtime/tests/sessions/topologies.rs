//! Approvals inside each topology.

use std::time::Duration;

use foundry_runtime::testing::Reply;
use foundry_runtime::topology::Join;
use foundry_runtime::{Edge, GraphBuilder, RunResult, StageStatus, StopReason, Workflow};

use crate::support::{World, look, refund};

async fn approve_and_finish(world: &World, workflow: &Workflow) -> RunResult {
    let paused = workflow.run("go").session(&world.session()).await.unwrap();
    assert_eq!(*paused.stop_reason(), StopReason::Paused);
    assert!(world.calls().is_empty());
    world.approve_all().await;
    let result = workflow.resume(&world.session()).await.unwrap();
    assert_eq!(world.calls(), ["refund 1"]);
    result
}

/// `start` leads to `left` and `right`, and both lead to `end`.
pub(crate) fn diamond(world: &World) -> GraphBuilder {
    let mut graph = Workflow::graph("diamond", world.agent("start"));
    for side in ["left", "right"] {
        graph = graph
            .node(world.agent(side))
            .edge(Edge::new("start", side))
            .edge(Edge::new(side, "end"));
    }
    graph.node(world.agent("end"))
}

#[tokio::test]
async fn a_handoff_resumes_with_the_agent_that_asked_and_stays_there() {
    let world = World::new();
    world.script("triage", [Reply::handoff("billing")]);
    world.script("billing", [refund(1)]);
    let (triage, billing) = (world.agent("triage"), world.agent("billing"));
    let workflow = Workflow::handoff(&triage).edge(&triage, &billing);
    let workflow = workflow.build().unwrap();
    let result = approve_and_finish(&world, &workflow).await;
    assert_eq!(result.responses().last(), Some(&("billing", "refund 1")));

    let next = workflow.run("thanks").session(&world.session()).await;
    assert_eq!(next.unwrap().responses(), [("billing", "thanks")]);
    assert_eq!(world.client.requests_from("triage").len(), 1);
}

#[tokio::test]
async fn a_group_chat_keeps_its_place() {
    let world = World::new();
    world.script("b", [refund(1)]);
    let chat = Workflow::group_chat("chat", [world.agent("a"), world.agent("b")]);
    let result = approve_and_finish(&world, &chat.unwrap().max_iterations(3)).await;
    let wanted = [("a", "go"), ("b", "refund 1"), ("a", "[b]: refund 1")];
    assert_eq!(result.responses(), wanted);
    assert_eq!(*result.stop_reason(), StopReason::LastTurn);
}

#[tokio::test]
async fn a_sequence_keeps_its_outputs() {
    let world = World::new();
    world.script("b", [refund(1)]);
    let sequence = Workflow::sequence("line", ["a", "b", "c"].map(|name| world.agent(name)));
    let result = approve_and_finish(&world, &sequence.unwrap()).await;
    assert_eq!(result.text(), "[b]: refund 1");
    assert_eq!(world.client.requests().len(), 4);
}

#[tokio::test]
async fn parallel_branches_pause_together_and_go_on_separately() {
    let world = World::new();
    world.script("left", [refund(1)]);
    world.script("right", [refund(2)]);
    let graph = diamond(&world).build().unwrap();
    let paused = graph.run("go").session(&world.session()).await.unwrap();
    let [left, right] = paused.pending_approvals() else {
        panic!("{:?}", paused.pending_approvals())
    };

    let resumed = graph.resume(&world.session());
    let half = resumed.answers([right.approve()]).await.unwrap();
    assert_eq!(half.pending_approvals(), std::slice::from_ref(left));
    assert_eq!(half.stage("right").unwrap().status, StageStatus::Completed);
    assert_eq!(half.stage("left").unwrap().status, StageStatus::Paused);

    let resumed = graph.resume(&world.session());
    resumed.answers([left.approve()]).await.unwrap();
    assert_eq!(world.calls(), ["refund 2", "refund 1"]);
    let joined = crate::support::texts(&world.client.requests_from("end")[0].messages);
    assert_eq!(joined, ["go", "[left]: refund 1", "[right]: refund 2"]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_given_while_other_branches_run_is_acted_on() {
    let world = World::new();
    world.script("left", [refund(1)]);
    world.script("right", [look(2).after(Duration::from_secs(10))]);
    let graph = diamond(&world).build().unwrap();
    let answer = async {
        tokio::time::sleep(Duration::from_secs(5)).await;
        world.approve_all().await;
    };
    let run = graph.run("go").session(&world.session()).into_future();
    let (result, ()) = tokio::join!(run, answer);
    assert_eq!(*result.unwrap().stop_reason(), StopReason::Completed);
    assert_eq!(world.calls(), ["refund 1", "look 2"]);
}

#[tokio::test(start_paused = true)]
async fn the_request_of_a_branch_that_lost_a_race_is_withdrawn() {
    let world = World::new();
    world.script("left", [refund(1)]);
    world.script("right", [Reply::text("won").after(Duration::from_secs(1))]);
    world.script("end", [refund(2)]);
    let graph = diamond(&world).join("end", Join::WaitAny).build().unwrap();
    graph.run("go").session(&world.session()).await.unwrap();
    world.approve_all().await;
    graph.resume(&world.session()).await.unwrap();
    assert_eq!(world.calls(), ["refund 2"]);
}
