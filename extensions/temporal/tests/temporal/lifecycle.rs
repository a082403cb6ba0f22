use std::time::Duration;

use foundry_runtime::store::{Store as _, StoreError};
use foundry_runtime::{ErrorKind, EventKind};
use foundry_temporal::{Error, RunHandle};
use foundry_temporal_app::generated::Workflows as _;
use futures::TryStreamExt as _;

use crate::fleet::{Fleet, kind, patiently, run_error, store};

async fn start_and_hold(fleet: &Fleet) -> RunHandle {
    let shift = fleet.foundry.create_shift_sequential_workflow();
    let run = fleet.temporal.run(shift, "Go").session(&fleet.owner, "1");
    let run = run.start().await.unwrap();
    fleet.wait_for_calls("gate", 1).await;
    run
}

async fn resume_and_finish(fleet: &Fleet) {
    fleet.probe.open_gate();
    let shift = fleet.foundry.create_shift_sequential_workflow();
    // The second time, it gives the recorded result.
    for _ in 0..2 {
        let result = patiently(fleet.temporal.resume(&shift, &fleet.owner, "1")).await;
        assert_eq!(result.unwrap().responses().len(), 3);
    }
    let counts = ["Ping", "Left", "note", "Pong"].map(|name| fleet.probe.calls(name).len());
    assert_eq!(counts, [1, 3, 1, 1]);
}

#[tokio::test]
async fn a_cancelled_run_stops_its_tool_and_can_be_resumed() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let run = start_and_hold(&fleet).await;
    run.cancel().await.unwrap();
    let error = run_error(run.result().await);
    assert_eq!(*error.kind(), ErrorKind::Cancelled);
    assert_eq!(error.partial_result().unwrap().responses().len(), 1);
    let events: Vec<_> = run.events().try_collect().await.unwrap();
    let last = &events.last().unwrap().kind;
    assert!(matches!(last, EventKind::WorkflowFailed { .. }));
    fleet.wait_for_calls("dropped", 1).await;
    resume_and_finish(&fleet).await;
}

#[tokio::test]
async fn an_operator_can_cancel_through_temporal() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let run = start_and_hold(&fleet).await;
    let workflow = fleet.workflow(&run);
    workflow.cancel(Default::default()).await.unwrap();
    assert_eq!(kind(patiently(run.result()).await), ErrorKind::Cancelled);
    fleet.wait_for_calls("dropped", 1).await;
}

#[tokio::test]
async fn a_run_whose_workflow_was_terminated_says_so_and_can_be_resumed() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let run = start_and_hold(&fleet).await;
    let workflow = fleet.workflow(&run);
    workflow.terminate(Default::default()).await.unwrap();
    let error = patiently(run.result()).await.unwrap_err();
    assert!(matches!(error, Error::Abandoned { .. }), "{error}");
    let events: Result<Vec<_>, _> = patiently(run.events().try_collect()).await;
    assert!(matches!(events, Err(Error::Abandoned { .. })));
    fleet.wait_for_calls("dropped", 1).await;
    resume_and_finish(&fleet).await;
}

#[tokio::test]
async fn a_session_takes_one_run_at_a_time_and_is_deleted_whole() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let run = start_and_hold(&fleet).await;
    let ping = fleet.foundry.agent_named("Ping").unwrap();
    let second = fleet.temporal.run(ping, "Me").session(&fleet.owner, "1");
    assert_eq!(kind(second.await), ErrorKind::Store(StoreError::Conflict));
    fleet.probe.open_gate();
    patiently(run.result()).await.unwrap();
    run.session().delete().await.unwrap();
    assert_eq!(store().await.list(&fleet.owner).await.unwrap(), []);
}

#[tokio::test]
async fn a_deadline_and_a_budget_end_a_run() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let shift = fleet.foundry.create_shift_sequential_workflow();
    for timeout in [Duration::ZERO, Duration::from_secs(1)] {
        let late = patiently(fleet.temporal.run(&shift, "Go").timeout(timeout)).await;
        assert_eq!(kind(late), ErrorKind::Deadline);
    }
    let rally = fleet.foundry.create_rally_group_chat_workflow();
    let run = fleet.temporal.run(rally, "Go").timeout(Duration::MAX);
    let (limit, used) = (25, 30);
    let spent = patiently(run.token_budget(limit)).await;
    assert_eq!(kind(spent), ErrorKind::Budget { limit, used });
}
