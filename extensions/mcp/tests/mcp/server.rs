use std::sync::Arc;

use foundry_mcp::{Error, McpClient, McpServer, McpServerBuilder};
use foundry_runtime::testing::Reply;
use foundry_runtime::{CancellationToken, FunctionTool, ToolContext, ToolError};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Barrier, mpsc};

use crate::support::{agent, call, host, last_result, names};

#[derive(Clone)]
struct User(String);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Sum {
    /// The numbers to add.
    numbers: Vec<i64>,
}

fn tool<F>(
    name: &str,
    body: impl Fn(Value, ToolContext) -> F + Send + Sync + 'static,
) -> FunctionTool
where
    F: Future<Output = Result<Value, ToolError>> + Send + 'static,
{
    FunctionTool::new(name, "A tool.", body)
}

fn add() -> FunctionTool {
    FunctionTool::new("add", "Adds.", async |sum: Sum, _| {
        Ok(sum.numbers.iter().sum::<i64>())
    })
}

fn server(tools: impl IntoIterator<Item = FunctionTool>) -> McpServerBuilder {
    McpServer::builder("test").tools(tools)
}

async fn connect(server: McpServerBuilder) -> McpClient {
    let url = host(server.build().unwrap().http().into_router()).await;
    McpClient::http(url).connect().await.unwrap()
}

#[tokio::test]
async fn specs_and_results_cross_the_wire() {
    let echo = tool("echo", async |arguments, _| Ok(arguments["value"].clone()));
    let client = connect(server([add(), echo]).instructions("Add things.")).await;
    assert_eq!(client.instructions(), Some("Add things."));
    assert_eq!(
        client.tools()[0].spec(),
        foundry_runtime::Tool::spec(&add())
    );
    assert_eq!(
        call(&client, "add", json!({ "numbers": [1, "2"] }))
            .await
            .unwrap(),
        "3"
    );
    for value in [json!("晴れ\n"), json!({ "a": [1, null] })] {
        let echoed = call(&client, "echo", json!({ "value": value })).await;
        assert_eq!(echoed.unwrap(), value);
    }
}

#[tokio::test]
async fn errors_cross_whole_and_causes_do_not() {
    let busy = || ToolError::new("Busy.").with_suggestion("Wait.").transient();
    let client = connect(server([
        add(),
        tool("busy", move |_, _| async move { Err(busy()) }),
        tool("leak", async |_, _| {
            Err(ToolError::internal("password=made-up"))
        }),
        tool("panic", async |_, _| panic!("password=made-up")),
    ]))
    .await;
    let error = call(&client, "busy", json!({})).await.unwrap_err();
    assert_eq!(format!("{error:?}"), format!("{:?}", busy()));
    let error = call(&client, "add", json!({ "numbers": ["x"] }))
        .await
        .unwrap_err();
    assert!(error.is_invalid_call() && error.message().contains("numbers[0]"));
    for name in ["leak", "panic"] {
        let error = call(&client, name, json!({})).await.unwrap_err();
        assert_eq!(error.message(), "The tool failed.");
        assert!(!format!("{error:?}").contains("made-up"));
    }
}

#[tokio::test]
async fn a_guarded_tool_is_served_only_by_choice() {
    let guarded = || {
        server([
            add(),
            tool("refund", async |_, _| Ok("Paid.".into())).requires_approval(),
        ])
    };
    let error = guarded().build().unwrap_err();
    assert!(matches!(error, Error::RequiresApproval(tools) if tools == ["refund"]));
    assert_eq!(names(&connect(guarded().except(["refund"])).await), ["add"]);
    let waived = connect(guarded().waive_approval(["refund"])).await;
    assert_eq!(call(&waived, "refund", json!({})).await.unwrap(), "Paid.");
}

#[test]
fn unknown_and_repeated_names_fail_the_build() {
    for builder in [
        server([add()]).except(["ad"]),
        server([add()]).waive_approval(["ad"]),
    ] {
        assert!(matches!(builder.build(), Err(Error::UnknownTool { .. })));
    }
    let repeated = server([add(), add()]).build();
    assert!(matches!(repeated, Err(Error::DuplicateTool(name)) if name == "add"));
}

