//! A refund waits for approval, the program exits, and a later start finishes it.
//!
//! ```text
//! cargo run -p refunds -- ask Please refund order 1001
//! cargo run -p refunds -- approve REQUEST
//! ```

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use examples_common::follow;
use foundry_runtime::prelude::*;
use foundry_runtime::{ApprovalRequest, Run, Sessions, StopReason};
use foundry_store::SqliteStore;
use payments::Payments;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod payments;
mod script;

const USAGE: &str =
    "usage: refunds ask MESSAGE… | pending | approve REQUEST | deny REQUEST REASON… \
                     | resume | log | forget
The data is kept in the folder REFUNDS_DIR, or else in target/refunds.";

/// Handles requests for refunds.
#[foundry_agent(
    name = "clerk",
    instructions = "Refund the order that the customer names. Then say briefly what happened."
)]
struct Clerk;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match obey(&Vec::from_iter(arguments.iter().map(String::as_str))).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn obey(command: &[&str]) -> Result<(), Box<dyn Error>> {
    let folder = std::env::var_os("REFUNDS_DIR").map_or("target/refunds".into(), PathBuf::from);
    let foundry = Foundry::builder(generated::registry())
        .chat_client(examples_common::model(script::reply)?)
        .provide(Payments::new(folder.join("paid")))
        .build()?;
    let clerk = foundry.agent::<Clerk>();
    let sessions = Sessions::new(SqliteStore::open(folder.join("sessions.db")).await?);
    let session = sessions.open("customer-17", "refunds")?;

    match command {
        [] | ["pending"] => show(&session.pending_approvals().await?),
        ["ask", words @ ..] if !words.is_empty() => {
            drive(clerk.run(words.join(" ")).session(&session)).await?;
        }
        ["approve", id] => {
            session.answer(ApprovalAnswer::approve(*id)).await?;
            drive(clerk.resume(&session)).await?;
        }
        ["deny", id, reason @ ..] => {
            let answer = ApprovalAnswer::deny(*id, reason.join(" "));
            session.answer(answer).await?;
            drive(clerk.resume(&session)).await?;
        }
        // For a run whose process was killed.
        ["resume"] => drive(clerk.resume(&session)).await?,
        ["log"] => {
            for checkpoint in session.checkpoints().await? {
                println!("{:>4} {:?}", checkpoint.position, checkpoint.kind);
            }
        }
        ["forget"] => session.delete().await?,
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

async fn drive(run: Run) -> Result<(), Box<dyn Error>> {
    let result = follow(run.stream()).await?;
    if *result.stop_reason() == StopReason::Paused {
        show(result.pending_approvals());
    }
    Ok(())
}

fn show(requests: &[ApprovalRequest]) {
    if requests.is_empty() {
        println!("Nothing waits. Try: cargo run -p refunds -- ask Please refund order 1001");
    }
    for request in requests {
        let id = request.id();
        println!("\n{} {} waits.", request.tool(), request.arguments());
        println!("  cargo run -p refunds -- approve {id}");
        println!("  cargo run -p refunds -- deny {id} REASON");
    }
}
