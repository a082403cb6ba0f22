//! `each` edges.

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::topology::Join;
use foundry_runtime::*;
use tokio::time::Instant;

use crate::support::*;

/// Takes as many seconds as its item says and doubles it, but fails on 13.
fn double() -> Step {
    Step::typed("double", |inputs: Inputs| async move {
        let item = inputs.item::<u64>()?.into_inner();
        tokio::time::sleep(secs(item)).await;
        match item {
            13 => Err(ToolError::new("unlucky")),
            _ => Ok(item * 2),
        }
    })
}

fn each(items: &[u64]) -> Edge {
    let items = items.to_vec();
    Edge::new("a", "double").each_in_text(move |_| items.clone())
}

fn map_reduce(each: Edge) -> Workflow {
    let nodes = [step("a", 0), double(), step("j", 0)];
    let edges = [each, Edge::new("a", "j"), Edge::new("double", "j")];
    wire(nodes, edges).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_join_gets_one_array_in_the_order_of_the_items() {
    let started = Instant::now();
    let result = map_reduce(each(&[3, 1, 2])).run("go").await.unwrap();
    assert_eq!(outputs(&result, "j"), ["j(a(),[6,2,4])"]);
    assert_eq!(started.elapsed(), secs(3));
    let stages = result.stages().iter().filter(|s| s.name == "double");
    let items: Vec<_> = stages.map(|stage| stage.item).collect();
    assert_eq!(items, [Some(1), Some(2), Some(0), None]);
}

#[tokio::test]
async fn an_empty_list_delivers_an_empty_array_once() {
    for join in [Join::WaitAll, Join::WaitAny] {
        let edges = [each(&[]), Edge::new("double", "j")];
        let graph = wire([step("a", 0), double(), step("j", 0)], edges).join("j", join);
        let result = graph.build().unwrap().run("go").await.unwrap();
        assert_eq!(outputs(&result, "j"), ["j([])"]);
    }
}

#[tokio::test]
async fn a_list_that_is_too_long_fails_before_any_item_starts() {
    for (edge, items, limit) in [
        (each(&[0; 257]), 257, 256),
        (each(&[0; 3]).max_items(2), 3, 2),
    ] {
        let error = map_reduce(edge).run("go").await.unwrap_err();
        let node = "double".to_owned();
        assert_eq!(
            *error.kind(),
            ErrorKind::TooManyItems { node, items, limit }
        );
        let partial = error.partial_result().unwrap();
        assert!(partial.stages().iter().all(|stage| stage.item.is_none()));

        let raised = map_reduce(each(&vec![0; items]).max_items(items));
        let result = raised.resume(partial.session()).await.unwrap();
        assert_eq!(outputs(&result, "double").len(), items + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn items_count_towards_max_concurrency() {
    let (graph, started) = (map_reduce(each(&[1; 6])), Instant::now());
    graph.max_concurrency(2).run("go").await.unwrap();
    assert_eq!(started.elapsed(), secs(3));
}

#[tokio::test(start_paused = true)]
async fn a_failed_item_fails_the_node_unless_the_edge_is_optional() {
    let (graph, started) = (map_reduce(each(&[1, 13, 50])), Instant::now());
    let error = graph.run("go").await.unwrap_err();
    assert!(error.to_string().contains("unlucky"));
    assert_eq!(started.elapsed(), secs(13));

    let graph = map_reduce(each(&[1, 13, 50]).optional());
    let result = graph.run("go").await.unwrap();
    assert_eq!(result.text(), "j(a(),[2,100])");
    let failed = result.stages().iter().find(|stage| stage.item == Some(1));
    assert!(matches!(
        failed.unwrap().error,
        Some(ErrorKind::Step { .. })
    ));
}

#[tokio::test(start_paused = true)]
async fn a_conditional_list_is_read_as_an_option() {
    for (passes, expected) in [(true, Some(vec![2, 4])), (false, None)] {
        let join = reader("j", |inputs| inputs.read::<Vec<u64>>("double")).reads("double");
        let list = each(&[1, 2]).condition(move |_| passes);
        let edges = [list, Edge::new("a", "j"), Edge::new("double", "j")];
        let graph = wire([step("a", 0), double(), join], edges).build().unwrap();
        let result = graph.run("go").await.unwrap();
        assert_eq!(result.output::<Option<Vec<u64>>>().unwrap(), expected);
    }
}

#[tokio::test]
async fn an_agent_is_shown_its_item_and_its_text_stays_text() {
    let client = ScriptedClient::new()
        .script("a", [Reply::output(["x", "y"])])
        .script("b", ["null", "7"]);
    let edge = Edge::new("a", "b").each(|list: &Vec<String>| list.clone());
    let graph = wire([agent(&client, "a"), agent(&client, "b")], [edge]);
    let result = graph.build().unwrap().run("go").await.unwrap();
    assert_eq!(result.text(), r#"["null","7"]"#);
    assert_eq!(last_sent(&client, "b"), ["User: go", "User: [a]: y"]);
}

#[tokio::test]
async fn a_message_item_arrives_whole_and_sees_never_hides_it() {
    let client = ScriptedClient::new().script("b", ["seen"]);
    let page = Message::user("page 1").with_image(Image::Url("http://127.0.0.1/1.png".into()));
    let item = page.clone();
    let edge = Edge::new("a", "b").each_in_text(move |_| vec![item.clone()]);
    let blind = Node::from(agent(&client, "b")).sees(flow::Sees::nothing());
    let graph = wire([step("a", 0).into(), blind], [edge]).build().unwrap();
    graph.run("go").await.unwrap();
    assert_eq!(last_request(&client, "b").messages, [page]);
}

#[tokio::test(start_paused = true)]
async fn a_workflow_runs_for_each_item_and_any_of_its_steps_has_the_item() {
    let inner = Workflow::sequence("inner", [step("first", 0), double()]).unwrap();
    let nodes = [step("a", 0).into(), inner.as_typed_node::<u64>("double")];
    let graph = wire(nodes, [each(&[2, 1, 2])]).build().unwrap();
    assert_eq!(graph.run("go").await.unwrap().text(), "[4,2,4]");
}

#[tokio::test(start_paused = true)]
async fn a_list_in_a_loop_is_made_anew_in_each_pass() {
    let shrinking = Edge::new("a", "double").each(|pass: &u64| Vec::from_iter(*pass..3));
    let edges = [
        shrinking,
        Edge::new("double", "j"),
        Edge::new("j", "a").repeat(2),
    ];
    let graph = wire([counter("a", 0), double(), step("j", 0)], edges);
    let result = graph.build().unwrap().run("go").await.unwrap();
    assert_eq!(outputs(&result, "j"), ["j([2,4])", "j([4])", "j([])"]);
}

#[tokio::test]
async fn a_list_function_that_panics_fails_its_node() {
    let edge = Edge::new("a", "double").each_in_text(|_| -> Vec<u64> { panic!("no list") });
    let error = map_reduce(edge).run("go").await.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Panic { message, .. } if message == "no list"));
}

#[tokio::test(start_paused = true)]
async fn the_stream_has_the_list_each_item_and_the_gathering() {
    let events = events(map_reduce(each(&[1, 2])).run("go")).await;
    let own = events.iter().filter(|event| event.source == "double");
    let line = |event: &Event| match (&event.kind, event.graph.as_ref().unwrap().item) {
        (EventKind::ItemsListed { items, .. }, None) => format!("listed {items}"),
        (EventKind::StepStarted, Some(item)) => format!("start {item}"),
        (EventKind::StepFinished { .. }, Some(item)) => format!("end {item}"),
        (EventKind::Reduced { inputs, .. }, None) => format!("gathered {inputs}"),
        other => format!("{other:?}"),
    };
    assert_eq!(
        own.map(line).collect::<Vec<_>>().join(", "),
        "listed 2, start 0, start 1, end 0, end 1, gathered 2"
    );
}
