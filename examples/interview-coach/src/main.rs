//! The coach's command line.

use std::process::ExitCode;

use clap::Parser;
use interview_coach::Flags;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[tokio::main]
async fn main() -> ExitCode {
    // `foundry_mcp` reports what fails in the SDK, in fewer words and without URLs.
    let warnings = Targets::new()
        .with_target("foundry", Level::WARN)
        .with_target("interview_coach", Level::WARN);
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry()
        .with(log)
        .with(warnings)
        .init();

    match interview_coach::run(Flags::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
