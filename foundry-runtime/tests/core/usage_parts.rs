//! A result's usage by model and by agent.

use std::collections::BTreeMap;

use foundry_runtime::middleware::{Fallback, ModelCall};
use foundry_runtime::store::{MemoryStore, SessionKey, Store};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::topology::{ExternalRun, Routing};
use foundry_runtime::*;
use serde_json::{Value, json};

use crate::support::*;

/// A reply of `model`. `tool()` is a call of that tool, and anything else is text.
fn by(model: &str, tokens: u64, said: &str) -> Reply {
    let part = match said.strip_suffix("()") {
        Some(tool) => Part::ToolCall(ToolCall::new("1", tool, r#"{"input":"go"}"#)),
        None => Part::Text(said.into()),
    };
    let mut response = ChatResponse::new(Message::new(Role::Assistant, [part]));
    (response.model, response.usage) = (Some(model.into()), Usage::new(tokens, 0));
    response.into()
}

/// The tokens by model and by agent, once both are seen to add up.
fn parts(result: &RunResult) -> String {
    let show = |parts: BTreeMap<&str, Usage>| {
        assert_eq!(parts.values().copied().sum::<Usage>(), result.usage());
        let shown = parts
            .iter()
            .map(|(name, u)| format!("{name}={}", u.total_tokens()));
        shown.collect::<Vec<_>>().join(" ")
    };
    format!(
        "{} | {}",
        show(result.usage_by_model()),
        show(result.usage_by_agent())
    )
}

async fn stored(session: &Session) -> String {
    parts(&session.result().await.unwrap().unwrap())
}

/// A workflow in a workflow, whose `boss` delegates to `clerk`, which calls `last`.
fn three_levels(last: FunctionTool) -> Workflow {
    let client = ScriptedClient::new().respond_with(|request| {
        match (
            request.agent.as_str(),
            request.messages.last().unwrap().role,
        ) {
            ("boss", Role::User) => by("big", 1, "clerk()"),
            ("clerk", Role::User) => by("small", 10, "last()"),
            ("clerk", _) => by("big", 100, "done"),
            _ => by("big", 1000, "done"),
        }
    });
    let clerk = create(&client, AgentOptions::new("clerk").tool(last));
    let boss = create(&client, AgentOptions::new("boss").delegate(clerk));
    Workflow::sequence("outer", [Workflow::sequence("inner", [boss]).unwrap()]).unwrap()
}

const HALF_WAY: &str = "big=1 small=10 | boss=1 clerk=10";
const WHOLE: &str = "big=1101 small=10 | boss=1001 clerk=110";

#[tokio::test]
async fn nested_calls_keep_their_agents_and_models_across_a_pause_a_prune_and_a_fork() {
    let workflow = three_levels(tool("last", 0, Ok("")).requires_approval());
    let sessions = Sessions::in_memory();
    let session = || sessions.open("ada", "main").unwrap();
    let paused = workflow.run("go").session(&session()).await.unwrap();
    assert_eq!(parts(&paused), HALF_WAY);
    session().prune().await.unwrap();
    assert_eq!(stored(&session()).await, HALF_WAY);
    assert_eq!(parts(&workflow.resume(&session()).await.unwrap()), HALF_WAY);

    let snapshot = session().checkpoints().await.unwrap()[0].position;
    let fork = session().fork(snapshot, "fork").await.unwrap();
    let answers = [paused.pending_approvals()[0].approve()];
    let result = workflow.resume(&session()).answers(answers).await.unwrap();
    assert_eq!(
        (parts(&result), result.usage_by_call().len()),
        (WHOLE.into(), 4)
    );
    assert_eq!(stored(&session()).await, WHOLE);

    // A fork's nested run starts again, so its calls are made twice.
    let again = workflow.resume(&fork).await.unwrap();
    assert_eq!(parts(&again), "big=2 small=20 | boss=2 clerk=20");
}

#[tokio::test(start_paused = true)]
async fn no_order_of_deadlines_and_kills_counts_a_call_twice() {
    for kills in 0..8 {
        let workflow = three_levels(tool("last", 10, Ok("")));
        let sessions = Sessions::in_memory();
        let session = || sessions.open("ada", "main").unwrap();
        for attempt in 0..3 {
            let run = match attempt {
                0 => workflow.run("go").session(&session()),
                _ => workflow.resume(&session()),
            };
            if kills & (1 << attempt) != 0 {
                assert!(tokio::time::timeout(secs(5), run).await.is_err());
            } else {
                let late = run.timeout(secs(5)).await.unwrap_err();
                assert_eq!(parts(late.partial_result().unwrap()), HALF_WAY, "{kills}");
                assert_eq!(stored(&session()).await, HALF_WAY, "{kills}");
            }
        }
        assert_eq!(parts(&workflow.resume(&session()).await.unwrap()), WHOLE);
        assert_eq!(stored(&session()).await, WHOLE);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_nested_run_lost_and_made_again_counts_twice() {
    let client = ScriptedClient::new().respond_with(|_| by("small", 10, "ok"));
    let side = Step::new("side", move |inputs: Inputs| {
        let call = ModelCall::new(std::sync::Arc::new(client.clone()), ChatRequest::default());
        async move {
            inputs.context().turn().call_model(call).await?;
            tokio::time::sleep(secs(10)).await;
            Ok(())
        }
    });
    let inner = Workflow::sequence("inner", [side]).unwrap();
    let (outer, session) = (
        Workflow::sequence("outer", [inner]).unwrap(),
        Session::new(),
    );
    assert!(
        outer
            .run("go")
            .session(&session)
            .timeout(secs(5))
            .await
            .is_err()
    );
    assert_eq!(
        parts(&outer.resume(&session).await.unwrap()),
        "small=20 | side=20"
    );
}

#[tokio::test]
async fn another_engine_gets_the_same_parts() {
    let runner = Runner::from(three_levels(tool("last", 0, Ok(""))));
    let sessions = Sessions::in_memory();
    let session = || sessions.open("ada", "main").unwrap();
    let run = || ExternalRun::new(&session(), "claim");
    let opened = run().open(&runner, Some("go".into())).await.unwrap();
    run()
        .run_task(&runner, opened.running[0], &mut 0)
        .await
        .unwrap();
    assert_eq!(stored(&session()).await, WHOLE);
}

#[tokio::test]
async fn repairs_fallbacks_and_choices_are_their_agents() {
    #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
    struct Count {
        n: u32,
    }
    let first = ScriptedClient::new()
        .script(
            "a",
            [
                by("small", 1, "no"),
                by("small", 2, "no"),
                by("small", 4, "c"),
            ],
        )
        .script("c", [Reply::text("ok").with_usage(Usage::new(100, 0))]);
    let second = ScriptedClient::new().script("a", [by("big", 10, r#"{"n":1}"#)]);
    let fallback = Fallback::new(second).on_invalid_output();
    let a = create(
        &first,
        AgentOptions::new("a")
            .output::<Count>()
            .middleware(fallback),
    );
    let nodes = [a, agent(&first, "b"), agent(&first, "c")];
    let graph = wire(nodes, ["b", "c"].map(|to| Edge::new("a", to).when(to)));
    let graph = graph.routing("a", Routing::LlmChoice).build().unwrap();
    let result = graph.run("go").await.unwrap();
    assert_eq!(parts(&result), "big=10 scripted=100 small=7 | a=17 c=100");
}

#[tokio::test]
async fn tokens_from_elsewhere_keep_what_is_known_of_them() {
    let client = ScriptedClient::new().script("helper", [by("small", 10, "ok")]);
    let helper = agent(&client, "helper");
    let step = Step::new("host", move |inputs: Inputs| {
        let run = helper.run("go").beside(inputs.context().turn());
        async move {
            let turn = inputs.context().turn();
            turn.add_usage_by_call(run.await?.usage_by_call());
            turn.add_usage(Usage::new(5, 0));
            Err::<(), _>(ToolError::new("broken"))
        }
    });
    let failed = Workflow::sequence("s", [step])
        .unwrap()
        .run("go")
        .await
        .unwrap_err();
    let (partial, expected) = (
        failed.partial_result().unwrap(),
        "small=10 unknown model=5 | helper=10 host=5",
    );
    assert_eq!(parts(partial), expected);
    assert_eq!(stored(partial.session()).await, expected);
}

#[tokio::test]
async fn records_are_version_1_and_those_without_calls_show_an_unknown_model() {
    let client = ScriptedClient::new().script("a", [by("big", 1, "t()"), by("big", 10, "ok")]);
    let gated = tool("t", 0, Ok("")).requires_approval();
    let (a, store) = (
        create(&client, AgentOptions::new("a").tool(gated)),
        MemoryStore::new(),
    );
    let session = || Sessions::new(store.clone()).open("ada", "main").unwrap();
    let paused = a.run("go").session(&session()).await.unwrap();

    let key = SessionKey::new("ada", "main").unwrap();
    let log = store.read(&key, 0).await.unwrap();
    store.delete(&key).await.unwrap();
    for stored in log {
        let mut record: Value = serde_json::from_str(&stored.data).unwrap();
        assert_eq!(record["version"], 1);
        if let Some(Value::Object(effects)) = record.pointer_mut("/record/task/effects") {
            effects.remove("calls");
        }
        record.as_object_mut().unwrap().remove("crc32");
        let text = record.to_string();
        let body = &text[..text.len() - 1];
        let mut hasher = crc32fast::Hasher::new_with_initial(stored.position as u32);
        hasher.update(body.as_bytes());
        let sealed = format!(r#"{body},"crc32":"{:08x}"}}"#, hasher.finalize());
        store.append(&key, stored.position, &sealed).await.unwrap();
    }
    assert_eq!(stored(&session()).await, "unknown model=1 | a=1");
    let answers = [paused.pending_approvals()[0].approve()];
    let result = a.resume(&session()).answers(answers).await.unwrap();
    assert_eq!(parts(&result), "big=10 unknown model=1 | a=11");
}

#[tokio::test]
async fn requests_and_responses_come_back_from_json() {
    let mut request = ChatRequest::new([Message::user("Hi").with_file(File::text("a.txt", "x"))]);
    request.tools = vec![ToolSpec::new("t", "Does.", json!({"type": "object"})).into()];
    request.tool_choice = ToolChoice::Named("t".into());
    request.output = Some(OutputSchema::of::<Vec<u8>>().into());
    (request.temperature, request.max_output_tokens) = (Some(0.1 + 0.2), Some(7));
    let text = serde_json::to_string(&request).unwrap();
    assert_eq!(serde_json::from_str::<ChatRequest>(&text).unwrap(), request);

    let client = ScriptedClient::new().respond_with(|_| by("big", 3, "t()"));
    let response = client.complete(&request, None).await.unwrap();
    let text = serde_json::to_string(&response).unwrap();
    assert_eq!(
        serde_json::from_str::<ChatResponse>(&text).unwrap(),
        response
    );
}
