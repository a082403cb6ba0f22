use foundry_runtime::{Event, EventKind, RunResult, StageStatus, StopReason};
use foundry_temporal::EventDetail;
use foundry_temporal_app::generated::Workflows as _;
use futures::{StreamExt as _, TryStreamExt as _};

use crate::fleet::{Fleet, patiently};

/// Everything but the times, and the order in which branches happened to end.
pub(crate) fn outline(result: &RunResult, is_ordered: bool) -> String {
    let stages = result.stages().iter().map(|stage| {
        let texts: Vec<_> = stage.messages.iter().map(|m| (m.role, m.text())).collect();
        let work = (&stage.text, texts, stage.usage, &stage.error);
        format!(
            "{} {:?} {:?} {:?} {work:?}",
            stage.name,
            (stage.pass, stage.item),
            stage.status,
            stage.edges
        )
    });
    let mut stages: Vec<_> = stages.collect();
    if !is_ordered {
        stages.sort();
    }
    let summary = (
        result.text(),
        result.stop_reason(),
        result.usage(),
        result.usage_by_model(),
        result.usage_by_agent(),
        result.loops(),
    );
    format!("{summary:?}\n{}", stages.join("\n"))
}

#[tokio::test]
async fn all_four_topologies_give_what_the_local_driver_gives() {
    let fleet = Fleet::new().await;
    let _workers = [fleet.worker(8), fleet.worker(8)];
    let foundry = &fleet.foundry;
    for (workflow, turns, is_ordered) in [
        (foundry.create_triage_handoff_workflow(), 2, true),
        (foundry.create_review_group_chat_workflow(), 4, true),
        (foundry.create_pipeline_sequential_workflow(), 2, true),
        (foundry.create_research_graph_workflow(), 3, false),
    ] {
        let session = foundry_runtime::Session::new();
        for (round, input) in ["Første spørsmål", "And then?"].into_iter().enumerate() {
            let local = workflow.run(input).session(&session).await.unwrap();
            let run = fleet.temporal.run(&workflow, input);
            let remote = patiently(run.session(&fleet.owner, workflow.name())).await;
            let remote = remote.unwrap();
            assert_eq!(outline(&remote, is_ordered), outline(&local, is_ordered));
            assert!(round > 0 || remote.responses().len() == turns, "{remote:?}");
        }
    }
}

#[tokio::test]
async fn the_branches_of_a_fan_out_run_on_different_workers() {
    let fleet = Fleet::new().await;
    let workers = [fleet.worker(1), fleet.worker(1)];
    let fan = fleet.foundry.create_fan_graph_workflow();
    let run = fleet.temporal.run(fan, "Go").start().await.unwrap();
    let waiting = fleet.wait_for_calls("gate", 2).await;
    for worker in &workers {
        assert!(waiting.iter().any(|call| call.process == worker.id()));
    }
    fleet.probe.open_gate();
    let result = patiently(run.result()).await.unwrap();
    assert_eq!(result.text().matches("passed").count(), 2);
}

#[tokio::test]
async fn max_concurrency_holds_across_workers() {
    let fleet = Fleet::new().await;
    let _workers = [fleet.worker(8), fleet.worker(8)];
    let fan = fleet.foundry.create_fan_graph_workflow().max_concurrency(1);
    let run = fleet.temporal.run(fan, "Go").start().await.unwrap();
    fleet.wait_for_calls("gate", 1).await;
    let workflow = fleet.workflow(&run).describe(Default::default()).await;
    assert_eq!(workflow.unwrap().raw().pending_activities.len(), 1);
    fleet.probe.open_gate();
    assert_eq!(patiently(run.result()).await.unwrap().responses().len(), 3);
}

#[tokio::test]
async fn an_answer_wins_a_race_while_the_other_branch_runs() {
    let fleet = Fleet::new().await;
    let _workers = [fleet.worker(8), fleet.worker(8)];
    let race = fleet.foundry.create_race_graph_workflow();
    let run = fleet.temporal.run(race, "Go").start().await.unwrap();
    fleet.wait_for_calls("gate", 1).await;
    let mut events = run.events();
    while let Some(event) = patiently(events.next_event()).await.unwrap() {
        if let EventKind::ApprovalRequested { request, .. } = event.kind {
            run.answer(request.approve()).await.unwrap();
        }
    }
    let result = run.result().await.unwrap();
    assert_eq!(*result.stop_reason(), StopReason::Completed);
    assert_eq!(result.stage("Left").unwrap().status, StageStatus::Cancelled);
    fleet.wait_for_calls("dropped", 1).await;
}

pub(crate) fn names(events: &[Event]) -> Vec<String> {
    let name = |event: &Event| {
        let json = serde_json::to_value(event).unwrap();
        format!("{} {} {}", event.source, json["type"], json["text"])
    };
    events.iter().map(name).collect()
}

#[tokio::test]
async fn events_are_those_of_a_local_stream() {
    let fleet = Fleet::new().await;
    let _workers = [fleet.worker(8), fleet.worker(8)];
    let triage = fleet.foundry.create_triage_handoff_workflow();
    let mut local: Vec<_> = triage.run("Go").stream().collect().await;
    for detail in [EventDetail::Deltas, EventDetail::Steps, EventDetail::Off] {
        let run = fleet.temporal.run(&triage, "Go").event_detail(detail);
        let run = run.start().await.unwrap();
        local.retain(|event| match event.kind {
            EventKind::WorkflowStarted { .. } | EventKind::WorkflowFinished { .. } => true,
            EventKind::TextDelta { .. } => detail == EventDetail::Deltas,
            _ => detail != EventDetail::Off,
        });
        // The second stream starts after the run has ended.
        for _ in 0..2 {
            let remote: Vec<_> = patiently(run.events().try_collect()).await.unwrap();
            assert_eq!(names(&remote), names(&local));
        }
    }
}
