//! Loops, lists, nested workflows, delegates and given values.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foundry_runtime::store::MemoryStore;
use foundry_runtime::{
    AgentOptions, Edge, ErrorKind, Event, Foundry, Inputs, RunResult, Step, StopReason, ToolError,
    Workflow,
};
use foundry_temporal::{EventDetail, RunHandle, replay};
use foundry_temporal_app::Caller;
use foundry_temporal_app::generated::Workflows as _;
use futures::{StreamExt as _, TryStreamExt as _};
use serde_json::json;

use crate::fleet::{Fleet, kind, patiently, run_error};
use crate::history::whole_history;
use crate::topologies::{names, outline};

fn words() -> Step {
    Step::typed("words", |inputs: Inputs| async move {
        Ok(Vec::from_iter(inputs.input().split(' ').map(str::to_owned)))
    })
}

fn for_each_word(target: &str) -> Edge {
    Edge::new("words", target).each(Vec::<String>::clone)
}

/// A workflow runs for each word. Then two passes of a loop each have a delegate ask for approval.
pub(crate) fn inbox(foundry: &Foundry) -> Workflow {
    let cashier = foundry.agent_named("Cashier").unwrap();
    let boss = AgentOptions::new("boss").instructions("Cashier");
    let sign = Step::new("sign", |inputs: Inputs| async move {
        let read: Vec<String> = inputs.read("pipeline")?.unwrap_or_default();
        let caller = inputs.context().given::<Caller>()?;
        Ok(format!(
            "{} read {}: {:?}",
            caller.0,
            read.len(),
            inputs.get("boss")
        ))
    });
    let graph = Workflow::graph("inbox", words())
        .node(foundry.create_pipeline_sequential_workflow())
        .node(foundry.create_agent(boss.delegate(cashier)).unwrap())
        .node(sign.reads("pipeline").needs::<Caller>())
        .edge(for_each_word("pipeline"))
        .edge(Edge::new("pipeline", "boss"))
        .edge(Edge::new("boss", "boss").repeat(1))
        .edge(Edge::new("boss", "sign").otherwise());
    graph.build().unwrap()
}

fn ann() -> Caller {
    Caller("ann".into())
}

/// Approves one request at a time, until the run ends.
async fn approve_all(run: &RunHandle) -> RunResult {
    loop {
        let result = patiently(run.result()).await.unwrap();
        match result.pending_approvals().first() {
            Some(request) => run.answer(request.approve()).await.unwrap(),
            None => return result,
        }
    }
}

async fn approve_all_locally(workflow: &Workflow, input: &str) -> RunResult {
    let mut result = workflow.run(input).value(ann()).await.unwrap();
    while let [request] = result.pending_approvals() {
        let resumed = workflow.resume(result.session()).value(ann());
        result = resumed.answers([request.approve()]).await.unwrap();
    }
    result
}

#[tokio::test]
async fn loops_lists_and_nested_runs_give_what_the_local_driver_gives() {
    let fleet = Fleet::new().await;
    let _workers = [fleet.worker(8), fleet.worker(8)];
    let (inbox, input) = (inbox(&fleet.foundry), "SECRET words here");
    let run = fleet.temporal.run(&inbox, input).value("caller", ann());
    let run = run.start().await.unwrap();
    let remote = approve_all(&run).await;
    assert!(remote.text().starts_with("ann read 3: "), "{remote:?}");
    assert_eq!(remote.loops()[0].passes, 2);
    let refunds = fleet.probe.calls("refund");
    assert!(refunds.len() == 2 && refunds[0].key != refunds[1].key);
    assert_eq!(fleet.probe.calls("Writer").len(), 3);

    let local = approve_all_locally(&inbox, input).await;
    assert_eq!(outline(&remote, false), outline(&local, false));

    let events: Vec<_> = patiently(run.events().try_collect()).await.unwrap();
    assert!(events.iter().all(|event| event.path.is_empty()));
    replay(whole_history(&fleet, &run).await).await.unwrap();
    let bytes = fleet.history_bytes(&run).await;
    assert!(!String::from_utf8_lossy(&bytes).contains("SECRET"));
}

