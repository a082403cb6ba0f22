//! Loops, and fan-outs over lists.

use foundry_runtime::{Edge, Inputs, Sessions, Step, Workflow};
use foundry_serve::Server;
use serde_json::{Value, json};

use crate::client::{Events, start};
use crate::runners::Shop;
use crate::shapes::{answer, boss, echo, for_each, refunds_for_each, refunds_in_a_loop, revising};

fn edges(events: &Events) -> String {
    let edges = events.custom("foundry.edge").into_iter();
    let edges: Vec<_> = edges
        .map(|edge| format!("{}>{}", edge["from"], edge["to"]))
        .collect();
    edges.join(" ").replace('"', "")
}

/// The field of each stage of `name` in the run's summary.
fn staged(events: &Events, name: &str, field: &str) -> Vec<Value> {
    let stages = events.custom("foundry.run")[0]["stages"].take();
    let named = stages
        .as_array()
        .unwrap()
        .iter()
        .filter(|stage| stage["name"] == name);
    named.map(|stage| stage[field].clone()).collect()
}

#[tokio::test]
async fn each_pass_is_a_step_and_a_message_of_its_own() {
    let client = start(Server::builder(revising(Shop::speaker("writer")))).await;
    let events = client.say("t", "go").await;
    let passes = json!(events.all("STEP_STARTED", "/metadata/foundry/pass"));
    assert_eq!(passes, json!([1, 1, 2, 2, 3, 3, null]));
    assert_eq!(
        json!(events.all("TEXT_MESSAGE_START", "/metadata/foundry/pass")),
        passes
    );
    let round = "writer>critic critic>writer";
    assert_eq!(
        edges(&events),
        format!("{round} {round} writer>critic critic>editor")
    );
    assert_eq!(staged(&events, "critic", "pass"), [1, 2, 3]);
    let loops = json!([{ "target": "writer", "passes": 3, "hitBound": true }]);
    assert_eq!(events.custom("foundry.run")[0]["loops"], loops);
    assert_eq!(events.last()["result"], "This is editor.");
}

#[tokio::test]
async fn a_branch_that_each_new_pass_cuts_off_ends_once_in_each() {
    let shop = Shop::new();
    let gate = shop.gate.clone();
    let judge = Step::new("judge", async |_| {
        tokio::task::yield_now().await;
        Ok("again")
    });
    let open = Step::new("open", move |_| {
        gate.add_permits(1);
        async { Ok("opened") }
    });
    let slow = boss(shop.agent("clerk"), "wait");
    let workflow = Workflow::graph("race", echo("start"))
        .node(slow)
        .node(judge)
        .node(open)
        .node(echo("join"))
        .edge(Edge::new("start", "boss"))
        .edge(Edge::new("start", "judge"))
        .edge(Edge::new("judge", "start").repeat(2))
        .edge(Edge::new("judge", "open").otherwise())
        .edge(Edge::new("open", "join"))
        .edge(Edge::new("boss", "join"))
        .edge(Edge::new("join", "start").condition(|_| false).repeat(1));
    let events = start(Server::builder(workflow.build().unwrap()))
        .await
        .say("t", "go")
        .await;
    let ends = events
        .all("STEP_FINISHED", "")
        .into_iter()
        .filter(|end| end["stepName"] == "boss");
    let ends: Vec<_> = ends
        .map(|end| end["metadata"]["foundry"]["status"].clone())
        .collect();
    assert_eq!(ends, ["cancelled", "cancelled", "completed"]);
    assert_eq!(events.text(), "Sorted.");
}

#[tokio::test]
async fn items_that_run_at_once_are_steps_inside_their_nodes_step() {
    let client = start(Server::builder(for_each("reader", Shop::speaker("reader")))).await;
    let events = client.say("t", "a,b,c").await;
    let names = [
        "split",
        "reader",
        "reader[0]",
        "reader[1]",
        "reader[2]",
        "editor",
    ];
    assert_eq!(events.all("STEP_STARTED", "/stepName"), names);
    assert_eq!(
        events.all("STEP_STARTED", "/metadata/foundry")[1],
        json!({ "node": "reader", "items": 3 })
    );
    assert_eq!(events.all("STEP_FINISHED", "/stepName")[4], "reader");
    let items = events.all("TEXT_MESSAGE_START", "/metadata/foundry/item");
    assert_eq!(json!(items), json!([0, 1, 2, null]));
    assert_eq!(edges(&events), "split>reader reader>editor");
    assert_eq!(
        json!(staged(&events, "reader", "item")),
        json!([0, 1, 2, null])
    );
}

