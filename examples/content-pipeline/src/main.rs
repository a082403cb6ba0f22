//! A sequence: a writer drafts release notes, an editor tidies them, and plain code publishes them.
//!
//! `cargo run -p content-pipeline -- Announce version 2.0`

use foundry_runtime::prelude::*;
use generated::Workflows as _;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod script;
#[cfg(test)]
mod tests;
mod tools;

/// Drafts the announcement.
#[foundry_agent(
    name = "writer",
    instructions = "Call `list_changes`, then announce the changes in three short sentences.",
    functions = [tools::list_changes]
)]
#[agent_sequence_member("content-pipeline", order = 1)]
struct Writer;

/// Brings the draft into the house style.
#[foundry_agent(
    name = "editor",
    instructions = "Pass the writer's draft to `use_plain_words`. Reply with only the final text.",
    functions = [tools::use_plain_words]
)]
#[agent_sequence_member("content-pipeline", order = 2)]
struct Editor;

/// Makes a page of the text. That takes no model.
#[foundry_step(name = "publisher")]
#[agent_sequence_member("content-pipeline", order = 3)]
#[derive(Default)]
struct Publisher;

impl Publisher {
    fn run(&self, inputs: &Inputs) -> Result<String, ToolError> {
        let text = inputs.get("editor").unwrap_or_default().trim();
        match text.split_whitespace().count() {
            0 => Err(ToolError::new("The editor left nothing to publish.")),
            words => Ok(format!("---\nwords: {words}\n---\n\n{text}")),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), foundry_runtime::Error> {
    let foundry = Foundry::builder(generated::registry())
        .chat_client(examples_common::model(script::reply)?)
        .build()?;
    examples_common::print_topology(generated::TOPOLOGY_MARKDOWN, env!("OUT_DIR"));

    let pipeline = foundry.create_content_pipeline_sequential_workflow();
    let run = pipeline.run(examples_common::input_or("Announce version 2.1."));
    println!("\n{}", examples_common::follow(run.stream()).await?.text());
    Ok(())
}
