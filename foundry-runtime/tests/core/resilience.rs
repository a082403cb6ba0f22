//! The middleware that comes with the runtime.

use foundry_runtime::middleware::*;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::*;
use tokio::time::Instant;

use crate::support::*;

fn failure(kind: ChatErrorKind) -> Reply {
    Reply::error(ChatError::new(kind, "no"))
}

#[tokio::test(start_paused = true)]
async fn timeout_retry_and_fallback_compose_in_any_order() {
    for order in [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ] {
        let stalls = ScriptedClient::new().respond_with(|_| Reply::text("late").after(secs(3600)));
        let spare =
            ScriptedClient::new().script("a", [failure(ChatErrorKind::Server), "spare".into()]);
        let agent = order
            .into_iter()
            .fold(agent(&stalls, "a"), |agent, which| match which {
                0 => agent.with_middleware(Timeout::new().model_call(secs(5))),
                1 => agent.with_middleware(Retry::new(3)),
                _ => agent.with_middleware(Fallback::new(spare.clone())),
            });
        assert_eq!(agent.run("go").await.unwrap().text(), "spare");
        assert_eq!((stalls.requests().len(), spare.requests().len()), (3, 2));
        assert!(
            stalls
                .requests()
                .iter()
                .all(|request| request.single_attempt)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured_up_to_the_longest_wait() {
    let limited = |seconds| {
        let mut error = ChatError::new(ChatErrorKind::RateLimit, "slow down");
        error.retry_after = Some(secs(seconds));
        Reply::error(error)
    };
    let client = ScriptedClient::new().script("a", [limited(20), "ok".into(), limited(3600)]);
    let (agent, started) = (
        agent(&client, "a").with_middleware(Retry::new(5)),
        Instant::now(),
    );
    agent.run("go").await.unwrap();
    assert_eq!(agent.run("go").await.unwrap_err().to_string(), "slow down");
    assert_eq!(started.elapsed(), secs(20));
}

#[tokio::test]
async fn a_refusal_or_a_wrong_key_is_neither_retried_nor_hidden() {
    for kind in [
        ChatErrorKind::Auth,
        ChatErrorKind::Refusal,
        ChatErrorKind::InvalidRequest,
    ] {
        let client = ScriptedClient::new().script("a", [failure(kind), "unused".into()]);
        let agent = agent(&client, "a").with_middleware(Retry::new(3));
        agent
            .with_middleware(Fallback::new(client.clone()))
            .run("go")
            .await
            .unwrap_err();
        assert_eq!(client.remaining(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn streamed_text_is_never_repeated() {
    struct CutsOff;
    impl ChatClient for CutsOff {
        fn complete<'a>(
            &'a self,
            _: &'a ChatRequest,
            sink: Option<&'a dyn DeltaSink>,
        ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
            sink.unwrap().send(Delta::Text("half"));
            Box::pin(async { Err(ChatError::new(ChatErrorKind::Connection, "cut")) })
        }

        fn info(&self) -> ClientInfo {
            ClientInfo::new("test", "test")
        }
    }
    let foundry = Foundry::builder(Registry::default()).chat_client(CutsOff);
    let foundry = foundry
        .middleware(Retry::new(3))
        .middleware(Fallback::new(CutsOff))
        .build()
        .unwrap();
    let events = events(
        foundry
            .create_agent(AgentOptions::new("a"))
            .unwrap()
            .run("go"),
    )
    .await;
    assert_eq!(
        events
            .iter()
            .filter(|e| matches!(e.kind, EventKind::TextDelta { .. }))
            .count(),
        1
    );
    assert!(matches!(
        events.last().unwrap().kind,
        EventKind::WorkflowFailed { .. }
    ));
}

#[tokio::test]
async fn budgets_hold_for_a_turn_and_across_a_session() {
    let client =
        ScriptedClient::new().respond_with(|_| Reply::text("ok").with_usage(Usage::new(50, 10)));
    let limited = agent(&client, "a").with_middleware(TokenBudget::per_session(100));
    let session = Session::new();
    limited.run("1").session(&session).await.unwrap();
    limited.run("2").session(&session).await.unwrap();
    let error = limited.run("3").session(&session).await.unwrap_err();
    assert_eq!(
        *error.kind(),
        ErrorKind::Budget {
            limit: 100,
            used: 120
        }
    );
    limited.run("elsewhere").await.unwrap();

    let client = ScriptedClient::new().respond_with(|_| call("t").with_usage(Usage::new(50, 0)));
    let options = AgentOptions::new("a")
        .tool(tool("t", 0, Ok("")))
        .middleware(TokenBudget::per_turn(100));
    create(&client, options).run("go").await.unwrap_err();
    assert_eq!(client.requests().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn results_are_redacted_then_cut_and_a_slow_tool_is_reported() {
    let client = ScriptedClient::new().script("a", [call("long"), call("slow"), "ok".into()]);
    let redact =
        |_: &str, result: serde_json::Value| result.as_str().unwrap().replace("secret", "*").into();
    let options = AgentOptions::new("a")
        .tool(tool("long", 0, Ok("secret ééééééééé end")))
        .tool(tool("slow", 60, Ok("late")))
        .middleware(ToolResults::new().max_bytes(12).map(redact))
        .middleware(Timeout::new().tool_call(secs(5)));
    create(&client, options).run("go").await.unwrap();
    let sent = last_sent(&client, "a");
    assert_eq!(sent[2], "Tool: * ééé\n[13 bytes left out]\nend");
    assert!(sent[4].contains("did not finish within 5s"));
}
