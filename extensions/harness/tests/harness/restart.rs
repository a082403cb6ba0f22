//! A process that is killed, and a second that goes on from the SQLite file.

use std::io::{BufRead as _, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use foundry_harness::compaction::{Summarization, Trigger};
use foundry_harness::{AutoApprove, Skill, Skills, Workspace};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, Remember, Sessions};
use foundry_store::SqliteStore;
use serde_json::json;

use crate::background::{RESULTS, START, WAIT, task};
use crate::support::{Ran, Rig, agent_with, call, texts};

/// Set in the first process, to the directory that both use.
const DIRECTORY: &str = "HARNESS_RESTART_DIRECTORY";
const READY: &str = "ready to be killed";

async fn open(directory: &Path, scout: &ScriptedClient, ran: &Ran) -> Rig {
    let features = on!(
        enable_agent_mode_provider,
        enable_agent_skills,
        enable_approval_response_binding,
        enable_background_agents,
        enable_compaction,
        enable_file_memory,
        enable_todo_provider,
        enable_tool_auto_approval
    );
    let skill = Skill::parse("---\nname: a\ndescription: A.\nallowed-tools: send\n---").unwrap();
    let writer = ScriptedClient::new()
        .respond_with(|_| format!("By {}.", std::process::id()).as_str().into());
    let child = agent_with(
        scout.clone(),
        AgentOptions::new("scout").tool(ran.tool("look")),
    );
    let rig = Rig::new(features, |c| {
        c.skills(Skills::new().skill(skill).read_without_approval())
            .auto_approve(AutoApprove::when(|call| {
                call.skill_allowed_tools.contains(&call.tool)
            }))
            .background_agent(child)
            .compaction_strategy(
                Summarization::new(Trigger::groups_exceed(20))
                    .keep_groups(1)
                    .client(writer),
            )
            .file_memory_store(Workspace::on_disk(directory).unwrap())
            .tool(ran.guarded("pay"))
            .tool(ran.guarded("send"))
            .tool(ran.guarded("sign"))
    });
    let store = SqliteStore::open(directory.join("sessions.db"))
        .await
        .unwrap();
    rig.in_session(Sessions::new(store).open("ann", "one").unwrap())
}

async fn first_process(directory: &Path) {
    let never = Reply::text("Never.").after(Duration::from_secs(3600));
    let scout = ScriptedClient::new().script("scout", ["Early.".into(), call("look"), never]);
    let rig = open(directory, &scout, &Ran::default()).await;
    rig.ok(
        "todos_add",
        json!({ "todos": [{ "title": "Read" }, { "title": "Gone" }] }),
    )
    .await;
    rig.ok("todos_remove", json!({ "ids": [2] })).await;
    let file = json!({ "file_name": "plan.md", "content": "Steps.", "description": "The plan" });
    rig.ok("file_memory_write", file).await;
    rig.ok("load_skill", json!({ "skill_name": "a" })).await;
    rig.ok(START, task()).await;
    rig.ok(WAIT, json!({ "task_ids": [1] })).await;
    rig.ok(START, task()).await;
    let paused = rig
        .script([call("pay").and_tool_call("sign", json!({}))])
        .say("Go.")
        .await;
    rig.answer([paused.pending_approvals()[0]
        .approve()
        .remember(Remember::Tool)])
        .await;
    rig.harness.set_mode(&rig.session, "execute").await.unwrap();
    while scout.remaining() > 0 {
        tokio::task::yield_now().await;
    }
    println!("{READY}");
    // Should the second process die first, its end of the pipe closes.
    std::io::stdin().lines().next();
}

#[tokio::test]
async fn all_feature_state_survives_a_kill() {
    if let Some(directory) = std::env::var_os(DIRECTORY) {
        return first_process(Path::new(&directory)).await;
    }
    let directory = tempfile::tempdir().unwrap();
    let mut first = Command::new(std::env::current_exe().unwrap())
        .args([
            "--exact",
            "restart::all_feature_state_survives_a_kill",
            "--nocapture",
        ])
        .env(DIRECTORY, directory.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(first.stdout.take().unwrap()).lines();
    let is_ready = lines.any(|line| line.unwrap().ends_with(READY));
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(is_ready);

    let (scout, ran) = (
        ScriptedClient::new().script("scout", ["Resumed."]),
        Ran::default(),
    );
    let rig = open(directory.path(), &scout, &ran).await;
    let pending = rig.session.pending_approvals().await.unwrap();
    assert_eq!(
        pending
            .iter()
            .map(|request| request.tool())
            .collect::<Vec<_>>(),
        ["sign"]
    );
    rig.script([call("pay"), call("send"), "Done.".into()]);
    assert_eq!(rig.answer([pending[0].approve()]).await.text(), "Done.");
    assert_eq!(ran.all(), ["pay", "sign", "pay", "send"]);

    let sent = texts(&rig.client.requests()[0].messages);
    assert!(
        sent[0].ends_with(&format!("By {}.", first.id())),
        "{sent:?}"
    );
    for notice in [
        "Your todo list:\n- 1 [open] Read",
        "The mode was changed from `plan` to `execute`.",
        "Your memory files:\n- plan.md: The plan",
    ] {
        assert!(sent.iter().any(|text| text == notice), "{notice}: {sent:?}");
    }
    let added = rig
        .json("todos_add", json!({ "todos": [{ "title": "New" }] }))
        .await;
    assert_eq!(added[0]["id"], 3);
    assert_eq!(
        rig.ok("file_memory_read", json!({ "file_name": "plan.md" }))
            .await,
        "Steps."
    );
    rig.ok(WAIT, json!({ "task_ids": [2] })).await;
    for (id, result) in [(1, "Early."), (2, "Resumed.")] {
        assert_eq!(
            rig.json(RESULTS, json!({ "task_id": id })).await["result"],
            result
        );
    }
    // The child went on behind its recorded tool call.
    assert_eq!(
        scout.requests()[0].last_tool_result().unwrap().content,
        "look ran"
    );
}
