//! Workflows as nodes, delegates, and their events.

use foundry_runtime::flow::Sees;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::*;
use serde_json::json;

use crate::support::*;

fn around(name: &str, member: impl Into<Node>) -> Workflow {
    Workflow::sequence(name, [member]).unwrap()
}

#[tokio::test]
async fn a_workflow_is_given_what_an_agent_in_its_place_would_be() {
    let photo = Message::user("two").with_image(Image::Url("http://127.0.0.1/1.png".into()));
    let mut sent = Vec::new();
    for depth in 0..3 {
        let client = ScriptedClient::new().script("b", ["first", "second"]);
        let nest = |member, _| around("inner", member).as_node("b");
        let member = (0..depth).fold(Node::from(agent(&client, "b")), nest);
        let outer = Workflow::sequence("outer", [step("a", 0).into(), member]).unwrap();
        let session = Session::new();
        outer.run("one").session(&session).await.unwrap();
        let result = outer.run(photo.clone()).session(&session).await.unwrap();
        assert_eq!(result.text(), "second");
        sent.push(last_sent(&client, "b"));
    }
    assert_eq!(sent[0][..2], ["User: one", "Assistant: first"]);
    assert!(sent[0][2].contains("1.png"));
    assert_eq!(sent[0][3], "User: [a]: a()");
    assert_eq!([&sent[1], &sent[2]], [&sent[0]; 2]);
}

#[tokio::test]
async fn sees_hides_the_input_and_earlier_runs_from_a_whole_workflow() {
    let client = ScriptedClient::new().script("b", ["first", "second"]);
    let inner = Node::from(around("inner", agent(&client, "b"))).sees(Sees::nothing().node("a"));
    let outer = Workflow::sequence("outer", [step("a", 0).into(), inner]).unwrap();
    let session = Session::new();
    for input in ["one", "two"] {
        outer.run(input).session(&session).await.unwrap();
    }
    assert_eq!(last_sent(&client, "b"), ["User: [a]: a()"]);
}

#[tokio::test]
async fn a_workflow_runs_anew_in_each_pass_with_the_feedback() {
    let client = ScriptedClient::new().script("b", ["one", "two"]);
    let nodes: [Node; 2] = [
        around("inner", agent(&client, "b")).into(),
        step("judge", 0).into(),
    ];
    let edges = [
        Edge::new("inner", "judge"),
        Edge::new("judge", "inner").repeat(1),
    ];
    let result = wire(nodes, edges).build().unwrap().run("go").await.unwrap();
    assert_eq!(result.text(), "judge(two)");
    assert_eq!(
        last_sent(&client, "b"),
        ["User: go", "Assistant: one", "User: [judge]: judge(one)"]
    );
}

#[tokio::test]
async fn an_answer_of_another_type_fails_a_typed_node() {
    let node = around("inner", step("a", 0)).as_typed_node::<u32>("count");
    let error = around("outer", node).run("go").await.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Output { name, .. } if name == "count"));
}

fn delegating() -> (ScriptedClient, Agent) {
    let task = json!({ "input": "dig" });
    let client = ScriptedClient::new()
        .script("boss", [Reply::tool_call("research", task), "done".into()])
        .script("digger", ["found"]);
    let research = around("research", around("inner", agent(&client, "digger")));
    let options = AgentOptions::new("boss").delegate(agent(&client, "lawyer"));
    let boss = create(&client, options.delegate(research));
    (client, boss)
}

#[tokio::test]
async fn delegates_are_tools_that_see_only_their_task() {
    let (client, boss) = delegating();
    boss.run("go").await.unwrap();
    let request = last_request(&client, "boss");
    assert_eq!(request.tool_names(), ["lawyer", "research"]);
    assert_eq!(request.tools[0].description, "Knows about lawyer.");
    assert_eq!(request.last_tool_result().unwrap().content, "found");
    assert_eq!(last_sent(&client, "digger"), ["User: dig"]);
}

#[tokio::test]
async fn nested_events_come_only_when_asked_for_and_carry_their_path() {
    let plain = events(delegating().1.run("go")).await;
    assert!(
        plain
            .iter()
            .all(|e| e.source == "boss" && e.path.is_empty())
    );

    let all = events(delegating().1.run("go").nested_events()).await;
    let (outer, nested): (Vec<_>, Vec<_>) = all.iter().partition(|event| event.path.is_empty());
    assert_eq!(outer.len(), plain.len());
    let is_text = |event: &&&Event| matches!(event.kind, EventKind::TextDelta { .. });
    let text = nested.iter().find(is_text).unwrap();
    let path = text.path.iter();
    let path: Vec<_> = path
        .map(|r| (&*r.started_by, &*r.runner, r.is_node))
        .collect();
    assert_eq!(
        path,
        [("boss", "research", false), ("inner", "inner", true)]
    );
    let brackets = nested.iter().filter_map(|event| match event.kind {
        EventKind::WorkflowStarted { .. } => Some(format!("+{}", event.source)),
        EventKind::WorkflowFinished { .. } => Some(format!("-{}", event.source)),
        _ => None,
    });
    assert_eq!(
        brackets.collect::<Vec<_>>(),
        ["+research", "+inner", "-inner", "-research"]
    );
}

#[tokio::test]
async fn the_end_of_a_nested_run_does_not_end_the_stream() {
    let mut stream = delegating().1.run("go").nested_events().stream();
    let mut last = None;
    while let Some(event) = stream.next_event().await {
        last = Some(event.source);
    }
    assert_eq!(last.unwrap(), "boss");
    assert_eq!(stream.into_result().await.unwrap().text(), "done");
}
