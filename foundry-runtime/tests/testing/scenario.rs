use foundry_runtime::testing::{CallOutcome, Reply, Scenario, ScriptedClient, step_inputs};
use foundry_runtime::{
    Agent, AgentOptions, ChatError, ChatErrorKind, Foundry, FunctionTool,
    KeywordTerminationCondition, Registry, Session, StageStatus, ToolContext, ToolError, Usage,
    Workflow,
};
use serde_json::{Value, json};

use crate::failure;

fn agent(name: &str, client: &ScriptedClient) -> Agent {
    let who = FunctionTool::new("who", "", |_: Value, context: ToolContext| async move {
        let user = context.get::<&str>().copied();
        user.ok_or_else(|| ToolError::new(r#"No "user" is set."#))
    });
    let broken = FunctionTool::new("broken", "", |_: Value, _| async { Ok("x".parse::<u8>()?) });
    let pay = FunctionTool::new("pay", "", |_: Value, _| async { Ok("Paid.") });
    let options = AgentOptions::new(name)
        .tool(who)
        .tool(broken)
        .tool(pay.requires_approval());
    let foundry = Foundry::builder(Registry::default()).chat_client(client.clone());
    foundry.build().unwrap().create_agent(options).unwrap()
}

fn clerk(replies: impl IntoIterator<Item = Reply>) -> (Scenario, ScriptedClient) {
    let client = ScriptedClient::new().script("clerk", replies);
    (Scenario::new(agent("clerk", &client)), client)
}

#[tokio::test]
async fn turns_share_history_and_values_but_not_calls() {
    let call = || Reply::tool_call("who", json!({ "a": 1, "b": 2 }));
    let (scenario, client) = clerk([call(), "One.".into(), call(), "Two.".into()]);
    let scenario = scenario.value("ada");
    scenario.say("First").await.assert_text("One.");
    let turn = scenario.say("Second").await;
    turn.assert_called_with("who", json!({ "b": 2 }))
        .assert_path(&["clerk"]);
    assert_eq!(turn.calls().len(), 1);
    assert_eq!(turn.calls()[0].outcome, CallOutcome::Returned("ada".into()));

    let requests = client.requests();
    assert_eq!(requests[2].messages[0].text(), "First");
    assert_eq!(requests[2].last_tool_result(), None);
    assert_eq!(requests[3].last_user_text(), "Second");
    assert_eq!(requests[3].last_tool_result().unwrap().content, "ada");
    client.assert_finished();
}

#[tokio::test]
async fn each_assertion_can_fail_and_shows_the_turn() {
    let (scenario, _) = clerk([Reply::tool_call("who", json!({ "a": 1 })), "Hello.".into()]);
    let turn = scenario.value("ada").say("Hi").await;
    let failures = [
        (
            failure(|| turn.assert_text("Hello")),
            r#"the answer "Hello""#,
        ),
        (
            failure(|| turn.assert_text_contains("Bye")),
            r#"contains "Bye""#,
        ),
        (
            failure(|| turn.assert_path(&["boss"])),
            r#"["boss"], not ["clerk"]"#,
        ),
        (
            failure(|| turn.assert_status("clerk", StageStatus::Skipped)),
            "not Completed",
        ),
        (
            failure(|| turn.assert_status("boss", StageStatus::Skipped)),
            "not absent",
        ),
        (
            failure(|| turn.assert_handoff("clerk", "boss")),
            "a handoff",
        ),
        (failure(|| turn.assert_called("pay")), "call of `pay`"),
        (
            failure(|| turn.assert_called_with("who", json!({ "a": 2 }))),
            r#"with {"a":2}"#,
        ),
        (failure(|| turn.assert_call_failed("who", "")), "to fail"),
        (
            failure(|| turn.assert_not_called("who")),
            "no call of `who`",
        ),
        (failure(|| turn.assert_waits_for("pay")), "to wait"),
        (
            failure(|| turn.assert_terminated_by("clerk")),
            "termination",
        ),
        (failure(|| turn.assert_failed("")), "the run to fail"),
    ];
    for (message, expected) in failures {
        assert!(message.contains(expected), "{message}");
        assert!(message.contains("clerk calls who {\"a\":1}\n  clerk gets from who: ada"));
    }
}

#[tokio::test]
async fn a_failed_call_counts_as_tried_and_not_as_successful() {
    let calls = Reply::tool_call("who", json!({})).and_tool_call("broken", json!({}));
    let turn = clerk([calls, "Sorry.".into()]).0.say("Hi").await;
    turn.assert_call_failed("who", r#"No "user""#);
    failure(|| turn.assert_not_called("who"));
    let message = failure(|| turn.assert_called("broken"));
    assert!(
        message.contains("broken failed: invalid digit"),
        "{message}"
    );
}

#[tokio::test]
async fn a_failed_run_fails_every_other_assertion_and_can_be_resumed() {
    let outage = Reply::error(ChatError::new(ChatErrorKind::Server, "overloaded"));
    let (scenario, _) = clerk([outage, "Back.".into()]);
    let turn = scenario.say("Hi").await;
    turn.assert_failed("overloaded");
    for message in [
        failure(|| turn.assert_not_called("pay")),
        failure(|| turn.assert_path(&["clerk"])),
    ] {
        assert!(message.ends_with("the run failed: overloaded"), "{message}");
    }
    scenario.resume().await.assert_text("Back.");
}

#[tokio::test]
async fn approvals_are_answered_one_by_one() {
    let calls =
        Reply::tool_call("pay", json!({ "sum": 1 })).and_tool_call("pay", json!({ "sum": 900 }));
    let (scenario, _) = clerk([calls, "Done.".into()]);
    let paused = scenario.say("Pay both").await;
    paused.assert_waits_for("pay").assert_not_called("pay");
    failure(|| paused.assert_answered());
    let turn = scenario
        .answer(|request| match request.arguments()["sum"] == 1 {
            true => request.approve(),
            false => request.deny("Too much."),
        })
        .await;
    let outcomes: Vec<_> = turn
        .calls()
        .iter()
        .map(|call| call.outcome.clone())
        .collect();
    assert_eq!(
        outcomes,
        [CallOutcome::Returned("Paid.".into()), CallOutcome::Denied]
    );
}

#[tokio::test]
#[should_panic(expected = "no approval request is pending")]
async fn approving_nothing_is_a_mistake() {
    clerk([]).0.approve().await.assert_answered();
}

#[tokio::test]
async fn workflows_show_their_handoffs_and_what_stopped_them() {
    let client = ScriptedClient::new()
        .script("a", [Reply::handoff("b")])
        .script("b", ["DONE"]);
    let (a, b) = (agent("a", &client), agent("b", &client));
    let workflow = Workflow::handoff(&a).edge(&a, &b).build().unwrap();
    let session = Session::new();
    let scenario = Scenario::new(workflow.terminate_when(KeywordTerminationCondition::new("DONE")));
    let turn = scenario.in_session(&session).say("Go").await;
    turn.assert_handoff("a", "b")
        .assert_path(&["a", "b"])
        .assert_terminated_by("b");
    failure(|| turn.assert_handoff("b", "a"));
    assert_eq!(session.result().await.unwrap().unwrap().text(), "DONE");
}

#[tokio::test]
async fn run_settings_apply() {
    let costly = Reply::tool_call("who", json!({})).with_usage(Usage::new(9, 9));
    let scenario = clerk([costly]).0.each_run(|run| run.token_budget(5));
    scenario.say("Hi").await.assert_failed("budget of 5 tokens");
}

#[test]
fn unused_replies_are_named_by_agent() {
    let client = ScriptedClient::new().script("clrek", ["One.", "Two."]);
    assert_eq!(
        failure(|| client.assert_finished()),
        "scripted replies were not used: 2 for `clrek`"
    );
}

#[test]
fn step_inputs_are_sorted_and_decode() {
    let context = ToolContext::new().with_value(7_u8);
    let inputs = step_inputs("Go", [("z", "[1]"), ("a", "text")], context);
    assert_eq!(
        inputs.iter().collect::<Vec<_>>(),
        [("a", "text"), ("z", "[1]")]
    );
    assert_eq!(inputs.output::<Vec<u8>>("z").unwrap(), [1]);
    assert_eq!(
        (inputs.input(), inputs.context().get::<u8>()),
        ("Go", Some(&7))
    );
}
