//! Questions, corrections, expiry, files and untrusted text.

use std::time::{Duration, SystemTime};

use foundry_runtime::{
    AgentOptions, Edge, ErrorKind, EventKind, File, Foundry, FunctionTool, Inputs, Message, Node,
    Runner, Step, ToolContext, Workflow,
};
use foundry_temporal::{RunHandle, replay};
use foundry_temporal_app::generated::Workflows as _;
use futures::TryStreamExt as _;
use futures::future::join;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::fleet::{Fleet, patiently};
use crate::history::whole_history;

/// Long enough that a run is seen paused, and far shorter than the minute until it looks by itself.
const SOON: Duration = Duration::from_secs(2);
const LATE: Duration = Duration::from_secs(50);

#[derive(Deserialize)]
struct Payment {
    cents: Option<u64>,
}

/// A step reads the input's file and asks about it. An agent fetches untrusted text, and another pays.
pub(crate) fn desk(foundry: &Foundry) -> Workflow {
    let intake = Step::new("intake", |inputs: Inputs| async move {
        let text: String = inputs.files().filter_map(File::as_text).collect();
        let answer: String = inputs.context().ask(format!("Is {text} right?")).await?;
        Ok(answer)
    });
    let fetch = |_: Value, _: ToolContext| async { Ok(File::text("SECRET.txt", "SECRET page")) };
    let fetch = FunctionTool::new("fetch", "", fetch).untrusted();
    let pay = FunctionTool::new("pay", "", |payment: Value, _: ToolContext| async move {
        Ok(format!("paid {:?}", Payment::deserialize(payment)?.cents))
    });
    let agent = |name, tool_name, tool| {
        let options = AgentOptions::new(name).instructions(tool_name).tool(tool);
        foundry.create_agent(options).unwrap().into()
    };
    let members: [Node; 3] = [
        intake.into(),
        agent("reader", "fetch", fetch),
        agent("payer", "pay", pay),
    ];
    Workflow::sequence("desk", members).unwrap()
}

async fn assert_replays_without_secrets(fleet: &Fleet, run: &RunHandle) {
    replay(whole_history(fleet, run).await).await.unwrap();
    let bytes = fleet.history_bytes(run).await;
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains(r#""claim""#), "payloads should be readable");
    // The second is how a file's base64 would start.
    assert!(!text.contains("SECRET") && !text.contains("U0VDUkVU"));
}

#[tokio::test]
async fn a_question_exposure_and_a_correction_each_outlast_their_worker() {
    let fleet = Fleet::new().await;
    let first = fleet.worker(8);
    let input = Message::user("See the file.").with_file(File::text("a.txt", "SECRET sum"));
    let run = fleet.temporal.run(desk(&fleet.foundry), input);
    let run = run.start().await.unwrap();
    let question = patiently(run.result()).await.unwrap().pending_questions()[0].clone();
    assert_eq!(question.text(), "Is SECRET sum right?");
    first.shut_down().await;

    let refused = run.answer(question.answer(7)).await.unwrap_err();
    assert!(
        matches!(refused.kind(), Some(ErrorKind::InvalidAnswer { .. })),
        "{refused}"
    );
    run.answer(question.answer("SECRET answer")).await.unwrap();
    let second = fleet.worker(8);
    let request = patiently(run.result()).await.unwrap().pending_approvals()[0].clone();
    assert_eq!(
        (request.tool(), request.exposed_by()),
        ("pay", Some("fetch"))
    );
    second.shut_down().await;

    let correction = request.approve_with(json!({ "cents": 2000, "note": "SECRET" }));
    run.answer(correction).await.unwrap();
    let _third = fleet.worker(8);
    let result = patiently(run.result()).await.unwrap();
    assert!(result.text().contains("paid Some(2000)"), "{result:?}");
    assert_eq!(result.stage("intake").unwrap().text, "SECRET answer");
    assert_eq!(result.exposed_by(), Some("fetch"));
    let mut fetched = result.messages().flat_map(Message::tool_results);
    assert_eq!(
        fetched.next().unwrap().files[0].as_text(),
        Some("SECRET page")
    );

    let events: Vec<_> = patiently(run.events().try_collect()).await.unwrap();
    let is_asked = |kind: &_| matches!(kind, EventKind::QuestionAsked { question: asked, .. } if *asked == question);
    assert!(events.iter().any(|event| is_asked(&event.kind)));
    assert_replays_without_secrets(&fleet, &run).await;
}

#[tokio::test]
async fn untrusted_input_is_gated_on_a_worker() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let triage = fleet.foundry.create_triage_handoff_workflow();
    let run = fleet.temporal.run(triage, "Go").untrusted_input();
    let paused = patiently(run).await.unwrap();
    assert_eq!(paused.pending_approvals()[0].exposed_by(), Some("input"));
    assert!(fleet.probe.calls("note").is_empty());
}

