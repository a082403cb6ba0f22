use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, Role, Sessions};
use foundry_serve::Server;
use serde_json::json;

use crate::client::{saying, start};
use crate::questions::placings;
use crate::runners::agent;
use crate::shapes::answer;
use crate::teller::Teller;

#[tokio::test]
async fn a_request_of_the_gate_names_its_source() {
    let client = start(Server::builder(Teller::new().agent())).await;
    // What a tool returns cannot pass for a correction.
    let fetched = client.say("t", "fetch").await.snapshot();
    assert_eq!(fetched[1]["toolCalls"][0]["function"]["arguments"], "{}");
    let paused = client.say("t", "statement").await;
    let request = &paused.interrupts()[0];
    let source = request["metadata"]["foundry"]["exposedBy"]
        .as_str()
        .unwrap();
    assert!(source.contains("fetch"), "{source}");
    let warning = format!("It has read untrusted text from {source}.");
    assert!(request["message"].as_str().unwrap().ends_with(&warning));
}

#[tokio::test]
async fn a_server_can_distrust_every_input() {
    for runner in placings(&Teller::new(), "statement") {
        let client = start(Server::builder(runner).untrusted_input()).await;
        let paused = client.say("t", "statement").await;
        let request = &paused.interrupts()[0];
        assert_eq!(request["metadata"]["foundry"]["exposedBy"], "input");
        // The marked message is still known as the one that this client sends again.
        let mut input = saying("t", "statement");
        input["resume"] = json!([answer(request, true)]);
        assert_eq!(
            client.run(&input).await.last()["outcome"]["type"],
            "success"
        );
    }
}

#[tokio::test]
async fn a_notice_to_an_agent_is_not_shown_as_the_users() {
    let replies = [Reply::text("many"), Reply::text(r#"{"a":3}"#)];
    let model = ScriptedClient::new().script("counter", replies);
    let options = AgentOptions::new("counter").output::<std::collections::BTreeMap<String, u32>>();
    let sessions = Sessions::in_memory();
    let client = start(Server::builder(agent(model, options)).sessions(sessions.clone())).await;
    let events = client.say("t", "count").await;
    let history = sessions
        .open("local", "t")
        .unwrap()
        .history()
        .await
        .unwrap();
    assert_eq!(history.iter().filter(|it| it.role == Role::User).count(), 2);
    let mut shown = events.snapshot();
    shown.retain(|message| message["role"] == "user");
    assert_eq!(
        shown,
        [json!({ "id": "foundry-0", "role": "user", "content": "count" })]
    );
}
