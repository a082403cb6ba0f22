use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::*;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::*;

fn with_tool(client: &ScriptedClient, tool: FunctionTool) -> Agent {
    create(client, AgentOptions::new("a").tool(tool))
}

#[tokio::test(start_paused = true)]
async fn calls_run_together_and_return_in_call_order() {
    let first = call("slow")
        .and_tool_call("fast", json!({}))
        .with_usage(Usage::new(10, 1));
    let second = Reply::text("done").with_usage(Usage::new(20, 2));
    let client = ScriptedClient::new().script("a", [first, second]);
    let options = AgentOptions::new("a")
        .tool(tool("slow", 5, Ok("S")))
        .tool(tool("fast", 3, Ok("F")));
    let started = Instant::now();
    let result = create(&client, options).run("go").await.unwrap();
    assert_eq!(started.elapsed(), secs(5));
    assert_eq!(
        last_sent(&client, "a"),
        [
            "User: go",
            "Assistant: call slow | call fast",
            "Tool: S | F"
        ]
    );
    assert_eq!(result.responses(), [("a", "done")]);
    assert_eq!(
        (result.usage(), result.stop_reason()),
        (Usage::new(30, 3), &StopReason::Completed)
    );
}

#[tokio::test]
async fn the_model_reads_a_tool_error_and_never_another_cause() {
    let written = ToolError::new("No such city.").with_suggestion("Check the spelling.");
    let converted = ToolError::from(std::io::Error::other("password=hunter2"));
    let panics = FunctionTool::new("panics", "", |_: Value, _| async {
        assert_eq!("token", "secret");
        Ok(())
    });
    let calls = call("written")
        .and_tool_call("converted", json!({}))
        .and_tool_call("panics", json!({}));
    let client = ScriptedClient::new().script("a", [calls, "sorry".into()]);
    let options = AgentOptions::new("a").tool(tool("written", 0, Err(written)));
    let options = options
        .tool(tool("converted", 0, Err(converted)))
        .tool(panics);
    let result = create(&client, options).run("go").await.unwrap();

    let generic = r#"{"error":{"message":"The tool failed."}}"#;
    let written = r#"{"error":{"message":"No such city.","suggestion":"Check the spelling."}}"#;
    assert_eq!(
        last_sent(&client, "a")[2],
        format!("Tool: {written} | {generic} | {generic}")
    );
    let failures = &result.stages()[0].tool_failures;
    let cause = |tool| {
        &failures
            .iter()
            .find(|failure| failure.tool == tool)
            .unwrap()
            .cause
    };
    assert_eq!(cause("converted"), "password=hunter2");
    assert!(cause("panics").contains("secret"));
}

