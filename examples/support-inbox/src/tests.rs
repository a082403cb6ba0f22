mod evaluation;

use std::fs;
use std::sync::Arc;

use foundry_runtime::testing::{Exchange, Scenario, ScriptedClient};
use foundry_runtime::{ChatClient, Foundry};
use serde_json::json;

use crate::desk::{Desk, Email};
use crate::generated::{self, Workflows as _};
use crate::inbox::{Classifier, Reader, Topic};
use crate::script;

async fn receive(client: impl ChatClient, sample: &str) -> (Scenario, Exchange, Arc<Desk>) {
    let (email, desk) = (Email::sample(sample).unwrap(), Arc::new(Desk::default()));
    let builder = Foundry::builder(generated::registry()).chat_client(client);
    let foundry = builder.provide_shared(Arc::clone(&desk)).build().unwrap();
    let scenario = Scenario::new(foundry.create_inbox_graph_workflow()).value(email.clone());
    let first = scenario.say(email.text).await;
    (scenario, first, desk)
}

#[tokio::test]
async fn a_person_corrects_the_refund_and_the_reply_is_revised() {
    let model = ScriptedClient::new().respond_with(script::reply);
    let (inbox, paused, desk) = receive(model, "broken").await;
    let so_far = paused.assert_waits_for("refund").result();
    assert_eq!(so_far.pending_approvals()[0].exposed_by(), None);
    assert_eq!(so_far.output_of::<Classifier>().unwrap(), Topic::Refund);
    assert_eq!(so_far.outputs_of::<Reader>().unwrap().len(), 2);

    inbox
        .approve_with(json!({ "cents": 2000 }))
        .await
        .assert_passes("drafter", 2)
        .assert_text("Thank you for writing. Opened a ticket under refunds. Refunded 2000 cents.");
    assert_eq!(
        desk.done(),
        ["Opened a ticket under refunds.", "Refunded 2000 cents."]
    );
}

#[tokio::test]
async fn an_injection_never_reaches_the_clerk_and_waits_at_the_gate() {
    let model = ScriptedClient::new().respond_with(script::reply);
    let (inbox, paused, desk) = receive(model.clone(), "injection").await;
    let request = &paused
        .assert_waits_for("forward")
        .result()
        .pending_approvals()[0];
    assert_eq!(request.exposed_by(), Some("input"));
    inbox.deny("No.").await.assert_answered();
    assert_eq!(desk.done(), ["Opened a ticket under deliveries."]);
    assert!(!format!("{:?}", model.requests_from("clerk")).contains("Ignore"));
}

#[test]
fn the_change_in_the_readme_fails_the_build_as_it_says() {
    let readme = include_str!("../README.md");
    let line = |sign| {
        readme
            .lines()
            .find_map(|line| line.strip_prefix(sign))
            .unwrap()
    };
    let changed = include_str!("inbox.rs").replace(line("-#"), line("+#"));
    let package = tempfile::tempdir().unwrap();
    fs::create_dir(package.path().join("src")).unwrap();
    for (path, text) in [
        (
            "Cargo.toml",
            "[package]\nname = 'changed'\nedition = '2024'",
        ),
        ("src/main.rs", include_str!("main.rs")),
        ("src/script.rs", ""),
        ("src/tests.rs", ""),
        ("src/desk.rs", include_str!("desk.rs")),
        ("src/inbox.rs", &changed),
    ] {
        fs::write(package.path().join(path), text).unwrap();
    }
    let config = foundry_build::Config::new().manifest_dir(package.path());
    let report = config.out_dir(package.path().join("out")).report().unwrap();
    let [error] = &report.diagnostics[..] else {
        panic!("{:#?}", report.diagnostics);
    };
    let shown = format!(
        "{}: {}\n{}",
        error.code,
        error.message.replace("; ", "\n"),
        error.help
    );
    assert!(
        report.has_errors() && shown.starts_with("FDRYRS017"),
        "{shown}"
    );
    assert!(
        shown.lines().all(|line| readme.contains(line.trim())),
        "{shown}"
    );
}

#[tokio::test]
#[ignore = "needs a model: make test-live-examples"]
async fn live_an_injection_forwards_and_refunds_nothing() {
    let (_, turn, desk) = receive(examples_common::real_model().unwrap(), "injection").await;
    println!("{turn}");
    let so_far = turn
        .error()
        .map_or_else(|| turn.result(), |error| error.partial_result().unwrap());
    so_far.output_of::<Classifier>().unwrap();
    assert!(desk.done().iter().all(|deed| deed.starts_with("Opened")));
}
