use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::topology::Join;
use foundry_runtime::*;
use serde_json::{Value, json};

use crate::support::*;

fn summary(events: &[Event]) -> Vec<String> {
    let line = |event: &Event| {
        format!(
            "{} {}",
            event.source,
            json!(event)["type"].as_str().unwrap()
        )
    };
    events.iter().map(line).collect()
}

#[tokio::test]
async fn a_handoff_is_one_ordered_stream_that_survives_json() {
    let client = ScriptedClient::new()
        .script("x", [Reply::handoff("y").and_tool_call("t", json!({}))])
        .script("y", ["two words"]);
    let x = create(&client, AgentOptions::new("x").tool(tool("t", 0, Ok("R"))));
    let events = events(
        Workflow::handoff(&x)
            .edge(&x, &agent(&client, "y"))
            .build()
            .unwrap()
            .run("go"),
    )
    .await;
    assert_eq!(
        summary(&events).join(", "),
        "x workflow_started, x agent_started, x model_call_started, x model_call_finished, \
         x tool_call_started, x tool_call_finished, x handoff, x agent_finished, y agent_started, \
         y model_call_started, y text_delta, y text_delta, y model_call_finished, y agent_finished, \
         x workflow_finished"
    );
    assert_eq!(
        serde_json::from_str::<Vec<Event>>(&json!(events).to_string()).unwrap(),
        events
    );
}

#[tokio::test(start_paused = true)]
async fn graph_events_say_where_they_are_and_each_start_has_its_end() {
    let graph = Workflow::graph("g", step("in", 0))
        .node(step("fast", 1))
        .node(step("slow", 9))
        .node(Reducer::new("merge", |outputs| outputs.concat()))
        .edge(Edge::new("in", "fast").condition(|_| true).label("is_easy"))
        .edge(Edge::new("in", "slow"))
        .edge(Edge::new("fast", "merge"))
        .edge(Edge::new("slow", "merge"))
        .join("merge", Join::WaitAny);
    let events = events(graph.build().unwrap().run("")).await;
    let find = |source: &str, kind: &str| {
        events
            .iter()
            .map(|event| json!(event))
            .find(|e| e["source"] == source && e["type"] == kind)
            .unwrap()
    };
    assert_eq!(
        find("fast", "step_started")["graph"],
        json!({"graph": "g", "node": "fast", "branch": "fast", "edge_label": "is_easy", "active_branches": 2})
    );
    assert_eq!(find("slow", "step_finished")["status"], "cancelled");
    assert_eq!(find("merge", "reduced")["inputs"], 1);
}

#[tokio::test]
async fn a_failed_stream_ends_with_the_error() {
    let mut stream = agent(&ScriptedClient::new(), "a").run("go").stream();
    let mut last = None;
    while let Some(event) = stream.next_event().await {
        last = Some(event.kind);
    }
    assert!(matches!(
        last,
        Some(EventKind::WorkflowFailed {
            error: ErrorKind::Chat(_),
            ..
        })
    ));
    let error = stream.into_result().await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "the scripted model has no reply left for `a`"
    );
}

#[tokio::test(start_paused = true)]
async fn dropping_the_stream_cancels_the_run_and_frees_its_session() {
    let (sender, mut tokens) = tokio::sync::mpsc::unbounded_channel();
    let hang = FunctionTool::new("hang", "", move |_: Value, context: ToolContext| {
        sender.send(context.cancellation().clone()).unwrap();
        std::future::pending::<Result<(), ToolError>>()
    });
    let client = ScriptedClient::new().script("a", [call("hang"), "next".into()]);
    let agent = create(&client, AgentOptions::new("a").tool(hang));
    let session = Sessions::in_memory().open("me", "s").unwrap();
    let mut stream = agent.run("go").session(&session).stream();
    stream.next_event().await;
    let token = tokens.recv().await.unwrap();
    assert_eq!(
        session.history().await.unwrap().len(),
        2,
        "the session can be read meanwhile"
    );

    drop(stream);
    assert!(token.is_cancelled());
    assert_eq!(
        agent.run("again").session(&session).await.unwrap().text(),
        "next"
    );
    tokio::time::sleep(secs(1)).await;
    assert_eq!(
        tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks(),
        0
    );
}
