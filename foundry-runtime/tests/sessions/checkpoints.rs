use std::collections::HashSet;

use foundry_runtime::store::StoreError;
use foundry_runtime::{CheckpointKind, StopReason};

use crate::support::{World, look, refund, store_error, texts};
use crate::topologies::diamond;

#[tokio::test]
async fn every_record_is_a_checkpoint() {
    use CheckpointKind::*;
    let world = World::new();
    world.script("clerk", [refund(1)]);
    let agent = world.agent("clerk");
    agent.run("go").session(&world.session()).await.unwrap();
    world.approve_all().await;
    agent.resume(&world.session()).await.unwrap();
    let checkpoints = world.session().checkpoints().await.unwrap();
    let seen: Vec<_> = checkpoints
        .iter()
        .map(|c| (c.kind, c.name.as_deref()))
        .collect();
    let clerk = Some("clerk");
    assert_eq!(
        seen,
        [
            (RunStarted, None),
            (ModelReplied, clerk),
            (ApprovalRequested, clerk),
            (ApprovalAnswered, None),
            (RunResumed, None),
            (ToolFinished, clerk),
            (ModelReplied, clerk),
            (StageFinished, clerk),
            (RunFinished, None),
        ]
    );
}

#[tokio::test]
async fn a_fork_from_any_checkpoint_does_only_what_was_left() {
    let world = World::new();
    let graph = diamond(&world).build().unwrap();
    let whole = graph.run("go").session(&world.session()).await.unwrap();
    let (log, mut replies_left) = (world.log().await, 4);
    for checkpoint in world.session().checkpoints().await.unwrap() {
        replies_left -= usize::from(checkpoint.kind == CheckpointKind::ModelReplied);
        let (at, before) = (checkpoint.position, world.client.requests().len());
        let fork = world.session().fork(at, format!("at-{at}")).await.unwrap();
        assert_eq!(graph.resume(&fork).await.unwrap().text(), whole.text());
        assert_eq!(world.client.requests().len() - before, replies_left);
    }
    assert_eq!(replies_left, 0);
    assert_eq!(world.log().await, log);
}

#[tokio::test]
async fn a_fork_asks_for_approval_again_and_gives_each_call_a_key_of_its_own() {
    let world = World::new();
    world.script("left", [refund(1), look(3)]);
    world.script("right", [refund(2)]);
    let graph = diamond(&world).build().unwrap();
    graph.run("go").session(&world.session()).await.unwrap();
    world.approve_all().await;
    let last = world.log().await.len() as u64 - 1;
    let fork = world.session().fork(last, "fork").await.unwrap();

    let asked = graph.resume(&fork).await.unwrap();
    assert!(world.calls().is_empty());
    let answers = asked.pending_approvals().iter().map(|r| r.approve());
    graph.resume(&fork).answers(answers).await.unwrap();
    graph.resume(&world.session()).await.unwrap();
    assert_eq!(world.keys().len(), 5);
    assert_eq!(HashSet::<_>::from_iter(world.keys()).len(), 5);
}

#[tokio::test]
async fn a_fork_needs_a_real_checkpoint_and_a_free_id() {
    let world = World::new();
    let session = world.session();
    world
        .agent("clerk")
        .run("go")
        .session(&session)
        .await
        .unwrap();
    let missing = StoreError::NoCheckpoint { position: 4 };
    assert_eq!(store_error(session.fork(4, "new").await), missing);
    let taken = StoreError::Exists { id: "main".into() };
    assert_eq!(store_error(session.fork(0, "main").await), taken);
    session.prune().await.unwrap();
    let pruned = StoreError::NoCheckpoint { position: 3 };
    assert_eq!(store_error(session.fork(3, "new").await), pruned);
    assert_eq!(world.sessions.list("ada").await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_prune_keeps_history_state_and_a_paused_run() {
    let world = World::new();
    let (agent, old) = (world.agent("clerk"), world.session());
    agent.run("one").session(&old).await.unwrap();
    world.session().set_state("clerk", "n", 7).await.unwrap();
    world.script("clerk", [refund(1)]);
    let paused = agent.run("two").session(&world.session()).await.unwrap();

    world.session().prune().await.unwrap();
    assert_eq!(world.log().await.len(), 1);
    assert_eq!(old.state("clerk", "n").await.unwrap(), Some(7));
    let answers = [paused.pending_approvals()[0].approve()];
    let result = agent.resume(&old).answers(answers).await.unwrap();
    assert_eq!(*result.stop_reason(), StopReason::Completed);
    let history = world.session().history().await.unwrap();
    assert_eq!(texts(&history), ["one", "one", "two", "", "", "refund 1"]);
}

#[tokio::test]
async fn a_prune_shrinks_a_session_without_runs_and_creates_none() {
    let world = World::new();
    world.session().prune().await.unwrap();
    assert_eq!(world.sessions.list("ada").await.unwrap(), []);
    for n in 0..3 {
        world.session().set_state("clerk", "n", n).await.unwrap();
    }
    world.session().prune().await.unwrap();
    assert_eq!(world.log().await.len(), 1);
    assert_eq!(world.session().state("clerk", "n").await.unwrap(), Some(2));
}
