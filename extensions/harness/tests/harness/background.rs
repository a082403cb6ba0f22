use std::time::Duration;

use foundry_harness::{HarnessConfig, LoopEvaluator, TaskStatus};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    AgentOptions, CancellationToken, ChatError, ChatErrorKind, ErrorKind, Sessions, Usage,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::support::{Ran, Rig, agent_with, call, last_text, texts};

pub(crate) const START: &str = "background_agents_start_task";
pub(crate) const WAIT: &str = "background_agents_wait_for_first_completion";
pub(crate) const RESULTS: &str = "background_agents_get_task_results";
const ALL: &str = "background_agents_get_all_tasks";
const CONTINUE: &str = "background_agents_continue_task";
const CLEAR: &str = "background_agents_clear_completed_task";
const CANCEL: &str = "background_agents_cancel_task";

pub(crate) fn task() -> Value {
    json!({ "agent_name": "SCOUT", "input": "Find it.", "description": "Search" })
}

fn id(id: u64) -> Value {
    json!({ "task_id": id })
}

fn after(seconds: u64, text: &str) -> Reply {
    Reply::text(text).after(Duration::from_secs(seconds))
}

struct Team {
    rig: Rig,
    scout: ScriptedClient,
    ran: Ran,
}

fn team_with(
    replies: impl IntoIterator<Item = Reply>,
    configure: impl FnOnce(HarnessConfig) -> HarnessConfig,
) -> Team {
    let (scout, ran) = (
        ScriptedClient::new().script("scout", replies),
        Ran::default(),
    );
    let options = AgentOptions::new("scout").description("Finds\nthings.");
    let child = agent_with(scout.clone(), options.tool(ran.guarded("pay")));
    let rig = Rig::new(on!(enable_background_agents), |c| {
        configure(c.background_agent(child))
    });
    Team { rig, scout, ran }
}

fn team(replies: impl IntoIterator<Item = Reply>) -> Team {
    team_with(replies, |config| config)
}

async fn statuses(rig: &Rig) -> Vec<TaskStatus> {
    let tasks = rig.harness.background_tasks(&rig.session).await.unwrap();
    tasks.iter().map(|task| task.status).collect()
}

#[tokio::test(start_paused = true)]
async fn two_tasks_overlap_and_the_first_to_finish_is_returned() {
    let Team { rig, scout, .. } = team([after(30, "Slow."), after(20, "Quick.")]);
    let started = Instant::now();
    assert_eq!(
        rig.json(START, task()).await,
        json!({ "task_id": 1, "status": "running" })
    );
    assert_eq!(rig.json(START, task()).await["task_id"], 2);
    assert_eq!(started.elapsed(), Duration::ZERO);
    let first = rig.json(WAIT, json!({ "task_ids": [1, 2] })).await;
    assert_eq!(first, json!({ "task_id": 2, "status": "completed" }));
    rig.ok(WAIT, json!({ "task_ids": [1] })).await;
    assert_eq!(started.elapsed(), Duration::from_secs(30));
    assert_eq!(rig.json(RESULTS, id(1)).await["result"], "Slow.");
    assert_eq!(texts(&scout.requests()[1].messages), ["Find it."]);
    assert!(
        rig.last_request()
            .instructions
            .ends_with("- `scout`: Finds things.")
    );
}

#[tokio::test(start_paused = true)]
async fn a_childs_failure_spares_the_parent_and_the_task_can_go_on() {
    let failure = Reply::error(ChatError::new(ChatErrorKind::Server, "It is down."));
    let Team { rig, scout, .. } = team([failure, "Found.".into(), "More.".into()]);
    rig.ok(START, task()).await;
    rig.ok(WAIT, json!({ "task_ids": [1] })).await;
    let expected = json!({ "task_id": 1, "status": "failed", "error": "It is down." });
    assert_eq!(rig.json(RESULTS, id(1)).await, expected);
    for text in ["Again.", "And more."] {
        rig.ok(CONTINUE, json!({ "task_id": 1, "text": text }))
            .await;
        rig.ok(WAIT, json!({ "task_ids": [1] })).await;
    }
    let expected = json!({ "task_id": 1, "status": "completed", "result": "More." });
    assert_eq!(rig.json(RESULTS, id(1)).await, expected);
    assert!(
        texts(&scout.requests()[2].messages)
            .ends_with(&["Again.", "Found.", "And more."].map(String::from))
    );
}

#[tokio::test(start_paused = true)]
async fn a_childs_usage_counts_once() {
    let Team { rig, .. } = team([after(1, "Found.").with_usage(Usage::new(5, 7))]);
    let wait = Reply::tool_call(WAIT, json!({ "task_ids": [1] }));
    let twice = wait.clone().and_tool_call(RESULTS, id(1));
    rig.script([Reply::tool_call(START, task()), twice, wait, "Done.".into()]);
    let result = rig.say("Go.").await;
    assert_eq!(result.usage(), Usage::new(5, 7));
    assert_eq!(result.usage_by_agent()["scout"], result.usage());
    assert_eq!(result.usage_by_model()["scripted"], result.usage());
}

