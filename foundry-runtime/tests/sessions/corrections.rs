//! Approving a call with other arguments, and remembering the calls that were approved.

use std::sync::{Arc, Mutex};

use foundry_runtime::testing::{Reply, Scenario};
use foundry_runtime::{
    Agent, AgentOptions, ChatError, ChatErrorKind, ErrorKind, FunctionTool, Remember, Runner,
    Workflow,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::support::{World, kind, order, refund, texts};

#[derive(Deserialize, JsonSchema)]
struct Payment {
    cents: u32,
    note: Option<String>,
}

fn payer(world: &World) -> (Agent, Arc<Mutex<Vec<u32>>>) {
    let paid = Arc::new(Mutex::new(Vec::new()));
    let ledger = Arc::clone(&paid);
    let pay = FunctionTool::new("pay", "", move |payment: Payment, _| {
        ledger.lock().unwrap().push(payment.cents);
        async move { Ok(payment.note.unwrap_or("paid".into())) }
    });
    world.script("clerk", [Reply::tool_call("pay", json!({ "cents": 5000 }))]);
    let pay = pay.requires_approval().editable(["cents"]);
    (world.create(AgentOptions::new("clerk").tool(pay)), paid)
}

fn nested(agent: Agent, depth: usize) -> Runner {
    let inner = Workflow::sequence("level0", [agent]).unwrap();
    let wrap = |inner, level| Workflow::sequence(format!("level{level}"), [inner]).unwrap();
    (1..=depth).fold(inner, wrap).into()
}

#[tokio::test]
async fn the_corrected_call_runs_at_any_depth_and_the_model_is_told() {
    for depth in 0..3 {
        let world = World::new();
        let (clerk, paid) = payer(&world);
        let scenario = Scenario::new(nested(clerk, depth)).in_session(&world.session());
        let scenario = scenario.nested_events();
        let paused = scenario.say("go").await;
        let request = &paused.result().pending_approvals()[0];
        assert_eq!(request.editable(), ["cents"]);

        let wrong = [
            (
                json!({ "cents": "2000" }),
                "`cents` must be of type integer",
            ),
            (json!({}), "`cents` is missing"),
            (json!({ "cents": 1, "noet": "" }), "no parameter `noet`"),
            (json!([1]), "must be of type object"),
        ];
        for (arguments, cause) in wrong {
            let refused = kind(
                world
                    .session()
                    .answer(request.approve_with(arguments))
                    .await,
            );
            let is_invalid = matches!(refused, ErrorKind::InvalidAnswer { .. });
            assert!(
                is_invalid && refused.to_string().contains(cause),
                "{refused}"
            );
        }
        scenario
            .approve_with(json!({ "cents": 2000 }))
            .await
            .assert_called_with("pay", json!({ "cents": 2000 }))
            .assert_text_contains(r#""corrected_arguments":{"cents":2000},"result":"paid""#);
        assert_eq!(*paid.lock().unwrap(), [2000]);
        let log = world.log().await;
        let with = |text| log.iter().find(|record| record.contains(text)).unwrap();
        assert!(with(r#"{"cents":5000}"#).starts_with(r#"{"version":1"#));
        assert!(with(r#"{"cents":2000}"#).starts_with(r#"{"version":2"#));
    }
}

#[tokio::test]
async fn a_correction_asks_for_no_standing_rule() {
    let world = World::new();
    let paused = payer(&world).0.run("go").await.unwrap();
    let answer = paused.pending_approvals()[0].approve_with(json!({ "cents": 1 }));
    assert_eq!(answer.remember(Remember::Tool).remembered(), None);
}

/// What the clerk is told before the input of a new run, if anything.
async fn notice(world: &World, runner: &Runner) -> Option<String> {
    runner.run("again").session(&world.session()).await.unwrap();
    let sent = texts(&world.client.requests_from("clerk").pop().unwrap().messages);
    let notice = sent
        .iter()
        .position(|text| text.contains("were approved earlier"))?;
    assert_eq!(sent[notice + 1], "again");
    Some(sent[notice].split_once('\n').unwrap().1.to_owned())
}

const BOTH_PAID: &str = "- refund {\"order\":1}: took effect, and returned \"refund 1\"\n\
                         - refund {\"order\":2}: took effect, and returned \"refund 2\"";

#[tokio::test]
async fn an_agent_is_told_of_its_payments_in_a_run_that_failed_and_ever_after() {
    for depth in 0..3 {
        let world = World::new();
        let others = refund(2).and_tool_call("look", order(2));
        world.script("clerk", [refund(1), others, refund(3)]);
        world.script(
            "end",
            [Reply::error(ChatError::new(ChatErrorKind::Auth, "no"))],
        );
        let first = Workflow::sequence("pay", [world.agent("clerk"), world.agent("end")]).unwrap();
        let wrap = |inner, level| Workflow::sequence(format!("level{level}"), [inner]).unwrap();
        let runner = Runner::from((0..depth).fold(first, wrap));
        let scenario = Scenario::new(&runner).in_session(&world.session());
        scenario.say("go").await.assert_waits_for("refund");
        scenario.approve().await.assert_waits_for("refund");
        scenario.approve().await.assert_waits_for("refund");
        scenario.deny("No.").await.assert_failed("no");

        assert_eq!(notice(&world, &runner).await.as_deref(), Some(BOTH_PAID));
        let others = texts(&world.client.requests_from("end").pop().unwrap().messages);
        assert!(others.iter().all(|text| !text.contains("approved earlier")));
        assert!(
            world
                .log()
                .await
                .iter()
                .all(|record| record.starts_with(r#"{"version":1"#))
        );
        world.session().prune().await.unwrap();
        assert_eq!(notice(&world, &runner).await.as_deref(), Some(BOTH_PAID));
    }
}

#[tokio::test]
async fn a_delegate_is_told_and_an_agent_that_has_its_calls_in_its_history_is_not() {
    let world = World::new();
    let delegate = || Reply::tool_call("clerk", json!({ "input": "again" }));
    world.script("clerk", [refund(1), refund(2)]);
    world.script("top", [delegate(), Reply::text("Done."), delegate()]);
    let top = world.create(AgentOptions::new("top").delegate(world.agent("clerk")));
    let scenario = Scenario::new(&top).in_session(&world.session());
    scenario.say("go").await.assert_waits_for("refund");
    scenario.approve().await.assert_waits_for("refund");
    scenario.approve().await.assert_text("Done.");
    assert_eq!(
        notice(&world, &top.into()).await.as_deref(),
        Some(BOTH_PAID)
    );

    let world = World::new();
    world.script("clerk", [refund(1)]);
    let clerk = Runner::from(world.agent("clerk"));
    let scenario = Scenario::new(&clerk).in_session(&world.session());
    scenario.say("go").await.assert_waits_for("refund");
    scenario.approve().await.assert_answered();
    assert_eq!(notice(&world, &clerk).await, None);
}

#[tokio::test]
async fn an_approved_call_without_a_result_may_have_taken_effect() {
    for depth in 0..2 {
        let world = World::new();
        let runner = nested(payer(&world).0, depth);
        let paused = runner.run("go").session(&world.session()).await.unwrap();
        let answer = paused.pending_approvals()[0].approve_with(json!({ "cents": 7 }));
        world.session().answer(answer).await.unwrap();
        let expected =
            r#"- pay {"cents":7}: was interrupted, and may or may not have taken effect"#;
        assert_eq!(notice(&world, &runner).await.as_deref(), Some(expected));
    }
}
