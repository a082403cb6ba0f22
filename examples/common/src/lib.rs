//! What the examples share: the choice of model and the progress display.

mod progress;

use std::sync::Arc;

use foundry_runtime::providers::OpenAi;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{ChatClient, ChatError, ChatRequest, Error};

pub use progress::follow;

const MODEL_SETTINGS: [&str; 3] = ["OPENAI_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL"];

/// The model that `OPENAI_*` names or, if none of those is set, one that follows `script`.
///
/// # Errors
/// If only some of the settings are there. The error names the rest.
pub fn model(script: fn(&ChatRequest) -> Reply) -> Result<Arc<dyn ChatClient>, Error> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if MODEL_SETTINGS.into_iter().any(is_set) {
        return Ok(Arc::new(OpenAi::from_env()?));
    }
    eprintln!("Using a scripted model. Set OPENAI_MODEL and OPENAI_API_KEY for a real one.");
    Ok(Arc::new(ScriptedClient::new().respond_with(script)))
}

/// The model that `OPENAI_*` names, for live tests, which must not fall back to a script.
///
/// # Errors
/// Names the settings that are missing.
pub fn real_model() -> Result<OpenAi, ChatError> {
    // Given the chance, the tests' small model repeats a call until its tokens run out.
    let builder = OpenAi::builder().body_field("parallel_tool_calls", false);
    builder.env().build()
}

/// The command line as one text, or `default` if it is empty.
pub fn input_or(default: &str) -> String {
    let words: Vec<_> = std::env::args().skip(1).collect();
    if words.is_empty() {
        default.to_owned()
    } else {
        words.join(" ")
    }
}

/// Prints the diagrams of the generated graph page, and where the whole page is.
pub fn print_topology(page: &str, out_dir: &str) {
    let blocks = page.split("```mermaid").skip(1);
    for diagram in blocks.filter_map(|block| block.split("```").next()) {
        println!("{}\n", diagram.trim());
    }
    let page = std::path::Path::new(out_dir).join("AgentTopologyGraph.md");
    println!("The whole graph page is {}\n", page.display());
}
