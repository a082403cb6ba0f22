//! A group chat: a reviewer and an author take turns until the reviewer approves.
//!
//! `cargo run -p code-review -- FILE` reviews a copy of that file, and leaves the file as it is.

use std::error::Error;
use std::sync::Arc;

use draft::Draft;
use foundry_runtime::prelude::*;
use generated::Workflows as _;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod draft;
mod script;
#[cfg(test)]
mod tests;

const SAMPLE: &str = include_str!("../data/price.rs.txt");

/// Checks the code and says what must change.
#[foundry_agent(
    name = "reviewer",
    instructions = "Run `check_code` and list its findings. Approve only when it has none, by \
                    replying APPROVED. Never write that word otherwise.",
    functions = [Draft::check]
)]
#[agent_group_chat_member("code-review", order = 1)]
#[agent_termination_condition(KeywordTerminationCondition::new("APPROVED").for_agent("reviewer"))]
struct Reviewer;

/// Fixes what the reviewer finds.
#[foundry_agent(
    name = "author",
    instructions = "Fix each finding with `replace_code`, then say briefly what you changed.",
    functions = [Draft::read, Draft::replace]
)]
#[agent_group_chat_member("code-review", order = 2)]
struct Author;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let code = match std::env::args().nth(1) {
        Some(path) => std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?,
        None => SAMPLE.to_owned(),
    };
    let draft = Arc::new(Draft::new(code));
    let foundry = Foundry::builder(generated::registry())
        .chat_client(examples_common::model(script::reply)?)
        .provide_shared(Arc::clone(&draft))
        .build()?;
    examples_common::print_topology(generated::TOPOLOGY_MARKDOWN, env!("OUT_DIR"));

    let chat = foundry
        .create_code_review_group_chat_workflow()
        .max_iterations(5);
    let result = examples_common::follow(chat.run("Check the code.").stream()).await?;
    let verdict = match result.stop_reason() {
        StopReason::Terminated { .. } => "Approved",
        _ => "Not approved",
    };
    println!("\n{verdict}:\n\n{}", draft.read());
    Ok(())
}
