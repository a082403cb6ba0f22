use std::future::ready;
use std::time::Duration;

use foundry_harness::{DEFAULT_HARNESS_INSTRUCTIONS, HarnessConfig};
use foundry_runtime::middleware::{Middleware, RunSetup};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    AgentOptions, BoxFuture, ChatError, ChatErrorKind, Error, ErrorKind, EventKind, FunctionTool,
    Message, Role, ToolContext, Turn, Workflow,
};
use serde_json::{Value, json};

use crate::support::{NAME, Ran, Rig, agent, agent_with, call, texts};

fn failure() -> Reply {
    Reply::error(ChatError::new(ChatErrorKind::Server, "down"))
}

#[tokio::test]
async fn one_tool_round_makes_two_model_calls() {
    let rig = Rig::new(on!(), |c| c.tool(Ran::default().tool("look")));
    assert_eq!(rig.ok("look", json!({})).await, "look ran");
    assert_eq!(rig.model_calls(), 2);
}

#[tokio::test]
async fn endless_tool_requests_end() {
    let rig = Rig::new(on!(), |c| c.tool(Ran::default().tool("look")));
    drop(rig.client.clone().respond_with(|_| call("look")));
    let error = rig.harness.run("Go.").await.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::RoundLimit { .. }));
    assert_eq!(rig.model_calls(), 40);
}

#[tokio::test]
async fn an_injected_message_follows_the_result_and_arrives_once() {
    let tool = FunctionTool::new("note", "Notes.", |_: Value, context: ToolContext| {
        ready(context.turn().inject("Mind the gap.").map_err(Into::into))
    });
    let rig = Rig::new(on!(), |c| c.tool(tool));
    rig.ok("note", json!({})).await;
    let sent = rig.last_request().messages;
    assert_eq!(sent[2].role, Role::Tool);
    assert_eq!(texts(&sent[3..]), ["Mind the gap."]);
    let later = texts(&rig.next_request().await.messages);
    assert_eq!(later.iter().filter(|t| *t == "Mind the gap.").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_waits_behind_an_answer_gets_another_call() {
    let rig = Rig::new(on!(), |c| c);
    rig.script([
        Reply::text("One.").after(Duration::from_secs(2)),
        "Two.".into(),
    ]);
    let inject = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        rig.session.inject("Also this.").await.unwrap();
    };
    let (result, ()) = tokio::join!(rig.say("Go."), inject);
    assert_eq!(result.text(), "Two.");
    let history = texts(&rig.history().await);
    assert_eq!(history, ["Go.", "One.", "Also this.", "Two."]);
}

#[tokio::test]
async fn round_one_survives_round_two_failing_and_nothing_is_stored_twice() {
    let ran = Ran::default();
    let rig = Rig::new(on!(), |c| c.tool(ran.tool("look")));
    rig.script([call("look"), failure(), "Done.".into()]);
    let run = rig.harness.run("Go.").session(&rig.session);
    run.await.unwrap_err();
    let roles = |history: Vec<Message>| history.iter().map(|m| m.role).collect::<Vec<_>>();
    let round_one = [Role::User, Role::Assistant, Role::Tool];
    assert_eq!(roles(rig.history().await), round_one);
    rig.answer([]).await;
    let whole = [&round_one[..], &[Role::Assistant]].concat();
    assert_eq!(roles(rig.history().await), whole);
    assert_eq!(ran.all(), ["look"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_call_stores_nothing_and_an_abandoned_stream_its_input() {
    let rig = Rig::new(on!(), |c| c);
    rig.script([
        failure(),
        Reply::text("Late.").after(Duration::from_secs(60)),
    ]);
    let run = |text| rig.harness.run(text).session(&rig.session);
    run("Fails.").await.unwrap_err();
    assert_eq!(rig.history().await, []);
    let mut stream = run("Abandoned.").stream();
    while let Some(event) = stream.next_event().await {
        if matches!(event.kind, EventKind::ModelCallStarted { .. }) {
            break;
        }
    }
    drop(stream);
    assert_eq!(texts(&rig.history().await), ["Abandoned."]);
}

#[tokio::test]
async fn harness_instructions_come_first_and_can_be_replaced_or_removed() {
    let default = format!("{DEFAULT_HARNESS_INSTRUCTIONS}\n\nBe brief.");
    for (given, expected) in [
        (None, default.as_str()),
        (Some("Mine."), "Mine.\n\nBe brief."),
        (Some(""), "Be brief."),
    ] {
        let set = |c| {
            given
                .into_iter()
                .fold(c, HarnessConfig::harness_instructions)
        };
        let request = Rig::new(on!(), set).next_request().await;
        assert_eq!(request.instructions, expected);
        assert_eq!(texts(&request.messages), ["And now?"]);
    }
}

#[tokio::test]
async fn max_output_tokens_alone_caps_the_reply() {
    let rig = Rig::new(on!(), |c| c.max_output_tokens(77));
    assert_eq!(rig.next_request().await.max_output_tokens, Some(77));
}

#[derive(Clone)]
pub(crate) struct Offers(pub(crate) &'static str);

impl Middleware for Offers {
    fn before_run<'a>(
        &'a self,
        _: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        setup.add_instructions("From the caller.");
        setup.add_tool(Ran::default().tool(self.0));
        Box::pin(ready(Ok(())))
    }
}

#[tokio::test]
async fn a_provider_comes_after_the_built_in_ones_and_its_tools_are_checked_each_run() {
    let rig = Rig::new(on!(enable_todo_provider), |c| c.provider(Offers("extra")));
    let request = rig.next_request().await;
    assert!(request.instructions.ends_with("From the caller."));
    assert_eq!(request.tool_names().last(), Some(&"extra"));

    let rig = Rig::new(on!(enable_todo_provider), |c| {
        c.provider(Offers("todos_add"))
    });
    let error = rig.harness.run("Go.").await.unwrap_err();
    assert!(error.to_string().contains("two tools named `todos_add`"));
}

#[tokio::test]
async fn a_harness_takes_part_in_a_workflow() {
    let add = Reply::tool_call("todos_add", json!({ "todos": [{ "title": "Edit" }] }));
    let client = ScriptedClient::new()
        .script("writer", ["A draft."])
        .script(NAME, [add, "Edited.".into()]);
    let writer = agent_with(client.clone(), AgentOptions::new("writer"));
    let config = HarnessConfig::new(agent(client.clone()), on!(enable_todo_provider));
    let harness = config.build().unwrap();
    let workflow = Workflow::sequence("edit", [writer, harness.agent()]).unwrap();
    let result = workflow.run("Write.").await.unwrap();
    assert_eq!(result.text(), "Edited.");
    assert_eq!(harness.todos(result.session()).await.unwrap().len(), 1);
    assert!(client.requests_from("writer")[0].tools.is_empty());
}
