use foundry_harness::{AutoApprove, HarnessFeatureSelections, LoopEvaluator};
use foundry_runtime::testing::Reply;
use foundry_runtime::{ApprovalAnswer, Remember, RunResult, Session, StopReason, Usage};
use serde_json::json;

use crate::support::{Ran, Rig, call};

fn rig(features: HarnessFeatureSelections) -> (Rig, Ran) {
    let ran = Ran::default();
    let tools = [ran.tool("look"), ran.guarded("pay"), ran.guarded("send")];
    let rig = Rig::new(features, |c| tools.into_iter().fold(c, |c, t| c.tool(t)));
    (rig, ran)
}

fn automatic() -> HarnessFeatureSelections {
    on!(
        enable_tool_auto_approval,
        enable_approval_response_binding,
        enable_approval_not_required_function_bypassing
    )
}

fn pay(n: &str) -> Reply {
    Reply::tool_call("pay", json!({ "n": n }))
}

fn asked(result: &RunResult) -> Vec<&str> {
    result
        .pending_approvals()
        .iter()
        .map(|r| r.tool())
        .collect()
}

fn always(result: &RunResult) -> ApprovalAnswer {
    result.pending_approvals()[0]
        .approve()
        .remember(Remember::Tool)
}

#[tokio::test]
async fn an_invented_id_runs_nothing_and_makes_no_rule() {
    let (rig, ran) = rig(automatic());
    let paused = rig.script([pay("1")]).say("Go.").await;
    let by_call_id = ApprovalAnswer::approve(paused.pending_approvals()[0].call_id());
    let invented = ApprovalAnswer::approve("invented").remember(Remember::Tool);
    let still = rig.answer([invented, by_call_id]).await;
    assert_eq!(still.pending_approvals(), paused.pending_approvals());
    assert!(ran.all().is_empty());
    assert_eq!(rig.harness.approval_rules(&rig.session).await.unwrap(), []);
}

#[tokio::test]
async fn edited_arguments_are_ignored_and_duplicates_run_once() {
    let (rig, ran) = rig(on!(enable_approval_response_binding));
    let paused = rig.script([pay("1"), "Done.".into()]).say("Go.").await;
    let mut edited = json!(paused.pending_approvals()[0]);
    edited["arguments"]["n"] = "1000".into();
    edited["approved"] = true.into();
    let answer: ApprovalAnswer = serde_json::from_value(edited).unwrap();
    rig.answer([answer.clone(), answer]).await;
    assert_eq!(ran.all(), ["pay1"]);
}

#[tokio::test]
async fn without_binding_a_call_id_answers_but_only_a_call_that_was_made() {
    let (rig, ran) = rig(on!());
    rig.script([pay("1"), "Done.".into()]).say("Go.").await;
    rig.answer([ApprovalAnswer::approve("call_7")]).await;
    assert!(ran.all().is_empty());
    let result = rig.answer([ApprovalAnswer::approve("call_1")]).await;
    assert_eq!((result.text(), ran.all()), ("Done.", vec!["pay1".into()]));
}

#[tokio::test]
async fn with_bypass_a_mixed_batch_asks_once_and_a_denial_still_runs_the_safe_call() {
    let (rig, ran) = rig(on!(enable_approval_not_required_function_bypassing));
    rig.script([pay("1").and_tool_call("look", json!({})), "Done.".into()]);
    let paused = rig.say("Go.").await;
    assert_eq!(asked(&paused), ["pay"]);
    assert!(ran.all().is_empty());
    rig.answer([paused.pending_approvals()[0].deny("No.")])
        .await;
    assert_eq!(ran.all(), ["look"]);
}

