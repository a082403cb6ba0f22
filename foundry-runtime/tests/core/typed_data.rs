//! Typed outputs, reads from upstream, `sees`, and the values that a run is given.

use std::fmt::Debug;

use foundry_runtime::flow::{DeclaredNode, Sees};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::topology::{Join, Routing};
use foundry_runtime::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::*;

struct Source<T>(T);

impl<T: DeserializeOwned + 'static> DeclaredNode for Source<T> {
    const NODE: &'static str = "source";
    const IS_TYPED: bool = true;
    type Output = T;
}

struct Echo<T>(T);

impl<T: DeserializeOwned + 'static> DeclaredNode for Echo<T> {
    const NODE: &'static str = "echo";
    const IS_TYPED: bool = true;
    type Output = T;
}

/// Sends `value` through a workflow node, a condition, a list, a read two hops on, and the store.
async fn assert_arrives<T>(value: T)
where
    T: Serialize + DeserializeOwned + PartialEq + Debug + Clone + Send + Sync + 'static,
{
    let (sent, tested, expected) = (value.clone(), value.clone(), value.clone());
    let inner = Workflow::sequence("inner", [reader("make", move |_| Ok(sent.clone()))]).unwrap();
    let echo = reader("echo", |inputs| Ok(inputs.item::<T>()?.into_inner()));
    let last = reader("last", move |inputs| {
        let echoes = inputs.outputs_of::<Echo<T>>()?.unwrap();
        assert_eq!(*echoes[0], expected);
        Ok(inputs.output_of::<Source<T>>()?.unwrap().into_inner())
    });
    let nodes = [
        inner.as_typed_node::<T>("source"),
        echo.into(),
        last.reads("source").reads("echo").into(),
    ];
    let each = Edge::new("source", "echo")
        .output_condition(move |got: &T| *got == tested)
        .each(|got: &T| vec![got.clone()]);
    let graph = wire(nodes, [each, Edge::new("echo", "last")]);
    let sessions = Sessions::in_memory();
    let session = || sessions.open("ada", "main").unwrap();
    let run = graph.build().unwrap().run("go").session(&session());
    let live = run.await.unwrap();
    session().prune().await.unwrap();
    for result in [live, session().result().await.unwrap().unwrap()] {
        assert_eq!(result.stage("last").unwrap().output::<T>().unwrap(), value);
        assert_eq!(result.output::<T>().unwrap(), value);
        assert_eq!(result.output_of::<Source<T>>().unwrap(), value);
        let echoes = result.outputs_of::<Echo<T>>().unwrap();
        assert_eq!(echoes, std::slice::from_ref(&value));
    }
}

#[tokio::test]
async fn a_value_arrives_as_it_left() {
    #[derive(Clone, Debug, PartialEq, Serialize, serde::Deserialize)]
    enum Verdict {
        Fine,
        Redo { why: String },
    }
    assert_arrives(None::<String>).await;
    for text in [
        "null",
        "",
        " ",
        "7",
        "\"quoted\"",
        "```json\n{}\n```",
        "<think>x</think>y",
    ] {
        assert_arrives(text.to_owned()).await;
        assert_arrives(Some(text.to_owned())).await;
        assert_arrives(json!(text)).await;
        assert_arrives(Verdict::Redo { why: text.into() }).await;
    }
    assert_arrives(Verdict::Fine).await;
    assert_arrives(()).await;
    assert_arrives(u64::MAX).await;
    assert_arrives(vec![Some(-1), None]).await;
}

#[tokio::test]
async fn the_host_is_told_why_a_node_has_no_such_output() {
    let edge = Edge::new("a", "source").condition(|_| false);
    let graph = wire([step("a", 0), counter("source", 0)], [edge]);
    let result = graph.build().unwrap().run("go").await.unwrap();
    let skipped = result.output_of::<Source<u32>>().unwrap_err();
    assert!(skipped.to_string().contains("Skipped"), "{skipped}");
    let once = result.outputs_of::<Source<u32>>().unwrap_err();
    assert!(once.to_string().contains("`output_of`"), "{once}");
    let unknown = result.output_of::<Echo<u32>>().unwrap_err();
    assert!(matches!(unknown.kind(), ErrorKind::UnknownName { .. }));
}

#[tokio::test]
async fn a_read_that_was_not_declared_is_an_error() {
    let steps = [
        step("a", 0),
        reader("b", |inputs| inputs.read::<String>("a")),
    ];
    let sequence = Workflow::sequence("s", steps).unwrap();
    let error = sequence.run("go").await.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Step { cause, .. } if cause.contains("`a`")));
}

#[tokio::test(start_paused = true)]
async fn reads_are_fixed_when_a_step_first_starts() {
    let starts = Notes::default();
    let join = Step::typed("j", move |inputs: Inputs| {
        starts.add("j");
        let is_first = starts.all().len() == 1;
        async move {
            tokio::time::sleep(secs(10)).await;
            match is_first {
                true => Err(ToolError::new("not yet")),
                false => Ok(inputs.read::<String>("slow")?),
            }
        }
    });
    let nodes = [
        step("a", 0),
        step("slow", 5),
        step("z", 0),
        join.reads("slow"),
    ];
    let edges = [("a", "slow"), ("a", "j"), ("slow", "j"), ("slow", "z")];
    let graph = wire(nodes, edges.map(|(from, to)| Edge::new(from, to)));
    let graph = graph.join("j", Join::WaitAny).build().unwrap();
    let session = Session::new();
    graph.run("go").session(&session).await.unwrap_err();
    let result = graph.resume(&session).await.unwrap();
    assert_eq!(outputs(&result, "slow"), ["slow(a())"]);
    assert_eq!(outputs(&result, "j"), ["null"]);
}