#[tokio::test]
async fn the_declared_forms_outlive_a_worker_that_is_killed_in_each_pass() {
    let fleet = Fleet::new().await;
    let digest = fleet.foundry.create_digest_graph_workflow();
    let run = fleet.temporal.run(&digest, "a bb").value("caller", ann());
    let run = run.start().await.unwrap();
    let remote = loop {
        let worker = fleet.worker(8);
        let result = patiently(run.result()).await.unwrap();
        drop(worker);
        match result.pending_approvals().first() {
            Some(request) => run.answer(request.approve()).await.unwrap(),
            None => break result,
        }
    };
    assert_eq!(remote.text(), "ann read 2 of a+bb");
    assert_eq!(remote.loops()[0].passes, 2);
    assert_eq!(fleet.probe.calls("refund").len(), 2);
    assert_eq!(fleet.probe.calls("Writer").len(), 2);

    let local = approve_all_locally(&digest, "a bb").await;
    assert_eq!(outline(&remote, false), outline(&local, false));
}

#[tokio::test]
async fn nested_events_are_those_of_a_local_stream() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let inbox = inbox(&fleet.foundry);
    let local = inbox.run("one").value(ann()).nested_events().stream();
    let mut local: Vec<_> = local.collect().await;
    // A local stream ends at the pause, and one on Temporal lasts through it.
    local.pop();
    let run = fleet.temporal.run(&inbox, "one").value("caller", ann());
    let run = run.nested_events().event_detail(EventDetail::Deltas);
    let run = run.start().await.unwrap();
    let remote = run.events().take(local.len()).try_collect();
    let remote: Vec<_> = patiently(remote).await.unwrap();
    assert_eq!(names(&remote), names(&local));
    let runners = |events: &[Event]| -> Vec<Vec<String>> {
        let path = |event: &Event| event.path.iter().map(|run| run.runner.clone()).collect();
        events.iter().map(path).collect()
    };
    assert_eq!(runners(&remote), runners(&local));
    let nested = BTreeSet::from_iter(runners(&remote).concat());
    assert_eq!(Vec::from_iter(nested), ["Cashier", "pipeline"]);
    run.cancel().await.unwrap();
}

#[tokio::test]
async fn a_missing_value_is_refused_by_its_types_name() {
    let fleet = Fleet::new().await;
    let inbox = inbox(&fleet.foundry);
    let type_name = std::any::type_name::<Caller>().to_owned();
    let missing = ErrorKind::MissingValue { type_name };
    let run = || fleet.temporal.run(&inbox, "one").session(&fleet.owner, "1");
    assert_eq!(kind(run().await), missing);
    let session = fleet.temporal.sessions().open(&fleet.owner, "1").unwrap();
    assert!(session.result().await.unwrap().is_none());

    // Only the worker can tell that this value is not the one.
    let worker = fleet.temporal.worker(&fleet.foundry).register(&inbox);
    let worker = worker.accept::<String>("name").accept::<Caller>("caller");
    let worker = tokio::spawn(worker.run());
    assert_eq!(kind(patiently(run().value("name", "ann")).await), missing);
    assert!(fleet.probe.calls("Writer").is_empty());

    let resumed = fleet.temporal.resume(&inbox, &fleet.owner, "1");
    let resumed = resumed.value("caller", json!("bo")).start().await.unwrap();
    assert!(approve_all(&resumed).await.text().starts_with("bo read 1"));
    worker.abort();
}

