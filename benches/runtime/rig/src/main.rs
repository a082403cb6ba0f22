//! The weather agent in rig. Usage: `bench-rig RUNS`, with the `OPENAI_*` variables set.

use rig::prelude::*;
use rig::providers::openai::OpenAI;
use rig::tool::ToolExecutionError;

#[rig::rig_tool(
    description = "Gets the weather in a city.",
    params(city = "The city.")
)]
fn get_weather(city: String) -> Result<String, ToolExecutionError> {
    Ok(format!("Rain in {city}"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runs: usize = std::env::args().nth(1).ok_or("give RUNS")?.parse()?;
    let agent = AgentBuilder::new(OpenAI::from_env()?.chat("bench"))
        .preamble("Answer questions about the weather.")
        .default_max_turns(4)
        .tool(GetWeather)
        .build();
    for _ in 0..runs {
        let response = agent.prompt("Rain in Oslo?").await?;
        assert_eq!(response.output(), "It rains in Oslo.");
    }
    Ok(())
}
