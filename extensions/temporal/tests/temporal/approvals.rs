use foundry_runtime::{ErrorKind, StopReason};
use foundry_temporal::RunHandle;
use foundry_temporal::temporalio_client::WorkflowExecutionStatus;
use foundry_temporal::temporalio_client::errors::WorkflowGetResultError;
use foundry_temporal_app::Caller;

use crate::fleet::{Fleet, kind, patiently};

async fn ask_for_refund(fleet: &Fleet) -> RunHandle {
    let cashier = fleet.foundry.agent_named("Cashier").unwrap();
    let run = fleet.temporal.run(cashier, "Refund me");
    let run = run
        .session(&fleet.owner, "1")
        .value("caller", Caller("ann".into()));
    run.start().await.unwrap()
}

#[tokio::test]
async fn a_run_waits_for_approval_across_a_restart_of_every_worker() {
    let fleet = Fleet::new().await;
    let workers = [fleet.worker(8), fleet.worker(8)];
    let first = ask_for_refund(&fleet).await;
    let paused = patiently(first.result()).await.unwrap();
    assert_eq!(*paused.stop_reason(), StopReason::Paused);
    // The timer shows that the workflow, too, knows of the pause.
    fleet.wait_for_event(&first, "TimerStarted").await;
    drop((workers, first));

    let _workers = [fleet.worker(8), fleet.worker(8)];
    let other_caller = Fleet::new().await.temporal;
    let run = other_caller.attach(&fleet.owner, "1").await.unwrap();
    let workflow = fleet.workflow(&run).describe(Default::default()).await;
    assert_eq!(workflow.unwrap().status(), WorkflowExecutionStatus::Running);
    let request = run.result().await.unwrap().pending_approvals()[0].clone();
    assert!(fleet.probe.calls("refund").is_empty());
    run.answer(request.approve()).await.unwrap();

    let result = patiently(run.result()).await.unwrap();
    assert!(result.text().ends_with("refunded ann"), "{result:?}");
    let again = run.answer(request.approve()).await.unwrap_err();
    assert!(matches!(
        again.kind(),
        Some(ErrorKind::UnknownApproval { .. })
    ));
    assert_eq!(fleet.probe.calls("refund").len(), 1);
    assert_eq!(fleet.probe.calls("Cashier").len(), 2);
}

#[tokio::test]
async fn new_input_denies_what_is_pending_and_ends_its_workflow() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let first = ask_for_refund(&fleet).await;
    let request = patiently(first.result()).await.unwrap().pending_approvals()[0].clone();
    let ping = fleet.foundry.agent_named("Ping").unwrap();
    let second = fleet.temporal.run(ping, "Never mind");
    patiently(second.session(&fleet.owner, "1")).await.unwrap();

    first.answer(request.approve()).await.unwrap_err();
    assert!(matches!(kind(first.result().await), ErrorKind::Store(_)));
    let ended = patiently(fleet.workflow(&first).get_result(Default::default())).await;
    assert!(matches!(
        ended,
        Err(WorkflowGetResultError::Cancelled { .. })
    ));
    assert!(fleet.probe.calls("refund").is_empty());
}

#[tokio::test]
async fn a_run_that_paused_locally_goes_on_on_temporal() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let cashier = fleet.foundry.agent_named("Cashier").unwrap();
    let session = fleet.temporal.sessions().open(&fleet.owner, "1").unwrap();
    let paused = cashier.run("Refund me").session(&session).await.unwrap();
    let attached = fleet.temporal.attach(&fleet.owner, "1").await;
    assert!(matches!(attached, Err(foundry_temporal::Error::NoRun)));

    let run = fleet.temporal.resume(&cashier, &fleet.owner, "1");
    let run = run
        .value("caller", Caller("bo".into()))
        .start()
        .await
        .unwrap();
    let approval = paused.pending_approvals()[0].approve();
    run.answer(approval).await.unwrap();
    let result = patiently(run.result()).await.unwrap();
    assert!(result.text().ends_with("refunded bo"));
}
