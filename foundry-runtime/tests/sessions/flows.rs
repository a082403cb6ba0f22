//! Loops, lists and workflow nodes across pauses, failures, prunes and forks.

use std::collections::HashSet;

use foundry_runtime::testing::Reply;
use foundry_runtime::{
    ChatError, ChatErrorKind, ChatRequest, CheckpointKind, Edge, ErrorKind, Image, Message, Node,
    RunResult, StageStatus, Step, StopReason, Workflow,
};

use crate::support::{World, kind, order, refund, texts};

fn constant(name: &str, text: &'static str) -> Step {
    Step::new(name, move |_| async move { Ok(text) })
}

/// A world whose clerk refunds the order that it was last told about, or else order 0.
fn world() -> World {
    let world = World::new();
    let reply = |request: &ChatRequest| match request.last_tool_result() {
        Some(result) => Reply::text(&result.content),
        None => {
            let told = request.messages.last().unwrap().text();
            refund(told.rsplit(' ').next().unwrap().parse().unwrap_or(0))
        }
    };
    drop(world.client.clone().respond_with(reply));
    world
}

/// The clerk in a node's place: by itself, and inside a workflow.
fn clerk(world: &World, is_nested: bool) -> Node {
    let clerk = world.agent("clerk");
    match is_nested {
        true => Workflow::sequence("inner", [clerk])
            .unwrap()
            .as_node("clerk"),
        false => clerk.into(),
    }
}

fn list(clerk: Node, orders: &'static [u32]) -> Workflow {
    let each = Edge::new("orders", "clerk").each_in_text(|_| orders.to_vec());
    let graph = Workflow::graph("list", constant("orders", "")).node(clerk);
    graph.edge(each).build().unwrap()
}

fn looping(clerk: Node, bound: u32) -> Workflow {
    let graph = Workflow::graph("loop", clerk).node(constant("judge", "again 0"));
    let graph = graph.edge(Edge::new("clerk", "judge"));
    let again = Edge::new("judge", "clerk").repeat(bound);
    graph.edge(again).build().unwrap()
}

async fn start(world: &World, workflow: &Workflow) -> RunResult {
    workflow.run("go").session(&world.session()).await.unwrap()
}

#[tokio::test]
async fn an_approval_resumes_its_own_item_alone() {
    for is_nested in [false, true] {
        let world = world();
        let graph = list(clerk(&world, is_nested), &[7, 7, 8]);
        let paused = start(&world, &graph).await;
        let request_of = |item| {
            let stage = paused.stages().iter().find(|s| s.item == Some(item));
            stage.unwrap().pending_approvals[0].clone()
        };
        assert_eq!(*request_of(2).arguments(), order(8));

        let resumed = graph.resume(&world.session());
        let partly = resumed.answers([request_of(1).approve()]).await.unwrap();
        assert_eq!(partly.pending_approvals(), [request_of(0), request_of(2)]);
        assert_eq!(world.calls(), ["refund 7"]);

        world.session().prune().await.unwrap();
        let answers = [request_of(0).approve(), request_of(2).deny("No.")];
        let result = graph.resume(&world.session()).answers(answers).await;
        let outputs: Vec<String> = result.unwrap().output().unwrap();
        assert_eq!(outputs[..2], ["refund 7", "refund 7"]);
        assert!(outputs[2].contains("not approved"));
        assert_eq!(HashSet::<_>::from_iter(world.keys()).len(), 2);
        assert_eq!(world.client.requests().len(), 6);
    }
}

