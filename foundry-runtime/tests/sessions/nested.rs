//! Approvals that come up through agents used as tools, and through steps.

use foundry_runtime::store::Store as _;
use foundry_runtime::testing::Reply;
use foundry_runtime::{Agent, AgentOptions, Inputs, Step, StopReason, Usage, Workflow};
use serde_json::json;

use crate::support::{World, look, order, refund};

fn above(world: &World, name: &str, inner: &Agent) -> Agent {
    let options = AgentOptions::new(name).tool(inner.as_tool());
    world.create(options.tool(world.tool("look")))
}

fn delegate(agent: &str) -> Reply {
    Reply::tool_call(agent, json!({ "input": "do it" }))
}

#[tokio::test]
async fn a_request_comes_up_two_levels_and_nothing_runs_twice() {
    let world = World::new();
    let usage = Usage::new(10, 1);
    world.script("top", [delegate("middle").and_tool_call("look", order(9))]);
    world.script("middle", [delegate("clerk").with_usage(usage)]);
    world.script("clerk", [look(1), refund(2).with_usage(usage), refund(3)]);
    let top = above(
        &world,
        "top",
        &above(&world, "middle", &world.agent("clerk")),
    );

    let mut result = top.run("go").session(&world.session()).await.unwrap();
    for number in [2, 3] {
        let request = &result.pending_approvals()[0];
        assert_eq!(
            (request.agent(), request.arguments()),
            ("clerk", &order(number))
        );
        let unanswered = top.resume(&world.session()).await.unwrap();
        assert_eq!(unanswered.pending_approvals(), result.pending_approvals());
        world.approve_all().await;
        result = top.resume(&world.session()).await.unwrap();
    }
    assert_eq!(result.text(), "refund 3 + look 9");
    assert_eq!(result.usage(), Usage::new(20, 2));
    assert_eq!(world.calls(), ["look 1", "look 9", "refund 2", "refund 3"]);
    assert_eq!(world.client.requests().len(), 8);

    assert_eq!(world.sessions.list("ada").await.unwrap().len(), 1);
    world.session().delete().await.unwrap();
    assert_eq!(world.store.list("ada").await.unwrap(), []);
}

#[tokio::test]
async fn two_nested_runs_in_one_batch_get_their_own_answers() {
    let world = World::new();
    let twice = delegate("clerk").and_tool_call("clerk", json!({ "input": "again" }));
    world.script("top", [twice]);
    world.script("clerk", [refund(1), refund(2)]);
    let top = above(&world, "top", &world.agent("clerk"));
    let paused = top.run("go").session(&world.session()).await.unwrap();
    let pending = paused.pending_approvals();

    let resumed = top.resume(&world.session());
    let half = resumed.answers([pending[1].approve()]).await.unwrap();
    assert_eq!(half.pending_approvals(), &pending[..1]);
    let resumed = top.resume(&world.session());
    let result = resumed.answers([pending[0].deny("No.")]).await.unwrap();
    assert!(result.text().contains("not approved. No."));
    assert_eq!(world.calls(), ["refund 2"]);
}

#[tokio::test]
async fn a_step_passes_a_request_up_and_it_survives_a_prune() {
    let world = World::new();
    world.script("clerk", [refund(1)]);
    let clerk = world.agent("clerk");
    let step = Step::new("delegate", move |inputs: Inputs| {
        let clerk = clerk.clone();
        async move {
            Ok(inputs
                .context()
                .run(clerk, "do it")
                .await?
                .text()
                .to_owned())
        }
    });
    let workflow = Workflow::sequence("one", [step]).unwrap();
    let paused = workflow.run("go").session(&world.session()).await.unwrap();
    assert_eq!(*paused.stop_reason(), StopReason::Paused);
    world.session().prune().await.unwrap();
    world.approve_all().await;
    let result = workflow.resume(&world.session()).await.unwrap();
    assert_eq!(result.text(), "refund 1");
    assert_eq!(world.client.requests().len(), 2);
}

#[tokio::test]
async fn a_nested_request_that_was_withdrawn_is_asked_again() {
    let world = World::new();
    world.script("top", [delegate("clerk")]);
    world.script("clerk", [refund(1)]);
    let top = above(&world, "top", &world.agent("clerk"));
    let paused = top.run("go").session(&world.session()).await.unwrap();
    world.session().cancel().await.unwrap();
    let stale = [paused.pending_approvals()[0].approve()];
    top.resume(&world.session()).answers(stale).await.unwrap();
    assert!(world.calls().is_empty());
    world.approve_all().await;
    assert_eq!(
        top.resume(&world.session()).await.unwrap().text(),
        "refund 1"
    );
}
