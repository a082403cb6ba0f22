//! Each request extends the one before, so that a prompt cache and thinking signatures hold.

use foundry_harness::compaction::{SlidingWindow, Trigger};
use foundry_harness::hybrid::TrimOldest;
use foundry_harness::{LoopEvaluator, Workspace};
use foundry_runtime::testing::Reply;
use foundry_runtime::{ChatRequest, Role};
use serde_json::json;

use crate::support::{Ran, Rig, call, hybrid, texts};

fn add(title: &str) -> Reply {
    Reply::tool_call("todos_add", json!({ "todos": [{ "title": title }] }))
}

fn notices(request: &ChatRequest) -> Vec<String> {
    let mut texts = texts(&request.messages);
    texts.retain(|text| text.starts_with("Your "));
    texts
}

#[tokio::test]
async fn requests_only_grow_across_rounds_iterations_resumes_and_turns() {
    let features = on!(
        enable_todo_provider,
        enable_agent_mode_provider,
        enable_file_memory,
        enable_loop_evaluation,
        enable_approval_not_required_function_bypassing
    );
    let rig = Rig::new(features, |c| {
        c.file_memory_store(Workspace::in_memory())
            .loop_evaluator(LoopEvaluator::completion_marker("END"))
            .tool(Ran::default().guarded("pay"))
    });
    let write = json!({ "file_name": "a.md", "content": "A" });
    let write = Reply::tool_call("file_memory_write", write);
    let paused = rig.script([add("A"), write, call("pay")]).say("One.").await;
    rig.script(["So far.".into(), "Still.".into(), add("B"), "END".into()]);
    rig.answer([paused.pending_approvals()[0].approve()]).await;
    let delete = Reply::tool_call("file_memory_delete", json!({ "file_name": "a.md" }));
    rig.script([delete, "END".into()]).say("Two.").await;
    rig.script(["END"]).say("Three.").await;
    rig.script(["END"]).say("Four.").await;

    let requests = rig.client.requests();
    assert_eq!(requests.len(), 11);
    for pair in requests.windows(2) {
        let (before, after) = (&pair[0], &pair[1]);
        assert!(
            after.messages.starts_with(&before.messages),
            "{before:#?}\n{after:#?}"
        );
        assert_eq!(
            (&before.instructions, &before.tools),
            (&after.instructions, &after.tools)
        );
    }
    assert_eq!(
        notices(&requests[10]),
        [
            "Your todo list is empty.",
            "Your todo list:\n- 1 [open] A",
            "Your memory files:\n- a.md",
            "Your todo list:\n- 1 [open] A\n- 2 [open] B",
            "Your memory files: none.",
        ]
    );
    let mut history = rig.history().await;
    history.retain(|message| message.role == Role::User && message.author.is_none());
    assert_eq!(texts(&history), ["One.", "Two.", "Three.", "Four."]);
}

#[tokio::test]
async fn the_current_notice_outlasts_both_compactions() {
    let window = SlidingWindow::new(Trigger::turns_exceed(2));
    for rig in [
        Rig::new(on!(enable_todo_provider, enable_compaction), |c| {
            c.compaction_strategy(window)
        }),
        Rig::new(on!(enable_todo_provider, enable_hybrid_compaction), |c| {
            c.hybrid_compaction(hybrid(TrimOldest, 10_000))
        }),
    ] {
        rig.script([add("A"), "Done.".into()]).say("Go.").await;
        for _ in 0..8 {
            rig.script(["word ".repeat(400)]).say("More.").await;
        }
        let request = rig.next_request().await;
        assert!(request.messages.len() < 14, "{}", request.messages.len());
        assert_eq!(notices(&request), ["Your todo list:\n- 1 [open] A"]);
    }
}