#[test]
fn a_tool_error_inside_another_error_is_found() {
    #[derive(Debug, thiserror::Error)]
    #[error("outer")]
    struct Outer(#[source] ToolError);
    assert_eq!(
        ToolError::from(Box::new(Outer(ToolError::new("inner")))).message(),
        "inner"
    );
}

#[tokio::test(start_paused = true)]
async fn a_transient_error_is_retried_under_one_key() {
    let keys = Notes::default();
    let seen = keys.clone();
    let flaky = FunctionTool::new("flaky", "", move |_: Value, context: ToolContext| {
        seen.add(context.idempotency_key());
        let attempts = seen.all().len();
        async move {
            if attempts < 3 {
                Err(ToolError::new("busy").transient())
            } else {
                Ok("ok")
            }
        }
    });
    let client = ScriptedClient::new().script("a", [call("flaky"), call("flaky"), "done".into()]);
    with_tool(&client, flaky).run("go").await.unwrap();
    let keys = keys.all();
    assert_eq!(keys[..3], [keys[0].as_str(); 3]);
    assert_ne!(
        keys[3], keys[0],
        "the provider's call id is the same, and the key is not"
    );
    assert_eq!(last_sent(&client, "a")[2], "Tool: ok");
}

#[tokio::test]
async fn endless_tool_calls_end_after_forty_rounds() {
    let client = ScriptedClient::new().respond_with(|_| call("t"));
    let error = with_tool(&client, tool("t", 0, Ok("ok")))
        .run("go")
        .await
        .unwrap_err();
    assert_eq!(
        *error.kind(),
        ErrorKind::RoundLimit {
            agent: "a".into(),
            limit: 40
        }
    );
    assert_eq!(client.requests().len(), 40);
    assert_eq!(error.partial_result().unwrap().messages().count(), 80);
}

#[tokio::test]
async fn three_failing_rounds_in_a_row_end_the_run() {
    let script = ["missing", "missing", "t", "missing", "missing", "missing"].map(call);
    let client = ScriptedClient::new().script("a", script);
    let error = with_tool(&client, tool("t", 0, Ok("ok")))
        .run("go")
        .await
        .unwrap_err();
    assert_eq!(client.remaining(), 0);
    assert_eq!(
        error.to_string(),
        "every tool call of `a` failed 3 rounds in a row; the last: There is no tool `missing`."
    );
}

#[tokio::test]
async fn a_setting_makes_a_failure_end_the_run_but_not_a_wrong_call() {
    let client = ScriptedClient::new().script("a", [call("missing"), call("t")]);
    let foundry = builder(&client).fail_on_tool_error(true).build().unwrap();
    let options = AgentOptions::new("a").tool(tool("t", 0, Err(ToolError::new("no"))));
    let error = foundry
        .create_agent(options)
        .unwrap()
        .run("go")
        .await
        .unwrap_err();
    assert_eq!(error.to_string(), "the tool `t` of `a` failed: no");
}

#[tokio::test]
async fn a_truncated_call_never_runs() {
    let mut cut = ToolCall::new("1", "t", "{}");
    cut.truncated = true;
    let reply = ChatResponse::new(Message::new(Role::Assistant, [Part::ToolCall(cut)]));
    let client = ScriptedClient::new().script("a", [Reply::from(reply), "done".into()]);
    with_tool(&client, tool("t", 0, Ok("ran")))
        .run("go")
        .await
        .unwrap();
    assert!(last_sent(&client, "a")[2].contains("cut off by the token limit"));
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Verdict {
    score: u8,
}

#[tokio::test]
async fn a_typed_answer_gets_one_repair() {
    let client =
        ScriptedClient::new().script("a", ["seven", "```json\n{\"score\": 7}\n```", "no", "no"]);
    let agent = create(&client, AgentOptions::new("a").output::<Verdict>());
    let result = agent.run("go").await.unwrap();
    assert_eq!(result.output::<Verdict>().unwrap(), Verdict { score: 7 });
    assert_eq!(
        last_request(&client, "a").output.unwrap().schema["required"],
        json!(["score"])
    );
    assert!(last_sent(&client, "a")[2].starts_with("User: That reply is not valid"));
    assert!(matches!(
        agent.run("again").await.unwrap_err().kind(),
        ErrorKind::Output { .. }
    ));
    assert_eq!(client.requests().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_is_settled_before_the_next_request() {
    let client = ScriptedClient::new().script("a", [call("slow"), "hello".into()]);
    let (agent, session) = (
        with_tool(&client, tool("slow", 60, Ok("late"))),
        Session::new(),
    );
    let token = CancellationToken::new();
    let run = agent
        .run("go")
        .session(&session)
        .cancellation(token.clone());
    let (ended, ()) = tokio::join!(run.into_future(), async {
        tokio::time::sleep(secs(1)).await;
        token.cancel();
    });
    assert_eq!(*ended.unwrap_err().kind(), ErrorKind::Cancelled);
    agent.run("never mind").session(&session).await.unwrap();
    let sent = last_sent(&client, "a");
    assert!(sent[2].contains("interrupted"), "{sent:?}");
    assert_eq!(sent[3], "User: never mind");
}

#[tokio::test(start_paused = true)]
async fn a_deadline_leaves_a_run_that_can_be_resumed() {
    let client = ScriptedClient::new().script("a", [call("slow"), "done".into()]);
    let agent = with_tool(&client, tool("slow", 60, Ok("late")));
    let error = agent.run("go").timeout(secs(10)).await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::Deadline);
    let result = agent
        .resume(error.partial_result().unwrap().session())
        .await
        .unwrap();
    assert_eq!((result.text(), client.requests().len()), ("done", 2));
}

#[tokio::test]
async fn a_failed_call_stores_nothing_and_an_earlier_round_survives() {
    let failure = || Reply::error(ChatError::new(ChatErrorKind::Server, "down"));
    let client = ScriptedClient::new().script("a", [failure(), call("t"), failure(), "ok".into()]);
    let (agent, session) = (with_tool(&client, tool("t", 0, Ok("R"))), Session::new());
    agent.run("lost").session(&session).await.unwrap_err();
    assert_eq!(session.history().await.unwrap(), []);
    agent.run("kept").session(&session).await.unwrap_err();
    agent.run("next").session(&session).await.unwrap();
    assert_eq!(
        last_sent(&client, "a"),
        ["User: kept", "Assistant: call t", "Tool: R", "User: next"]
    );
}

#[tokio::test]
async fn a_budget_covers_the_agents_that_are_used_as_tools() {
    let cost = Usage::new(30, 10);
    let client = ScriptedClient::new()
        .script(
            "a",
            [Reply::tool_call("inner", json!({"input": "dig"})).with_usage(cost)],
        )
        .respond_with(move |_| call("t").with_usage(cost));
    let inner = create(
        &client,
        AgentOptions::new("inner").tool(tool("t", 0, Ok("ok"))),
    );
    let error = with_tool(&client, inner.as_tool())
        .run("go")
        .token_budget(100)
        .await
        .unwrap_err();
    assert_eq!(
        *error.kind(),
        ErrorKind::Budget {
            limit: 100,
            used: 120
        }
    );
    assert_eq!(client.requests().len(), 3);
    assert_eq!(error.partial_result().unwrap().usage().total_tokens(), 120);
}

#[tokio::test]
async fn an_agent_as_a_tool_gets_the_task_and_the_hosts_values() {
    struct User(&'static str);
    let client = ScriptedClient::new()
        .script(
            "a",
            [
                Reply::tool_call("inner", json!({"input": "who?"})),
                "done".into(),
            ],
        )
        .script(
            "inner",
            [
                call("whoami"),
                Reply::text("ada").with_usage(Usage::new(1, 1)),
            ],
        );
    let whoami = FunctionTool::new("whoami", "", |_: Value, context: ToolContext| async move {
        Ok(context.get::<User>().map(|user| user.0))
    });
    let inner = create(&client, AgentOptions::new("inner").tool(whoami));
    let result = with_tool(&client, inner.as_tool())
        .run("go")
        .value(User("ada"))
        .await
        .unwrap();
    assert_eq!(
        last_sent(&client, "inner"),
        ["User: who?", "Assistant: call whoami", "Tool: ada"]
    );
    assert_eq!(last_sent(&client, "a")[2], "Tool: ada");
    assert_eq!(result.usage(), Usage::new(1, 1));
}

#[tokio::test]
async fn an_injected_message_follows_the_result_once() {
    let notify = FunctionTool::new("notify", "", |_: Value, context: ToolContext| async move {
        context.turn().inject("psst")?;
        Ok("R")
    });
    let client = ScriptedClient::new().script("a", [call("notify"), "one".into(), "two".into()]);
    let (agent, session) = (with_tool(&client, notify), Session::new());
    agent.run("go").session(&session).await.unwrap();
    session.inject("from the host").await.unwrap();
    agent.run("more").session(&session).await.unwrap();
    assert_eq!(
        last_sent(&client, "a")[2..],
        [
            "Tool: R",
            "User: psst",
            "Assistant: one",
            "User: more",
            "User: from the host"
        ]
    );
}

#[tokio::test]
async fn input_with_an_open_call_is_refused() {
    let open = Message::new(
        Role::Assistant,
        [Part::ToolCall(ToolCall::new("1", "t", "{}"))],
    );
    let error = agent(&ScriptedClient::new(), "a")
        .run(open)
        .await
        .unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::UnpairedToolCall);
}

#[tokio::test]
async fn input_with_an_author_reaches_the_model_labelled() {
    let client = ScriptedClient::new().script("a", ["ok"]);
    let session = Session::new();
    session
        .inject(Message::user("me too").with_author("support"))
        .await
        .unwrap();
    agent(&client, "a")
        .run(Message::user("hello").with_author("sales"))
        .session(&session)
        .await
        .unwrap();
    let sent: Vec<_> = last_request(&client, "a")
        .messages
        .iter()
        .map(Message::text)
        .collect();
    assert_eq!(sent, ["[sales]: hello", "[support]: me too"]);
}

#[tokio::test]
async fn calls_past_the_limit_of_one_reply_are_refused() {
    let flood = (0..5_000).fold(call("t"), |reply, _| reply.and_tool_call("t", json!({})));
    let client = ScriptedClient::new().script("a", [flood, "done".into()]);
    with_tool(&client, tool("t", 0, Ok("ok")))
        .run("go")
        .await
        .unwrap();
    let results = last_request(&client, "a").messages.pop().unwrap();
    let (refused, ran): (Vec<_>, Vec<_>) =
        results.tool_results().partition(|result| result.is_error);
    assert_eq!((ran.len(), refused.len()), (256, 1));
    assert!(refused[0].content.contains("at most 256 calls"));
}
