use foundry_harness::{AgentMode, AgentModes, AutoApprove};
use foundry_runtime::testing::Reply;
use foundry_runtime::{ChatRequest, Role};
use serde_json::json;

use crate::support::{Ran, Rig, call, texts};

#[tokio::test]
async fn an_unknown_mode_is_an_error_and_changes_nothing() {
    let rig = Rig::new(on!(enable_agent_mode_provider), |c| c);
    let dance = json!({ "mode": "dance" });
    rig.fails("mode_set", dance, "`plan`, `execute`").await;
    let error = rig.harness.set_mode(&rig.session, "dance").await;
    assert!(error.unwrap_err().to_string().contains("`dance`"));
    assert_eq!(rig.ok("mode_get", json!({})).await, "plan");
}

#[tokio::test]
async fn a_change_by_the_host_yields_one_notice() {
    let rig = Rig::new(on!(enable_agent_mode_provider), |c| c);
    rig.harness.set_mode(&rig.session, "execute").await.unwrap();
    let request = rig.next_request().await;
    let notice = "The mode was changed from `plan` to `execute`.";
    assert_eq!(texts(&request.messages), [notice, "And now?"]);
    assert_eq!(request.messages[0].role, Role::User);
    assert!(request.instructions.contains("- `plan`: Work out"));
    assert!(
        request
            .instructions
            .ends_with("You are in the mode `execute`.")
    );

    let changed =
        |request: ChatRequest| texts(&request.messages).concat().matches("changed").count() > 1;
    assert!(!changed(rig.next_request().await));
    for there_and_back in ["plan", "execute"] {
        rig.harness
            .set_mode(&rig.session, there_and_back)
            .await
            .unwrap();
    }
    assert!(!changed(rig.next_request().await));
    rig.ok("mode_set", json!({ "mode": "plan" })).await;
    assert!(!changed(rig.next_request().await));
}

#[tokio::test]
async fn a_withheld_tool_is_neither_offered_nor_run_until_the_mode_changes() {
    let ran = Ran::default();
    let modes = AgentModes::new([AgentMode::execute(), AgentMode::plan().withhold(["write"])]);
    let features = on!(enable_agent_mode_provider, enable_tool_auto_approval);
    let rig = Rig::new(features, |c| {
        let c = c.modes(modes.initial("plan")).tool(ran.guarded("write"));
        c.auto_approve(AutoApprove::everything())
    });
    let switch = Reply::tool_call("mode_set", json!({ "mode": "execute" }));
    rig.script([call("write"), switch, call("write"), "Done.".into()]);
    rig.say("Go.").await;
    let requests = rig.client.requests();
    let offered = requests.iter().map(|r| r.tool_names().contains(&"write"));
    assert_eq!(offered.collect::<Vec<_>>(), [false, false, true, true]);
    let refusal = &requests[1].last_tool_result().unwrap().content;
    assert!(refusal.contains("not available in the mode `plan`"));
    assert_eq!(ran.all(), ["write"]);
}

#[tokio::test]
async fn a_switch_can_need_approval() {
    let modes = AgentModes::default().switch_needs_approval();
    let rig = Rig::new(on!(enable_agent_mode_provider), |c| c.modes(modes));
    rig.script([
        Reply::tool_call("mode_set", json!({ "mode": "execute" })),
        "Fine.".into(),
    ]);
    let paused = rig.say("Go.").await;
    rig.answer([paused.pending_approvals()[0].deny("Not yet.")])
        .await;
    assert_eq!(rig.harness.mode(&rig.session).await.unwrap(), "plan");
}

#[tokio::test]
async fn the_host_is_told_when_modes_are_off() {
    let rig = Rig::new(on!(), |c| c);
    let error = rig.harness.mode(&rig.session).await.unwrap_err();
    assert!(error.to_string().contains("enable_agent_mode_provider"));
}