#[tokio::test]
async fn a_resume_keeps_the_recorded_list_and_repeats_no_finished_item() {
    let world = World::new();
    let down = Reply::error(ChatError::new(ChatErrorKind::Server, "down"));
    world.script("clerk", ["first".into(), down]);
    let graph = list(clerk(&world, false), &[1, 2, 3]).max_concurrency(1);
    graph.run("go").session(&world.session()).await.unwrap_err();
    let changed = list(clerk(&world, false), &[9]);
    let result = changed.resume(&world.session()).await.unwrap();
    assert_eq!(result.text(), r#"["first","[orders]: 2","[orders]: 3"]"#);
    assert_eq!(world.client.requests().len(), 4);
}

#[tokio::test]
async fn an_answer_is_not_reused_in_the_next_pass() {
    for is_nested in [false, true] {
        let world = world();
        let graph = looping(clerk(&world, is_nested), 2);
        let mut result = start(&world, &graph).await;
        for pass in 1..=3 {
            assert_eq!(world.calls().len(), pass - 1);
            assert_eq!(result.loops()[0].passes as usize, pass);
            let answers = [result.pending_approvals()[0].approve()];
            let resume = || graph.resume(&world.session()).answers(answers.clone());
            result = resume().await.unwrap();
            if pass < 3 {
                let again = resume().await.unwrap();
                assert_eq!(again.pending_approvals(), result.pending_approvals());
                world.session().prune().await.unwrap();
            }
        }
        assert_eq!(*result.stop_reason(), StopReason::Completed);
        assert!(result.loops()[0].hit_bound);
        assert_eq!(HashSet::<_>::from_iter(world.keys()).len(), 3);
        let history = world.session().history().await.unwrap();
        assert_eq!(texts(&history), ["go", "again 0"]);
    }
}

#[tokio::test]
async fn a_request_of_a_pass_that_was_cancelled_is_withdrawn() {
    let world = world();
    let graph = Workflow::graph("loop", constant("a", "order 1"))
        .node(world.agent("clerk"))
        .node(constant("quick", ""))
        .edge(Edge::new("a", "clerk"))
        .edge(Edge::new("a", "quick"))
        .edge(Edge::new("quick", "a").repeat(1))
        .edge(Edge::new("clerk", "a").condition(|_| false).repeat(1));
    let graph = graph.build().unwrap().max_concurrency(1);
    let paused = start(&world, &graph).await;
    let clerks = paused.stages().iter().filter(|stage| stage.name == "clerk");
    let statuses: Vec<_> = clerks.map(|stage| stage.status).collect();
    assert_eq!(statuses, [StageStatus::Cancelled, StageStatus::Paused]);
    assert_eq!(world.session().pending_approvals().await.unwrap().len(), 1);
    world.approve_all().await;
    graph.resume(&world.session()).await.unwrap();
    assert_eq!(world.calls(), ["refund 1"]);
}

#[tokio::test]
async fn a_fork_from_any_checkpoint_of_a_list_in_a_loop_does_only_what_was_left() {
    let world = World::new();
    let graph = Workflow::graph("both", world.agent("plan"))
        .node(world.agent("read"))
        .node(world.agent("judge"))
        .edge(Edge::new("plan", "read").each_in_text(|plan| vec![plan.len(), 0]))
        .edge(Edge::new("read", "judge"))
        .edge(Edge::new("judge", "plan").repeat(1));
    let graph = graph.build().unwrap();
    let (whole, mut replies_left) = (start(&world, &graph).await, 8);
    for checkpoint in world.session().checkpoints().await.unwrap() {
        replies_left -= usize::from(checkpoint.kind == CheckpointKind::ModelReplied);
        let (at, before) = (checkpoint.position, world.client.requests().len());
        let fork = world.session().fork(at, format!("at-{at}")).await.unwrap();
        let result = graph.resume(&fork).await.unwrap();
        assert_eq!(result.text(), whole.text());
        assert_eq!(result.loops(), whole.loops());
        assert_eq!(world.client.requests().len() - before, replies_left);
    }
    assert_eq!(replies_left, 0);
}

#[tokio::test]
async fn a_paused_loop_keeps_its_bound_and_refuses_code_without_the_loop() {
    let world = world();
    start(&world, &looping(clerk(&world, false), 1)).await;
    let straight = Workflow::graph("loop", clerk(&world, false))
        .node(constant("judge", ""))
        .edge(Edge::new("clerk", "judge"));
    let refused = straight.build().unwrap().resume(&world.session()).await;
    assert!(matches!(kind(refused), ErrorKind::Changed { .. }));
    let raised = looping(clerk(&world, false), 5);
    world.approve_all().await;
    raised.resume(&world.session()).await.unwrap();
    world.approve_all().await;
    let result = raised.resume(&world.session()).await.unwrap();
    assert_eq!(*result.stop_reason(), StopReason::Completed);
}

#[tokio::test]
async fn a_workflow_node_keeps_images_and_earlier_runs_across_a_pause() {
    let world = world();
    world.script("clerk", ["Hello.".into()]);
    let outer = Workflow::sequence("outer", [clerk(&world, true)]).unwrap();
    start(&world, &outer).await;
    let photo = Message::user("order 4").with_image(Image::Url("http://127.0.0.1/1.png".into()));
    let run = outer.run(photo.clone()).session(&world.session());
    run.await.unwrap();
    world.session().prune().await.unwrap();
    world.approve_all().await;
    let result = outer.resume(&world.session()).await.unwrap();
    assert_eq!(result.text(), "refund 4");
    let sent = world.client.requests().pop().unwrap().messages;
    assert_eq!(texts(&sent[..2]), ["go", "Hello."]);
    assert_eq!(sent[2], photo);
}
