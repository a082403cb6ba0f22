//! The code of `docs/agents.md`.

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{FunctionTool, Registry, prelude::*};
use serde_json::json;

#[tokio::test]
async fn a_closure_and_an_agent_are_tools() -> Result<(), foundry_runtime::Error> {
    let model = ScriptedClient::new()
        .script("lead", [Reply::tool_call("librarian", json!({ "input": "Wug?" })), "No idea.".into()])
        .script("librarian", [Reply::tool_call("define", json!({ "word": "wug" })), "Unknown.".into()]);
    let foundry = Foundry::builder(Registry::default()).chat_client(model.clone()).build()?;

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Lookup {
        /// The word to look up.
        word: String,
    }

    let define = FunctionTool::new("define", "Defines a word.", |lookup: Lookup, _context| async move {
        Ok(format!("No entry for {}.", lookup.word))
    });
    let librarian = AgentOptions::new("librarian").description("Knows words.").tool(define);
    let librarian = foundry.create_agent(librarian)?;
    let lead = foundry.create_agent(AgentOptions::new("lead").tool(librarian.as_tool()))?;

    lead.run("What is a wug?").await?;
    let read_by = |agent| model.requests_from(agent)[1].last_tool_result().unwrap().content.clone();
    assert_eq!([read_by("librarian"), read_by("lead")], ["No entry for wug.", "Unknown."]);
    Ok(())
}