#[tokio::test]
async fn a_list_that_is_empty_too_long_or_has_a_failure_ends_its_step() {
    let picky = Step::new("reader", async |inputs: Inputs| {
        match inputs.item::<String>()?.as_str() {
            "bad" => Err(std::io::Error::other("db-7.internal is down").into()),
            _ => Ok("read"),
        }
    });
    let words = |text: &str| {
        text.split(',')
            .skip(1)
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let workflow = Workflow::graph("lists", echo("split")).node(picky).edge(
        Edge::new("split", "reader")
            .each_in_text(words)
            .max_items(2),
    );
    let client = start(Server::builder(workflow.build().unwrap())).await;
    for (said, status, code) in [
        ("none", "completed", Value::Null),
        (",a,b,c", "failed", json!("limit")),
        (",a,bad", "failed", json!("internal")),
    ] {
        let events = client.say(said, said).await;
        let end = events.all("STEP_FINISHED", "").pop().unwrap();
        assert_eq!(
            [&end["stepName"], &end["metadata"]["foundry"]["status"]],
            ["reader", status]
        );
        assert_eq!(events.last()["code"], code);
        assert!(!format!("{events:?}").contains("db-7"));
    }
}

#[tokio::test]
async fn items_that_make_the_same_call_each_get_their_own_answer() {
    let (shop, sessions) = (Shop::new(), Sessions::in_memory());
    let server = || start(Server::builder(refunds_for_each(&shop)).sessions(sessions.clone()));
    let paused = server().await.say("t", "a,b,c").await;
    assert_eq!(
        paused
            .all("STEP_FINISHED", "/metadata/foundry/status")
            .pop()
            .unwrap(),
        "paused"
    );
    let asked = paused.interrupts();
    let item = |interrupt: &Value| interrupt["metadata"]["foundry"]["item"].clone();
    assert_eq!(asked.iter().map(item).collect::<Vec<_>>(), [0, 1, 2]);
    let answers = asked
        .iter()
        .rev()
        .map(|it| answer(it, item(it) == 1))
        .collect();
    let resumed = server().await.resume("t", answers).await;
    assert!(!resumed.kinds().contains(&"TOOL_CALL_START"));
    let results = resumed.all("TOOL_CALL_RESULT", "");
    let failed = |interrupt: &Value| {
        let result = results
            .iter()
            .find(|result| result["toolCallId"] == interrupt["toolCallId"]);
        result.unwrap()["metadata"]["foundry"]["isError"].clone()
    };
    assert_eq!(
        asked.iter().map(failed).collect::<Vec<_>>(),
        [true, false, true]
    );
    assert_eq!(
        staged(&resumed, "clerk", "output")[..3],
        ["Kept.", "Paid.", "Kept."]
    );
    assert_eq!(shop.refunds(), 1);
}

#[tokio::test]
async fn each_pass_asks_again_and_an_old_answer_does_not_count() {
    let shop = Shop::new();
    let client = start(Server::builder(refunds_in_a_loop(&shop))).await;
    let (mut events, mut calls) = (client.say("t", "go").await, Vec::new());
    for pass in 1..=3 {
        let asked = events.interrupts()[0].clone();
        assert_eq!(asked["metadata"]["foundry"]["pass"], pass);
        assert!(!calls.contains(&asked["toolCallId"]));
        calls.push(asked["toolCallId"].clone());
        events = client.resume("t", json!([answer(&asked, true)])).await;
        assert_eq!(
            events.all("TOOL_CALL_RESULT", "/toolCallId"),
            calls[pass - 1..]
        );
        let repeated = client.resume("t", json!([answer(&asked, true)])).await;
        assert_eq!(repeated.last()["outcome"], events.last()["outcome"]);
        assert_eq!(shop.refunds(), pass);
    }
    assert_eq!(events.last()["result"], "This is editor.");
}
