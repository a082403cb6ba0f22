//! Each record is written in the lowest version that can hold it.

use foundry_runtime::store::Store as _;
use foundry_runtime::testing::Reply;
use foundry_runtime::{AgentOptions, Edge, Node, Usage, Workflow};
use serde_json::{Value, json};

use crate::support::{World, refund};

fn version(record: &str) -> u64 {
    let record: Value = serde_json::from_str(record).unwrap();
    record["version"].as_u64().unwrap()
}

async fn versions(world: &World) -> Vec<u64> {
    world.log().await.iter().map(|data| version(data)).collect()
}

#[tokio::test]
async fn a_program_that_uses_nothing_new_writes_only_version_1() {
    let world = World::new();
    world.script("boss", [Reply::tool_call("clerk", json!({ "input": "x" }))]);
    world.script("clerk", [refund(1).with_usage(Usage::new(5, 5))]);
    let boss = world.create(AgentOptions::new("boss").tool(world.agent("clerk").as_tool()));
    let inner = Workflow::sequence("inner", [world.agent("first")]).unwrap();
    let outer = Workflow::sequence("outer", [Node::from(inner), boss.into()]).unwrap();
    outer.run("go").session(&world.session()).await.unwrap();
    let mut written = versions(&world).await;
    world.session().prune().await.unwrap();
    world.approve_all().await;
    let result = outer.resume(&world.session()).await.unwrap();
    assert_eq!(result.text(), "refund 1");
    written.extend(versions(&world).await);

    let key = world.session().key().unwrap().clone();
    let children = world.store.list_children(&key).await.unwrap();
    assert_eq!(children.len(), 2);
    for child in children {
        let name = child.id.strip_prefix(&key.child_prefix()).unwrap();
        let child = world.session().child(name).unwrap();
        let records = world.store.read(child.key().unwrap(), 0).await.unwrap();
        written.extend(records.iter().map(|record| version(&record.data)));
    }
    assert!(written.len() > 20 && written.iter().all(|&version| version == 1));
}

#[tokio::test]
async fn a_loop_or_a_list_is_version_2_only_where_an_older_reader_would_go_wrong() {
    let again = Edge::new("b", "b").repeat(1);
    let each = Edge::new("a", "b").each_in_text(|_| vec![1]);
    for (edges, newer_records) in [(vec![Edge::new("a", "b"), again], 1), (vec![each], 2)] {
        let world = World::new();
        let graph = Workflow::graph("g", world.agent("a")).node(world.agent("b"));
        let graph = edges.into_iter().fold(graph, |graph, e| graph.edge(e));
        let run = graph.build().unwrap().run("go");
        run.session(&world.session()).await.unwrap();
        let written = versions(&world).await;
        assert_eq!(written[0], 2);
        assert_eq!(written.iter().filter(|&&v| v == 2).count(), newer_records);
        world.session().prune().await.unwrap();
        assert_eq!(versions(&world).await, [2]);

        let plain = world.agent("a").run("go");
        plain.session(&world.session()).await.unwrap();
        world.session().prune().await.unwrap();
        assert_eq!(versions(&world).await, [1]);
    }
}
