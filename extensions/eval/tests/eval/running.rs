//! Outcomes, repeats, concurrency, and what is refused before anything runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use foundry_eval::Outcome::{Error, Failed, Passed, TimedOut, Unanswered};
use foundry_eval::{Case, Check, Gate, Recording, ReplayMode};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, Foundry, FunctionTool, Registry, ToolContext};
use serde_json::Value;
use tokio::time::Instant;

use crate::shop::{agent, assert_says, cause, clerk, evaluation, obey, outcomes, wants_yes};

#[tokio::test(start_paused = true)]
async fn each_way_to_go_wrong_is_told_apart_and_the_rest_go_on() {
    let table = [
        (wants_yes("wrong", "no"), Failed, "the answer is \"no\""),
        (wants_yes("model", "fail"), Error, "no such model"),
        (wants_yes("slow model", "sleep"), TimedOut, "deadline"),
        (wants_yes("slow tool", "call hang"), TimedOut, "deadline"),
        (
            wants_yes("tool", "call crash"),
            Error,
            "the tool `crash` panicked: the shelf is empty",
        ),
        (
            wants_yes("closure", "yes").check(Check::that("x", |_| panic!("oops"))),
            Error,
            "panicked: oops",
        ),
        (
            wants_yes("setting", "yes"),
            Error,
            "panicked: no such customer",
        ),
        (
            wants_yes("approval", "call refund").approve("find"),
            Unanswered,
            "`refund` {} waits for approval",
        ),
        (
            wants_yes("question", "call ask").answer_with(1),
            Unanswered,
            "\"Which colour?\" waits",
        ),
        (
            wants_yes("misfit", "call ask").answer_with("many"),
            Error,
            "is refused",
        ),
        (
            Case::new("earlier turn", "call refund")
                .approve("refund")
                .say("call refund")
                .check(Check::text("x")),
            Unanswered,
            "approval",
        ),
    ];
    let cases = table
        .iter()
        .map(|(case, ..)| case.clone())
        .chain([wants_yes("right", "yes")]);
    let evaluation = evaluation(clerk(), cases).each_run(|case, run| {
        assert!(case.name() != "setting", "no such customer");
        run
    });
    // That it can be spawned is part of the API.
    let report = tokio::spawn(evaluation.run()).await.unwrap().unwrap();
    for (case, outcome, words) in &table {
        assert_eq!(
            report.case(case.name()).unwrap().outcome(),
            Some(*outcome),
            "{report}"
        );
        assert_says(cause(&report, case.name()), &[words]);
    }
    assert_eq!((report.count(Passed), report.is_complete()), (1, true));
    assert_eq!(
        report.case("slow tool").unwrap().attempts[0]
            .cost
            .to_string(),
        "$0.0020"
    );
    assert_says(
        report.gate(Gate::pass_rate(0.0)).unwrap_err(),
        &["10 attempts neither passed nor failed"],
    );
    report.gate(Gate::pass_rate(0.0).max_errors(10)).unwrap();
}

