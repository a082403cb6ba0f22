//! Pass rates, gates and comparisons. `src/stats.rs` has the statistics' own tests.

use std::collections::HashMap;
use std::fs;
use std::process::Command;
use std::sync::Mutex;

use foundry_eval::{Case, Evaluation, Gate, Outcome, Report};
use foundry_runtime::AgentOptions;
use foundry_runtime::testing::Reply;

use crate::shop::{agent, assert_says, clerk, evaluation, wants_yes};

/// Case `n` passes the first `passes[n]` of its repeats.
fn flaky(passes: &[u32], repeats: u32) -> Evaluation {
    let left: HashMap<_, _> = passes
        .iter()
        .enumerate()
        .map(|(n, &passes)| (n.to_string(), passes))
        .collect();
    let left = Mutex::new(left);
    let model = agent(AgentOptions::new("flaky"), move |request| {
        let mut left = left.lock().unwrap();
        let passes = left.get_mut(&request.messages[0].text()).unwrap();
        let answer = if *passes > 0 { "yes" } else { "no" };
        *passes = passes.saturating_sub(1);
        Reply::text(answer)
    });
    let cases = (0..passes.len()).map(|n| wants_yes(format!("case {n}"), &n.to_string()));
    evaluation(model, cases).repeats(repeats)
}

async fn compared(before: Evaluation, now: Evaluation) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/baseline.json");
    before.run().await.unwrap().save_baseline(&path).unwrap();
    now.baseline(path).run().await.unwrap()
}

#[tokio::test]
async fn repeats_do_not_narrow_the_interval() {
    let once = flaky(&[1, 1, 1, 0], 1).run().await.unwrap().pass_rate();
    assert_eq!(
        once.to_string(),
        "75.0% (95% interval 30.1% to 95.4%, over 4 cases)"
    );
    assert_eq!(
        flaky(&[8, 8, 8, 0], 8).run().await.unwrap().pass_rate(),
        once
    );
    assert_eq!(
        flaky(&[8, 4, 6, 6], 8).run().await.unwrap().pass_rate(),
        once
    );
}

#[tokio::test]
async fn a_gate_gives_every_reason() {
    let report = flaky(&[9; 10], 10).run().await.unwrap();
    report
        .gate(Gate::pass_rate(0.9).lower_bound(0.59).coverage(1.0))
        .unwrap();
    let closed = report
        .gate(Gate::pass_rate(0.95).lower_bound(0.6).not_worse())
        .unwrap_err();
    assert_says(
        format!("{closed:?}"),
        &[
            "the pass rate is 90.0%, under 95.0%; not passed: case 0, case 1, case 2, case 3, case 4 and 5 more",
            "the lower bound of the pass rate is 59.6%, under 60.0%",
            "needs a baseline",
        ],
    );
    for share in [90.0, f64::NAN] {
        assert_says(
            report.gate(Gate::pass_rate(share)).unwrap_err(),
            &["must be from 0 to 1"],
        );
    }
}

#[tokio::test]
async fn a_small_drop_could_be_noise_and_a_large_one_could_not() {
    let before = || flaky(&[1, 1, 1, 1, 1, 1, 1, 0], 1);
    let small = compared(before(), flaky(&[0, 0, 0, 1, 1, 1, 1, 1], 1)).await;
    assert_says(
        &small,
        &[
            "-25.0 points over 8 cases, which could be noise (p = 0.625)",
            "worse: case 2 (100.0% → 0.0%)",
            "better: case 7 (0.0% → 100.0%)",
        ],
    );
    small.gate(Gate::pass_rate(0.0).not_worse()).unwrap();
    assert_says(
        small
            .gate(Gate::pass_rate(0.0).no_case_worse())
            .unwrap_err(),
        &["case 0, case 1, case 2"],
    );

    let large = compared(before(), flaky(&[0, 0, 0, 0, 0, 0, 1, 0], 1)).await;
    assert_says(
        large.gate(Gate::pass_rate(0.0).not_worse()).unwrap_err(),
        &["unlikely to be noise (p = 0.031)"],
    );
    let gain = compared(flaky(&[0; 8], 1), before()).await;
    assert!(!gain.comparison().unwrap().could_be_noise());
    gain.gate(Gate::pass_rate(0.0).not_worse().no_case_worse())
        .unwrap();
}

