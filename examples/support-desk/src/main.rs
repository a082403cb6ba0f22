//! A handoff: triage passes the customer to billing or shipping, and a refund waits for approval.
//!
//! Each argument is one message: `cargo run -p support-desk -- "Where is order 1002?" "Refund it."`

use std::error::Error;
use std::io::IsTerminal as _;

use examples_common::follow;
use foundry_runtime::ApprovalRequest;
use foundry_runtime::prelude::*;
use generated::Workflows as _;
use orders::{Customer, Orders};

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod orders;
mod script;
#[cfg(test)]
mod tests;

/// Finds out what the customer needs.
#[foundry_agent(
    name = "triage",
    instructions = "Hand the customer to the right colleague.",
    function_types = []
)]
#[agent_handoffs_to(BillingAgent)]
#[agent_handoffs_to(ShippingAgent, when = "The customer asks where an order is")]
struct TriageAgent;

/// Helps with billing and refunds.
#[foundry_agent(
    name = "billing",
    instructions = "You work in billing. Look up an invoice before you refund it. Be brief.",
    function_groups = ["billing"]
)]
struct BillingAgent;

/// Helps with shipping and deliveries.
#[foundry_agent(
    name = "shipping",
    instructions = "You work in shipping. Track the order, then answer briefly.",
    function_groups = ["shipping"]
)]
struct ShippingAgent;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let foundry = Foundry::builder(generated::registry())
        .chat_client(examples_common::model(script::reply)?)
        .provide(Orders::sample()?)
        .build()?;
    let desk = desk(&foundry);
    examples_common::print_topology(generated::TOPOLOGY_MARKDOWN, env!("OUT_DIR"));

    let mut messages: Vec<_> = std::env::args().skip(1).collect();
    if messages.is_empty() {
        messages = vec![
            "Where is order 1002?".into(),
            "Please refund order 1001.".into(),
        ];
    }
    // Who is signed in is the host's to say. The model never sees it, so it cannot change it.
    let customer = Customer("c-17");
    let session = Session::new();
    for message in messages {
        println!("\n> {message}");
        let mut run = desk.run(message).session(&session);
        loop {
            let result = follow(run.value(customer).stream()).await?;
            if result.pending_approvals().is_empty() {
                break;
            }
            run = desk
                .resume(&session)
                .answers(result.pending_approvals().iter().map(ask));
        }
    }
    Ok(())
}

/// Triage reads every message. Without the setting, the desk that spoke last would go on.
fn desk(foundry: &Foundry) -> Workflow {
    foundry
        .create_triage_agent_handoff_workflow()
        .restart_at_entry(true)
}

fn ask(request: &ApprovalRequest) -> ApprovalAnswer {
    println!("Allow {} {}? [y/N]", request.tool(), request.arguments());
    let stdin = std::io::stdin();
    let answer = stdin.is_terminal().then(|| stdin.lines().next()?.ok());
    match answer.flatten() {
        Some(answer) if answer.trim().eq_ignore_ascii_case("y") => request.approve(),
        Some(_) => request.deny("A supervisor declined."),
        None => request.deny("No supervisor is at the terminal."),
    }
}