#[tokio::test]
async fn without_bypass_a_mixed_batch_asks_twice_and_a_safe_one_not_at_all() {
    let (rig, ran) = rig(on!());
    let mixed = pay("1").and_tool_call("look", json!({ "n": "2" }));
    let paused = rig
        .script([call("look"), mixed, "Done.".into()])
        .say("Go.")
        .await;
    assert_eq!(asked(&paused), ["pay", "look"]);
    let [pay, look] = paused.pending_approvals() else {
        unreachable!()
    };
    rig.answer([pay.approve(), look.deny("No.")]).await;
    assert_eq!(ran.all(), ["look", "pay1"]);
}

#[tokio::test]
async fn an_unknown_tool_is_not_bypassed() {
    let (rig, _) = rig(on!(enable_approval_not_required_function_bypassing));
    let paused = rig
        .script([pay("1").and_tool_call("ghost", json!({}))])
        .say("Go.")
        .await;
    assert_eq!(asked(&paused), ["pay", "ghost"]);
}

#[tokio::test]
async fn a_rule_holds_for_its_session_until_it_is_forgotten() {
    let (rig, ran) = rig(automatic());
    let priced = |reply: Reply| reply.with_usage(Usage::new(1, 1));
    rig.script([pay("1"), pay("2"), "Done.".into()].map(priced));
    let result = rig.answer([always(&rig.say("Go.").await)]).await;
    assert_eq!(ran.all(), ["pay1", "pay2"]);
    assert_eq!(result.usage(), Usage::new(3, 3));

    let other = rig.in_session(Session::new());
    assert_eq!(asked(&other.script([pay("3")]).say("Go.").await), ["pay"]);
    let forget = rig.harness.retain_approval_rules(&rig.session, |_| false);
    forget.await.unwrap();
    assert_eq!(asked(&rig.script([pay("4")]).say("Go.").await), ["pay"]);
}

#[tokio::test]
async fn without_the_switch_an_answer_counts_once() {
    let (rig, _) = rig(on!());
    let paused = rig.script([pay("1"), pay("1")]).say("Go.").await;
    assert_eq!(asked(&rig.answer([always(&paused)]).await), ["pay"]);
}

#[tokio::test]
async fn changed_arguments_ask_again_under_an_exact_rule() {
    let (rig, ran) = rig(automatic());
    let first = Reply::tool_call("pay", json!({ "n": "1", "to": "Ann" }));
    let reordered = Reply::tool_call("pay", json!({ "to": "Ann", "n": "1" }));
    let paused = rig.script([first, reordered, pay("2")]).say("Go.").await;
    let exact = paused.pending_approvals()[0].approve();
    let again = rig.answer([exact.remember(Remember::ExactArguments)]).await;
    assert_eq!(
        again.pending_approvals()[0].arguments(),
        &json!({ "n": "2" })
    );
    assert_eq!(ran.all(), ["pay1", "pay1"]);
}

#[tokio::test]
async fn deny_wins_over_rules_and_predicates() {
    let ran = Ran::default();
    let rig = Rig::new(automatic(), |c| {
        let in_later_rounds = AutoApprove::when(|call| call.turn.round() > 2);
        c.tool(ran.guarded("pay")).auto_approve(in_later_rounds)
    });
    rig.script([pay("1"), pay("2"), pay("1"), "Done.".into()]);
    let never = rig.say("Go.").await.pending_approvals()[0].deny("Never that one.");
    let second = rig.answer([never.remember(Remember::ExactArguments)]).await;
    assert_eq!(rig.answer([always(&second)]).await.text(), "Done.");
    assert_eq!(ran.all(), ["pay2"]);
    let request = rig.last_request();
    assert!(
        request
            .last_tool_result()
            .unwrap()
            .content
            .contains("Never that one.")
    );
}

