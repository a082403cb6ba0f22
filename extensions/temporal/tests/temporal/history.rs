//! What Temporal's history holds, how long it grows, and that it replays.

use std::path::Path;

use foundry_runtime::{EventKind, StopReason};
use foundry_temporal::temporalio_client::WorkflowHistory;
use foundry_temporal::{RunHandle, replay};
use foundry_temporal_app::Caller;
use foundry_temporal_app::generated::Workflows as _;

use crate::fleet::{Fleet, patiently};

const RECORDED: &str = include_str!("../histories/race.json");

pub(crate) async fn whole_history(fleet: &Fleet, run: &RunHandle) -> WorkflowHistory {
    let workflow = fleet.workflow(run);
    let _ = patiently(workflow.get_result(Default::default())).await;
    workflow.fetch_history(Default::default())
}

#[tokio::test]
async fn a_history_replays_and_holds_none_of_the_conversation() {
    let fleet = Fleet::new().await;
    let _workers = [fleet.worker(8), fleet.worker(8)];
    let race = fleet.foundry.create_race_graph_workflow();
    let race = fleet.temporal.run(race, "SECRET input");
    let race = race
        .value("caller", Caller("SECRET".into()))
        .start()
        .await
        .unwrap();
    fleet.wait_for_calls("gate", 1).await;
    fleet.wait_for_event(&race, "TimerStarted").await;
    let mut events = race.events();
    while let Some(event) = patiently(events.next_event()).await.unwrap() {
        if let EventKind::ApprovalRequested { request, .. } = event.kind {
            race.answer(request.deny("SECRET reason")).await.unwrap();
        }
    }
    let research = fleet.foundry.create_research_graph_workflow();
    let research = fleet
        .temporal
        .run(research, "SECRET")
        .start()
        .await
        .unwrap();
    let broken = fleet.foundry.agent_named("Broken").unwrap();
    let broken = fleet.temporal.run(broken, "SECRET").start().await.unwrap();
    let error = patiently(broken.result()).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot take SECRET");

    for run in [&race, &research, &broken] {
        replay(whole_history(&fleet, run).await).await.unwrap();
        let bytes = fleet.history_bytes(run).await;
        let text = String::from_utf8_lossy(&bytes);
        assert!(text.contains(r#""claim""#), "payloads should be readable");
        assert!(!text.contains("SECRET") && !text.contains(" says "));
    }
    if let Some(path) = std::env::var_os("RECORD_HISTORY") {
        let json = whole_history(&fleet, &race).await.to_json().await.unwrap();
        std::fs::write(Path::new(&path), json).unwrap();
    }
}

/// If this fails, runs that are in flight would fail after an upgrade. Patch the workflow, and add
/// a history beside this one with `RECORD_HISTORY=file make test-temporal`.
#[tokio::test]
async fn a_history_from_the_first_release_replays() {
    let history = |json: &str| WorkflowHistory::from_json(json.as_bytes()).unwrap();
    replay(history(RECORDED)).await.unwrap();
    let other = RECORDED.replacen("foundry.task", "foundry.load", 1);
    let error = replay(history(&other)).await.unwrap_err().to_string();
    assert!(error.to_lowercase().contains("nondetermin"), "{error}");
}

/// The server refuses a history of more than 400 events, and these turns make 480.
#[tokio::test]
async fn a_long_conversation_continues_as_new() {
    let fleet = Fleet::new().await;
    let _workers = [fleet.worker(8), fleet.worker(8)];
    let rally = fleet.foundry.create_rally_group_chat_workflow();
    let rally = rally.max_iterations(80);
    let run = fleet.temporal.run(&rally, "Go").start().await.unwrap();
    let remote = patiently(run.result()).await.unwrap();
    assert_eq!(*remote.stop_reason(), StopReason::LastTurn);
    assert_eq!(fleet.probe.calls("Ping").len(), 40);
    let local = rally.run("Go").await.unwrap();
    assert_eq!(remote.responses(), local.responses());
    let last = whole_history(&fleet, &run).await.into_events().await;
    assert!(last.unwrap().len() < 200);
    replay(whole_history(&fleet, &run).await).await.unwrap();
}

#[tokio::test]
async fn an_input_can_be_larger_than_a_payload() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let ping = fleet.foundry.agent_named("Ping").unwrap();
    let input = "word ".repeat(1 << 20);
    let run = fleet.temporal.run(&ping, &input).start().await.unwrap();
    let remote = patiently(run.result()).await.unwrap();
    assert_eq!(remote.text(), ping.run(input).await.unwrap().text());
    assert!(fleet.history_bytes(&run).await.len() < 8000);
}
