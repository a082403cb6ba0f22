//! Handoffs and group chats.

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::*;
use serde_json::json;

use crate::support::*;

fn desk(client: &ScriptedClient) -> Workflow {
    let triage = create(
        client,
        AgentOptions::new("triage").tool(tool("lookup", 0, Ok("gold"))),
    );
    let (billing, legal) = (agent(client, "billing"), agent(client, "legal"));
    let builder = Workflow::handoff(&triage)
        .edge(&triage, &billing)
        .edge_when(&triage, &legal, "Threats");
    builder.edge(&billing, &triage).build().unwrap()
}

#[tokio::test]
async fn the_first_handoff_wins_after_the_ordinary_tools() {
    let reply = Reply::text("One moment.")
        .and_tool_call("handoff_to_billing", json!({"reason": "double charge"}))
        .and_tool_call("lookup", json!({}))
        .and_tool_call("handoff_to_legal", json!({}));
    let client = ScriptedClient::new()
        .script("triage", [reply])
        .script("billing", ["Refunded."]);
    let result = desk(&client).run("help").await.unwrap();

    assert_eq!(
        result.responses(),
        [("triage", "One moment."), ("billing", "Refunded.")]
    );
    assert_eq!(
        last_sent(&client, "billing"),
        [
            "User: help",
            "User: [triage]: One moment.",
            "User: [triage]: Handing over to you: double charge"
        ]
    );
    assert_eq!(
        lines(&result.session().history().await.unwrap()),
        [
            "User: help",
            "Assistant: One moment. | call lookup",
            "Tool: gold",
            "Assistant: Refunded."
        ]
    );
    let tools = last_request(&client, "triage").tools;
    let offered: Vec<_> = tools
        .iter()
        .map(|spec| (&*spec.name, &*spec.description))
        .collect();
    assert_eq!(
        offered[1],
        (
            "handoff_to_billing",
            "Hands the conversation to billing. Knows about billing."
        )
    );
    assert_eq!(
        offered[2],
        (
            "handoff_to_legal",
            "Hands the conversation to legal. Threats"
        )
    );
}

#[tokio::test]
async fn tool_results_are_shared_when_set() {
    let reply = Reply::handoff("billing").and_tool_call("lookup", json!({}));
    let client = ScriptedClient::new()
        .script("triage", [reply])
        .script("billing", ["ok"]);
    desk(&client)
        .share_tool_results(true)
        .run("help")
        .await
        .unwrap();
    assert_eq!(
        last_sent(&client, "billing"),
        ["User: help", "User: [triage]: lookup returned gold"]
    );
}

#[tokio::test]
async fn the_next_turn_starts_with_the_last_speaker_unless_set() {
    let client = ScriptedClient::new()
        .script(
            "triage",
            [
                Reply::tool_call("handoff_to_billing", json!({"reason": "x"})),
                "three".into(),
            ],
        )
        .script("billing", ["one", "two"]);
    let (desk, session) = (desk(&client), Session::new());
    desk.run("a").session(&session).await.unwrap();
    assert_eq!(
        desk.run("b").session(&session).await.unwrap().responses(),
        [("billing", "two")]
    );
    assert_eq!(
        last_sent(&client, "billing"),
        ["User: a", "Assistant: one", "User: b"]
    );
    let restarted = desk
        .restart_at_entry(true)
        .run("c")
        .session(&session)
        .await
        .unwrap();
    assert_eq!(restarted.responses(), [("triage", "three")]);
}

#[tokio::test]
async fn a_cycle_ends_after_sixteen_transfers() {
    let client = ScriptedClient::new().respond_with(|request| {
        Reply::handoff(if request.agent == "triage" {
            "billing"
        } else {
            "triage"
        })
    });
    let error = desk(&client).run("help").await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::TransferLimit { limit: 16 });
    assert_eq!(client.requests().len(), 17);
}

#[tokio::test]
async fn a_transfer_along_no_edge_is_refused() {
    let client = ScriptedClient::new()
        .script("triage", [Reply::handoff("billing")])
        .script("billing", [Reply::handoff("legal"), "I will do it.".into()]);
    let result = desk(&client).run("help").await.unwrap();
    assert_eq!(
        result.responses().last(),
        Some(&("billing", "I will do it."))
    );
    let refusal = &last_sent(&client, "billing")[2];
    assert!(
        refusal.contains("There is no tool `handoff_to_legal`")
            && refusal.contains("handoff_to_triage")
    );
}

#[tokio::test]
async fn a_chat_goes_round_until_its_last_turn() {
    let client = ScriptedClient::new()
        .respond_with(|request| Reply::text(request.messages.len().to_string()));
    let chat = Workflow::group_chat("chat", [agent(&client, "x"), agent(&client, "y")]).unwrap();
    let result = chat.clone().max_iterations(3).run("go").await.unwrap();
    assert_eq!(result.responses(), [("x", "1"), ("y", "2"), ("x", "3")]);
    assert_eq!(
        (result.text(), result.stop_reason()),
        ("3", &StopReason::LastTurn)
    );
    assert_eq!(
        last_sent(&client, "x"),
        ["User: go", "Assistant: 1", "User: [y]: 2"]
    );
    assert_eq!(chat.run("go").await.unwrap().responses().len(), 10);
}

#[tokio::test]
async fn reasoning_goes_back_only_to_its_own_agent() {
    let thinking = Part::Provider(ProviderData::new("p", json!("thoughts")));
    let reply = ChatResponse::new(Message::new(
        Role::Assistant,
        [thinking.clone(), Part::Text("hi".into())],
    ));
    let client = ScriptedClient::new()
        .script("x", [Reply::from(reply), "bye".into()])
        .script("y", [""]);
    let chat = Workflow::group_chat("chat", [agent(&client, "x"), agent(&client, "y")]).unwrap();
    chat.max_iterations(3).run("go").await.unwrap();
    assert_eq!(last_sent(&client, "y"), ["User: go", "User: [x]: hi"]);
    assert_eq!(last_request(&client, "x").messages[1].parts[0], thinking);
    assert_eq!(
        last_sent(&client, "x")[2],
        "User: Continue.",
        "no request ends with the model's own words"
    );
}
