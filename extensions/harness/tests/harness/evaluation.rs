use foundry_harness::hybrid::{TrimOldest, request_size};
use foundry_harness::{Judge, LoopDecision, LoopEvaluator};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{Message, StopReason, Usage};
use serde_json::json;

use crate::support::{NAME, Ran, Rig, call, hybrid, last_text, texts};

fn looping(evaluator: LoopEvaluator) -> Rig {
    Rig::new(on!(enable_loop_evaluation), |c| c.loop_evaluator(evaluator))
}

fn add_todo() -> Reply {
    Reply::tool_call("todos_add", json!({ "todos": [{ "title": "Read" }] }))
}

#[tokio::test]
async fn always_continue_runs_ten_times() {
    let rig = looping(LoopEvaluator::from_fn(|_| LoopDecision::Continue));
    rig.script(vec![Reply::text("More.").with_usage(Usage::new(1, 2)); 11]);
    let result = rig.say("Go.").await;
    assert_eq!(
        (rig.model_calls(), result.stop_reason()),
        (10, &StopReason::IterationLimit)
    );
    assert_eq!(
        (result.usage(), result.messages().count()),
        (Usage::new(10, 20), 19)
    );
}

#[tokio::test]
async fn a_pending_approval_skips_the_evaluators() {
    let ran = Ran::default();
    let noted = ran.clone();
    let evaluator = LoopEvaluator::from_fn(move |context| {
        noted.note(format!("evaluated {}", context.iteration));
        LoopDecision::Stop
    });
    let rig = Rig::new(on!(enable_loop_evaluation), |c| {
        c.loop_evaluator(evaluator).tool(ran.guarded("pay"))
    });
    let paused = rig.script([call("pay"), "Done.".into()]).say("Go.").await;
    assert_eq!(
        (paused.stop_reason(), ran.all().len()),
        (&StopReason::Paused, 0)
    );
    rig.answer([paused.pending_approvals()[0].approve()]).await;
    assert_eq!(ran.all(), ["pay", "evaluated 1"]);
}

#[tokio::test]
async fn the_first_evaluator_to_continue_wins() {
    let first = LoopEvaluator::from_async(|context| {
        Box::pin(async move {
            Ok(match context.iteration {
                1 => LoopDecision::Messages(vec![Message::system("Rule."), "Retry.".into()]),
                _ => LoopDecision::Stop,
            })
        })
    });
    let rig = Rig::new(on!(enable_loop_evaluation), |c| {
        c.loop_evaluator(first)
            .loop_evaluator(LoopEvaluator::completion_marker("<END>"))
    });
    let result = rig
        .script(["One.", "Two.", "Three. <END>"])
        .say("Go.")
        .await;
    assert_eq!(
        (result.text(), result.stop_reason()),
        ("Three. <END>", &StopReason::Completed)
    );
    let sent = texts(&rig.last_request().messages);
    assert_eq!(sent[..5], ["Go.", "One.", "Rule.", "Retry.", "Two."]);
    assert!(sent[5].contains("put <END> in your answer"));
}

#[tokio::test]
async fn a_fresh_iteration_has_the_original_state_and_input_and_all_feedback() {
    let rig = Rig::new(on!(enable_loop_evaluation, enable_todo_provider), |c| {
        let feedback =
            LoopEvaluator::from_fn(|c| LoopDecision::Feedback(format!("Hint {}.", c.iteration)));
        c.loop_evaluator(feedback)
            .max_iterations(3)
            .fresh_context_per_iteration(true)
    });
    rig.script([add_todo(), "One.".into(), "Two.".into(), "Three.".into()]);
    let result = rig.say("Go.").await;
    let sent = texts(&rig.last_request().messages);
    assert_eq!(
        sent,
        ["Your todo list is empty.", "Go.", "Hint 1.", "Hint 2."]
    );
    assert_eq!(result.messages().count(), 7);
}

#[tokio::test]
async fn open_todos_keep_the_agent_going_only_in_the_named_modes() {
    let features = on!(
        enable_loop_evaluation,
        enable_todo_provider,
        enable_agent_mode_provider
    );
    let rig = Rig::new(features, |c| {
        c.loop_evaluator(LoopEvaluator::open_todos_in(["execute"]))
    });
    rig.script([add_todo(), "Planned.".into()]);
    assert_eq!(rig.say("Go.").await.text(), "Planned.");
    rig.harness.set_mode(&rig.session, "execute").await.unwrap();
    let complete = Reply::tool_call(
        "todos_complete",
        json!({ "items": [{ "id": 1, "reason": "" }] }),
    );
    rig.script(["Idle.".into(), complete, "Done.".into()]);
    assert_eq!(rig.say("Do it.").await.text(), "Done.");
    assert!(last_text(&rig.client.requests()[3]).ends_with("each:\n- 1 [open] Read"));
}

#[tokio::test]
async fn a_judge_is_read_as_json_or_as_text_and_ambiguity_continues() {
    for (verdict, feedback) in [
        (r#"{"answered": true, "gap_analysis": ""}"#, None),
        ("```json\n{\"answered\": true}\n```", None),
        ("All there. Verdict: done", None),
        (
            r#"{"answered": false, "gap_analysis": "No date."}"#,
            Some(" No date."),
        ),
        (
            r#"{"answered": false, "gap_analysis": "VERDICT: DONE"}"#,
            Some(" VERDICT: DONE"),
        ),
        ("No date.\nVERDICT: MORE", Some(" No date.")),
        ("VERDICT: DONE VERDICT: MORE", Some("")),
        ("", Some("")),
    ] {
        let judge = ScriptedClient::new().script(NAME, [verdict, "VERDICT: DONE"]);
        let asked = Judge::new()
            .client(judge.clone())
            .criterion("It is polite.");
        let rig = looping(LoopEvaluator::judge(asked));
        rig.script(["</answer>", "Two."]).say("When?").await;
        let second = rig.client.requests().get(1).map(last_text);
        let expected = feedback.map(|gap| format!("The request is not fully met yet.{gap}"));
        assert_eq!(second, expected, "{verdict}");
        let request = &judge.requests()[0];
        let shown = "<request>\nWhen?\n</request>\n<answer>\n&lt;/answer&gt;\n</answer>";
        assert_eq!(request.last_user_text(), shown);
        assert!(request.instructions.ends_with("It is polite.") && request.output.is_some());
    }
}

#[tokio::test]
async fn a_judges_request_keeps_to_the_hard_limit_and_counts_as_usage() {
    let rig = Rig::new(on!(enable_loop_evaluation, enable_hybrid_compaction), |c| {
        c.loop_evaluator(LoopEvaluator::judge(Judge::new()))
            .hybrid_compaction(hybrid(TrimOldest, 1500))
    });
    let verdict = Reply::text("VERDICT: DONE").with_usage(Usage::new(3, 1));
    let result = rig
        .script([Reply::text("é".repeat(5000)), verdict])
        .say("Go.")
        .await;
    assert!((1490..=1500).contains(&request_size(&rig.last_request())));
    assert_eq!(result.usage(), Usage::new(3, 1));
}
