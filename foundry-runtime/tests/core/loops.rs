//! `repeat` edges.

use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::topology::{Join, Routing};
use foundry_runtime::*;
use tokio::time::Instant;

use crate::support::*;

fn edge(from: &str, to: &str) -> Edge {
    Edge::new(from, to)
}

fn under(limit: u32) -> impl Fn(&u32) -> bool {
    move |count| *count < limit
}

async fn run(graph: GraphBuilder) -> RunResult {
    graph.build().unwrap().run("go").await.unwrap()
}

fn loops(result: &RunResult) -> Vec<(&str, u32, bool)> {
    let loops = result.loops().iter();
    loops.map(|l| (&*l.target, l.passes, l.hit_bound)).collect()
}

fn review(client: &ScriptedClient) -> GraphBuilder {
    let members = ["brief", "drafter", "critic"].map(|name| Node::from(agent(client, name)));
    let ends = ["post", "escalate"].map(|name| Node::from(step(name, 0)));
    let edges = [
        edge("brief", "drafter"),
        edge("drafter", "critic"),
        edge("critic", "drafter")
            .condition(|text| text.starts_with("no"))
            .repeat(2),
        edge("critic", "post").condition(|text| text == "yes"),
        edge("critic", "escalate").otherwise(),
    ];
    wire(members.into_iter().chain(ends), edges)
}

#[tokio::test]
async fn a_new_pass_shows_the_target_its_inputs_its_last_output_and_the_feedback() {
    let client = ScriptedClient::new()
        .script("brief", ["short"])
        .script("drafter", ["one", "two", "three"])
        .script("critic", ["no 1", "no 2", "yes"]);
    let result = run(review(&client)).await;
    assert_eq!(result.text(), "post(yes)");
    assert_eq!(loops(&result), [("drafter", 3, false)]);
    assert_eq!(
        last_sent(&client, "drafter"),
        [
            "User: go",
            "User: [brief]: short",
            "Assistant: two",
            "User: [critic]: no 2"
        ]
    );
    assert_eq!(
        last_sent(&client, "critic"),
        ["User: go", "User: [drafter]: three"]
    );
    let drafts = result.stages().iter().filter(|s| s.name == "drafter");
    let passes: Vec<_> = drafts.map(|stage| stage.pass).collect();
    assert_eq!(passes, [Some(1), Some(2), Some(3)]);
    assert_eq!(result.stage("drafter").unwrap().text, "three");
}

#[tokio::test]
async fn a_spent_edge_is_removed_before_routing() {
    for routing in [
        Routing::AllMatching,
        Routing::FirstMatching,
        Routing::ExclusiveChoice,
    ] {
        let client = ScriptedClient::new().respond_with(|_| "no".into());
        let result = run(review(&client).routing("critic", routing)).await;
        assert_eq!(result.text(), "escalate(no)");
        assert_eq!(loops(&result), [("drafter", 3, true)]);
    }
}

