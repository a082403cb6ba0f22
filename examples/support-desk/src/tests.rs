use foundry_runtime::testing::{Contract, Reply, Scenario, ScriptedClient};
use foundry_runtime::{ChatClient, Foundry, FunctionTool, ToolContext, Toolbox};
use serde_json::{Value, json};

use crate::orders::{Customer, Orders};
use crate::{ShippingAgent, TriageAgent, generated, script};

fn desk(client: impl ChatClient) -> Scenario {
    let builder = Foundry::builder(generated::registry()).chat_client(client);
    let foundry = builder.provide(Orders::sample().unwrap()).build().unwrap();
    Scenario::new(crate::desk(&foundry)).value(Customer("c-17"))
}

fn scripted() -> ScriptedClient {
    ScriptedClient::new().respond_with(script::reply)
}

#[tokio::test]
async fn a_conversation_moves_between_desks_and_refunds_once() {
    let desk = desk(scripted());
    desk.say("Where is order 1002?")
        .await
        .assert_path(&["triage", "shipping"])
        .assert_text_contains("due on Friday");
    desk.say("Too late. Refund it.")
        .await
        .assert_handoff("triage", "billing")
        .assert_waits_for("refund_order")
        .assert_not_called("refund_order");
    desk.approve()
        .await
        .assert_called_with("refund_order", json!({ "order_id": 1002 }))
        .assert_text_contains("€219.00");
    desk.say("Refund it again.")
        .await
        .assert_path(&["triage", "billing"]);
    desk.approve()
        .await
        .assert_call_failed("refund_order", "already refunded");
}

#[tokio::test]
async fn a_denied_refund_leaves_the_invoice_as_it_was() {
    let desk = desk(scripted());
    desk.say("Refund order 1001.")
        .await
        .assert_waits_for("refund_order");
    desk.deny("Too old.")
        .await
        .assert_not_called("refund_order")
        .assert_text_contains("Too old.");
    desk.say("Show the invoice.")
        .await
        .assert_text_contains(r#""refunded":false"#);
}

#[tokio::test]
async fn an_order_is_visible_to_its_customer_only() {
    let toolbox = Toolbox::new(generated::registry()).provide(Orders::sample().unwrap());
    let track = toolbox.tool("track_order").unwrap();
    let as_customer = async |id| {
        let context = ToolContext::new().with_value(Customer(id));
        track.invoke(json!({ "order_id": 1003 }), &context).await
    };
    assert_eq!(
        as_customer("c-42").await.unwrap(),
        "Bookshelf: being packed."
    );
    let refusal = as_customer("c-17").await.unwrap_err();
    assert_eq!(refusal.message(), "The customer has no order 1003.");
}

#[tokio::test]
async fn an_agent_runs_alone_on_a_replaced_tool() {
    let lost = FunctionTool::new("track_order", "", |_: Value, _| async {
        Ok("Lost at sea.")
    });
    let builder = Foundry::builder(generated::registry()).chat_client(scripted());
    let shipping = builder
        .replace_tool(lost)
        .build_agent::<ShippingAgent>()
        .unwrap();
    Scenario::new(shipping)
        .say("Where is 7?")
        .await
        .assert_text_contains("Lost at sea.");
}

#[test]
fn only_agents_with_order_tools_need_the_order_book() {
    let builder = || Foundry::builder(generated::registry()).chat_client(scripted());
    assert_eq!(
        builder().build_agent::<TriageAgent>().unwrap().name(),
        "triage"
    );
    let error = builder().build().unwrap_err().to_string();
    assert!(
        error.contains("Orders") && error.contains(".provide("),
        "{error}"
    );
}

#[tokio::test]
async fn triage_is_offered_nothing_but_its_handoffs() {
    let client = ScriptedClient::new().script("triage", [Reply::text("How can I help?")]);
    desk(client.clone())
        .say("Hello")
        .await
        .assert_path(&["triage"]);
    assert_eq!(
        client.requests()[0].tool_names(),
        ["handoff_to_billing", "handoff_to_shipping"]
    );
}

#[test]
fn the_contract_is_unchanged() {
    Contract::of(generated::registry())
        .unwrap()
        .assert_matches("contract.json");
}

#[tokio::test]
#[ignore = "needs a model: make test-live-examples"]
async fn live_handoff_completes() {
    let desk = desk(examples_common::real_model().unwrap());
    let turn = desk.say("Where is order 1002?").await;
    println!("{turn}");
    turn.assert_handoff("triage", "shipping").assert_answered();
}
