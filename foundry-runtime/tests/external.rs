//! `ExternalRun`, driven as an engine would: each task through a handle that has read nothing yet.

use foundry_runtime::store::StoreError;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::topology::{ExternalRun, Progress, Task};
use foundry_runtime::{
    Agent, AgentOptions, ChatError, ChatErrorKind, Edge, ErrorKind, Foundry, FunctionTool,
    KeywordTerminationCondition, Registry, Runner, Sessions, StopReason, ToolContext, ToolError,
    Workflow,
};
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

struct Engine {
    sessions: Sessions,
    runner: Runner,
}

impl Engine {
    async fn open(runner: impl Into<Runner>) -> Self {
        let (sessions, runner) = (Sessions::in_memory(), runner.into());
        let engine = Self { sessions, runner };
        let opened = engine.run().open(&engine.runner, Some("Go".into())).await;
        opened.unwrap();
        engine
    }

    fn run(&self) -> ExternalRun {
        ExternalRun::new(&self.sessions.open("ann", "1").unwrap(), "claim").max_attempts(2)
    }

    async fn progress(&self) -> Progress {
        self.run().progress().await.unwrap().unwrap()
    }

    async fn task(&self, task: Task, failures: &mut u32) -> Result<(), ErrorKind> {
        let ran = self.run().run_task(&self.runner, task, failures).await;
        ran.map_err(|error| error.kind().clone())
    }

    async fn next(&self, failures: &mut u32) -> Result<(), ErrorKind> {
        self.task(self.progress().await.running[0], failures).await
    }
}

fn agent(model: &ScriptedClient, options: AgentOptions) -> Agent {
    let foundry = Foundry::builder(Registry::default()).chat_client(model.clone());
    foundry.build().unwrap().create_agent(options).unwrap()
}

fn pay() -> FunctionTool {
    FunctionTool::new("pay", "Pays.", |_: Nothing, _: ToolContext| async {
        Ok::<_, ToolError>("paid")
    })
}

fn overloaded() -> Reply {
    Reply::error(ChatError::new(ChatErrorKind::Server, "overloaded"))
}

