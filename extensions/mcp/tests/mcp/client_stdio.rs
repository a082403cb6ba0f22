use std::time::Duration;

use foundry_mcp::{Error, McpClient};
use foundry_runtime::testing::Reply;
use foundry_runtime::{CancellationToken, Session, StopReason, ToolContext};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{agent, call, last_result, names};
use crate::wayward::{LONG_NAME, TOOLS, process};

async fn connect() -> McpClient {
    process("plain").connect().await.unwrap()
}

async fn status(client: &McpClient) -> Value {
    call(client, "status", json!({})).await.unwrap()
}

/// Lets every timer of the client run out, as soon as the server has had the call.
async fn call_and_time_out(client: &McpClient, tool: &str) -> foundry_runtime::ToolError {
    tokio::time::pause();
    let error = call(client, tool, json!({})).await.unwrap_err();
    tokio::time::resume();
    error
}

#[tokio::test]
async fn lists_every_page_and_completes_the_schemas() {
    let client = connect().await;
    assert_eq!(client.tools().len(), TOOLS.len());
    let schema = &client.tool("status").unwrap().spec().parameters.clone();
    assert_eq!(*schema, json!({ "type": "object", "properties": {} }));
    assert_eq!(client.instructions(), Some("Expect trouble."));
}

#[tokio::test]
async fn a_server_without_initialize_is_spoken_to_statelessly() {
    let client = process("stateless").connect().await.unwrap();
    assert_eq!(call(&client, "name", json!({})).await.unwrap(), "name");
}

#[tokio::test]
async fn a_list_that_never_ends_is_refused() {
    let error = process("endless").connect().await.unwrap_err();
    assert!(error.to_string().contains("1000 pages"), "{error}");
}

#[tokio::test]
async fn refused_names_are_replaced_and_still_reach_their_tools() {
    let odd = [
        "files.read",
        "files/read",
        "files_read",
        "repo.list",
        LONG_NAME,
    ];
    let client = process("plain").only(odd).connect().await.unwrap();
    let names = names(&client);
    assert_eq!(names[2..4], ["files_read", "repo_list"]);
    assert_eq!(names[4].len(), 64);
    for (name, original) in names.iter().zip(odd) {
        let (agent, model) = agent(&client, [Reply::tool_call(name, json!({})), "Done.".into()]);
        agent.run("Go").await.unwrap();
        assert_eq!(last_result(&model), original);
    }
}

#[tokio::test]
async fn filters_and_prefixes() {
    let chosen = process("plain")
        .only(["status", "name", "exit"])
        .except(["exit"]);
    let client = chosen.prefix("w_").connect().await.unwrap();
    assert_eq!(names(&client), ["w_status", "w_name"]);
    assert_eq!(call(&client, "w_name", json!({})).await.unwrap(), "name");
}

#[tokio::test]
async fn a_misspelt_tool_fails_in_every_setting() {
    for builder in [
        process("plain").only(["exti"]),
        process("plain").except(["exti"]),
        process("plain").require_approval(["exti"]),
        process("plain").require_approval_except(["exti"]),
    ] {
        let error = builder.connect().await.unwrap_err();
        assert!(matches!(&error, Error::UnknownTool { name, .. } if name == "exti"));
        assert!(error.to_string().contains("exit_once"), "{error}");
    }
}

#[tokio::test]
async fn a_guarded_tool_runs_only_once_approved() {
    let client = process("plain").require_approval(["repo.list"]);
    let client = client.connect().await.unwrap();
    let replies = [Reply::tool_call("repo_list", json!({})), "Done.".into()];
    let ((agent, _), session) = (agent(&client, replies), Session::new());

    let paused = agent.run("Go").session(&session).await.unwrap();
    assert_eq!(*paused.stop_reason(), StopReason::Paused);
    assert_eq!(status(&client).await["calls"], json!(["status"]));

    let answers = paused.pending_approvals().iter().map(|r| r.approve());
    agent.resume(&session).answers(answers).await.unwrap();
    let calls = &status(&client).await["calls"];
    assert_eq!(*calls, json!(["status", "repo.list", "status"]));
}

#[tokio::test]
async fn approval_can_be_the_rule() {
    let client = process("plain").require_approval_except(["status"]);
    for tool in client.connect().await.unwrap().tools() {
        assert_eq!(tool.spec().requires_approval, tool.spec().name != "status");
    }
}

