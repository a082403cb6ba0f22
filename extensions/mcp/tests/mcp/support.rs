use axum::Router;
use foundry_mcp::McpClient;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{Agent, AgentOptions, Foundry, Registry, ToolContext, ToolError};
use serde_json::Value;
use tokio::net::TcpListener;

pub(crate) async fn call(
    client: &McpClient,
    tool: &str,
    arguments: Value,
) -> Result<Value, ToolError> {
    let tool = client.tool(tool).unwrap();
    tool.invoke(arguments, &ToolContext::new()).await
}

pub(crate) fn names(client: &McpClient) -> Vec<String> {
    let tools = client.tools();
    tools.iter().map(|tool| tool.spec().name.clone()).collect()
}

/// An agent with the client's tools, whose model gives these replies.
pub(crate) fn agent(
    client: &McpClient,
    replies: impl IntoIterator<Item = Reply>,
) -> (Agent, ScriptedClient) {
    let model = ScriptedClient::new().script("agent", replies);
    let foundry = Foundry::builder(Registry::default())
        .chat_client(model.clone())
        .external_tools("remote", client.tools())
        .build()
        .unwrap();
    let options = AgentOptions::new("agent").external_tools("remote");
    (foundry.create_agent(options).unwrap(), model)
}

/// The last tool result that the model was given.
pub(crate) fn last_result(model: &ScriptedClient) -> String {
    let request = model.requests().pop().unwrap();
    let results = request.messages.iter().flat_map(|m| m.tool_results());
    results.last().unwrap().content.to_string()
}

/// Serves until the test ends, and returns the endpoint's URL.
pub(crate) async fn host(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}
