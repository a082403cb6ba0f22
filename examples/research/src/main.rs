//! A graph: a planner decides which of two branches to run, and a summariser joins them.
//!
//! The archive is that of a made-up town's bike-share scheme, with stations at the harbour, the
//! market and the university: `cargo run -p research -- How many trips start at the market?`

use foundry_runtime::prelude::*;
use generated::Workflows as _;
use schemars::JsonSchema;
use serde::Deserialize;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod archive;
mod script;
#[cfg(test)]
mod tests;

#[derive(Deserialize, JsonSchema)]
struct Plan {
    /// The question asks for causes or events.
    needs_notes: bool,
    /// The question asks for numbers or trends.
    needs_figures: bool,
}

/// Decides which sources the question needs.
#[foundry_agent(
    name = "planner",
    instructions = "Decide what a question about our bike-share scheme needs: notes, figures or both.",
    function_types = [],
    output = Plan
)]
#[agent_graph_entry("research")]
#[agent_graph_edge("research", Librarian, condition = needs_notes)]
#[agent_graph_edge("research", Analyst, condition = needs_figures)]
#[agent_graph_edge("research", Summariser, otherwise)]
struct Planner;

impl Planner {
    fn needs_notes(plan: &Plan) -> bool {
        plan.needs_notes
    }

    fn needs_figures(plan: &Plan) -> bool {
        plan.needs_figures
    }
}

/// Finds what the operators wrote down.
#[foundry_agent(
    name = "librarian",
    instructions = "Call `search_notes`, and report briefly what bears on the question.",
    functions = [archive::search_notes]
)]
#[agent_graph_edge("research", Summariser)]
struct Librarian;

/// Works out the figures.
#[foundry_agent(
    name = "analyst",
    instructions = "Call `count_trips`, and report the figures briefly.",
    functions = [archive::count_trips]
)]
#[agent_graph_edge("research", Summariser)]
struct Analyst;

/// Answers from whichever branches ran.
#[foundry_agent(
    name = "summariser",
    instructions = "Answer in two sentences, using only what your colleagues found.",
    function_types = []
)]
#[agent_graph_node("research", join = wait_all, terminal)]
struct Summariser;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), foundry_runtime::Error> {
    let foundry = Foundry::builder(generated::registry())
        .chat_client(examples_common::model(script::reply)?)
        .build()?;
    examples_common::print_topology(generated::TOPOLOGY_MARKDOWN, env!("OUT_DIR"));

    let question = examples_common::input_or("How have trips at the harbour changed, and why?");
    println!("> {question}");
    let run = foundry.create_research_graph_workflow().run(question);
    let result = examples_common::follow(run.stream()).await?;
    println!();
    for stage in result.stages() {
        println!(
            "{:>16} │ {:?} in {:.1?}",
            stage.name, stage.status, stage.duration
        );
    }
    Ok(())
}