#[tokio::test]
async fn requests_surface_one_at_a_time_and_a_new_rule_settles_the_queue() {
    let (rig, ran) = rig(automatic());
    let batch = pay("1")
        .and_tool_call("pay", json!({ "n": "2" }))
        .and_tool_call("send", json!({}));
    let first = rig.script([batch, "Done.".into()]).say("Go.").await;
    assert_eq!(asked(&first), ["pay"]);
    let second = rig.answer([always(&first)]).await;
    assert_eq!(asked(&second), ["send"]);
    assert_eq!((rig.model_calls(), ran.all().len()), (1, 0));
    rig.answer([second.pending_approvals()[0].approve()]).await;
    assert_eq!(ran.all(), ["pay1", "pay2", "send"]);
}

#[tokio::test]
async fn without_bypass_the_queue_holds_safe_calls_too() {
    let (rig, ran) = rig(on!(enable_tool_auto_approval));
    let mixed = || pay("1").and_tool_call("look", json!({}));
    let first = rig
        .script([mixed(), mixed(), "Done.".into()])
        .say("Go.")
        .await;
    let second = rig.answer([always(&first)]).await;
    assert_eq!(asked(&second), ["look"]);
    // The second batch has nothing that needs asking, so its safe call is not shown either.
    let result = rig.answer([second.pending_approvals()[0].approve()]).await;
    assert_eq!(
        (result.stop_reason(), ran.all().len()),
        (&StopReason::Completed, 4)
    );
}

#[tokio::test]
async fn past_the_limit_the_host_is_asked_and_then_the_count_starts_again() {
    let ran = Ran::default();
    let rig = Rig::new(automatic(), |c| {
        c.tool(ran.guarded("pay"))
            .auto_approve(AutoApprove::everything())
            .max_auto_approval_iterations(2)
    });
    drop(rig.client.clone().respond_with(|_| pay("")));
    let paused = rig.say("Go.").await;
    assert_eq!((asked(&paused), ran.all().len()), (vec!["pay"], 2));
    let paused = rig.answer([paused.pending_approvals()[0].approve()]).await;
    assert_eq!((asked(&paused), ran.all().len()), (vec!["pay"], 5));
    rig.say("Something else.").await;
    assert_eq!(ran.all().len(), 7);
}

#[tokio::test]
async fn a_rule_outlasts_a_fresh_iteration() {
    let ran = Ran::default();
    let rig = Rig::new(
        on!(enable_tool_auto_approval, enable_loop_evaluation),
        |c| {
            c.tool(ran.guarded("pay"))
                .loop_evaluator(LoopEvaluator::completion_marker("DONE"))
                .fresh_context_per_iteration(true)
        },
    );
    rig.script([pay("1"), "Not yet.".into(), pay("2"), "DONE".into()]);
    let result = rig.answer([always(&rig.say("Go.").await)]).await;
    assert_eq!((result.text(), ran.all().len()), ("DONE", 2));
}

#[tokio::test]
async fn a_deny_rule_beats_a_correction() {
    let (rig, ran) = rig(automatic());
    let first = rig
        .script([pay("1"), pay("2"), "Done.".into()])
        .say("Go.")
        .await;
    let never = first.pending_approvals()[0].deny("Never that one.");
    let second = rig.answer([never.remember(Remember::ExactArguments)]).await;
    rig.answer([second.pending_approvals()[0].approve_with(json!({ "n": "1" }))])
        .await;
    assert!(ran.all().is_empty());
    let told = rig
        .last_request()
        .last_tool_result()
        .unwrap()
        .content
        .clone();
    assert!(told.contains("Never that one."), "{told}");
}

#[tokio::test]
async fn a_correction_makes_no_rule() {
    for scope in [Remember::Tool, Remember::ExactArguments] {
        let (rig, ran) = rig(automatic());
        let paused = rig.script([pay("1"), pay("2")]).say("Go.").await;
        let corrected = paused.pending_approvals()[0].approve_with(json!({ "n": "2" }));
        assert_eq!(
            asked(&rig.answer([corrected.remember(scope)]).await),
            ["pay"]
        );
        assert_eq!(ran.all(), ["pay2"]);
        assert_eq!(rig.harness.approval_rules(&rig.session).await.unwrap(), []);
    }
}