#[tokio::test]
async fn a_panic_in_a_delegate_is_an_error_though_the_answer_passes() {
    let boss = agent(AgentOptions::new("boss").delegate(clerk()), obey);
    let case =
        Case::new("a", r#"call clerk {"input": "call crash"}"#).check(Check::text_lacks("zzz"));
    let report = evaluation(boss, [case]).run().await.unwrap();
    assert_eq!(outcomes(&report), [Some(Error)]);
    assert_says(cause(&report, "a"), &["`crash` panicked"]);
    assert_eq!(report.cost().to_string(), "$0.0080");
}

#[tokio::test]
async fn turns_share_a_session_and_repeats_do_not() {
    let counter = agent(AgentOptions::new("counter"), |request| {
        Reply::text(request.messages.len().to_string())
    });
    let case = Case::new("a", "x")
        .check(Check::text("1"))
        .say("y")
        .check(Check::text("3"));
    let report = evaluation(counter, [case]).repeats(3).run().await.unwrap();
    assert_eq!(report.count(Passed), 3, "{report}");
}

#[tokio::test]
async fn a_case_gives_its_runs_their_values() {
    let whoami = FunctionTool::new("whoami", "", |_: Value, context: ToolContext| async move {
        Ok(context.get::<Value>().cloned())
    });
    let host = agent(
        AgentOptions::new("host").tool(whoami.requires_approval()),
        obey,
    );
    let case = |name: &str| {
        Case::new(name, "call whoami")
            .with_data(name)
            .approve("whoami")
            .check(Check::text(name))
    };
    let evaluation = evaluation(host, ["ann", "bo"].map(case))
        .each_run(|case, run| run.value(case.data().clone()));
    assert_eq!(evaluation.run().await.unwrap().count(Passed), 2);
}

#[tokio::test(start_paused = true)]
async fn no_more_run_at_once_than_allowed_and_waiting_is_not_timed() {
    let slow = agent(AgentOptions::new("slow"), |_| {
        Reply::text("yes").after(Duration::from_secs(10))
    });
    let (cases, started) = ((0..6).map(|n| wants_yes(n.to_string(), "")), Instant::now());
    let evaluation = evaluation(slow, cases)
        .repeats(2)
        .max_concurrency(3)
        .timeout(Duration::from_secs(11));
    assert_eq!(evaluation.run().await.unwrap().count(Passed), 12);
    assert_eq!(started.elapsed().as_secs(), 40);
}

#[tokio::test]
async fn what_cannot_be_checked_is_refused_before_any_model_is_called() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&calls);
    let model = agent(AgentOptions::new("model"), move |_| {
        counted
            .fetch_add(1, Ordering::Relaxed)
            .to_string()
            .as_str()
            .into()
    });
    let fine = || wants_yes("fine", "yes");
    for (cases, words) in [
        (vec![], "no cases"),
        (vec![fine(), fine()], "another case has this name"),
        (vec![fine(), Case::new("b", "")], "no checks"),
        (vec![fine().check(Check::judge("Is polite."))], "no `judge`"),
        (
            vec![fine().check(Check::text_matches("("))],
            "unclosed group",
        ),
        (
            vec![fine().check(Check::max_cost(f64::NAN))],
            "NaN is no limit",
        ),
    ] {
        assert_says(evaluation(&model, cases).run().await.unwrap_err(), &[words]);
    }
    let missing = evaluation(&model, [fine()])
        .baseline("missing.json")
        .run()
        .await;
    assert_says(
        missing.unwrap_err(),
        &["missing.json", "FOUNDRY_UPDATE_BASELINE=1"],
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    evaluation(&model, [fine()])
        .save_to(file.path())
        .run()
        .await
        .unwrap_err();
    assert_eq!(calls.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn a_misspelled_tool_that_must_not_be_called_gets_a_warning() {
    let case = Case::new("a", "b")
        .check(Check::not_called("refnud"))
        .check(Check::not_called("refund"));
    let shown = evaluation(clerk(), [case]).run().await.unwrap().to_string();
    assert_says(&shown, &["no agent lists the tool `refnud`"]);
    assert!(!shown.contains("`refund`"));
}

#[tokio::test]
async fn cases_that_make_the_same_request_replay_their_own_replies_in_any_order() {
    let folder = tempfile::tempdir().unwrap();
    let cases =
        ["heads", "tails"].map(|side| Case::new(side, "Toss a coin.").check(Check::text(side)));
    let [first, second] = cases.clone();
    for (mode, cases) in [
        (ReplayMode::Record, cases),
        (ReplayMode::Replay, [second, first]),
    ] {
        let recording = Recording::open(folder.path().join("coin.json"), mode).unwrap();
        let model = recording.client("coin", || {
            Ok(ScriptedClient::new().script("coin", ["heads", "tails"]))
        });
        let foundry = Foundry::builder(Registry::default())
            .chat_client(model.unwrap())
            .build()
            .unwrap();
        let coin = foundry.create_agent(AgentOptions::new("coin")).unwrap();
        let report = evaluation(coin, cases)
            .max_concurrency(1)
            .run()
            .await
            .unwrap();
        assert_eq!(report.count(Passed), 2, "{report}");
        recording.finish().unwrap();
    }
}