#[tokio::test]
async fn sees_lists_what_an_agent_is_shown() {
    for (sees, expected) in [
        (
            Sees::input().node("a"),
            &["User: one", "Assistant: ok", "User: two", "User: [a]: a()"][..],
        ),
        (
            Sees::nothing().node("b").node("skipped").node("a"),
            &["User: [b]: b(a())", "User: [a]: a()"],
        ),
        (Sees::nothing().node("skipped"), &["User: Begin."]),
    ] {
        let client = ScriptedClient::new().script("c", ["ok", "ok"]);
        let steps = ["a", "b", "skipped"].map(|name| step(name, 0));
        let edges = [
            Edge::new("a", "b"),
            Edge::new("a", "skipped").condition(|_| false),
            Edge::new("b", "c"),
            Edge::new("skipped", "c"),
        ];
        let graph = wire(steps, edges).node(Node::from(agent(&client, "c")).sees(sees));
        let (graph, session) = (graph.build().unwrap(), Session::new());
        for input in ["one", "two"] {
            graph.run(input).session(&session).await.unwrap();
        }
        assert_eq!(last_sent(&client, "c"), expected);
    }
}

#[tokio::test]
async fn sees_holds_for_llm_choice_and_never_hides_feedback() {
    let (again, on) = (r#"{"next":"b"}"#, r#"{"next":"c"}"#);
    let client = ScriptedClient::new().script("b", ["one", again, "two", on]);
    let blind = Node::from(agent(&client, "b")).sees(Sees::nothing().node("a"));
    let edges = [
        Edge::new("a", "b"),
        Edge::new("b", "b").when("It needs work").repeat(2),
        Edge::new("b", "c").when("It is done"),
    ];
    let graph = wire([step("a", 0).into(), blind, step("c", 0).into()], edges);
    let graph = graph.routing("b", Routing::LlmChoice).build().unwrap();
    assert_eq!(graph.run("secret").await.unwrap().text(), "c(two)");
    let requests = client.requests();
    assert!(!format!("{requests:?}").contains("secret"));
    let choosing = lines(&requests[1].messages);
    assert_eq!(choosing, ["User: [a]: a()", "User: [b]: one"]);
    assert_eq!(lines(&requests[2].messages)[1], "Assistant: one");
}

struct Customer(&'static str);

#[tokio::test]
async fn a_run_without_a_needed_value_is_refused_before_any_model_call() {
    let client = ScriptedClient::new().respond_with(|_| "ok".into());
    let needy = || step("s", 0).needs::<Customer>();
    let with_tool = AgentOptions::new("b").tool(tool("t", 0, Ok("")).needs::<Customer>());
    let inner = Workflow::sequence("inner", [needy()]).unwrap();
    for second in [
        Node::from(needy()),
        create(&client, with_tool).into(),
        create(&client, AgentOptions::new("b").needs::<Customer>()).into(),
        create(&client, AgentOptions::new("b").delegate(&inner)).into(),
        inner.as_node("b"),
    ] {
        let sequence = Workflow::sequence("s", [agent(&client, "a").into(), second]).unwrap();
        let (before, session) = (client.requests().len(), Session::new());
        let error = sequence.run("go").session(&session).await.unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::MissingValue { .. }));
        assert!(error.to_string().contains("Customer"));
        assert_eq!(client.requests().len(), before);
        assert_eq!(session.history().await.unwrap(), []);
        sequence.run("go").value(Customer("gold")).await.unwrap();
    }
}

#[tokio::test]
async fn a_resume_needs_the_value_again_and_loses_no_request_without_it() {
    let client = ScriptedClient::new().script("a", [call("plan"), Reply::text("ok")]);
    let plan = FunctionTool::new("plan", "", |_: Value, context: ToolContext| async move {
        Ok(context.given::<Customer>()?.0)
    });
    let plan = plan.needs::<Customer>().requires_approval();
    let agent = create(&client, AgentOptions::new("a").tool(plan));
    let paused = agent.run("go").value(Customer("gold")).await.unwrap();
    let answers = [paused.pending_approvals()[0].approve()];
    let resume = || agent.resume(paused.session()).answers(answers.clone());
    let refused = resume().await.unwrap_err();
    assert!(matches!(refused.kind(), ErrorKind::MissingValue { .. }));
    resume().value(Customer("silver")).await.unwrap();
    assert_eq!(last_sent(&client, "a")[2], "Tool: silver");
    assert_eq!(agent.resume(paused.session()).await.unwrap().text(), "ok");
}

#[tokio::test]
async fn extra_instructions_follow_the_constant_ones_or_fail_the_turn() {
    let client = ScriptedClient::new().script("a", ["ok"]);
    let options = AgentOptions::new("a").instructions("Be brief.");
    let options = options.extra_instructions(|context| async move {
        Ok(format!("Plan: {}.", context.given::<Customer>()?.0))
    });
    let agent = create(&client, options);
    let error = agent.run("go").await.unwrap_err();
    assert!(error.to_string().contains("Customer"), "{error}");
    agent.run("go").value(Customer("gold")).await.unwrap();
    assert_eq!(
        client.requests()[0].instructions,
        "Be brief.\n\nPlan: gold."
    );
}