#[tokio::test]
async fn every_call_can_be_repeated() {
    let model = ScriptedClient::new().script("a", ["A"]).script("b", ["B"]);
    let members = ["a", "b"].map(|name| agent(&model, AgentOptions::new(name)));
    let engine = Engine::open(Workflow::sequence("both", &members).unwrap()).await;
    let opened = engine.run().open(&engine.runner, Some("Go".into())).await;
    assert_eq!(opened.unwrap(), engine.progress().await);
    while let [task] = engine.progress().await.running[..] {
        engine.task(task, &mut 0).await.unwrap();
        engine.task(task, &mut 0).await.unwrap();
    }
    for interruption in [None, Some(ErrorKind::Cancelled)] {
        let result = engine.run().close(interruption).await.unwrap();
        assert_eq!(result.responses(), [("a", "A"), ("b", "B")]);
        assert_eq!(result.session().history().await.unwrap().len(), 2);
    }
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn each_model_call_has_its_own_attempts() {
    let call = Reply::tool_call("pay", json!({}));
    let model = ScriptedClient::new().script("a", [overloaded(), call, overloaded(), overloaded()]);
    let engine = Engine::open(agent(&model, AgentOptions::new("a").tool(pay()))).await;
    let mut failures = 0;
    for _ in 0..2 {
        assert!(engine.next(&mut failures).await.unwrap_err().is_transient());
        assert_eq!(failures, 1);
    }
    engine.next(&mut failures).await.unwrap();
    let error = engine.run().close(None).await.unwrap_err();
    assert_eq!(error.to_string(), "overloaded");
    assert_eq!(model.remaining(), 0);
    assert!(model.requests().iter().all(|call| call.single_attempt));
}

#[tokio::test]
async fn a_nested_run_leaves_retries_to_its_client() {
    let ask = Reply::tool_call("ask", json!({"input": "Well?"}));
    let model = ScriptedClient::new().script("a", [ask, Reply::text("A")]);
    let model = model.script("b", ["B"]);
    let nested = Runner::from(agent(&model, AgentOptions::new("b"))).as_tool("ask", "Asks.");
    let engine = Engine::open(agent(&model, AgentOptions::new("a").tool(nested))).await;
    engine.next(&mut 0).await.unwrap();
    assert!(!model.requests_from("b")[0].single_attempt);
}

#[tokio::test]
async fn a_task_is_paused_until_it_has_an_answer() {
    let call = Reply::tool_call("pay", json!({}));
    let model = ScriptedClient::new().script("a", [call, Reply::text("Done")]);
    let options = AgentOptions::new("a").tool(pay().requires_approval());
    let engine = Engine::open(agent(&model, options)).await;
    engine.next(&mut 0).await.unwrap();
    assert!(engine.progress().await.is_paused());
    let paused = engine.run().close(None).await.unwrap();
    assert_eq!(*paused.stop_reason(), StopReason::Paused);
    let approval = paused.pending_approvals()[0].approve();
    paused.session().answer(approval).await.unwrap();
    assert!(!engine.progress().await.is_paused());
    engine.next(&mut 0).await.unwrap();
    assert_eq!(engine.run().close(None).await.unwrap().text(), "Done");
}

#[tokio::test]
async fn nothing_runs_once_another_run_has_the_session() {
    let model = ScriptedClient::new().script("a", ["Local"]);
    let engine = Engine::open(agent(&model, AgentOptions::new("a"))).await;
    let task = engine.progress().await.running[0];
    let session = engine.run().session().clone();
    engine.runner.run("Mine").session(&session).await.unwrap();
    engine.task(task, &mut 0).await.unwrap();
    assert_eq!(engine.run().progress().await.unwrap(), None);
    let error = engine.run().close(None).await.unwrap_err();
    assert_eq!(*error.kind(), ErrorKind::Store(StoreError::Conflict));
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_condition_that_fires_elsewhere_stops_the_next_model_call() {
    let (entered, released) = (tokio::sync::Notify::new(), tokio::sync::Notify::new());
    let gate = std::sync::Arc::new((entered, released));
    let held = gate.clone();
    let wait = FunctionTool::new("wait", "Waits.", move |_: Nothing, _: ToolContext| {
        let held = held.clone();
        async move {
            held.0.notify_one();
            held.1.notified().await;
            Ok::<_, ToolError>("waited")
        }
    });
    let model = ScriptedClient::new()
        .script("start", ["Go"])
        .script("slow", [Reply::tool_call("wait", json!({}))])
        .script("judge", ["STOP"]);
    let graph = Workflow::graph("race", agent(&model, AgentOptions::new("start")))
        .node(agent(&model, AgentOptions::new("slow").tool(wait)))
        .node(agent(&model, AgentOptions::new("judge")))
        .edge(Edge::new("start", "slow"))
        .edge(Edge::new("start", "judge"));
    let condition = KeywordTerminationCondition::new("STOP");
    let engine = Engine::open(graph.build().unwrap().terminate_when(condition)).await;
    engine.next(&mut 0).await.unwrap();
    let [slow, judge] = engine.progress().await.running[..] else {
        panic!("both branches should be running");
    };
    let judging = async {
        gate.0.notified().await;
        engine.task(judge, &mut 0).await.unwrap();
        gate.1.notify_one();
    };
    let mut failures = 0;
    let (ran, ()) = tokio::join!(engine.task(slow, &mut failures), judging);
    ran.unwrap();
    assert_eq!(model.requests_from("slow").len(), 1);
    assert_eq!(engine.run().close(None).await.unwrap().text(), "STOP");
}

#[tokio::test]
async fn a_list_in_a_loop_runs_task_by_task() {
    let model = ScriptedClient::new()
        .script("plan", ["x y", "z"])
        .script("read", ["Y", "X", "Z"])
        .script("judge", ["again", "enough"]);
    let [plan, read, judge] = ["plan", "read", "judge"].map(AgentOptions::new);
    let words = |text: &str| Vec::from_iter(text.split(' ').map(str::to_owned));
    let graph = Workflow::graph("both", agent(&model, plan))
        .node(agent(&model, read))
        .node(agent(&model, judge))
        .edge(Edge::new("plan", "read").each_in_text(words))
        .edge(Edge::new("read", "judge"))
        .edge(Edge::new("judge", "plan").repeat(1));
    let engine = Engine::open(graph.build().unwrap()).await;
    while let [.., task] = engine.progress().await.running[..] {
        engine.task(task, &mut 0).await.unwrap();
        engine.task(task, &mut 0).await.unwrap();
    }
    let result = engine.run().close(None).await.unwrap();
    assert_eq!((result.text(), result.loops()[0].passes), ("enough", 2));
    let judged = model.requests_from("judge");
    assert_eq!(judged[0].messages[1].text(), r#"[read]: ["X","Y"]"#);
    assert_eq!(judged[1].messages[1].text(), r#"[read]: ["Z"]"#);
}
