//! A refund waits for approval and then for an answer. Each time the program exits, and a later
//! start goes on.
//!
//! ```text
//! cargo run -p refunds -- ask Please refund order 1001
//! cargo run -p refunds -- correct REQUEST 2000
//! cargo run -p refunds -- answer QUESTION voucher
//! ```

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use examples_common::follow;
use foundry_runtime::prelude::*;
use foundry_runtime::{Run, Sessions, StopReason};
use foundry_store::SqliteStore;
use payments::Payments;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}
mod payments;
mod script;

const USAGE: &str =
    "usage: refunds ask MESSAGE… | pending | approve REQUEST | correct REQUEST CENTS \
                     | deny REQUEST REASON… | answer QUESTION ANSWER | resume | log | forget
The data is kept in the folder REFUNDS_DIR, or else in target/refunds.";

/// Handles requests for refunds.
#[foundry_agent(
    name = "clerk",
    instructions = "Refund the order that the customer names. Then say briefly what happened.",
    function_types = [Payments]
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

    let answer = async |answer| {
        session.answer(answer).await?;
        drive(clerk.resume(&session)).await
    };
    match command {
        [] | ["pending"] => show(&session).await?,
        ["ask", words @ ..] if !words.is_empty() => {
            drive(clerk.run(words.join(" ")).session(&session)).await?;
        }
        ["approve", id] => answer(ApprovalAnswer::approve(*id)).await?,
        ["correct", id, cents] => {
            let pending = session.pending_approvals().await?;
            let request = pending.iter().find(|request| request.id() == *id);
            let mut arguments = request.ok_or("no such request waits")?.arguments().clone();
            arguments["cents"] = cents
                .parse::<u32>()
                .map_err(|_| "CENTS must be a whole number")?
                .into();
            answer(ApprovalAnswer::approve_with(*id, arguments)).await?;
        }
        ["deny", id, reason @ ..] => answer(ApprovalAnswer::deny(*id, reason.join(" "))).await?,
        ["answer", id, value] => answer(ApprovalAnswer::answer_with(*id, value)).await?,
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
        show(result.session()).await?;
    }
    Ok(())
}

async fn show(session: &Session) -> Result<(), Box<dyn Error>> {
    let (requests, questions) = (
        session.pending_approvals().await?,
        session.pending_questions().await?,
    );
    if requests.is_empty() && questions.is_empty() {
        println!("Nothing waits. Try: cargo run -p refunds -- ask Please refund order 1001");
    }
    for request in requests {
        let id = request.id();
        println!("\n{} {} waits.", request.tool(), request.arguments());
        println!("  cargo run -p refunds -- approve {id}");
        println!("  cargo run -p refunds -- correct {id} CENTS");
        println!("  cargo run -p refunds -- deny {id} REASON");
    }
    for question in questions {
        println!("\n{} {}", question.text(), question.schema()["enum"]);
        println!("  cargo run -p refunds -- answer {} ANSWER", question.id());
    }
    Ok(())
}
