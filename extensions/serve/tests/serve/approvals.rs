use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, ChatError, ChatErrorKind, Runner, Sessions};
use foundry_serve::Server;
use serde_json::{Value, json};

use crate::client::{saying, start};
use crate::runners::{Shop, agent, by_token};
use crate::teller::resolved;

fn approve(interrupt: &Value) -> Value {
    resolved(interrupt, json!({ "approved": true }))
}

#[tokio::test]
async fn an_approval_spans_two_runs_and_two_servers_in_every_topology() {
    let runners: [fn(&Shop) -> Runner; 3] = [
        |shop| shop.agent("clerk").into(),
        |shop| shop.desk().into(),
        |shop| shop.graph().into(),
    ];
    for runner in runners {
        let (shop, sessions) = (Shop::new(), Sessions::in_memory());
        let server = || start(Server::builder(runner(&shop)).sessions(sessions.clone()));
        let paused = server().await.say("t", "refund").await;
        let [interrupt] = paused.interrupts() else {
            panic!("{paused:?}")
        };
        assert_eq!(interrupt["reason"], "tool_call");
        assert_eq!(
            interrupt["metadata"]["foundry"]["arguments"],
            json!({ "order": "A-1042" })
        );
        let call = [interrupt["toolCallId"].clone()];
        assert_eq!(paused.all("TOOL_CALL_START", "/toolCallId"), call);
        assert_eq!(paused.snapshot()[1]["toolCalls"][0]["id"], call[0]);
        assert_eq!(shop.refunds(), 0);

        let restarted = server().await;
        assert_eq!(
            restarted.settled("t").await["interrupts"],
            json!([interrupt])
        );
        let resumed = restarted.resume("t", json!([approve(interrupt)])).await;
        assert!(!resumed.kinds().contains(&"TOOL_CALL_START"));
        assert_eq!(resumed.all("TOOL_CALL_RESULT", "/toolCallId"), call);
        assert_eq!(resumed.last()["outcome"]["type"], "success");
        assert_eq!(shop.refunds(), 1);
    }
}

#[tokio::test]
async fn each_call_of_a_batch_gets_its_own_answer() {
    let shop = Shop::new();
    let client = start(Server::builder(shop.agent("clerk"))).await;
    let paused = client.say("t", "refund two").await;
    let [first, second] = paused.interrupts() else {
        panic!("{paused:?}")
    };
    let denial = resolved(second, json!({ "approved": false, "reason": "Too old." }));
    let resumed = client.resume("t", json!([denial, approve(first)])).await;
    let results = resumed.all("TOOL_CALL_RESULT", "");
    let failed = |interrupt: &Value| {
        let result = results
            .iter()
            .find(|result| result["toolCallId"] == interrupt["toolCallId"]);
        result.unwrap()["metadata"]["foundry"]["isError"].clone()
    };
    assert_eq!([failed(first), failed(second)], [false, true]);
    assert_eq!((results.len(), shop.refunds()), (3, 1));
    assert_eq!(resumed.last()["usage"][0]["totalTokens"], 110);
    assert!(format!("{:?}", shop.model.requests()[1]).contains("Too old."));
}

#[tokio::test]
async fn a_resume_that_breaks_the_rules_changes_nothing() {
    let shop = Shop::new();
    let client = start(Server::builder(shop.agent("clerk"))).await;
    let paused = client.say("t", "refund two").await;
    let [first, second] = paused.interrupts() else {
        panic!("{paused:?}")
    };
    let edited = json!({ "approved": true, "editedArgs": { "order": "B" } });
    let call = json!({ "id": first["toolCallId"] });
    for (entry, code) in [
        (None, "interrupts_pending"),
        (Some(approve(second)), "invalid_resume"),
        (Some(approve(&call)), "unknown_interrupt"),
        (Some(resolved(first, Value::Null)), "invalid_resume"),
        (
            Some(resolved(first, json!([true, null, null]))),
            "invalid_resume",
        ),
        (
            Some(resolved(first, json!({ "approved": "yes" }))),
            "invalid_resume",
        ),
        (Some(resolved(first, edited)), "invalid_resume"),
    ] {
        let resume = entry.into_iter().chain([approve(second)]).collect();
        assert_eq!(client.resume("t", resume).await.last()["code"], code);
    }
    let mut input = saying("t", "something else");
    assert_eq!(
        client.run(&input).await.last()["code"],
        "interrupts_pending"
    );
    input["resume"] = json!([approve(first), approve(second)]);
    assert_eq!(client.run(&input).await.last()["code"], "invalid_resume");
    assert_eq!(
        client.settled("t").await["interrupts"],
        json!([first, second])
    );
    assert_eq!(shop.refunds(), 0);
}

