//! Answers an email that anyone may have written: `cargo run -p support-inbox -- broken|injection`.

use std::error::Error;
use std::sync::Arc;

use desk::{Desk, Email};
use examples_common::follow;
use foundry_runtime::ApprovalRequest;
use foundry_runtime::prelude::*;
use generated::Workflows as _;
use serde_json::json;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod desk;
mod inbox;
mod script;
#[cfg(test)]
mod tests;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let email = Email::sample(&examples_common::input_or("broken"));
    let email = email.ok_or("the sample emails are `broken` and `injection`")?;
    let desk = Arc::new(Desk::default());
    let foundry = Foundry::builder(generated::registry())
        .chat_client(examples_common::model(script::reply)?)
        .provide_shared(Arc::clone(&desk))
        .build()?;
    examples_common::print_topology(generated::TOPOLOGY_MARKDOWN, env!("OUT_DIR"));

    let inbox = foundry.create_inbox_graph_workflow();
    println!("{}", email.text);
    let mut result = follow(inbox.run(email.text).value(email.clone()).stream()).await?;
    while let Some(request) = result.pending_approvals().first() {
        let resumed = inbox
            .resume(result.session())
            .answers([ask_person(request)?]);
        result = follow(resumed.value(email.clone()).stream()).await?;
    }
    println!("\nReply: {:?}\nDone: {:?}", result.text(), desk.done());
    Ok(())
}

fn ask_person(request: &ApprovalRequest) -> std::io::Result<ApprovalAnswer> {
    println!(
        "\n{} wants to {} {}",
        request.agent(),
        request.tool(),
        request.arguments()
    );
    if let Some(source) = request.exposed_by() {
        println!("It has read untrusted text, from `{source}`.");
    }
    let is_editable = !request.editable().is_empty();
    println!(
        "Allow it? y, n{}",
        if is_editable {
            ", or another amount in cents"
        } else {
            ""
        }
    );
    let line = std::io::stdin()
        .lines()
        .next()
        .transpose()?
        .unwrap_or_default();
    Ok(match (line.trim(), line.trim().parse::<u32>()) {
        ("y", _) => request.approve(),
        (_, Ok(cents)) if is_editable => request.approve_with(json!({ "cents": cents })),
        _ => request.deny("A person said no."),
    })
}
