//! Replies that arrive and are no answer: empty ones, and those of the wrong type.

use foundry_runtime::middleware::Fallback;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::*;

use crate::support::*;

fn stopped(text: &str, reason: FinishReason) -> Reply {
    let mut response = ChatResponse::new(Message::assistant(text));
    response.finish_reason = reason;
    Reply::from(response).with_usage(Usage::new(10, 90))
}

async fn finish(run: Run, is_streamed: bool) -> Result<RunResult, Error> {
    match is_streamed {
        true => run.stream().into_result().await,
        false => run.await,
    }
}

#[tokio::test]
async fn an_empty_reply_that_was_stopped_is_an_error_that_can_be_resumed() {
    for (reason, cause) in [
        (FinishReason::Length, "`max_output_tokens`"),
        (FinishReason::ContentFilter, "content filter"),
    ] {
        for (text, is_streamed) in [("", false), (" \n", true)] {
            let client =
                ScriptedClient::new().script("a", [stopped(text, reason.clone()), "ok".into()]);
            let (agent, session) = (agent(&client, "a"), Session::new());
            let run = agent.run("go").session(&session);
            let error = finish(run, is_streamed).await.unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
            let result = agent.resume(&session).await.unwrap();
            assert_eq!((result.text(), result.usage()), ("ok", Usage::new(10, 90)));
            assert_eq!(last_sent(&client, "a"), ["User: go"]);
        }
    }
}

#[tokio::test]
async fn a_reply_that_is_only_short_or_only_empty_is_an_answer() {
    for (text, reason) in [("half", FinishReason::Length), ("", FinishReason::Stop)] {
        let client = ScriptedClient::new().script("a", [stopped(text, reason.clone())]);
        let result = agent(&client, "a").run("go").await.unwrap();
        assert_eq!(result.text(), text);
        assert_eq!(result.stages()[0].finish_reason, Some(reason));
    }
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Count {
    count: u32,
}

fn saying(text: &'static str) -> ScriptedClient {
    ScriptedClient::new().respond_with(move |_| Reply::text(text).with_usage(Usage::new(1, 0)))
}

fn counting(client: &ScriptedClient, fallback: Fallback) -> Agent {
    let options = AgentOptions::new("a").output::<Count>();
    create(client, options.middleware(fallback))
}

#[tokio::test]
async fn other_clients_take_over_once_the_repair_has_failed() {
    for is_streamed in [false, true] {
        let clients = ["many", "lots", r#"{"count":3}"#, "unused"].map(saying);
        let [own, second, third, fourth] = clients.clone();
        let fallback = Fallback::new(second).or(third).or(fourth);
        let agent = counting(&own, fallback.on_invalid_output());
        let result = finish(agent.run("go"), is_streamed).await.unwrap();
        assert_eq!(result.output::<Count>().unwrap(), Count { count: 3 });
        assert_eq!(clients.map(|client| client.requests().len()), [2, 1, 1, 0]);
        assert_eq!(result.usage().total_tokens(), 4);
    }
}

#[tokio::test]
async fn invalid_output_stays_an_error_unless_another_client_mends_it() {
    let (unasked, no_better) = (saying(r#"{"count":3}"#), saying("lots"));
    for fallback in [
        Fallback::new(unasked.clone()),
        Fallback::new(no_better.clone()).on_invalid_output(),
    ] {
        let agent = counting(&saying("many"), fallback);
        let error = agent.run("go").await.unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Output { .. }));
    }
    assert_eq!([unasked, no_better].map(|c| c.requests().len()), [0, 1]);
}
