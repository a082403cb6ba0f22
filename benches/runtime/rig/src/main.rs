//! The weather agent in rig. Usage: `bench-rig RUNS [TOKENS]`, with the `OPENAI_*` variables set.
//!
//! With `TOKENS`, each run streams that many.

use futures_util::StreamExt as _;
use rig::prelude::*;
use rig::providers::openai::OpenAI;
use rig::streaming::{Item, StreamEvent};
use rig::tool::ToolExecutionError;

#[rig::rig_tool(
    description = "Gets the weather in a city.",
    params(city = "The city.")
)]
fn get_weather(city: String) -> Result<String, ToolExecutionError> {
    Ok(format!("Rain in {city}"))
}

/// Counts the pieces of text in a streamed reply.
async fn stream(agent: &Agent, tokens: usize) -> Result<usize, Box<dyn std::error::Error>> {
    let (mut stream, mut pieces) = (agent.prompt(format!("Say {tokens}")).stream(), 0);
    while let Some(item) = stream.next().await {
        if let MultiTurnStreamItem::StreamAssistantItem(Item::Event(StreamEvent::Text {
            text,
            ..
        })) = item?
        {
            pieces += usize::from(text == " rain");
        }
    }
    Ok(pieces)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runs: usize = std::env::args().nth(1).ok_or("give RUNS")?.parse()?;
    let tokens = std::env::args().nth(2).map(|word| word.parse::<usize>());
    let tokens = tokens.transpose()?;
    let agent = AgentBuilder::new(OpenAI::from_env()?.chat("bench"))
        .preamble("Answer questions about the weather.")
        .default_max_turns(4)
        .tool(GetWeather)
        .build();
    for _ in 0..runs {
        match tokens {
            Some(tokens) => assert_eq!(stream(&agent, tokens).await?, tokens),
            None => assert_eq!(
                agent.prompt("Rain in Oslo?").await?.output(),
                "It rains in Oslo."
            ),
        }
    }
    Ok(())
}
