//! A terminal assistant on a folder: `cargo run -p workbench -- FOLDER`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use foundry_harness::{HarnessFeatureSelections, Workspace, describe_effective_defaults};
use foundry_runtime::Sessions;
use foundry_store::SqliteStore;

mod chat;
mod script;
mod terminal;

const USAGE: &str = "usage: workbench FOLDER [--features FILE] [--state DIRECTORY]";

struct Options {
    folder: PathBuf,
    features: PathBuf,
    /// Apart from the folder, so that the agent cannot edit its own approval rules.
    state: PathBuf,
}

fn options() -> Option<Options> {
    let (mut folder, mut features) = (None, Path::new(workbench::HOME).join("features.toml"));
    let mut state = std::env::home_dir().map(|home| home.join(".local/state/foundry-workbench"));
    let mut arguments = std::env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.to_string_lossy().as_ref() {
            "--features" => features = arguments.next()?.into(),
            "--state" => state = Some(arguments.next()?.into()),
            other if other.starts_with('-') || folder.is_some() => return None,
            _ => folder = Some(PathBuf::from(&argument)),
        }
    }
    Some(Options {
        folder: folder?,
        features,
        state: state?,
    })
}

async fn start(options: Options) -> Result<(), Box<dyn Error>> {
    let features = HarnessFeatureSelections::from_file(&options.features)?;
    let (files, folder) = (
        Workspace::on_disk(&options.folder)?,
        options.folder.canonicalize()?,
    );
    let memory = options.state.join("memory");
    std::fs::create_dir_all(&memory).map_err(|error| format!("{}: {error}", memory.display()))?;
    if options.state.canonicalize()?.starts_with(&folder) {
        return Err(
            "the folder holds the workbench's own state; pass --state one outside it".into(),
        );
    }
    let skills = workbench::skills(&folder)?;
    for skipped in skills.skipped() {
        terminal::say(&skipped.to_string());
    }
    let (model, memory) = (
        examples_common::model(script::reply)?,
        Workspace::on_disk(memory)?,
    );
    let config = workbench::configure(model, features, files, memory, skills.clone())?;
    let store = SqliteStore::open(options.state.join("sessions.db")).await?;
    let chat = chat::Chat {
        report: describe_effective_defaults(&config)?,
        harness: config.build()?,
        session: Sessions::new(store).open("local", folder.to_string_lossy())?,
        skills,
    };
    terminal::say(&format!(
        "Working on {}. /help lists the commands.",
        folder.display()
    ));
    Ok(chat.run().await?)
}

#[tokio::main]
async fn main() -> ExitCode {
    let Some(options) = options() else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    match start(options).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("workbench: {error}");
            ExitCode::FAILURE
        }
    }
}
