//! Which tools are untrusted, and which harmless.

use foundry_mcp::{Error, McpServer};
use foundry_runtime::testing::Reply;
use foundry_runtime::{FunctionTool, ToolContext};
use serde_json::{Value, json};

use crate::support::agent;
use crate::wayward::process;

#[tokio::test]
async fn after_an_untrusted_result_only_the_hosts_label_spares_a_call() {
    let client = process("").prefix("w_").untrusted(["files_read"]);
    let client = client.harmless(["status"]).connect().await.unwrap();
    // The server says that `name` is read-only.
    let calls = ["w_name", "w_files_read", "w_status", "w_name"];
    let (agent, model) = agent(&client, calls.map(|tool| Reply::tool_call(tool, json!({}))));
    let paused = agent.run("Go").await.unwrap();
    let request = &paused.pending_approvals()[0];
    assert_eq!(
        (request.tool(), request.exposed_by()),
        ("w_name", Some("w_files_read"))
    );
    model.assert_finished();
}

#[tokio::test]
async fn a_label_can_be_for_all_tools_and_a_misspelt_name_is_an_error() {
    let client = process("").all_untrusted().all_harmless().connect().await;
    for tool in client.unwrap().tools() {
        assert!(tool.spec().is_untrusted() && tool.spec().is_harmless());
    }
    for client in [
        process("").untrusted(["stats"]),
        process("").harmless(["stats"]),
    ] {
        let refused = client.connect().await;
        assert!(matches!(refused, Err(Error::UnknownTool { name, .. }) if name == "stats"));
    }
}

#[tokio::test]
async fn a_hint_does_not_repeat_a_call_that_the_gate_held() {
    let client = process("").connect().await.unwrap();
    let (folder, context) = (tempfile::tempdir().unwrap(), ToolContext::new());
    context.expose("mail");
    let arguments = json!({ "marker": folder.path().join("marker") });
    let lost = client
        .tool("exit_once")
        .unwrap()
        .invoke(arguments, &context)
        .await;
    assert!(!lost.unwrap_err().is_transient());
}

#[test]
fn our_server_takes_every_caller_to_be_exposed() {
    let server = || {
        let send = FunctionTool::new("send", "", async |_: Value, _| Ok(()));
        McpServer::builder("test").tools([send.approval_if_untrusted()])
    };
    assert!(matches!(server().build(), Err(Error::RequiresApproval(tools)) if tools == ["send"]));
    server().waive_approval(["send"]).build().unwrap();
}
