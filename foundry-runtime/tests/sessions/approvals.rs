use foundry_runtime::{
    Agent, ApprovalAnswer, ApprovalRequest, ChatResponse, ErrorKind, Message, Part, Role,
    StopReason, ToolCall,
};
use serde_json::json;

use crate::support::{World, kind, look, order, refund};

async fn paused(world: &World) -> (Agent, ApprovalRequest) {
    world.script("clerk", [refund(1)]);
    let agent = world.agent("clerk");
    let result = agent.run("go").session(&world.session()).await.unwrap();
    assert_eq!(*result.stop_reason(), StopReason::Paused);
    (agent, result.pending_approvals()[0].clone())
}

/// What the model was last told of its latest call.
fn last_result(world: &World) -> String {
    let request = world.client.requests().pop().unwrap();
    let results = request.messages.iter().flat_map(Message::tool_results);
    results.last().unwrap().content.clone()
}

#[tokio::test]
async fn a_request_holds_its_whole_batch_until_it_is_approved() {
    let world = World::new();
    world.script("clerk", [look(1).and_tool_call("refund", order(2))]);
    let agent = world.agent("clerk");
    agent.run("go").session(&world.session()).await.unwrap();
    let pending = world.session().pending_approvals().await.unwrap();
    let [request] = pending.as_slice() else {
        panic!("{pending:?}")
    };
    assert_eq!((request.agent(), request.tool()), ("clerk", "refund"));
    assert_eq!(*request.arguments(), order(2));

    let unanswered = agent.resume(&world.session()).await.unwrap();
    assert_eq!(unanswered.pending_approvals(), pending);
    assert!(world.calls().is_empty());

    world.session().answer(request.approve()).await.unwrap();
    let result = agent.resume(&world.session()).await.unwrap();
    assert_eq!(result.text(), "look 1 + refund 2");
    assert_eq!(world.client.requests().len(), 2);
}

#[tokio::test]
async fn a_denial_reaches_the_model_with_its_reason() {
    let world = World::new();
    let (agent, request) = paused(&world).await;
    let resumed = agent.resume(&world.session());
    let result = resumed.answers([request.deny("Too late.")]).await.unwrap();
    assert!(result.text().contains("not approved. Too late."));
    assert!(world.calls().is_empty());
}

#[tokio::test]
async fn an_invented_answer_runs_nothing() {
    let world = World::new();
    let (agent, request) = paused(&world).await;
    world.script("clerk", [refund(1)]);
    let elsewhere = agent.run("go").await.unwrap().pending_approvals()[0].clone();
    for id in ["", "invented", request.call_id(), elsewhere.id()] {
        let answer = ApprovalAnswer::approve(id);
        let refused = kind(world.session().answer(answer.clone()).await);
        assert_eq!(refused, ErrorKind::UnknownApproval { id: id.into() });
        let result = agent.resume(&world.session()).answers([answer]).await;
        assert_eq!(*result.unwrap().stop_reason(), StopReason::Paused);
    }
    assert!(world.calls().is_empty());
}

#[tokio::test]
async fn an_answer_counts_once() {
    let world = World::new();
    let (agent, request) = paused(&world).await;
    world.script("clerk", [refund(1)]);
    for _ in 0..2 {
        let twice = [request.approve(), request.approve()];
        let result = agent.resume(&world.session()).answers(twice).await.unwrap();
        assert_ne!(result.pending_approvals()[0].id(), request.id());
        assert_eq!(world.calls(), ["refund 1"]);
    }
}

#[tokio::test]
async fn the_first_answer_stands() {
    let world = World::new();
    let (agent, request) = paused(&world).await;
    world.session().answer(request.deny("No.")).await.unwrap();
    let second = kind(world.session().answer(request.approve()).await);
    assert!(matches!(second, ErrorKind::UnknownApproval { .. }));
    let resumed = agent.resume(&world.session());
    resumed.answers([request.approve()]).await.unwrap();
    assert!(world.calls().is_empty());
}

#[tokio::test]
async fn an_altered_request_cannot_change_the_call() {
    let world = World::new();
    let (agent, request) = paused(&world).await;
    let mut altered = json!(request);
    (altered["tool"], altered["arguments"]) = (json!("look"), order(999));
    let altered: ApprovalRequest = serde_json::from_value(altered).unwrap();
    let resumed = agent.resume(&world.session());
    resumed.answers([altered.approve()]).await.unwrap();
    assert_eq!(world.calls(), ["refund 1"]);
}

#[tokio::test]
async fn calls_that_share_a_providers_id_are_told_apart() {
    let world = World::new();
    let call = |n| Part::ToolCall(ToolCall::new("same", "refund", order(n).to_string()));
    let reply = ChatResponse::new(Message::new(Role::Assistant, [1, 2, 3].map(call)));
    world.script("clerk", [reply.into()]);
    let agent = world.agent("clerk");
    let result = agent.run("go").session(&world.session()).await.unwrap();
    let pending = result.pending_approvals();

    let some = [pending[2].approve(), pending[0].approve()];
    let result = agent.resume(&world.session()).answers(some).await.unwrap();
    assert_eq!(result.pending_approvals(), &pending[1..2]);
    assert!(world.calls().is_empty());

    let rest = [pending[1].deny("No.")];
    agent.resume(&world.session()).answers(rest).await.unwrap();
    assert_eq!(world.calls(), ["refund 1", "refund 3"]);
    assert_ne!(world.keys()[0], world.keys()[1]);
}

#[tokio::test]
async fn new_input_denies_what_is_pending() {
    let world = World::new();
    let (agent, request) = paused(&world).await;
    agent
        .run("forget it")
        .session(&world.session())
        .await
        .unwrap();
    assert!(last_result(&world).contains("not approved"));
    assert!(world.session().answer(request.approve()).await.is_err());
    assert!(world.calls().is_empty());
}

#[tokio::test]
async fn a_call_that_was_denied_or_withdrawn_is_not_reported_as_perhaps_done() {
    let world = World::new();
    let (agent, request) = paused(&world).await;
    world.session().answer(request.deny("No.")).await.unwrap();
    agent.run("next").session(&world.session()).await.unwrap();
    assert!(last_result(&world).contains("not approved. No."));

    paused(&world).await;
    world.session().cancel().await.unwrap();
    agent.run("next").session(&world.session()).await.unwrap();
    assert!(last_result(&world).contains("not approved"));

    paused(&world).await;
    world.approve_all().await;
    agent.run("next").session(&world.session()).await.unwrap();
    assert!(last_result(&world).contains("may or may not"));
    assert!(world.calls().is_empty());
}

#[tokio::test]
async fn cancelling_withdraws_a_request_and_a_resume_asks_anew() {
    let world = World::new();
    let (agent, request) = paused(&world).await;
    world.session().cancel().await.unwrap();
    assert_eq!(world.session().pending_approvals().await.unwrap(), []);
    let resumed = agent.resume(&world.session());
    let result = resumed.answers([request.approve()]).await.unwrap();
    assert_ne!(result.pending_approvals()[0].id(), request.id());
    assert!(world.calls().is_empty());
}