#[tokio::test]
async fn repeats_of_one_case_are_one_piece_of_evidence() {
    let comparison = compared(flaky(&[20, 10], 20), flaky(&[0, 5], 10))
        .await
        .comparison()
        .unwrap();
    assert_eq!((comparison.worse.len(), comparison.better.len()), (1, 0));
    assert_eq!((comparison.difference, comparison.p_value), (-0.5, 1.0));
}

#[tokio::test]
async fn cases_that_are_added_removed_or_edited_are_listed_and_not_tested() {
    let of = |cases: &[(&str, &str)]| {
        evaluation(
            clerk(),
            cases.iter().map(|(name, input)| wants_yes(*name, input)),
        )
    };
    let before = || of(&[("same", "yes"), ("edited", "yes"), ("removed", "no")]);
    let report = compared(
        before(),
        of(&[("added", "no"), ("edited", "no"), ("same", "yes")]),
    )
    .await;
    let found = report.comparison().unwrap();
    assert_eq!(
        [found.added, found.removed, found.edited],
        [["added"], ["removed"], ["edited"]]
    );
    assert_eq!(
        (found.paired, found.difference, &*found.worse[0].name),
        (1, 0.0, "edited")
    );

    let unrelated = compared(before(), of(&[("other", "yes")])).await;
    assert_says(
        unrelated
            .gate(Gate::pass_rate(1.0).not_worse())
            .unwrap_err(),
        &["no case is the same"],
    );
}

#[tokio::test]
async fn a_baseline_of_version_1_opens_and_knows_its_cases() {
    let cases = || Case::read("tests/cases/shop.yaml").unwrap();
    let report = evaluation(clerk(), cases())
        .baseline("tests/stored/baseline-1.json")
        .run()
        .await
        .unwrap();
    let found = report.comparison().unwrap();
    assert_eq!(
        (
            found.paired,
            found.edited.len(),
            found.worse.len(),
            found.better.len()
        ),
        (5, 0, 0, 0)
    );

    let (saved, file) = (
        fs::read_to_string("tests/stored/baseline-1.json").unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    for (text, cause) in [
        (
            r#"{"version": 2, "cases": []}"#.to_owned(),
            "it has version 2, and this release reads version 1",
        ),
        (
            saved.replace(r#""passed": 2"#, r#""passed": 3"#),
            "less than a case's `passed`",
        ),
        (saved[..100].to_owned(), "EOF"),
    ] {
        fs::write(file.path(), text).unwrap();
        assert_says(
            evaluation(clerk(), cases())
                .baseline(file.path())
                .run()
                .await
                .unwrap_err(),
            &[cause],
        );
    }
}

#[test]
fn a_journal_of_version_1_opens_whole() {
    let report = Report::read("tests/stored/journal-1").unwrap();
    let counts = [
        Outcome::Passed,
        Outcome::Failed,
        Outcome::Unanswered,
        Outcome::TimedOut,
        Outcome::Error,
    ];
    assert_eq!(counts.map(|outcome| report.count(outcome)), [2, 1, 1, 1, 1]);
    assert_eq!(report.comparison().unwrap().removed, ["gone"]);
    assert_eq!(
        report.coverage().to_string(),
        "2/3 agents, 3/5 tools, 1/2 handoffs"
    );
    assert_says(report.to_html(), &["<b>user</b> approves refund", "$0.0"]);
}

#[tokio::test]
#[ignore = "the process that `a_variable_has_the_baseline_written` starts"]
async fn gated() {
    if let Some(path) = std::env::var_os("BASELINE") {
        let report = flaky(&[1, 0], 1).baseline(path).run().await.unwrap();
        report.gate(Gate::pass_rate(0.5).no_case_worse()).unwrap();
    }
}

#[test]
fn a_variable_has_the_baseline_written() {
    let folder = tempfile::tempdir().unwrap();
    let passes = |update: &str| {
        let mut test = Command::new(std::env::current_exe().unwrap());
        test.args(["--ignored", "--exact", "baselines::gated"])
            .env("BASELINE", folder.path().join("baseline.json"));
        test.env("FOUNDRY_UPDATE_BASELINE", update)
            .env("RUST_BACKTRACE", "0")
            .output()
            .unwrap()
            .status
            .success()
    };
    assert_eq!(["", "1", ""].map(passes), [false, true, true]);
}
