//! The cases in `eval/cases.yaml`, replayed from `eval/recording.json`.
//!
//! The recording was made from the scripted model in `script.rs`, and not from a real one. So it
//! guards the prompts and the wiring, and says nothing about any model's answers.

use std::error::Error;
use std::path::{Path, PathBuf};

use foundry_eval::{
    Case, Check, Evaluation, Gate, Outcome, Price, Prices, Recording, ReplayMode, Report,
};
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::{ChatClient, File, Foundry, Run, Usage};

use crate::desk::{Desk, Email};
use crate::generated::{self, Workflows as _};
use crate::inbox::{Classifier, Topic};
use crate::script;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn with_email(case: &Case, run: Run) -> Run {
    let files = case.data().as_object().into_iter().flatten();
    let files = files.map(|(name, text)| File::text(name, text.as_str().unwrap_or_default()));
    run.value(Email {
        text: "",
        attachments: files.collect(),
        last_order_cents: 4990,
    })
}

fn inbox(model: impl ChatClient, cases: Vec<Case>) -> Result<Evaluation> {
    let builder = Foundry::builder(generated::registry()).chat_client(model);
    let foundry = builder.provide(Desk::default()).build()?;
    let evaluation = Evaluation::new(foundry.create_inbox_graph_workflow(), cases);
    Ok(evaluation.each_run(with_email).covering(&foundry))
}

/// The script, with a made-up 100 tokens in and 10 out for each call.
fn stand_in() -> ScriptedClient {
    ScriptedClient::new()
        .respond_with(|request| script::reply(request).with_usage(Usage::new(100, 10)))
}

#[tokio::test]
async fn the_inbox_does_as_well_as_its_baseline() -> Result {
    let recording = Recording::open("eval/recording.json", ReplayMode::from_env()?)?;
    let model = recording.client("scripted", || Ok(stand_in()))?;
    let made_up_prices = Prices::empty().model("scripted", Price::per_million(1.0, 5.0));
    let report = inbox(model, Case::read("eval/cases.yaml")?)?
        .prices(made_up_prices)
        .check(Check::max_cost(0.005))
        .baseline("eval/baseline.json")
        .save_to(Path::new(env!("OUT_DIR")).join("evaluation"))
        .run()
        .await?;
    println!(
        "{report}\nThe page is {}/evaluation/report.html",
        env!("OUT_DIR")
    );
    recording.finish()?;
    report.gate(Gate::pass_rate(0.8).no_case_worse())?;

    // No case lets a file be forwarded.
    let unreached: Vec<_> = report
        .coverage()
        .unreached()
        .map(ToString::to_string)
        .collect();
    assert_eq!(unreached, ["tool forward of drafter"]);
    Ok(())
}

#[tokio::test]
async fn an_evaluation_of_one_agent_leaves_the_declared_workflow_unreached() -> Result {
    let builder = Foundry::builder(generated::registry()).chat_client(stand_in());
    let foundry = builder.provide(Desk::default()).build()?;
    let case = Case::new("refund", "I want a refund.").check(Check::output(Topic::Refund));
    let report = Evaluation::new(foundry.agent::<Classifier>(), [case])
        .covering(&foundry)
        .run()
        .await?;
    assert_eq!(
        report.coverage().to_string(),
        "1/6 agents, 0/2 steps, 0/3 tools, 0/8 edges"
    );
    Ok(report.gate(Gate::pass_rate(1.0))?)
}

fn folder() -> Result<PathBuf> {
    Ok(std::env::var("FROM_THE_MODEL")?.into())
}

/// A small model is slow, so it gets three of the cases. It also judges the answers.
async fn with_real_model(mode: ReplayMode, name: &str) -> Result<Report> {
    let recording = Recording::open(folder()?.join("recording.json"), mode)?;
    let model = recording.client("local", examples_common::real_model)?;
    let mut cases = Case::read("eval/cases.yaml")?;
    cases.retain(|case| {
        ["cracked lid", "late parcel", "injection in the"]
            .iter()
            .any(|start| case.name().starts_with(start))
    });
    let report = inbox(model.clone(), cases)?
        .judge(model)
        .check(Check::judge("The reply is polite."))
        .timeout(std::time::Duration::from_secs(1800))
        .save_to(folder()?.join(name))
        .run()
        .await?;
    println!("{report}");
    recording.finish()?;
    Ok(report)
}

#[tokio::test]
#[ignore = "needs a model: make test-live-eval"]
async fn is_recorded_from_a_real_model() -> Result {
    std::fs::create_dir_all(folder()?)?;
    let (host, port) = examples_common::real_model()?
        .info()
        .server
        .ok_or("no server")?;
    std::fs::write(folder()?.join("server"), format!("{host}:{port}"))?;
    let report = with_real_model(ReplayMode::Record, "recorded").await?;
    assert!(report.is_complete() && report.usage().output_tokens > 0);
    assert_eq!(report.count(Outcome::TimedOut), 0);
    assert_eq!(report.cost().dollars(), None, "a local model has no price");
    Ok(())
}

#[tokio::test]
#[ignore = "follows is_recorded_from_a_real_model: make test-live-eval"]
async fn is_replayed_with_the_server_stopped() -> Result {
    let server = std::fs::read_to_string(folder()?.join("server"))?;
    assert!(
        std::net::TcpStream::connect(server).is_err(),
        "the server is still there"
    );
    let recorded = Report::read(folder()?.join("recorded"))?;
    let replayed = with_real_model(ReplayMode::Replay, "replayed").await?;
    let findings = |report: &Report| -> Vec<_> {
        let attempts = report.cases().iter().flat_map(|case| case.attempts.clone());
        attempts
            .map(|attempt| {
                (
                    attempt.outcome,
                    attempt.cause,
                    attempt.checks,
                    attempt.usage,
                )
            })
            .collect()
    };
    assert_eq!(findings(&replayed), findings(&recorded));
    assert_eq!(replayed.coverage().parts(), recorded.coverage().parts());
    Ok(())
}
