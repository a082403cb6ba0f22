use foundry_runtime::providers::OpenAi;
use foundry_runtime::testing::{Contract, Reply, Scenario, ScriptedClient};
use foundry_runtime::{ChatClient, Foundry, ToolContext, Toolbox};
use serde_json::json;

use crate::{WeatherAgent, generated};

fn scenario(client: impl ChatClient) -> Scenario {
    let builder = Foundry::builder(generated::registry()).chat_client(client);
    Scenario::new(builder.build_agent::<WeatherAgent>().unwrap())
}

#[tokio::test]
async fn the_wrapper_applies_the_default_and_coerces() {
    let tool = Toolbox::new(generated::registry())
        .tool("get_forecast")
        .unwrap();
    let context = ToolContext::new();
    let today = tool.invoke(json!({ "city": "oslo" }), &context).await;
    assert_eq!(today.unwrap(), json!(["Oslo, today: 9°C, light rain"]));
    let longer = tool
        .invoke(json!({ "city": "Lisbon", "days": "2" }), &context)
        .await;
    assert_eq!(longer.unwrap()[1], "Lisbon, tomorrow: 23°C, sunny");
}

#[tokio::test]
async fn the_model_is_told_of_an_unknown_city_and_recovers() {
    let ask = |city| Reply::tool_call("get_forecast", json!({ "city": city }));
    let replies = [ask("Olso"), ask("Oslo"), Reply::text("Light rain.")];
    let client = ScriptedClient::new().script("WeatherAgent", replies);
    let turn = scenario(client).say("Rain in Olso?").await;
    turn.assert_call_failed("get_forecast", "no forecast for Olso")
        .assert_called_with("get_forecast", json!({ "city": "Oslo" }))
        .assert_text("Light rain.");
}

#[test]
fn the_contract_is_unchanged() {
    Contract::of(generated::registry())
        .unwrap()
        .assert_matches("contract.json");
}

#[tokio::test]
#[ignore = "needs a model: make test-live-examples"]
async fn live_model_calls_the_generated_tool() {
    let turn = scenario(OpenAi::from_env().unwrap())
        .say("What is the weather in Oslo?")
        .await;
    turn.assert_called_with("get_forecast", json!({ "city": "Oslo" }))
        .assert_answered();
}
