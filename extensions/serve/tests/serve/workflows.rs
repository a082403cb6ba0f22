use foundry_runtime::Workflow;
use foundry_serve::Server;
use serde_json::json;

use crate::client::start;
use crate::runners::Shop;

#[tokio::test]
async fn a_handoff_is_an_event_and_is_remembered_after_its_turn() {
    let client = start(Server::builder(Shop::new().desk())).await;
    let events = client.say("t", "hello").await;
    assert_eq!(
        events.all("STEP_STARTED", "/stepName"),
        ["triage", "billing"]
    );
    let handoff = json!({ "from": "triage", "to": "billing", "reason": "About a charge." });
    assert_eq!(events.custom("foundry.handoff"), [handoff]);
    let next = client.say("t", "more").await;
    assert_eq!(next.all("STEP_STARTED", "/stepName"), ["billing"]);
    let run = &client.settled("t").await["run"];
    assert_eq!(run["transfers"], json!([["triage", "billing"]]));
    assert_eq!(run["stages"][0]["usage"]["inputTokens"], 100);
}

#[tokio::test]
async fn a_graph_reports_exactly_the_edges_that_delivered() {
    let client = start(Server::builder(Shop::new().graph())).await;
    let events = client.say("t", "go").await;
    let edges = events.custom("foundry.edge").into_iter();
    let mut edges: Vec<_> = edges
        .map(|edge| format!("{}>{}", edge["from"], edge["to"]))
        .collect();
    edges.sort();
    let expected =
        "clerk>merge facts>merge load>clerk load>facts load>style merge>editor style>editor";
    assert_eq!(edges.join(" ").replace('"', ""), expected);
    let contents: Vec<_> = events
        .snapshot()
        .iter()
        .map(|m| m["content"].clone())
        .collect();
    assert_eq!(contents, ["go", "This is editor."]);
    let stages = events.custom("foundry.run")[0]["stages"].take();
    let legal = stages
        .as_array()
        .unwrap()
        .iter()
        .find(|stage| stage["name"] == "legal");
    assert_eq!(legal.unwrap()["status"], "skipped");
}

#[tokio::test]
async fn each_turn_of_a_group_chat_is_a_message_under_its_speakers_name() {
    let chat = Workflow::group_chat("panel", ["ada", "bo"].map(Shop::speaker)).unwrap();
    let client = start(Server::builder(chat.max_iterations(3))).await;
    let events = client.say("t", "go").await;
    assert_eq!(
        events.all("TEXT_MESSAGE_START", "/name"),
        ["ada", "bo", "ada"]
    );
    assert_eq!(events.snapshot().len(), 4);
}
