//! Kernel plugins, called directly, from a template and by the model.
//!
//! `cargo run -p weather-kernel -- Lisbon`

use foundry_kernel::{Error, KernelFactory, Plugin, PromptFunction};
use foundry_runtime::{ChatClient, Foundry, FunctionTool};
use plugins::Weather;
use serde_json::{Value, json};

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod plugins;
mod script;
#[cfg(test)]
mod tests;

const PACKING: &str = "In {{$city}} it is {{Weather.get_weather $city}}. Name one thing to pack.";

fn factory(client: impl ChatClient) -> Result<KernelFactory, Error> {
    let readings = include_str!("../data/readings.csv");
    let foundry = Foundry::builder(generated::registry())
        .chat_client(client)
        .provide(Weather { readings })
        .build()?;
    let pack = PromptFunction::new("pack", "Says what to pack for a city.", PACKING)?;
    let cities = FunctionTool::new(
        "cities",
        "Lists the cities.",
        move |_: Value, _| async move {
            let cities = readings.lines().filter_map(|line| line.split(',').next());
            Ok(cities.collect::<Vec<_>>())
        },
    );
    let travel = Plugin::new("Travel").prompt(pack).function(cities);
    Ok(KernelFactory::new(&foundry).plugin(travel))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let factory = factory(examples_common::model(script::reply)?)?;
    let kernel = factory.create()?;
    let arguments = json!({ "city": examples_common::input_or("Oslo") });

    let cities = kernel.invoke("Travel", "cities", ()).await?;
    println!("A closure: {cities}");

    let weather = kernel.invoke("Weather", "get_weather", &arguments).await?;
    println!("A function, called directly: {weather}");

    let advice = kernel.invoke("Travel", "pack", &arguments).await?;
    println!("A template that calls it: {advice}");

    println!("The model calls it, streamed:");
    let prompt = factory
        .create_with(["Weather"])?
        .invoke_prompt("What is the weather in {{$city}}?", &arguments)
        .call_functions();
    examples_common::follow(prompt.stream().await?).await?;
    Ok(())
}