#[tokio::test]
async fn a_workers_label_holds_though_the_client_lacks_it() {
    let fleet = Fleet::new().await;
    let options = || AgentOptions::new("inbox").instructions("note");
    let create = |options| fleet.foundry.create_agent(options).unwrap();
    let worker = fleet.temporal.worker(&fleet.foundry);
    let worker = tokio::spawn(worker.register(create(options().untrusted_input())).run());
    let paused = patiently(fleet.temporal.run(create(options()), "Go"))
        .await
        .unwrap();
    assert_eq!(paused.pending_approvals()[0].exposed_by(), Some("input"));
    assert!(fleet.probe.calls("note").is_empty());
    worker.abort();
}

/// Waits through pauses for the run's end.
async fn to_the_end(run: &RunHandle) -> String {
    let _: Vec<_> = patiently(run.events().try_collect()).await.unwrap();
    run.result().await.unwrap().text().to_owned()
}

#[tokio::test]
async fn an_expiry_wakes_a_paused_run_and_denies_its_call() {
    let fleet = Fleet::new().await;
    let _worker = fleet.worker(8);
    let cashier = fleet.foundry.agent_named("Cashier").unwrap();
    let run = fleet
        .temporal
        .run(cashier, "SECRET")
        .requests_expire_in(SOON);
    let run = run.start().await.unwrap();
    let mut events = run.events();
    let request = loop {
        let event = patiently(events.next_event()).await.unwrap().unwrap();
        if let EventKind::ApprovalRequested { request, .. } = event.kind {
            break request;
        }
    };
    assert!(to_the_end(&run).await.contains("expired"));
    // This fails, too, if the run ended before the expiry.
    let delay = SystemTime::now().duration_since(request.expires_at().unwrap());
    assert!(delay.unwrap() < LATE);
    run.answer(request.approve()).await.unwrap_err();
    assert!(fleet.probe.calls("refund").is_empty());
    assert_replays_without_secrets(&fleet, &run).await;
}

/// Each item is a nested workflow that asks two questions at once, which expire at different times.
#[tokio::test]
async fn each_question_of_a_list_expires_in_its_own_time() {
    let fleet = Fleet::new().await;
    let ask = Step::new("ask", |inputs: Inputs| async move {
        let ask = |text, time| {
            inputs
                .context()
                .ask::<bool>(text)
                .expires_in(time)
                .into_future()
        };
        let time = SOON * inputs.item::<u32>()?.0;
        let (first, second) = join(ask("First?", time / 2), ask("Second?", time)).await;
        Ok([first, second].map(|answer| answer.is_err_and(|error| error.is_expired())))
    });
    let list = Step::typed("list", |_: Inputs| async { Ok([2, 1]) });
    let graph = Workflow::graph("asking", list).node(Workflow::graph("one", ask).build().unwrap());
    let graph = graph.edge(Edge::new("list", "one").each(Vec::<u32>::clone));
    let runner = Runner::from(graph.build().unwrap());
    let worker = tokio::spawn(
        fleet
            .temporal
            .worker(&fleet.foundry)
            .register(&runner)
            .run(),
    );
    let run = fleet.temporal.run(&runner, "Go").start().await.unwrap();
    to_the_end(&run).await;
    let result = run.result().await.unwrap();
    assert_eq!(result.text().matches("true").count(), 4, "{result:?}");
    assert!((SOON * 2..LATE).contains(&result.duration()), "{result:?}");
    let history = whole_history(&fleet, &run).await.into_events().await;
    assert!(history.unwrap().len() < 150, "it should wait, and not poll");
    assert_replays_without_secrets(&fleet, &run).await;
    worker.abort();
}
