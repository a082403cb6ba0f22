//! One agent with one tool: `cargo run -p weather -- "What is the weather in Lisbon?"`

use foundry_runtime::prelude::*;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod model;
#[cfg(test)]
mod tests;

/// Gets the weather forecast for a city.
#[agent_function]
fn get_forecast(
    /// The city to look up.
    city: &str,
    /// How many days, starting today.
    #[param(default = 1)]
    days: usize,
) -> Result<Vec<&'static str>, ToolError> {
    let prefix = format!("{},", city.trim().to_lowercase());
    let lines = include_str!("../data/forecasts.txt").lines();
    let found = lines.filter(|line| line.to_lowercase().starts_with(&prefix));
    let forecast: Vec<_> = found.take(days.max(1)).collect();
    if forecast.is_empty() {
        return Err(ToolError::new(format!("There is no forecast for {city}."))
            .with_suggestion("Offer Oslo, Lisbon or Nairobi."));
    }
    Ok(forecast)
}

/// Answers weather questions.
#[foundry_agent(instructions = "Answer briefly, from what `get_forecast` returns.")]
struct WeatherAgent;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), foundry_runtime::Error> {
    let foundry = Foundry::builder(generated::registry())
        .chat_client(model::from_env()?)
        .build()?;
    let question = std::env::args().nth(1);
    let question = question
        .as_deref()
        .unwrap_or("What is the weather in Oslo?");
    let result = foundry.agent::<WeatherAgent>().run(question).await?;
    println!("{}", result.text());
    Ok(())
}
