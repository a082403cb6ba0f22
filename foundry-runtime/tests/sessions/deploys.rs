//! Resuming under code that has changed since the pause.

use foundry_runtime::{
    Agent, AgentOptions, ErrorKind, FunctionTool, Runner, ToolContext, ToolSpec, Workflow,
};
use serde_json::{Value, json};

use crate::support::{World, kind, refund};

fn line(world: &World, names: &[&str]) -> Workflow {
    Workflow::sequence("line", names.iter().map(|name| world.agent(name))).unwrap()
}

/// Pauses `clerk`, and approves.
async fn pause(world: &World, runner: impl Into<Runner>) {
    world.script("clerk", [refund(1)]);
    let run = runner.into().run("go");
    run.session(&world.session()).await.unwrap();
    world.approve_all().await;
}

async fn refusal(world: &World, runner: impl Into<Runner>) -> String {
    match kind(runner.into().resume(&world.session()).await) {
        ErrorKind::Changed { difference } => difference,
        other => panic!("{other}"),
    }
}

#[tokio::test]
async fn a_change_to_the_finished_part_strands_nothing() {
    for deployed in [&["clerk", "last"][..], &["new", "first", "clerk", "last"]] {
        let world = World::new();
        pause(&world, line(&world, &["first", "clerk", "last"])).await;
        let result = line(&world, deployed).resume(&world.session()).await;
        assert_eq!(result.unwrap().text(), "[clerk]: refund 1");
        assert!(world.client.requests_from("new").is_empty());
    }
}

#[tokio::test]
async fn a_change_to_the_unfinished_part_is_named_and_a_rollback_finishes_the_run() {
    let world = World::new();
    let old = line(&world, &["clerk", "last"]);
    pause(&world, &old).await;
    let log = world.log().await;
    assert_eq!(
        refusal(&world, line(&world, &["clerk", "audit", "last"])).await,
        "the edges of `clerk` changed from `last` to `audit`"
    );
    assert_eq!(
        refusal(&world, line(&world, &["last"])).await,
        "`clerk` is gone"
    );
    assert!(
        refusal(&world, world.agent("clerk"))
            .await
            .contains("`line`")
    );
    assert_eq!(world.log().await, log);
    old.resume(&world.session()).await.unwrap();
    assert_eq!(world.calls(), ["refund 1"]);
}

fn clerk_with(world: &World, order: Value) -> Agent {
    let schema = json!({ "type": "object", "properties": { "order": order } });
    let body = |_: Value, _: ToolContext| async { Ok("refunded") };
    let tool = FunctionTool::from_spec(ToolSpec::new("refund", "", schema), body);
    world.create(AgentOptions::new("clerk").tool(tool.requires_approval()))
}

#[tokio::test]
async fn a_pending_tool_may_be_reworded_but_not_changed() {
    let world = World::new();
    // A careless JSON reader gets this number's last digit wrong.
    let limit = 985.690_694_632_869_5;
    pause(
        &world,
        clerk_with(&world, json!({ "type": "integer", "maximum": limit })),
    )
    .await;
    let changed = clerk_with(&world, json!({ "type": "number", "maximum": limit }));
    assert_eq!(
        refusal(&world, changed).await,
        "the schema of the pending tool `refund` changed at `/properties/order/type`"
    );
    let toolless = world.create(AgentOptions::new("clerk"));
    assert_eq!(
        refusal(&world, toolless).await,
        "the pending tool `refund` is gone"
    );

    let reworded = json!({ "type": "integer", "maximum": limit, "description": "New words." });
    let result = clerk_with(&world, reworded).resume(&world.session()).await;
    assert_eq!(result.unwrap().text(), "refunded");
}

#[tokio::test]
async fn a_request_still_needs_its_answer_once_the_tool_is_free() {
    let world = World::new();
    world.script("clerk", [refund(1)]);
    let old = world.agent("clerk");
    old.run("go").session(&world.session()).await.unwrap();
    let new = world.create(AgentOptions::new("clerk").tool(world.tool("refund")));
    let result = new.resume(&world.session()).await.unwrap();
    assert_eq!(result.pending_approvals().len(), 1);
    assert!(world.calls().is_empty());
}

#[tokio::test]
async fn new_input_is_always_taken() {
    let world = World::new();
    pause(&world, line(&world, &["clerk", "last"])).await;
    let run = world.agent("other").run("hello").session(&world.session());
    assert_eq!(run.await.unwrap().text(), "hello");
    assert!(world.calls().is_empty());
}
