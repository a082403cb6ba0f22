//! Against other people's implementations. `make test-live-mcp` installs them and runs these.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use foundry_mcp::McpClient;
use foundry_runtime::testing::Reply;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::{agent, call, last_result, names};

const START: Duration = Duration::from_secs(240);

fn installed(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("TOOLS").expect("run `make test-live-mcp`")).join(path)
}

fn markitdown() -> PathBuf {
    installed("markitdown-mcp/bin/markitdown-mcp")
}

async fn converts(client: &McpClient) {
    let page = json!({ "uri": "data:text/html;charset=utf-8,<h1>Caf%C3%A9</h1><b>open</b>" });
    let replies = [
        Reply::tool_call("convert_to_markdown", page),
        "Read.".into(),
    ];
    let (agent, model) = agent(client, replies);
    agent.run("Go").await.unwrap();
    assert_eq!(last_result(&model), "# Café\n\n**open**");
    let error = call(client, "convert_to_markdown", json!({ "uri": "nonsense" })).await;
    let error = error.unwrap_err();
    assert!(error.message().contains("convert_to_markdown"), "{error}");
}

#[tokio::test]
#[ignore = "needs markitdown-mcp"]
async fn markitdown_over_stdio() {
    let client = McpClient::stdio(markitdown())
        .inherit_env(["PATH"])
        .connect_timeout(START);
    let client = client.discard_stderr().connect().await.unwrap();
    converts(&client).await;
    client.close().await;
}

/// Returns once it listens, with its URL.
async fn start_markitdown(port: &str) -> (Child, String) {
    let mut child = Command::new(markitdown())
        .args(["--http", "--host", "127.0.0.1", "--port", port])
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    loop {
        let line = lines.next_line().await.unwrap().expect("it exited");
        if let Some(url) = line
            .split(' ')
            .find(|word| word.starts_with("http://127.0.0.1:"))
        {
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return (child, url.to_owned());
        }
    }
}

#[tokio::test]
#[ignore = "needs markitdown-mcp"]
async fn markitdown_over_http_killed_and_back() {
    let free = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr();
    let port = free.unwrap().port().to_string();
    let (mut child, url) = start_markitdown(&port).await;
    let client = McpClient::http(format!("{url}/mcp"))
        .connect()
        .await
        .unwrap();
    converts(&client).await;

    child.kill().await.unwrap();
    let arguments = json!({ "uri": "data:,hello" });
    call(&client, "convert_to_markdown", arguments)
        .await
        .unwrap_err();
    let _back = start_markitdown(&port).await;
    converts(&client).await;
}

#[tokio::test]
#[ignore = "needs @modelcontextprotocol/server-everything"]
async fn everything_over_stdio() {
    let script =
        "mcp-everything/node_modules/@modelcontextprotocol/server-everything/dist/index.js";
    let client = McpClient::stdio("node")
        .args([installed(script)])
        .args(["stdio"]);
    let client = client.env("GIVEN", "yes").timeout(Duration::from_secs(10));
    let client = client.discard_stderr().connect().await.unwrap();
    assert!(names(&client).len() > 10);
    assert!(client.instructions().is_some());

    let text = async |tool, arguments| {
        let result = call(&client, tool, arguments).await.unwrap();
        result.as_str().unwrap().to_owned()
    };
    assert_eq!(
        text("echo", json!({ "message": "晴れ" })).await,
        "Echo: 晴れ"
    );
    assert!(
        text("get-sum", json!({ "a": "2", "b": 3 }))
            .await
            .contains('5')
    );
    assert!(
        text("get-tiny-image", json!({}))
            .await
            .contains("[attached: image]")
    );
    assert!(
        text("get-resource-links", json!({}))
            .await
            .contains("demo://")
    );
    let environment: serde_json::Value = text("get-env", json!({})).await.parse().unwrap();
    assert_eq!(environment, json!({ "GIVEN": "yes" }));

    let weather = call(
        &client,
        "get-structured-content",
        json!({ "location": "Chicago" }),
    )
    .await;
    assert!(weather.unwrap()["temperature"].is_number());
    let error = call(&client, "echo", json!({})).await.unwrap_err();
    assert!(error.message().contains("message"), "{error}");

    let long = json!({ "duration": 600, "steps": 600 });
    let error = call(&client, "trigger-long-running-operation", long).await;
    assert!(error.unwrap_err().message().contains("within 10s"));
    assert_eq!(text("echo", json!({ "message": "on" })).await, "Echo: on");
    client.close().await;
}

#[tokio::test]
#[ignore = "needs the official Python client, and the `notes` example built"]
async fn the_python_client_uses_our_server() {
    let test = std::env::current_exe().unwrap();
    let notes = test.ancestors().nth(2).unwrap().join("examples/notes");
    let output = Command::new(installed("markitdown-mcp/bin/python"))
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/client.py"))
        .arg(notes)
        .output()
        .await
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let passed = String::from_utf8(output.stdout).unwrap();
    let expected = [
        "stdio 2026-07-28",
        "http 2026-07-28",
        "stdio 2025-11-25",
        "http 2025-11-25",
    ];
    assert_eq!(Vec::from_iter(passed.lines()), expected);
}
