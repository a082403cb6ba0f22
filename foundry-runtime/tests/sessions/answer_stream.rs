//! The answer alone, as a stream.

use std::time::Duration;

use foundry_runtime::testing::Reply;
use foundry_runtime::{AnswerPiece, ChatError, ChatErrorKind, Edge, Run, Step, Workflow};
use tokio::time::Instant;

use crate::support::{World, order, refund};

/// All the pieces as they print, and the seconds from the first to the end of the run.
async fn printed(run: Run) -> (String, u64) {
    let (mut stream, mut printed, mut answer) = (run.stream_answer(), String::new(), String::new());
    let mut first = None;
    while let Some(piece) = stream.next_piece().await {
        first.get_or_insert_with(Instant::now);
        printed += &piece.as_ref().unwrap().to_string();
        match piece.unwrap() {
            AnswerPiece::Text(text) => answer += &text,
            _ => answer.clear(),
        }
    }
    assert_eq!(stream.into_result().await.unwrap().text(), answer);
    (printed, first.unwrap().elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn the_last_member_of_a_nested_workflow_is_passed_on_before_the_run_ends() {
    let world = World::new();
    world.script("classifier", [Reply::text(r#"{"hard":true}"#)]);
    world.script("drafter", [Reply::text("A draft.")]);
    world.script("editor", [Reply::text("The final words.")]);
    let slow = Step::new("slow", |_| async {
        tokio::time::sleep(Duration::from_secs(9)).await;
        Ok("Later.")
    });
    let inner = Workflow::sequence("inner", [world.agent("drafter"), world.agent("editor")]);
    let graph = Workflow::graph("all", world.agent("classifier"))
        .node(inner.unwrap())
        .node(slow)
        .edge(Edge::new("classifier", "inner"))
        .edge(Edge::new("classifier", "slow"));
    let expected = ("The final words.\n\nLater.".to_owned(), 9);
    assert_eq!(printed(graph.build().unwrap().run("go")).await, expected);
}

#[tokio::test(start_paused = true)]
async fn other_members_words_stay_out_of_a_handoff_and_a_chat() {
    let world = World::new();
    let transfer = Reply::text("One moment.").and_tool_call("handoff_to_clerk", order(0));
    world.script("triage", [transfer, Reply::text("First.")]);
    world.script(
        "clerk",
        [Reply::text("Here it is."), Reply::text("Second.")],
    );
    let (triage, clerk) = (world.agent("triage"), world.agent("clerk"));
    let handoff = Workflow::handoff(&triage).edge(&triage, &clerk).build();
    assert_eq!(printed(handoff.unwrap().run("go")).await.0, "Here it is.");
    let chat = Workflow::group_chat("chat", [triage, clerk]).unwrap();
    assert_eq!(printed(chat.max_iterations(2).run("go")).await.0, "Second.");
}

#[tokio::test(start_paused = true)]
async fn words_before_a_tool_call_are_taken_back() {
    let world = World::new();
    world.script(
        "clerk",
        [Reply::text("Let me see.").and_tool_call("look", order(1))],
    );
    assert_eq!(
        printed(world.agent("clerk").run("go")).await.0,
        "Let me see.\n\nlook 1"
    );
}

#[tokio::test]
async fn a_failure_is_the_last_piece_and_a_pause_has_none() {
    let world = World::new();
    let failure = Reply::error(ChatError::new(ChatErrorKind::Auth, "no key"));
    world.script("clerk", [failure, refund(1)]);
    let mut failed = world.agent("clerk").run("go").stream_answer();
    let error = failed.next_piece().await.unwrap().unwrap_err();
    assert!(error.to_string() == "no key" && error.partial_result().is_some());
    assert!(failed.next_piece().await.is_none());

    let mut paused = world.agent("clerk").run("go").stream_answer();
    assert!(paused.next_piece().await.is_none());
    assert_eq!(
        paused
            .into_result()
            .await
            .unwrap()
            .pending_approvals()
            .len(),
        1
    );
}
