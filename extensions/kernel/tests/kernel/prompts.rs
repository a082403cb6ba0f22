//! Sending a rendered template.

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, EventKind, Message, Session, ToolContext};
use serde_json::json;

use crate::support::{Bench, bank};

#[tokio::test]
async fn the_model_gets_one_user_message_and_no_tools() {
    let client = ScriptedClient::new().script("poet", ["A poem."]);
    let prompt = Bench::new(&client)
        .kernel()
        .invoke_prompt("On {{t.echo $x}}", json!({ "x": "rain" }));
    let options = AgentOptions::new("poet")
        .instructions("Rhyme.")
        .temperature(0.5);
    assert_eq!(prompt.options(options).await.unwrap().text(), "A poem.");
    let request = &client.requests()[0];
    assert_eq!(request.messages, [Message::user("On <rain|>")]);
    assert_eq!(
        (&*request.instructions, request.temperature),
        ("Rhyme.", Some(0.5))
    );
    assert!(request.tools.is_empty());
}

#[tokio::test]
async fn the_reply_streams() {
    let client = ScriptedClient::new().script("prompt", ["one two"]);
    let mut stream = Bench::new(&client)
        .kernel()
        .invoke_prompt("Count", ())
        .stream()
        .await
        .unwrap();
    let mut pieces = Vec::new();
    while let Some(event) = stream.next_event().await {
        if let EventKind::TextDelta { text, .. } = event.kind {
            pieces.push(text);
        }
    }
    assert_eq!(pieces, ["one ", "two"]);
}

#[tokio::test]
async fn the_model_calls_plugins_by_their_published_names() {
    let calls = Reply::tool_call("t-repeat", json!({ "text": "a", "times": "3" }))
        .and_tool_call("t-user", json!({}))
        .and_tool_call("t-broken", json!({}));
    let client = ScriptedClient::new().script("prompt", [calls, "Done.".into()]);
    let prompt = Bench::new(&client)
        .kernel()
        .invoke_prompt("Go", ())
        .call_functions();
    let result = prompt
        .context(ToolContext::new().with_value("ada"))
        .await
        .unwrap();
    let results = result.messages().flat_map(Message::tool_results);
    assert_eq!(
        Vec::from_iter(results.map(|result| &result.content)),
        ["aaa", "ada", r#"{"error":{"message":"The tool failed."}}"#]
    );
    assert_eq!(
        client.requests()[0].tool_names(),
        ["t-log", "t-echo", "t-repeat", "t-user", "t-broken"]
    );
}

#[tokio::test]
async fn a_models_call_waits_for_approval_and_resumes() {
    let replies = [Reply::tool_call("bank-pay", json!({})), "Settled.".into()];
    let client = ScriptedClient::new().script("prompt", replies);
    let kernel = Bench::new(&client).with(bank());
    let paused = kernel
        .invoke_prompt("Pay", ())
        .call_functions()
        .await
        .unwrap();
    let answer = paused.pending_approvals()[0].approve();
    let agent = kernel.agent(AgentOptions::new("prompt")).unwrap();
    let result = agent
        .resume(paused.session())
        .answers([answer])
        .await
        .unwrap();
    assert_eq!(result.text(), "Settled.");
    assert_eq!(
        client.requests()[1].last_tool_result().unwrap().content,
        "Paid."
    );
}

#[tokio::test]
async fn prompts_can_share_a_session() {
    let client = ScriptedClient::new().script("prompt", ["One.", "Two."]);
    let (kernel, session) = (Bench::new(&client).kernel(), Session::new());
    for n in 1..=2 {
        let run = kernel
            .invoke_prompt("Say {{$n}}", json!({ "n": n }))
            .into_run()
            .await
            .unwrap();
        run.session(&session).await.unwrap();
    }
    let sent = Vec::from_iter(client.requests()[1].messages.iter().map(Message::text));
    assert_eq!(sent, ["Say 1", "One.", "Say 2"]);
}