#[tokio::test]
async fn results_reach_the_model_whole_and_once() {
    let client = connect().await;
    let text = |text: &str| json!({ "type": "text", "text": text });
    let image = json!({ "type": "image", "data": "AAAA", "mimeType": "image/png" });
    let link = json!({ "type": "resource_link", "name": "log", "uri": "demo://log" });
    let embedded =
        json!({ "type": "resource", "resource": { "uri": "demo://a", "text": "inside" }});
    for (content, structured, expected) in [
        (json!([]), None, json!("")),
        (json!([text("天気"), text("b")]), None, json!("天気\nb")),
        (
            json!([text("{\"n\": 1}")]),
            Some(json!({ "n": 1 })),
            json!({ "n": 1 }),
        ),
        (
            json!([text("hi")]),
            Some(json!({ "result": "hi" })),
            json!("hi"),
        ),
        (json!([text("3")]), Some(json!({ "result": 3 })), json!("3")),
        (
            json!([text("oolong"), text("sencha")]),
            Some(json!({ "result": ["oolong", "sencha"] })),
            json!({ "result": ["oolong", "sencha"] }),
        ),
        (
            json!([text("oolong")]),
            Some(json!({ "result": ["oolong"] })),
            json!({ "result": ["oolong"] }),
        ),
        (
            json!([text("{\n \"n\": 1.0}"), text("{\"n\": 2}")]),
            Some(json!({ "teas": [{ "n": 1 }, { "n": 2, "note": null }] })),
            json!({ "teas": [{ "n": 1 }, { "n": 2, "note": null }] }),
        ),
        (
            json!([text("Two teas:"), text("a"), text("b")]),
            Some(json!({ "result": ["a", "b"] })),
            json!("Two teas:\n{\"result\":[\"a\",\"b\"]}"),
        ),
        (
            json!([text("Found one."), text("{\"id\": 7, \"n\": 1}")]),
            Some(json!({ "id": 7, "n": 1 })),
            json!("Found one.\n{\"id\":7,\"n\":1}"),
        ),
        (
            json!([text("a"), text("c")]),
            Some(json!({ "result": ["a", "b"] })),
            json!("a\nc\n{\"result\":[\"a\",\"b\"]}"),
        ),
        (
            json!([text("Found one.")]),
            Some(json!({ "id": 7 })),
            json!("Found one.\n{\"id\":7}"),
        ),
        (
            json!([link, embedded]),
            None,
            json!("[log: demo://log]\ninside"),
        ),
        (json!([image]), None, json!("[attached: image]")),
    ] {
        let mut result = json!({ "content": content });
        if let Some(structured) = structured {
            result["structuredContent"] = structured;
        }
        assert_eq!(call(&client, "reply", result).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn is_error_goes_to_the_model_as_a_failure() {
    let failed =
        json!({ "isError": true, "content": [{ "type": "text", "text": "No such city." }] });
    let replies = [Reply::tool_call("reply", failed), "Sorry.".into()];
    let (agent, model) = agent(&connect().await, replies);
    assert_eq!(agent.run("Go").await.unwrap().text(), "Sorry.");
    assert_eq!(
        last_result(&model),
        r#"{"error":{"message":"No such city."}}"#
    );
}

#[tokio::test]
async fn protocol_errors_and_nonsense_fail_the_call_and_keep_the_server() {
    let client = connect().await;
    let pid = status(&client).await["pid"].clone();
    for (code, is_invalid_call) in [(-32602, true), (-32603, false)] {
        let error = json!({ "code": code, "message": "`city` is missing" });
        let error = call(&client, "reject", error).await.unwrap_err();
        assert_eq!(error.message(), "`city` is missing");
        assert_eq!(error.is_invalid_call(), is_invalid_call);
    }
    let error = call(&client, "reply", json!({ "content": 5 }))
        .await
        .unwrap_err();
    assert_eq!(error.message(), "The tool's answer could not be read.");
    assert_eq!(status(&client).await["pid"], pid);
}

#[tokio::test]
async fn a_timeout_cancels_the_call_and_keeps_a_server_that_still_answers() {
    let client = process("plain").timeout(Duration::from_secs(90));
    let client = client.connect().await.unwrap();
    let pid = status(&client).await["pid"].clone();
    let error = call_and_time_out(&client, "ignore").await;
    assert_eq!(error.message(), "The tool did not answer within 90s.");
    assert!(!error.is_transient());
    let after = status(&client).await;
    assert_eq!((&after["pid"], &after["cancelled"]), (&pid, &json!(1)));
}

#[tokio::test]
async fn a_frozen_server_is_replaced() {
    let client = connect().await;
    let pid = status(&client).await["pid"].clone();
    call_and_time_out(&client, "freeze").await;
    let skip_the_check = async {
        tokio::task::yield_now().await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(61)).await;
        tokio::time::resume();
    };
    let (after, ()) = tokio::join!(status(&client), skip_the_check);
    assert_ne!(after["pid"], pid);
}

#[tokio::test]
async fn cancelling_tells_the_server() {
    let (client, token) = (connect().await, CancellationToken::new());
    let context = ToolContext::new().with_cancellation(token.clone());
    let tool = client.tool("ignore").unwrap();
    let cancel = async {
        while !status(&client).await["calls"]
            .to_string()
            .contains("ignore")
        {}
        token.cancel();
    };
    let (ended, ()) = tokio::join!(tool.invoke(json!({}), &context), cancel);
    assert_eq!(ended.unwrap_err().message(), "The call was cancelled.");
    assert_eq!(status(&client).await["cancelled"], 1);
}

#[tokio::test]
async fn a_dead_server_is_started_again_once_and_the_lost_call_is_not_repeated() {
    let client = connect().await;
    let pid = status(&client).await["pid"].clone();
    let error = call(&client, "exit", json!({})).await.unwrap_err();
    assert!(!error.is_transient());
    assert!(
        error
            .suggestion()
            .unwrap()
            .contains("may have taken effect")
    );

    let after = join_all((0..20).map(|_| status(&client))).await;
    assert_ne!(after[0]["pid"], pid);
    assert!(after.iter().all(|status| status["pid"] == after[0]["pid"]));
}

#[tokio::test]
async fn a_lost_call_is_repeated_if_harmless_and_not_guarded() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = |name| json!({ "marker": folder.path().join(name) });
    let replies = [
        Reply::tool_call("exit_once", arguments("a")),
        "Done.".into(),
    ];
    let (agent, model) = agent(&connect().await, replies);
    agent.run("Go").await.unwrap();
    assert_eq!(last_result(&model), "exit_once");

    let guarded = process("plain").require_approval(["exit_once"]);
    let guarded = guarded.connect().await.unwrap();
    let error = call(&guarded, "exit_once", arguments("b"))
        .await
        .unwrap_err();
    assert!(!error.is_transient());
}

#[tokio::test]
async fn the_child_gets_only_the_environment_it_is_given() {
    let folder = tempfile::tempdir().unwrap();
    let builder = process("plain")
        .env("KEY", "made-up")
        .current_dir(folder.path());
    assert!(!format!("{builder:?}").contains("made-up"));
    let client = builder.inherit_env(["PATH", "NOT_SET_ANYWHERE"]).connect();
    let status = status(&client.await.unwrap()).await;
    let path = std::env::var("PATH").unwrap();
    let expected = json!({ "WAYWARD": "plain", "KEY": "made-up", "PATH": path });
    assert_eq!(status["environment"], expected);
    assert_eq!(
        status["folder"],
        json!(folder.path().canonicalize().unwrap())
    );
}

#[tokio::test]
async fn a_server_that_is_missing_or_exits_is_named() {
    let error = McpClient::stdio("no-such-mcp-server")
        .connect()
        .await
        .unwrap_err();
    assert!(matches!(&error, Error::Start { program, .. } if program == "no-such-mcp-server"));
    let error = process("dead").connect().await.unwrap_err();
    assert!(matches!(error, Error::Connect { .. }), "{error}");
    assert!(error.to_string().contains("given no PATH"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_times_out() {
    let error = process("frozen")
        .discard_stderr()
        .connect()
        .await
        .unwrap_err();
    assert!(error.to_string().ends_with("within 60s"), "{error}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn closing_or_dropping_ends_the_child() {
    let entry = |status: Value| std::path::PathBuf::from(format!("/proc/{}", status["pid"]));
    let client = connect().await;
    let child = entry(status(&client).await);
    client.close().await;
    assert!(!child.exists());
    let error = call(&client, "status", json!({})).await.unwrap_err();
    assert!(error.message().contains("closed"), "{error}");

    let child = entry(status(&connect().await).await);
    let ended = async {
        while child.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), ended)
        .await
        .unwrap();
}
