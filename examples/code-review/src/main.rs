//! Code is fixed and checked in a bounded loop, until a typed verdict has no findings.
//!
//! `cargo run -p code-review -- FILE` reviews a copy of that file, and leaves the file as it is.
//! With `--chat` first, a group chat does the same.

use std::error::Error;
use std::sync::Arc;

use draft::Draft;
use foundry_runtime::prelude::*;
use generated::Workflows as _;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod chat;
mod draft;
mod graph;
mod script;
#[cfg(test)]
mod tests;

const SAMPLE: &str = include_str!("../data/price.rs.txt");

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).peekable();
    let is_chat = arguments.next_if_eq("--chat").is_some();
    let code = match arguments.next() {
        Some(path) => std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?,
        None => SAMPLE.to_owned(),
    };
    let draft = Arc::new(Draft::new(code));
    let foundry = Foundry::builder(generated::registry())
        .chat_client(examples_common::model(script::reply)?)
        .provide_shared(Arc::clone(&draft))
        .build()?;
    examples_common::print_topology(generated::TOPOLOGY_MARKDOWN, env!("OUT_DIR"));

    let review = match is_chat {
        true => foundry
            .create_code_review_group_chat_workflow()
            .max_iterations(5),
        false => foundry.create_revision_graph_workflow(),
    };
    let result = examples_common::follow(review.run("Check the code.").stream()).await?;
    let verdict = match result.stop_reason() {
        StopReason::Terminated { .. } => "Approved",
        StopReason::LastTurn => "Not approved",
        _ => result.text(),
    };
    println!("\n{verdict}:\n\n{}", draft.read());
    Ok(())
}