#[tokio::test]
async fn a_budget_that_ends_in_a_delegate_records_what_that_used() {
    let fleet = Fleet::new().await;
    let boss = AgentOptions::new("boss").instructions("Web");
    let boss = boss.delegate(fleet.foundry.agent_named("Web").unwrap());
    let boss = fleet.foundry.create_agent(boss).unwrap();
    let worker = tokio::spawn(fleet.temporal.worker(&fleet.foundry).register(&boss).run());
    let error = run_error(patiently(fleet.temporal.run(&boss, "Go").token_budget(20)).await);
    assert_eq!(
        *error.kind(),
        ErrorKind::Budget {
            limit: 20,
            used: 20
        }
    );
    assert_eq!(error.partial_result().unwrap().usage().total_tokens(), 20);
    worker.abort();
}

/// The first `local` of the items run on the local driver, and the rest on Temporal.
pub(crate) async fn double_each(items: usize, local: usize) {
    let fleet = Fleet::new().await;
    let temporal = fleet.with_store(MemoryStore::new());
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let double = Step::typed("double", move |inputs: Inputs| {
        let call = counter.fetch_add(1, Ordering::SeqCst);
        async move {
            if call == local {
                return Err(ToolError::new("once"));
            }
            Ok(inputs.item::<String>()?.repeat(2))
        }
    });
    let graph = Workflow::graph("many", words()).node(double);
    let graph = graph.edge(for_each_word("double").max_items(items));
    let graph = graph.build().unwrap();
    let numbers = || (0..items).map(|number| number.to_string());
    let session = temporal.sessions().open("ann", "1").unwrap();
    let run = graph
        .clone()
        .max_concurrency(1)
        .run(Vec::from_iter(numbers()).join(" "));
    run.session(&session).await.unwrap_err();

    let worker = tokio::spawn(temporal.worker(&fleet.foundry).register(&graph).run());
    let run = temporal.resume(&graph, "ann", "1");
    let result = patiently(run.event_detail(EventDetail::Off)).await.unwrap();
    let doubled = Vec::from_iter(numbers().map(|number| number.repeat(2)));
    assert_eq!(result.output::<Vec<String>>().unwrap(), doubled);
    assert_eq!(calls.load(Ordering::SeqCst), items + 1);
    worker.abort();
}

/// The server refuses a history of more than 400 events, and each item makes at least three.
#[tokio::test]
async fn a_list_of_thousands_goes_on_past_the_end_of_a_history() {
    double_each(2000, 1860).await;
}

/// To run each of these once takes more events than the server lets a history have.
#[tokio::test]
async fn an_answer_wakes_only_its_own_among_many_paused_items() {
    const ITEMS: usize = 140;
    let fleet = Fleet::new().await;
    let temporal = fleet.with_store(MemoryStore::new());
    let cashier = fleet.foundry.agent_named("Cashier").unwrap();
    let graph = Workflow::graph("many", words()).node(cashier);
    let graph = graph.edge(for_each_word("Cashier")).build().unwrap();
    let worker = tokio::spawn(temporal.worker(&fleet.foundry).register(&graph).run());
    let run = temporal.run(&graph, ["word"; ITEMS].join(" "));
    let run = run.start().await.unwrap();
    let paused = patiently(run.result()).await.unwrap();
    assert_eq!(paused.pending_approvals().len(), ITEMS);

    for (answered, request) in (1..=3).zip(paused.pending_approvals().iter().rev()) {
        run.answer(request.approve()).await.unwrap();
        let result = patiently(run.result()).await.unwrap();
        assert_eq!(*result.stop_reason(), StopReason::Paused);
        assert_eq!(result.pending_approvals().len(), ITEMS - answered);
        assert_eq!(fleet.probe.calls("refund").len(), answered);
    }
    run.cancel().await.unwrap();
    let events: Vec<_> = patiently(run.events().try_collect()).await.unwrap();
    let is_start = |name: &&String| name.contains("agent_started");
    assert_eq!(names(&events).iter().filter(is_start).count(), ITEMS + 3);
    worker.abort();
}