#[tokio::test(start_paused = true)]
async fn misuse_is_an_error_for_the_model() {
    let replies = [after(60, "Late."), after(60, "Late.")];
    let Team { rig, .. } = team_with(replies, |c| c.max_background_tasks(1));
    let mut stranger = task();
    stranger["agent_name"] = "ghost".into();
    rig.fails(START, stranger, "Use one of `scout`").await;
    let both = Reply::tool_call(START, task()).and_tool_call(START, task());
    rig.script([both, "Done.".into()]).say("Go.").await;
    assert!(
        rig.last_request()
            .last_tool_result()
            .unwrap()
            .content
            .contains("At most 1")
    );
    rig.fails(RESULTS, id(2), "There is no task 2").await;
    rig.fails(WAIT, json!({ "task_ids": [1, 2] }), "There is no task 2")
        .await;
    rig.fails(WAIT, json!({ "task_ids": [] }), "is empty").await;
    rig.fails(CLEAR, id(1), "is running").await;
    rig.fails(
        CONTINUE,
        json!({ "task_id": 1, "text": "More." }),
        "is running",
    )
    .await;

    assert_eq!(rig.json(CANCEL, id(1)).await["status"], "cancelled");
    rig.fails(CANCEL, id(1), "is cancelled").await;
    rig.ok(CLEAR, id(1)).await;
    rig.ok(START, task()).await;
    let expected =
        json!([{ "task_id": 2, "status": "running", "agent": "scout", "description": "Search" }]);
    assert_eq!(rig.json(ALL, json!({})).await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_task_has_a_timeout() {
    let timeout = Duration::from_secs(5);
    let Team { rig, .. } = team_with([after(60, "Late.")], |c| c.background_task_timeout(timeout));
    rig.ok(START, task()).await;
    rig.ok(WAIT, json!({ "task_ids": [1] })).await;
    assert_eq!(
        rig.json(RESULTS, id(1)).await["error"],
        "The task ran out of time."
    );
}

#[tokio::test(start_paused = true)]
async fn tasks_are_cancelled_with_their_parent_also_by_a_later_run() {
    let Team { rig, .. } = team([after(60, "Late."), after(60, "Late.")]);
    rig.ok(START, task()).await;
    rig.script([
        Reply::tool_call(START, task()),
        Reply::tool_call(WAIT, json!({ "task_ids": [2] })),
    ]);
    let token = CancellationToken::new();
    let run = rig
        .harness
        .run("Go.")
        .session(&rig.session)
        .cancellation(token.clone());
    let cancel = async {
        sleep(Duration::from_secs(1)).await;
        assert_eq!(statuses(&rig).await, [TaskStatus::Running; 2]);
        token.cancel();
        sleep(Duration::from_secs(1)).await;
    };
    let (ended, ()) = tokio::join!(run.into_future(), cancel);
    assert_eq!(ended.unwrap_err().kind(), &ErrorKind::Cancelled);
    assert_eq!(statuses(&rig).await, [TaskStatus::Cancelled; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_childs_requests_reach_the_parents_caller() {
    let second = Reply::tool_call("pay", json!({ "n": "2" }));
    let Team { rig, ran, .. } = team([call("pay"), second, "Paid once.".into()]);
    let wait = Reply::tool_call(WAIT, json!({ "task_ids": [1] }));
    rig.script([Reply::tool_call(START, task()), wait, "Done.".into()]);
    let paused = rig.say("Go.").await;
    let [request] = paused.pending_approvals() else {
        panic!("{paused:?}")
    };
    assert_eq!(
        (request.agent(), request.tool(), ran.all().len()),
        ("scout", "pay", 0)
    );
    let paused = rig.answer([request.approve()]).await;
    let result = rig
        .answer([paused.pending_approvals()[0].deny("Enough.")])
        .await;
    assert_eq!((result.text(), ran.all()), ("Done.", vec!["pay".into()]));
    assert_eq!(rig.json(RESULTS, id(1)).await["result"], "Paid once.");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_waits_for_approval_can_be_cancelled() {
    let Team { rig, ran, .. } = team([call("pay")]);
    rig.ok(START, task()).await;
    sleep(Duration::from_secs(1)).await;
    assert_eq!(rig.json(CANCEL, id(1)).await["status"], "cancelled");
    assert!(ran.all().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_task_whose_session_is_not_there_is_lost() {
    let Team { rig, .. } = team([after(60, "Late.")]);
    let rig = rig.in_session(Sessions::in_memory().open("ann", "one").unwrap());
    rig.ok(START, task()).await;
    let last = rig.session.checkpoints().await.unwrap().pop().unwrap();
    let fork = rig.in_session(rig.session.fork(last.position, "two").await.unwrap());
    assert_eq!(
        fork.json(WAIT, json!({ "task_ids": [1] })).await["status"],
        "lost"
    );
    assert_eq!(statuses(&rig).await, [TaskStatus::Running]);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_another_instance_drives_is_waited_for_and_not_run_twice() {
    let session = || Sessions::in_memory().open("ann", "one").unwrap();
    let (first, second) = (team([after(10, "Found.")]), team([]));
    let here = first.rig.in_session(session());
    here.ok(START, task()).await;
    let there = second.rig.in_session(here.session.clone());
    there.fails(CANCEL, id(1), "Another process").await;
    assert_eq!(
        there.json(WAIT, json!({ "task_ids": [1] })).await["status"],
        "completed"
    );
    assert!(second.scout.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_evaluator_keeps_the_parent_going_while_tasks_run() {
    let scout = ScriptedClient::new().script("scout", [after(10, "Found.")]);
    let rig = Rig::new(on!(enable_background_agents, enable_loop_evaluation), |c| {
        c.background_agent(agent_with(scout, AgentOptions::new("scout")))
            .loop_evaluator(LoopEvaluator::running_background_tasks())
    });
    let wait = Reply::tool_call(WAIT, json!({ "task_ids": [1] }));
    rig.script([
        Reply::tool_call(START, task()),
        "Early.".into(),
        wait,
        "Done.".into(),
    ]);
    assert_eq!(rig.say("Go.").await.text(), "Done.");
    assert!(last_text(&rig.client.requests()[2]).ends_with("- 1 [running] scout: Search"));
}
