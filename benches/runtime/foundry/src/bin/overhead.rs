//! Runs the weather agent. Usage: `overhead RUNS [TOKENS]`, with the `OPENAI_*` variables set.
//!
//! With `TOKENS`, each run streams that many.

use bench_foundry::{Error, weather_agent};
use foundry_runtime::providers::OpenAi;
use foundry_runtime::{Agent, EventKind};

/// Counts the pieces of text in a streamed reply.
async fn stream(agent: &Agent, tokens: usize) -> Result<usize, Error> {
    let (mut stream, mut pieces) = (agent.run(format!("Say {tokens}")).stream(), 0);
    while let Some(event) = stream.next_event().await {
        if let EventKind::TextDelta { text, .. } = event.kind {
            pieces += usize::from(text == " rain");
        }
    }
    stream.into_result().await?;
    Ok(pieces)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let runs: usize = std::env::args().nth(1).ok_or("give RUNS")?.parse()?;
    let tokens = std::env::args().nth(2).map(|word| word.parse::<usize>());
    let tokens = tokens.transpose()?;
    let agent = weather_agent(OpenAi::from_env()?)?;
    for _ in 0..runs {
        match tokens {
            Some(tokens) => assert_eq!(stream(&agent, tokens).await?, tokens),
            None => assert_eq!(
                agent.run("Rain in Oslo?").await?.text(),
                "It rains in Oslo."
            ),
        }
    }
    Ok(())
}
