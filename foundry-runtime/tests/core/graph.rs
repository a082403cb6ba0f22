//! Sequences and graphs.

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::topology::{EdgeStatus, Join, NodeKind, Routing};
use foundry_runtime::*;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::*;

fn graph(steps: impl IntoIterator<Item = Step>, edges: &str) -> GraphBuilder {
    let builder = steps
        .into_iter()
        .fold(Workflow::graph("g", step("in", 0)), GraphBuilder::node);
    edges
        .split_whitespace()
        .fold(builder, |builder, edge| match edge.split_once('?') {
            Some((from, to)) => builder.edge(Edge::new(from, to).optional()),
            None => edge
                .split_once('>')
                .map(|(from, to)| builder.edge(Edge::new(from, to)))
                .unwrap(),
        })
}

fn status(result: &RunResult, name: &str) -> StageStatus {
    result.stage(name).unwrap().status
}

#[tokio::test]
async fn a_sequence_gives_the_input_and_the_output_before() {
    let client = ScriptedClient::new()
        .script("x", ["draft", "again"])
        .script("z", ["final", "end"]);
    let members: [Node; 3] = [
        agent(&client, "x").into(),
        step("y", 0).into(),
        agent(&client, "z").into(),
    ];
    let (sequence, session) = (Workflow::sequence("s", members).unwrap(), Session::new());
    let result = sequence.run("topic").session(&session).await.unwrap();
    assert_eq!(
        last_sent(&client, "z"),
        ["User: topic", "User: [y]: y(draft)"]
    );
    assert_eq!(result.responses(), [("x", "draft"), ("z", "final")]);
    sequence.run("shorter").session(&session).await.unwrap();
    assert_eq!(
        last_sent(&client, "x"),
        ["User: topic", "User: [z]: final", "User: shorter"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_node_waits_only_for_its_own_inputs() {
    let steps = [step("slow", 10), step("b", 4), step("c", 6), step("end", 0)];
    let graph = graph(steps, "in>slow in>b b>c slow>end c>end")
        .build()
        .unwrap();
    let started = Instant::now();
    let result = graph.run("").await.unwrap();
    assert_eq!(started.elapsed(), secs(10));
    assert_eq!(result.text(), "end(c(b(in())),slow(in()))");
    let branches: Vec<_> = result
        .branches()
        .into_iter()
        .map(|branch| branch.nodes.join(" "))
        .collect();
    assert_eq!(branches, ["in", "slow", "b c", "end"]);

    let started = Instant::now();
    graph.max_concurrency(1).run("").await.unwrap();
    assert_eq!(started.elapsed(), secs(20));
}

#[tokio::test(start_paused = true)]
async fn wait_any_runs_once_and_cancels_the_loser() {
    let steps = [step("slow", 60), step("fast", 1), step("end", 0)];
    let graph = graph(steps, "in>slow in>fast slow>end fast>end").join("end", Join::WaitAny);
    let started = Instant::now();
    let result = graph.build().unwrap().run("").await.unwrap();
    assert_eq!(
        (result.text(), started.elapsed()),
        ("end(fast(in()))", secs(1))
    );
    assert_eq!(status(&result, "slow"), StageStatus::Cancelled);
    assert_eq!(
        result.stage("slow").unwrap().edges[0].status,
        EdgeStatus::Cancelled
    );
}

#[tokio::test(start_paused = true)]
async fn an_optional_failure_is_recorded_and_a_required_one_fails_at_once() {
    let steps = || [failing_step("bad", 1), step("good", 60), step("end", 0)];
    let optional = graph(steps(), "in?bad in>good bad>end good>end")
        .build()
        .unwrap();
    let result = optional.run("").await.unwrap();
    assert_eq!(result.text(), "end(good(in()))");
    assert_eq!(
        result
            .stage("bad")
            .unwrap()
            .error
            .as_ref()
            .unwrap()
            .to_string(),
        "the step `bad` failed: broken"
    );

    let started = Instant::now();
    let required = graph(steps(), "in>bad in>good bad>end good>end")
        .build()
        .unwrap();
    let error = required.run("").await.unwrap_err();
    assert_eq!(
        (error.to_string().as_str(), started.elapsed()),
        ("the step `bad` failed: broken", secs(1))
    );
    let partial = error.partial_result().unwrap();
    let statuses = ["in", "good", "end"].map(|name| status(partial, name));
    assert_eq!(
        statuses,
        [
            StageStatus::Completed,
            StageStatus::Cancelled,
            StageStatus::Failed
        ]
    );
}

async fn route(routing: Routing, passing: &'static str, otherwise: bool) -> Result<String, Error> {
    let edge = |to: &'static str| Edge::new("in", to).condition(move |_| passing.contains(to));
    let mut graph = graph([step("b", 0), step("a", 0), step("z", 0)], "")
        .edge(edge("b"))
        .edge(edge("a"));
    if otherwise {
        graph = graph.edge(Edge::new("in", "z").otherwise());
    }
    Ok(graph
        .routing("in", routing)
        .build()?
        .run("")
        .await?
        .text()
        .to_owned())
}

#[tokio::test]
async fn each_routing_mode_follows_its_edges() {
    use Routing::{AllMatching, ExclusiveChoice, FirstMatching};
    assert_eq!(
        route(AllMatching, "ab", true).await.unwrap(),
        "a(in())\n\nb(in())"
    );
    assert_eq!(route(AllMatching, "", false).await.unwrap(), "in()");
    assert_eq!(route(FirstMatching, "ab", true).await.unwrap(), "b(in())");
    assert_eq!(route(ExclusiveChoice, "a", true).await.unwrap(), "a(in())");
    for routing in [AllMatching, FirstMatching, ExclusiveChoice] {
        assert_eq!(route(routing, "", true).await.unwrap(), "z(in())");
    }
    let both = route(ExclusiveChoice, "ab", true).await.unwrap_err();
    assert_eq!(
        both.to_string(),
        "`in` must follow exactly one edge, and chose `b`, `a`"
    );
    assert!(
        route(ExclusiveChoice, "", false)
            .await
            .unwrap_err()
            .to_string()
            .ends_with("chose none")
    );
}

#[tokio::test]
async fn a_model_picks_an_edge_and_gets_a_second_try() {
    let client = ScriptedClient::new().script("x", ["notes", "the first", r#"{"next": "deep"}"#]);
    let graph = Workflow::graph("g", agent(&client, "x"))
        .node(step("quick", 0))
        .node(step("deep", 0));
    let graph = graph
        .edge(Edge::new("x", "quick").when("It is easy"))
        .edge(Edge::new("x", "deep").when("It is hard"));
    let result = graph
        .routing("x", Routing::LlmChoice)
        .build()
        .unwrap()
        .run("go")
        .await
        .unwrap();
    assert_eq!(result.text(), "deep(notes)");
    assert!(
        last_request(&client, "x")
            .instructions
            .contains("- quick: It is easy\n- deep: It is hard")
    );
    let edges: Vec<_> = result
        .stage("x")
        .unwrap()
        .edges
        .iter()
        .map(|edge| edge.status)
        .collect();
    assert_eq!(edges, [EdgeStatus::Skipped, EdgeStatus::Delivered]);
}

#[tokio::test]
async fn typed_outputs_reach_conditions_and_steps_and_a_reducer_merges() {
    let client = ScriptedClient::new().script("x", [Reply::output(json!({"n": 2}))]);
    let double = Step::new("double", |inputs: Inputs| async move {
        Ok(json!([
            inputs.input(),
            inputs.output::<Value>("x")?["n"].as_i64().map(|n| n * 2)
        ]))
    });
    let graph = Workflow::graph("g", agent(&client, "x"))
        .node(double)
        .node(Reducer::new("merge", |outputs| outputs.join(" + ")))
        .edge(Edge::new("x", "double").output_condition(|output: &Value| output["n"] == 2))
        .edge(Edge::new("x", "merge"))
        .edge(Edge::new("double", "merge"));
    let result = graph.build().unwrap().run("go").await.unwrap();
    assert_eq!(result.text(), r#"["go",4] + {"n":2}"#);
    assert_eq!(result.stages().last().unwrap().kind, NodeKind::Reducer);
}

#[tokio::test]
async fn a_panic_fails_only_its_node() {
    let graph = graph([step("a", 0), step("b", 0)], "in?a in>b")
        .node(Reducer::new("boom", |_| panic!("oops")))
        .edge(Edge::new("a", "boom").optional());
    let result = graph.build().unwrap().run("").await.unwrap();
    assert_eq!(result.text(), "b(in())");
    assert_eq!(
        result
            .stage("boom")
            .unwrap()
            .error
            .as_ref()
            .unwrap()
            .to_string(),
        "`boom` panicked: oops"
    );
}

#[tokio::test]
async fn a_failed_graph_resumes_at_the_node_that_failed() {
    let down = Reply::error(ChatError::new(ChatErrorKind::Server, "down"));
    let client = ScriptedClient::new()
        .script("x", ["one"])
        .script("y", [down, "two".into()]);
    let sequence = Workflow::sequence("s", [agent(&client, "x"), agent(&client, "y")]).unwrap();
    let error = sequence.run("go").await.unwrap_err();
    let result = sequence
        .resume(error.partial_result().unwrap().session())
        .await
        .unwrap();
    assert_eq!(result.responses(), [("x", "one"), ("y", "two")]);
}

#[tokio::test]
async fn a_workflow_stands_where_an_agent_does() {
    let client = ScriptedClient::new().script("x", ["a"]).script("y", ["b"]);
    let chat = Workflow::group_chat("chat", [agent(&client, "x"), agent(&client, "y")]).unwrap();
    let members: [Node; 3] = [
        step("in", 0).into(),
        chat.max_iterations(2).into(),
        step("out", 0).into(),
    ];
    let result = Workflow::sequence("s", members)
        .unwrap()
        .run("go")
        .await
        .unwrap();
    assert_eq!(result.text(), "out(b)");
    assert_eq!(last_sent(&client, "x"), ["User: go", "User: [in]: in()"]);
}

#[tokio::test]
async fn a_long_chain_needs_no_deep_stack() {
    let steps = (0..20_000).map(|index| Step::new(format!("s{index}"), |_| async { Ok("") }));
    let first = Step::new("first", |_| async { Err::<(), _>(ToolError::new("no")) });
    let sequence = Workflow::sequence("s", [first].into_iter().chain(steps)).unwrap();
    let error = sequence.run("").await.unwrap_err();
    assert_eq!(
        status(error.partial_result().unwrap(), "s19999"),
        StageStatus::Failed
    );
}

#[tokio::test]
async fn a_cancellation_from_inside_the_run_is_an_error() {
    let token = CancellationToken::new();
    let inner = token.clone();
    let cancel = Step::new("cancel", move |_| {
        inner.cancel();
        async { Ok("") }
    });
    let sequence = Workflow::sequence("s", [cancel, step("next", 0)]).unwrap();
    let error = sequence.run("").cancellation(token).await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_steps_transient_error_is_tried_three_times_under_one_key() {
    let keys = Notes::default();
    let seen = keys.clone();
    let flaky = Step::new("flaky", move |inputs: Inputs| {
        seen.add(inputs.context().idempotency_key());
        async { Err::<(), _>(ToolError::new("busy").transient()) }
    });
    Workflow::sequence("s", [flaky])
        .unwrap()
        .run("")
        .await
        .unwrap_err();
    assert_eq!(keys.all(), [keys.all()[0].as_str(); 3]);
}