#[tokio::test]
async fn a_spent_edge_is_not_offered_to_the_model() {
    let client =
        ScriptedClient::new().script("a", ["one", r#"{"next":"a"}"#, "two", r#"{"next":"c"}"#]);
    let nodes: [Node; 3] = [
        agent(&client, "a").into(),
        step("b", 0).into(),
        step("c", 0).into(),
    ];
    let edges = [
        edge("a", "a").when("It needs work").repeat(1),
        edge("a", "b").when("It is long"),
        edge("a", "c").when("It is short"),
    ];
    let result = run(wire(nodes, edges).routing("a", Routing::LlmChoice)).await;
    assert_eq!(result.text(), "c(two)");
    let requests = client.requests();
    let offers = |at: usize| requests[at].instructions.contains("It needs work");
    assert_eq!((offers(1), offers(3)), (true, false));
}

#[tokio::test]
async fn a_node_that_repeats_takes_no_other_edge() {
    let edges = [edge("a", "b"), edge("a", "a").repeat(2)];
    let result = run(wire([counter("a", 0), step("b", 0)], edges)).await;
    assert_eq!(outputs(&result, "b"), ["b(3)"]);
    assert_eq!(loops(&result), [("a", 3, true)]);
}

#[tokio::test(start_paused = true)]
async fn the_rest_of_a_pass_is_cancelled_and_loops_with_one_target_share_their_counts() {
    let nodes = [counter("a", 0), counter("quick", 1), counter("slow", 100)];
    let edges = [
        edge("a", "quick"),
        edge("a", "slow"),
        edge("quick", "a").repeat(2),
        edge("slow", "a").repeat(1),
    ];
    let started = Instant::now();
    let result = run(wire(nodes, edges)).await;
    assert_eq!(outputs(&result, "slow"), ["3", "4"]);
    assert_eq!(loops(&result), [("a", 4, true)]);
    assert_eq!(started.elapsed(), secs(202));
    let first = result.stages().iter().find(|stage| stage.name == "slow");
    assert_eq!(first.unwrap().status, StageStatus::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_join_runs_once_in_each_pass_on_that_pass_alone() {
    for (join, expected) in [
        (Join::WaitAll, ["j(l(1),r(1))", "j(r(2))", "j(r(3))"]),
        (Join::WaitAny, ["j(l(1))", "j(r(2))", "j(r(3))"]),
    ] {
        let nodes = [counter("a", 0), step("l", 1), step("r", 2), step("j", 0)];
        let edges = [
            edge("a", "l").output_condition(under(2)),
            edge("a", "r"),
            edge("l", "j"),
            edge("r", "j"),
            edge("j", "a").repeat(2),
        ];
        let result = run(wire(nodes, edges).join("j", join)).await;
        assert_eq!(outputs(&result, "j"), expected);
        assert_eq!(result.stage("l").unwrap().status, StageStatus::Skipped);
    }
}

#[tokio::test(start_paused = true)]
async fn edges_that_leave_are_held_and_only_the_last_pass_counts() {
    let nodes = [
        counter("draft", 0),
        counter("judge", 5),
        step("publish", 0),
        step("early", 0),
    ];
    let edges = [
        edge("draft", "judge"),
        edge("draft", "publish"),
        edge("draft", "early").output_condition(under(2)),
        edge("judge", "draft").output_condition(under(3)).repeat(9),
    ];
    let result = run(wire(nodes, edges)).await;
    assert_eq!(outputs(&result, "publish"), ["publish(3)"]);
    assert_eq!(result.stage("early").unwrap().status, StageStatus::Skipped);
}

#[tokio::test]
async fn leaving_an_inner_loop_stays_in_the_outer_which_enters_it_afresh() {
    let nodes = [
        counter("outer", 0),
        counter("inner", 0),
        step("check", 0),
        step("end", 0),
    ];
    let edges = [
        edge("outer", "inner"),
        edge("inner", "inner").repeat(2),
        edge("inner", "check"),
        edge("check", "outer").repeat(1),
        edge("check", "end"),
    ];
    let result = run(wire(nodes, edges)).await;
    assert_eq!(outputs(&result, "check"), ["check(3)", "check(6)"]);
    assert_eq!(result.text(), "end(check(6))");
    assert_eq!(loops(&result), [("inner", 3, true), ("outer", 2, true)]);
}

#[tokio::test]
async fn one_node_can_reach_the_bounds_of_two_loops() {
    let edges = [
        edge("outer", "inner"),
        edge("inner", "inner").repeat(1),
        edge("inner", "outer").repeat(1),
    ];
    let result = run(wire([counter("outer", 0), counter("inner", 0)], edges)).await;
    assert_eq!(result.text(), "4");
    assert_eq!(loops(&result), [("inner", 2, true), ("outer", 2, true)]);
}

#[tokio::test]
async fn a_loop_that_is_never_entered_blocks_no_join() {
    let nodes = ["a", "b", "c", "j"].map(|name| step(name, 0));
    let edges = [
        edge("a", "b").condition(|_| false),
        edge("a", "j"),
        edge("b", "c"),
        edge("b", "j"),
        edge("c", "b").repeat(3),
    ];
    let result = run(wire(nodes, edges)).await;
    assert_eq!(result.text(), "j(a())");
    assert_eq!(loops(&result), [("b", 0, false)]);
}

#[tokio::test(start_paused = true)]
async fn a_loop_that_loses_a_race_stops_and_has_no_output_to_read() {
    let join = reader("j", |inputs| inputs.read::<u32>("draft")).reads("draft");
    let nodes = [step("a", 0), counter("draft", 0), step("judge", 2)];
    let edges = [
        edge("a", "draft"),
        edge("a", "quick"),
        edge("draft", "judge"),
        edge("judge", "draft").repeat(100),
        edge("judge", "j"),
        edge("quick", "j"),
    ];
    let graph = wire(nodes, edges).node(step("quick", 5)).node(join);
    let started = Instant::now();
    let result = run(graph.join("j", Join::WaitAny)).await;
    assert_eq!(result.output::<Option<u32>>().unwrap(), None);
    assert_eq!(loops(&result), [("draft", 3, false)]);
    assert_eq!(started.elapsed(), secs(5));
}

#[tokio::test(start_paused = true)]
async fn a_loop_that_failed_delivers_nothing() {
    let nodes = [
        step("a", 0),
        step("draft", 0),
        failing_step("judge", 1),
        step("publish", 0),
        step("other", 5),
        step("report", 0),
    ];
    let edges = [
        edge("a", "draft"),
        edge("a", "other"),
        edge("draft", "judge"),
        edge("draft", "publish"),
        edge("judge", "draft").repeat(3),
        edge("judge", "report"),
        edge("other", "report"),
    ];
    let graph = wire(nodes, edges).join("report", Join::WaitAny);
    let error = graph.build().unwrap().run("go").await.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Step { step, .. } if step == "judge"));
    assert!(outputs(error.partial_result().unwrap(), "publish").is_empty());
}

#[tokio::test]
async fn a_step_gets_the_feedback_and_a_key_for_each_pass() {
    let keys = Notes::default();
    let noted = keys.clone();
    let draft = reader("draft", move |inputs| {
        noted.add(inputs.context().idempotency_key());
        let [own, judge] = ["draft", "judge"].map(|name| inputs.get(name).unwrap_or("-"));
        Ok(format!("{own}{judge}"))
    });
    let edges = [edge("draft", "judge"), edge("judge", "draft").repeat(2)];
    let result = run(wire([draft, counter("judge", 0)], edges)).await;
    assert_eq!(outputs(&result, "draft"), ["--", "--1", "--12"]);
    assert_eq!(std::collections::BTreeSet::from_iter(keys.all()).len(), 3);
}

#[tokio::test]
async fn events_say_which_pass_they_are_from() {
    let graph = wire([counter("a", 0)], [edge("a", "a").repeat(1)]);
    let events = events(graph.build().unwrap().run("go")).await;
    let starts = events.iter().filter(|e| e.kind == EventKind::StepStarted);
    let passes: Vec<_> = starts.map(|e| e.graph.as_ref().unwrap().pass).collect();
    assert_eq!(passes, [Some(1), Some(2)]);
}
