//! Files in results, in both directions.

use foundry_mcp::{McpClient, McpServer};
use foundry_runtime::testing::Reply;
use foundry_runtime::{File, FunctionTool, Image, ToolContext, ToolResult};
use serde_json::{Value, json};

use crate::support::{agent, call, host};
use crate::wayward::process;

async fn result_of(client: &McpClient, tool: &str, arguments: Value) -> ToolResult {
    let (agent, model) = agent(client, [Reply::tool_call(tool, arguments), "Done.".into()]);
    agent.run("Go").await.unwrap();
    model.requests()[1].last_tool_result().unwrap().clone()
}

fn blob(uri: &str, media_type: Option<&str>, data: &str) -> Value {
    json!({ "type": "resource", "resource": { "uri": uri, "mimeType": media_type, "blob": data } })
}

fn mixed() -> Value {
    json!({ "content": [
        { "type": "image", "mimeType": "image/png", "data": "AQID" },
        { "type": "audio", "mimeType": "audio/wav", "data": "AQID" },
        blob("demo://a/my%20bill.pdf?token=made-up", Some("application/pdf"), "AQID"),
        blob("demo://notes", Some("text/plain"), "aGk="),
    ]})
}

#[tokio::test]
async fn files_reach_the_model_if_it_can_be_sent_them() {
    let client = process("").connect().await.unwrap();
    let result = result_of(&client, "reply", mixed()).await;
    let expected = [
        File::new("image", "image/png", [1, 2, 3]),
        File::new("my bill.pdf", "application/pdf", [1, 2, 3]),
        File::text("notes", "hi"),
    ];
    assert_eq!(result.files, expected);
    assert_eq!(
        result.content,
        "[attached: image]\n[left out: audio (audio/wav), since you cannot be sent this type]\n\
         [attached: my bill.pdf]\n[attached: notes]"
    );
    for (types, names) in [
        (&[][..], &["notes"][..]),
        (&["Audio/*"], &["audio", "notes"]),
    ] {
        let client = process("").file_types(types).connect().await.unwrap();
        let result = result_of(&client, "reply", mixed()).await;
        assert_eq!(Vec::from_iter(result.files.iter().map(File::name)), names);
        assert!(
            result
                .content
                .contains("left out: my bill.pdf (application/pdf)")
        );
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_attached_is_named_with_the_cause() {
    let client = process("").connect().await.unwrap();
    for (media_type, data, is_error, cause) in [
        (
            Some("image/png"),
            "not Base64",
            false,
            "its Base64 is damaged",
        ),
        (Some("image/png"), "", false, "it is empty"),
        (Some("image/png"), "AQID", true, "the call failed"),
        (
            Some("image/tiff"),
            "AQID",
            false,
            "cannot be sent this type",
        ),
        (Some("text/csv"), "//4=", false, "it is not UTF-8"),
        (None, "AQID", false, "application/octet-stream"),
    ] {
        let reply =
            json!({ "content": [blob("demo://scan", media_type, data)], "isError": is_error });
        let ToolResult { files, content, .. } = result_of(&client, "reply", reply).await;
        assert_eq!(files, []);
        assert!(
            content.contains("left out: scan") && content.contains(cause),
            "{content}"
        );
    }
}

async fn serve(tool: FunctionTool) -> McpClient {
    let server = McpServer::builder("test").tools([tool]).build().unwrap();
    let client = McpClient::http(host(server.http().into_router()).await);
    client.file_types(&["*"]).connect().await.unwrap()
}

#[tokio::test]
async fn our_server_returns_the_files_that_a_tool_attaches_or_returns() {
    let bill = || File::new("a/b?c 晴.pdf", "application/pdf", [1]);
    let sound = || File::new("audio", "audio/wav", [2]);
    let scan = FunctionTool::new(
        "scan",
        "",
        move |_: Value, context: ToolContext| async move {
            context.attach(sound());
            Ok(json!({ "pages": [bill(), File::text("a.txt", "Words.")] }))
        },
    );
    let result = result_of(&serve(scan).await, "scan", json!({})).await;
    assert_eq!(result.files, [sound(), bill()]);
    assert!(result.content.contains("Words.") && !result.content.contains("$file"));

    let draw = FunctionTool::new("draw", "", async |_: Value, _| {
        let (media_type, data) = ("image/png".into(), "Aw==".into());
        Ok(Image::Base64 { media_type, data })
    });
    let result = result_of(&serve(draw).await, "draw", json!({})).await;
    assert_eq!(result.files, [File::new("image", "image/png", [3])]);
}

#[tokio::test]
async fn a_question_fails_the_call_and_says_why() {
    let client = serve(FunctionTool::ask_user()).await;
    let asked = call(&client, "ask_user", json!({ "question": "Which?" })).await;
    assert!(
        asked
            .unwrap_err()
            .message()
            .contains("which an MCP call cannot get")
    );
}
