//! One middleware that uses every hook.

use foundry_runtime::testing::{Reply, Scenario, ScriptedClient};
use foundry_runtime::{AgentResponse, BoxFuture, ChatResponse, Error, FunctionTool, Turn, Usage, middleware::*, prelude::*};
use serde_json::{Value, json};

use super::builder;

type Hook<'a, T, E = Error> = BoxFuture<'a, Result<T, E>>;

struct HouseRules;

impl Middleware for HouseRules {
    // Refuse an input before it is stored or sent.
    fn check_input<'a>(&'a self, input: &'a [Message]) -> Hook<'a, Check> {
        let too_long = input.iter().any(|message| message.text().len() > 10_000);
        Box::pin(async move { Ok(if too_long { Check::Refuse("too long".into()) } else { Check::Pass }) })
    }

    // Observe a whole turn.
    fn around_run<'a>(&'a self, turn: &'a Turn, run: Hook<'a, TurnEnd>) -> Hook<'a, TurnEnd> {
        Box::pin(async move {
            let end = run.await;
            turn.report("tokens", turn.usage().total_tokens().into());
            end
        })
    }

    // Add instructions, tools or notices.
    fn before_run<'a>(&'a self, _: &'a Turn, setup: &'a mut RunSetup) -> Hook<'a, ()> {
        setup.add_instructions("Answer in English.");
        Box::pin(async { Ok(()) })
    }

    // Change, repeat or answer a model call.
    fn around_model_call<'a>(&'a self, _: &'a Turn, mut call: ModelCall, next: NextModelCall<'a>)
    -> Hook<'a, ChatResponse> {
        call.request.temperature = Some(0.0);
        next.run(call)
    }

    // Refuse a reply before it is recorded.
    fn check_answer<'a>(&'a self, _: &'a Turn, reply: &'a Message) -> Hook<'a, Check> {
        let promises = reply.text().contains("guarantee");
        Box::pin(async move { Ok(if promises { Check::Refuse("a promise".into()) } else { Check::Pass }) })
    }

    // Ask for approval. This runs again after each answer, so keep what is decided.
    fn before_tools<'a>(&'a self, _: &'a Turn, batch: &'a mut ToolBatch) -> Hook<'a, ()> {
        for call in batch.calls() {
            if call.call().name == "delete" && call.decision == Decision::NotNeeded {
                call.decision = Decision::Ask;
            }
        }
        Box::pin(async { Ok(()) })
    }

    // Change or refuse a tool call. The count is kept in the session.
    fn around_tool_call<'a>(&'a self, context: &'a ToolContext, call: ToolInvocation, next: NextToolCall<'a>)
    -> Hook<'a, Value, ToolError> {
        Box::pin(async move {
            let used = context.turn().update_state("calls", |used: &mut u32| { *used += 1; *used })?;
            if used > 100 {
                return Err(ToolError::new("No calls are left."));
            }
            next.run(call).await
        })
    }

    // End the turn once its tools have run.
    fn after_tools<'a>(&'a self, turn: &'a Turn, _: AgentResponse<'a>) -> Hook<'a, Flow> {
        let enough = turn.round() >= 5;
        Box::pin(async move { Ok(if enough { Flow::Finish(StopReason::IterationLimit) } else { Flow::Proceed }) })
    }

    // Send the agent round again.
    fn after_run<'a>(&'a self, turn: &'a Turn, response: AgentResponse<'a>) -> Hook<'a, Flow> {
        let wordy = response.text.len() > 500 && turn.iteration() == 0;
        Box::pin(async move { Ok(if wordy { Flow::Continue(vec!["Shorter.".into()]) } else { Flow::Proceed }) })
    }
}

fn scenario(replies: impl IntoIterator<Item = impl Into<Reply>>) -> (Scenario, ScriptedClient) {
    let model = ScriptedClient::new().script("agent", replies);
    let tool = |name| FunctionTool::new(name, "", |_: Value, _| async { Ok("done") });
    let options = AgentOptions::new("agent").tool(tool("list")).tool(tool("delete"));
    let foundry = builder(&model).middleware(HouseRules).build().unwrap();
    (Scenario::new(foundry.create_agent(options).unwrap()), model)
}

fn call(tool: &str) -> Reply {
    Reply::tool_call(tool, json!({}))
}

#[tokio::test]
async fn the_checks_refuse() {
    let (scenario, model) = scenario(["I guarantee it."]);
    scenario.say("a".repeat(10_001)).await.assert_failed("too long");
    assert!(model.requests().is_empty());
    scenario.say("Will it work?").await.assert_failed("a promise");
}

#[tokio::test]
async fn the_request_is_changed_and_the_turn_is_observed() {
    let (scenario, model) = scenario([Reply::text("Hi.").with_usage(Usage::new(3, 4))]);
    let exchange = scenario.say("Hei.").await;
    let request = &model.requests()[0];
    assert_eq!((&*request.instructions, request.temperature), ("Answer in English.", Some(0.0)));
    let is_report = |event: &Event| matches!(&event.kind, EventKind::Custom { data, .. } if data == 7);
    assert!(exchange.events().iter().any(is_report));
}

#[tokio::test]
async fn only_deleting_waits_for_approval() {
    let (scenario, _) = scenario([call("list"), call("delete"), "Gone.".into()]);
    scenario.say("Tidy up.").await.assert_called("list").assert_waits_for("delete");
    scenario.approve().await.assert_called("delete").assert_text("Gone.");
}

#[tokio::test]
async fn the_count_of_calls_outlasts_a_run() {
    let hundred = (1..100).fold(call("list"), |reply, _| reply.and_tool_call("list", json!({})));
    let (scenario, _) = scenario([hundred, "Listed.".into(), call("list"), "Sorry.".into()]);
    let first = scenario.say("List all.").await;
    assert!(first.result().stages()[0].tool_failures.is_empty());
    scenario.say("One more.").await.assert_call_failed("list", "No calls are left.");
}

#[tokio::test]
async fn the_turn_ends_after_five_rounds() {
    let (scenario, model) = scenario((0..6).map(|_| call("list")));
    let exchange = scenario.say("List.").await;
    assert_eq!(*exchange.result().stop_reason(), StopReason::IterationLimit);
    assert_eq!(model.remaining(), 1);
}

#[tokio::test]
async fn a_long_answer_is_sent_back() {
    let (scenario, model) = scenario([Reply::text("a".repeat(501)), "Yes.".into()]);
    scenario.say("Well?").await.assert_text("Yes.");
    assert_eq!(model.requests()[1].messages.last().unwrap().text(), "Shorter.");
}
