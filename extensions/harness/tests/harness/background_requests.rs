//! A background agent's questions, and requests that expire.

use std::time::Duration;

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, FunctionTool, RunResult};
use serde_json::json;

use crate::background::{START, WAIT, task};
use crate::support::{Ran, Rig, agent_with, call};

/// Expiry is by the wall clock, so these tests really wait.
const EXPIRY: Duration = Duration::from_millis(1500);

fn question() -> Reply {
    Reply::tool_call("ask_user", json!({ "question": "Which?" }))
}

/// The scout makes `calls` and then answers, while its parent waits for it.
fn team<const N: usize>(calls: [Reply; N]) -> (Rig, ScriptedClient, Ran) {
    let ran = Ran::default();
    let scout = ScriptedClient::new()
        .script("scout", calls)
        .script("scout", ["Found."]);
    let options = AgentOptions::new("scout").tool(FunctionTool::ask_user());
    let child = agent_with(scout.clone(), options.tool(ran.guarded("pay")));
    let rig = Rig::new(on!(enable_background_agents), |c| c.background_agent(child));
    let wait = Reply::tool_call(WAIT, json!({ "task_ids": [1] }));
    rig.script([Reply::tool_call(START, task()), wait, "Done.".into()]);
    (rig, scout, ran)
}

fn told(scout: &ScriptedClient) -> String {
    let request = scout.requests().pop().unwrap();
    request.last_tool_result().unwrap().content.clone()
}

async fn start_expiring(rig: &Rig) -> RunResult {
    let run = rig.harness.run("Go.").session(&rig.session);
    run.requests_expire_in(EXPIRY).await.unwrap()
}

#[tokio::test]
async fn a_question_passes_up_and_its_answer_down() {
    let (rig, scout, ran) = team([call("pay"), question()]);
    let paused = rig.say("Go.").await;
    let paused = rig.answer([paused.pending_approvals()[0].approve()]).await;
    let question = &paused.pending_questions()[0];
    assert_eq!((question.agent(), question.text()), ("scout", "Which?"));
    assert_eq!(
        rig.answer([question.answer("The red one.")]).await.text(),
        "Done."
    );
    assert_eq!(
        (told(&scout), ran.all()),
        ("The red one.".into(), vec!["pay".into()])
    );
}

#[tokio::test]
async fn a_task_goes_on_after_an_expiry_and_an_answer_in_time_holds() {
    let expires = async |request, is_waited_for| {
        let (rig, scout, ran) = team([request]);
        start_expiring(&rig).await;
        tokio::time::sleep(EXPIRY).await;
        let result = match is_waited_for {
            true => rig.answer([]).await,
            // The call that passed the request up is abandoned, and another waits.
            false => {
                rig.say("Never mind.").await;
                rig.script([
                    Reply::tool_call(WAIT, json!({ "task_ids": [1] })),
                    "Done.".into(),
                ]);
                rig.say("And now?").await
            }
        };
        assert_eq!(result.text(), "Done.");
        assert!(told(&scout).contains("expired") && ran.all().is_empty());
    };
    let in_time = async {
        let (rig, _, ran) = team([call("pay")]);
        let paused = start_expiring(&rig).await;
        rig.session
            .answer(paused.pending_approvals()[0].approve())
            .await
            .unwrap();
        tokio::time::sleep(EXPIRY).await;
        assert_eq!(rig.answer([]).await.text(), "Done.");
        assert_eq!(ran.all(), ["pay"]);
    };
    tokio::join!(
        expires(call("pay"), true),
        expires(question(), true),
        expires(call("pay"), false),
        in_time
    );
}
