//! Two graphs: one fans out over a plan's questions, and with `--branches` first, one forks on conditions.
//!
//! The archive is that of a made-up town's bike-share scheme, with stations at the harbour, the
//! market and the university: `cargo run -p research -- How many trips start at the market?`

use foundry_runtime::prelude::*;
use generated::Workflows as _;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod archive;
mod branches;
mod questions;
mod script;
#[cfg(test)]
mod tests;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), foundry_runtime::Error> {
    let foundry = Foundry::builder(generated::registry())
        .chat_client(examples_common::model(script::reply)?)
        .build()?;
    examples_common::print_topology(generated::TOPOLOGY_MARKDOWN, env!("OUT_DIR"));

    let mut words = std::env::args().skip(1).peekable();
    let graph = match words.next_if_eq("--branches") {
        Some(_) => foundry.create_research_graph_workflow(),
        None => foundry.create_survey_graph_workflow(),
    };
    let question = words.reduce(|text, word| format!("{text} {word}"));
    let question = question.unwrap_or("How have trips at the harbour changed, and why?".into());
    println!("> {question}");
    let run = graph.run(question);
    let result = examples_common::follow(run.stream()).await?;
    println!(
        "\n{}\n",
        result
            .text()
            .replace(|c: char| c.is_control() && c != '\n', " ")
    );
    for stage in result.stages() {
        println!(
            "{:>16} │ {:?} in {:.1?}",
            stage.name, stage.status, stage.duration
        );
    }
    Ok(())
}
