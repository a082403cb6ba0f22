//! The application declares nothing, so it has no build script. It joins the registries of the two
//! libraries, and answers each line of its input.

use foundry_runtime::prelude::*;
use foundry_runtime::providers::OpenAi;
use foundry_runtime::testing::{Reply, ScriptedClient};
use workspace_agents::Workflows as _;
use workspace_tools::Warehouse;

/// Has one lamp reserved, whatever it is asked, and repeats what the tool said.
fn scripted_model() -> ScriptedClient {
    ScriptedClient::new().respond_with(|request| {
        let last_result = request
            .messages
            .last()
            .and_then(|message| message.tool_results().next());
        match last_result {
            Some(result) => Reply::text(format!("The warehouse says: {}", result.content)),
            None if request.tools.iter().all(|tool| tool.name != "reserve") => {
                Reply::handoff("StockKeeper")
            }
            None => Reply::tool_call("reserve", serde_json::json!({ "item": "lamp" })),
        }
    })
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let builder = Foundry::builder(workspace_agents::registry())
        .registry(workspace_tools::registry())
        .provide(Warehouse::new(&[("lamp", 2), ("desk", 5)]));
    let builder = if std::env::var_os("OPENAI_MODEL").is_some() {
        builder.chat_client(OpenAi::from_env()?)
    } else {
        eprintln!("OPENAI_MODEL is not set, so a scripted model answers.");
        builder.chat_client(scripted_model())
    };
    let desk = builder.build()?.create_front_desk_handoff_workflow();
    for question in std::io::stdin().lines() {
        println!("{}", desk.run(question?).await?.text());
    }
    Ok(())
}