#[tokio::test]
async fn a_repeated_resume_is_safe_and_picks_up_after_a_failure() {
    let shop = Shop::new();
    let client = start(Server::builder(shop.agent("clerk"))).await;
    let paused = client.say("t", "refund").await;
    let interrupt = &paused.interrupts()[0];
    let resume = || client.resume("t", json!([approve(interrupt)]));
    shop.script(
        "clerk",
        [Reply::error(ChatError::new(ChatErrorKind::Timeout, "slow"))],
    );
    let failed = resume().await;
    assert_eq!(failed.last()["code"], "model_unavailable");
    assert_eq!(failed.snapshot()[2]["role"], "tool");
    assert_eq!(resume().await.text(), "That is done.");
    assert_eq!(resume().await.last()["outcome"]["type"], "success");
    let denial = resolved(interrupt, json!({ "approved": false }));
    assert_eq!(
        client.resume("t", json!([denial])).await.last()["code"],
        "unknown_interrupt"
    );
    // The old answer does not carry over to a later request.
    let again = client.say("t", "refund").await;
    assert_eq!(resume().await.interrupts(), again.interrupts());
    assert_eq!(shop.refunds(), 1);
}

#[tokio::test]
async fn cancelling_the_interrupts_lets_a_new_message_in() {
    let shop = Shop::new();
    let client = start(Server::builder(shop.agent("clerk"))).await;
    let paused = client.say("t", "refund").await;
    let mut input = saying("t", "never mind");
    input["resume"] =
        json!([{ "interruptId": paused.interrupts()[0]["id"], "status": "cancelled" }]);
    let events = client.run(&input).await;
    assert_eq!(events.text(), "You said never mind");
    assert!(events.snapshot()[2]["error"].is_string());
    assert_eq!(shop.refunds(), 0);
}

#[tokio::test]
async fn only_its_owner_can_answer_a_request() {
    let shop = Shop::new();
    let client = start(Server::builder(shop.agent("clerk")).authenticate(by_token)).await;
    let paused = client.signed_in("alice-token").say("t", "refund").await;
    let resume = json!([approve(&paused.interrupts()[0])]);
    let refused = client.signed_in("bob-token").resume("t", resume).await;
    assert_eq!(refused.last()["code"], "unknown_interrupt");
    assert_eq!(shop.refunds(), 0);
}

#[tokio::test]
async fn a_nested_agents_request_is_a_confirmation() {
    let shop = Shop::new();
    let clerk = Runner::from(shop.agent("clerk")).as_tool("ask_clerk", "Asks.");
    let asking = Reply::tool_call("ask_clerk", json!({ "input": "refund" }));
    let model = ScriptedClient::new().script("boss", [asking, Reply::text("Sorted.")]);
    let client = start(Server::builder(agent(
        model,
        AgentOptions::new("boss").tool(clerk),
    )))
    .await;
    let paused = client.say("t", "go").await;
    let interrupt = &paused.interrupts()[0];
    assert_eq!(interrupt["reason"], "confirmation");
    assert_eq!(
        interrupt["message"],
        r#"Let clerk call refund with {"order":"A-1042"}?"#
    );
    assert_eq!(
        client.resume("t", json!([approve(interrupt)])).await.text(),
        "Sorted."
    );
    assert_eq!(shop.refunds(), 1);
}
