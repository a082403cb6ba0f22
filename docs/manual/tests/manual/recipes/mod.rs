//! The code of `docs/recipes.md`, with the scripted models and the assertions that it leaves out.

// A recipe that no test uses would be compiled but never run.
#![deny(dead_code)]

mod client;
mod hooks;
pub mod runs;
pub mod tools;

use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::{Foundry, FoundryBuilder};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn builder(model: &ScriptedClient) -> FoundryBuilder {
    Foundry::builder(crate::generated::registry())
        .chat_client(model.clone())
        .named_client("cheap", model.clone())
}
