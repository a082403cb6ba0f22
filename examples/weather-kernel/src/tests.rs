use foundry_kernel::KernelFactory;
use foundry_runtime::testing::{Contract, ScriptedClient};
use foundry_runtime::{AgentOptions, Foundry, Message};
use serde_json::json;

use crate::{factory, generated, script};

fn scripted() -> ScriptedClient {
    ScriptedClient::new().respond_with(script::reply)
}

#[tokio::test]
async fn templates_call_generated_wrappers() {
    let kernel = factory(scripted()).unwrap().create().unwrap();
    let template = "{{weather.get_weather}}; {{get_weather 'Oslo' fahrenheit='true'}}; \
                    {{Units.to_fahrenheit '100'}}; {{Travel.pack}}";
    let text = kernel
        .invoke_prompt(template, json!({ "input": "Lisbon" }))
        .render()
        .await;
    assert_eq!(
        text.unwrap(),
        "22°C, sunny; 48°F, light rain; 212.0; A sun hat."
    );
    let cities = kernel.invoke("Travel", "cities", ()).await;
    assert_eq!(cities.unwrap(), json!(["Oslo", "Lisbon", "Nairobi"]));
}

#[tokio::test]
async fn a_plugin_that_is_left_out_needs_no_instance_and_nor_does_any_need_a_model() {
    let foundry = Foundry::builder(generated::registry()).build().unwrap();
    let plugins = foundry.toolbox().plugins();
    let plugins: Vec<_> = plugins
        .iter()
        .map(|plugin| (plugin.name, plugin.needs_instance))
        .collect();
    assert_eq!(plugins, [("Weather", true), ("Units", false)]);

    let factory = KernelFactory::new(&foundry);
    let error = factory.create().unwrap_err().to_string();
    assert!(
        error.contains("Weather") && error.contains(".provide("),
        "{error}"
    );
    let kernel = factory.create_with(["Units"]).unwrap();
    let converted = kernel
        .invoke("Units", "to_fahrenheit", json!({ "celsius": 0 }))
        .await;
    assert_eq!(converted.unwrap(), 32.0);
}

#[test]
fn a_method_with_both_attributes_is_a_tool_of_agents_too() {
    let builder = Foundry::builder(generated::registry()).chat_client(scripted());
    let foundry = builder
        .provide(crate::Weather { readings: "" })
        .build()
        .unwrap();
    let agent = foundry.create_agent(AgentOptions::new("any")).unwrap();
    let tools: Vec<_> = agent.tools().map(|tool| tool.spec()).collect();
    let kernel = KernelFactory::new(&foundry)
        .create_with(["Weather"])
        .unwrap();
    assert_eq!(
        tools,
        Vec::from_iter(kernel.functions().map(|(_, spec)| spec))
    );
}

#[test]
fn the_graph_page_lists_the_plugins() {
    let (_, plugins) = generated::TOPOLOGY_MARKDOWN
        .split_once("Kernel plugins")
        .unwrap();
    assert!(
        plugins.contains("| `Units` | `to_fahrenheit(celsius)` |"),
        "{plugins}"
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
async fn live_model_calls_a_plugin_from_a_rendered_prompt() {
    let factory = factory(examples_common::real_model().unwrap()).unwrap();
    let kernel = factory.create_with(["Weather"]).unwrap();
    let prompt = kernel.invoke_prompt(
        "What is the weather in {{$city}}?",
        json!({ "city": "Lisbon" }),
    );
    let stream = prompt.call_functions().stream().await.unwrap();
    let result = examples_common::follow(stream).await.unwrap();
    let call = result
        .messages()
        .flat_map(Message::tool_results)
        .next()
        .unwrap();
    assert_eq!(call.name, "Weather-get_weather");
    assert!(call.content.ends_with("sunny"), "{}", call.content);
    assert!(!result.text().is_empty());
}
