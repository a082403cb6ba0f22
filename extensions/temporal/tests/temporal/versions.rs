//! No worker drives a topology of a later version than it knows.

use foundry_runtime::topology::Shape;
use foundry_temporal::RunHandle;
use foundry_temporal::temporalio_client::errors::WorkflowGetResultError;
use foundry_temporal::temporalio_client::{UntypedWorkflow, WorkflowStartOptions};
use foundry_temporal_app::Caller;
use foundry_temporal_app::generated::Workflows as _;
use serde::Deserialize as _;
use serde_json::{Value, json};
use temporalio_common::data_converters::{PayloadConverter, RawValue};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::fleet::{Fleet, patiently};
use crate::flows::inbox;

async fn workflow_input(fleet: &Fleet, run: &RunHandle) -> Value {
    let history = fleet.workflow(run).fetch_history(Default::default());
    let first = history.into_events().await.unwrap().remove(0);
    let Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) = first.attributes
    else {
        panic!("a history opens with its start");
    };
    serde_json::from_slice(&started.input.unwrap().payloads[0].data).unwrap()
}

async fn input_with_a_loop(fleet: &Fleet) -> Value {
    let run = fleet.temporal.run(inbox(&fleet.foundry), "Go");
    let run = run.value("caller", Caller("ann".into()));
    let run = run.start().await.unwrap();
    run.cancel().await.unwrap();
    workflow_input(fleet, &run).await
}

/// Its workers read the field `shape` as a [`Shape`], and start no workflow whose input they cannot read.
#[tokio::test]
async fn the_first_release_can_read_only_the_input_of_a_topology_that_it_can_run() {
    let fleet = Fleet::new().await;
    let fan = fleet.foundry.create_fan_graph_workflow();
    let run = fleet.temporal.run(&fan, "Go").start().await.unwrap();
    let plain = workflow_input(&fleet, &run).await;
    assert_eq!(Shape::deserialize(&plain["shape"]).unwrap(), **fan.shape());

    let error = Shape::deserialize(&input_with_a_loop(&fleet).await["shape"]).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("needs a worker of a later release"),
        "{error}"
    );
}

#[tokio::test]
async fn a_later_version_is_refused_before_any_activity() {
    let fleet = Fleet::new().await;
    let mut input = input_with_a_loop(&fleet).await;
    let later = Shape::NEWEST_VERSION + 1;
    input["shape"][1] = json!(later);
    input["shape"][2]["kind"] = json!("not invented yet");
    let _worker = fleet.worker(8);
    let input = RawValue::from_value(&input, &PayloadConverter::default());
    let options = WorkflowStartOptions::new(&fleet.owner, &fleet.owner).build();
    let client = fleet.temporal.client();
    let workflow = client.start_workflow(UntypedWorkflow::new("foundry.run"), input, options);
    let workflow = workflow.await.unwrap();

    let ended = patiently(workflow.get_result(Default::default())).await;
    let Err(WorkflowGetResultError::Failed(failure)) = ended else {
        panic!("the workflow should fail");
    };
    let expected = format!(
        "version {later}, and this program reads up to {}; upgrade it",
        later - 1
    );
    assert!(failure.to_string().contains(&expected), "{failure}");
    let events = workflow
        .fetch_history(Default::default())
        .into_events()
        .await;
    assert!(!format!("{:?}", events.unwrap()).contains("ActivityTaskScheduled"));
}
