//! Topologies that are large for a payload.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foundry_runtime::store::MemoryStore;
use foundry_runtime::{Inputs, Step, ToolError, Workflow};
use foundry_temporal::Error;

use crate::fleet::{Fleet, patiently};

/// A sequence that counts the calls of its steps, and fails the call with the number `failing`.
fn counting(steps: usize, calls: &Arc<AtomicUsize>, failing: usize) -> Workflow {
    let step = |number| {
        let calls = Arc::clone(calls);
        Step::new(format!("step-{number}"), move |_: Inputs| {
            let call = calls.fetch_add(1, Ordering::SeqCst);
            async move {
                if call == failing {
                    return Err(ToolError::new("once"));
                }
                Ok(call.to_string())
            }
        })
    };
    Workflow::sequence("long", (0..steps).map(step)).unwrap()
}

#[tokio::test]
async fn a_run_resumes_from_more_outcomes_than_one_payload_carries() {
    let (fleet, calls) = (Fleet::new().await, Arc::default());
    let temporal = fleet.with_store(MemoryStore::new());
    let long = counting(5100, &calls, 5098);
    let session = temporal.sessions().open("ann", "1").unwrap();
    long.run("Go").session(&session).await.unwrap_err();
    let worker = tokio::spawn(temporal.worker(&fleet.foundry).register(&long).run());
    let result = patiently(temporal.resume(&long, "ann", "1")).await.unwrap();
    assert_eq!(result.text(), "5100");
    worker.abort();
}

#[tokio::test]
async fn a_topology_past_the_limit_is_refused_at_the_start() {
    let fleet = Fleet::new().await;
    let huge = counting(20_000, &Arc::default(), 0);
    let error = fleet.temporal.run(huge, "Go").await.unwrap_err();
    assert!(matches!(error, Error::TooLarge { .. }), "{error}");
}