#[tokio::test]
async fn the_caller_of_a_run_reaches_the_tool_and_callers_never_mix() {
    const USERS: usize = 50;
    let all_inside = Arc::new(Barrier::new(USERS));
    let whoami = tool("whoami", move |_, context| {
        let all_inside = all_inside.clone();
        async move {
            all_inside.wait().await;
            let (user, region) = (
                context.get::<User>().unwrap(),
                context.get::<&str>().unwrap(),
            );
            Ok(format!("{} in {region}", user.0).into())
        }
    });
    let http = server([whoami]).value("eu").build().unwrap().http();
    let http = http.authenticate(async |headers| {
        let token = headers.get("authorization")?.to_str().ok()?;
        Some(User(token.strip_prefix("Bearer made-up-")?.to_owned()))
    });
    let url = host(http.into_router()).await;

    let anonymous = McpClient::http(&url).connect().await;
    assert!(
        matches!(anonymous, Err(Error::Refused { .. })),
        "{anonymous:?}"
    );

    let client = McpClient::http(&url).bearer_token("made-up-service");
    let client = client.headers_from(async |context| {
        let user = context.get::<User>().ok_or("no user")?;
        Ok([("Authorization", format!("Bearer made-up-{}", user.0))])
    });
    let client = client.connect().await.unwrap();
    join_all((0..USERS).map(async |user| {
        let (agent, model) = agent(
            &client,
            [Reply::tool_call("whoami", json!({})), "Hi.".into()],
        );
        agent.run("Go").value(User(user.to_string())).await.unwrap();
        assert_eq!(last_result(&model), format!("{user} in eu"));
    }))
    .await;
}

#[tokio::test]
async fn the_idempotency_key_crosses() {
    let key = tool("key", async |_, context| {
        Ok(context.idempotency_key().into())
    });
    let key = connect(server([key])).await.tool("key").unwrap();
    let context = ToolContext::new().with_idempotency_key("order-7");
    assert_eq!(key.invoke(json!({}), &context).await.unwrap(), "order-7");
}

#[tokio::test]
async fn a_full_server_refuses_and_a_cancelled_call_makes_room() {
    let (started, mut starts) = mpsc::unbounded_channel();
    let wait = tool("wait", move |_, _| {
        let dropped = CancellationToken::new();
        started.send(dropped.clone()).unwrap();
        async move {
            let _guard = dropped.drop_guard();
            std::future::pending().await
        }
    });
    let client = connect(server([add(), wait]).max_concurrent_calls(1)).await;
    let sum = || call(&client, "add", json!({ "numbers": [] }));
    let dropped = tokio::select! {
        ended = call(&client, "wait", json!({})) => panic!("{ended:?}"),
        dropped = async {
            let dropped = starts.recv().await.unwrap();
            assert!(sum().await.unwrap_err().is_transient());
            dropped
        } => dropped,
    };
    dropped.cancelled().await;
    assert_eq!(sum().await.unwrap(), "0");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_client_outlives_a_restart() {
    let bind = |address| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseport(true).unwrap();
        socket.bind(address).unwrap();
        socket
    };
    // It keeps the port ours while nothing listens.
    let reserved = bind(([127, 0, 0, 1], 0).into());
    let address = reserved.local_addr().unwrap();
    let start = |listener: TcpListener, stop: CancellationToken| {
        let http = server([add()]).build().unwrap().http();
        tokio::spawn(http.serve(listener, stop.cancelled_owned()))
    };
    let stop = CancellationToken::new();
    let first = start(bind(address).listen(16).unwrap(), stop.clone());
    let url = format!("http://{address}/mcp?key=made-up");
    let client = McpClient::http(&url).connect().await.unwrap();
    let sum = || call(&client, "add", json!({ "numbers": [4] }));

    stop.cancel();
    first.await.unwrap().unwrap();
    let error = McpClient::http(&url)
        .connect()
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("refused") && !error.contains("made-up"),
        "{error}"
    );
    for _ in 0..2 {
        assert!(sum().await.unwrap_err().is_transient());
    }
    start(bind(address).listen(16).unwrap(), CancellationToken::new());
    assert_eq!(sum().await.unwrap(), "4");
}

#[tokio::test]
async fn foreign_hosts_web_pages_and_large_bodies_are_refused() {
    let http = server([add()]).build().unwrap().http().max_body_bytes(200);
    let http = http
        .allow_host("tools.test")
        .allow_origin("https://app.test:443");
    let url = host(http.into_router()).await;
    let address = url.trim_start_matches("http://").trim_end_matches("/mcp");
    let list = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
    for (headers, body, status) in [
        ("host: localhost", list, "200"),
        ("host: tools.test", list, "200"),
        ("host: other.test", list, "403"),
        ("host: localhost\r\norigin: https://app.test", list, "200"),
        ("host: localhost\r\norigin: https://other.test", list, "403"),
        ("host: localhost", &format!("{list:300}"), "413"),
        ("host: localhost", "{", "4"),
    ] {
        let request = format!(
            "POST /mcp HTTP/1.1\r\n{headers}\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        let line = BufReader::new(stream)
            .lines()
            .next_line()
            .await
            .unwrap()
            .unwrap();
        assert!(
            line.starts_with(&format!("HTTP/1.1 {status}")),
            "{headers}: {line}"
        );
    }
}
