//! An interrupted evaluation keeps what it had, and passes no gate.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use foundry_eval::Outcome::Passed;
use foundry_eval::{Evaluation, Gate, Report};
use foundry_runtime::CancellationToken;
use serde_json::Value;

use crate::shop::{assert_says, clerk, evaluation, outcomes, wants_yes};

const FOLDER: &str = "EVALUATION_FOLDER";

/// Two cases pass, and then the third takes an hour.
fn stuck(folder: &Path) -> Evaluation {
    let cases = [("a", "yes"), ("b", "yes"), ("c", "sleep"), ("d", "yes")]
        .map(|(name, input)| wants_yes(name, input));
    evaluation(clerk(), cases)
        .max_concurrency(1)
        .save_to(folder)
}

#[track_caller]
fn assert_kept_two(report: &Report) {
    assert_eq!(outcomes(report), [Some(Passed), Some(Passed), None, None]);
    assert!(!report.is_complete());
    assert_says(report, &["INCOMPLETE", "not run"]);
    let lenient = Gate::pass_rate(0.0).max_errors(usize::MAX);
    assert_says(
        report.gate(lenient).unwrap_err(),
        &["incomplete: 2 of 4 attempts ended"],
    );
    assert_says(
        report.save_baseline("never.json").unwrap_err(),
        &["incomplete"],
    );
}

#[track_caller]
fn assert_files_have_two(folder: &Path) {
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    assert_says(read("junit.xml"), &[r#"tests="4" failures="0" errors="2""#]);
    assert_says(read("report.html"), &["incomplete: 2 of 4"]);
    assert_eq!(
        serde_json::from_str::<Value>(&read("report.json")).unwrap()["is_complete"],
        false
    );
    assert_kept_two(&Report::read(folder).unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_dropped_future_replaces_the_reports_of_an_earlier_success() {
    let folder = tempfile::tempdir().unwrap();
    let earlier = evaluation(clerk(), [wants_yes("a", "yes")])
        .save_to(folder.path())
        .run()
        .await
        .unwrap();
    assert_eq!(Report::read(folder.path()).unwrap(), earlier);
    tokio::time::timeout(Duration::from_millis(10), stuck(folder.path()).run())
        .await
        .unwrap_err();
    assert_files_have_two(folder.path());
}

#[tokio::test(start_paused = true)]
async fn the_reports_keep_up_until_it_is_cancelled() {
    let (folder, token) = (tempfile::tempdir().unwrap(), CancellationToken::new());
    let running = tokio::spawn(stuck(folder.path()).cancellation(token.clone()).run());
    tokio::time::sleep(Duration::from_secs(200)).await;
    assert_files_have_two(folder.path());
    assert_says(
        stuck(folder.path()).run().await.unwrap_err(),
        &["another evaluation"],
    );
    token.cancel();
    assert_kept_two(&running.await.unwrap().unwrap());
}

#[tokio::test]
#[ignore = "the process that `a_killed_process_keeps_its_attempts` kills"]
async fn victim() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        drop(stuck(folder.as_ref()).run().await);
    }
}

#[test]
fn a_killed_process_keeps_its_attempts() {
    let folder = tempfile::tempdir().unwrap();
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim
        .args(["--ignored", "--exact", "interruption::victim"])
        .env(FOLDER, folder.path());
    let mut victim = victim
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    while !Report::read(folder.path()).is_ok_and(|report| report.count(Passed) == 2) {
        assert_eq!(victim.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }
    victim.kill().unwrap();
    assert_eq!(
        victim.wait_with_output().unwrap().stderr,
        b"",
        "a progress bar is only for a terminal"
    );
    assert_kept_two(&Report::read(folder.path()).unwrap());

    let journal = folder.path().join("attempts.jsonl");
    let whole = fs::read_to_string(&journal).unwrap();
    let last = whole.lines().last().unwrap();
    fs::write(&journal, format!("{whole}{}", &last[..40])).unwrap();
    assert_kept_two(&Report::read(folder.path()).unwrap());
    for (more, cause) in [
        (&last[..40], "line 4: "),
        (last, "line 4: the attempt is there twice"),
    ] {
        fs::write(&journal, format!("{whole}{more}\n")).unwrap();
        assert_says(
            Report::read(folder.path()).unwrap_err(),
            &["attempts.jsonl", cause],
        );
    }
}
