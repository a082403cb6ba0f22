//! Runs the weather agent. Usage: `overhead RUNS`, with the `OPENAI_*` variables set.

use bench_foundry::{Error, weather_agent};
use foundry_runtime::providers::OpenAi;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let runs: usize = std::env::args().nth(1).ok_or("give RUNS")?.parse()?;
    let agent = weather_agent(OpenAi::from_env()?)?;
    for _ in 0..runs {
        assert_eq!(
            agent.run("Rain in Oslo?").await?.text(),
            "It rains in Oslo."
        );
    }
    Ok(())
}
