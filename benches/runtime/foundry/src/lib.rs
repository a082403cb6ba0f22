//! The weather agent in Foundry.

use foundry_runtime::{Agent, AgentOptions, ChatClient, Foundry, FunctionTool, Registry};

pub type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Place {
    /// The city.
    city: String,
}

pub fn weather_agent(client: impl ChatClient) -> Result<Agent, Error> {
    let get_weather = |place: Place, _| async move { Ok(format!("Rain in {}", place.city)) };
    let options = AgentOptions::new("weather")
        .instructions("Answer questions about the weather.")
        .tool(FunctionTool::new(
            "get_weather",
            "Gets the weather in a city.",
            get_weather,
        ));
    let foundry = Foundry::builder(Registry::default())
        .chat_client(client)
        .build()?;
    Ok(foundry.create_agent(options)?)
}
