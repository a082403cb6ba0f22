//! One run for each topology, with parallel tools and an approval, on a model that is a pure
//! function of its request. Every answer repeats all that its agent was told, so a lost or repeated
//! input changes the result.

use std::sync::{Arc, Mutex};

use foundry_runtime::store::{Store, StoreError};
use foundry_runtime::topology::{Join, TopologyKind};
use foundry_runtime::{
    AgentOptions, BoxFuture, ChatClient, ChatError, ChatRequest, ChatResponse, ClientInfo,
    DeltaSink, Edge, Error, ErrorKind, Foundry, FunctionTool, Inputs, Message, Node, Part, Reducer,
    Registry, Role, RunResult, Runner, Session, Sessions, Step, StopReason, ToolCall, ToolContext,
    Usage, Workflow,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A call of the model, a tool or a step. Its label is also in what it returns, and so in the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) label: String,
    pub(crate) key: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Witness(Arc<dyn Fn(Call) + Send + Sync>);

impl Witness {
    fn see(&self, what: &str, context: Option<&ToolContext>) -> String {
        let label = format!("<{what}>");
        let key = context.map(|context| context.idempotency_key().to_owned());
        self.0(Call {
            label: label.clone(),
            key,
        });
        label
    }

    fn tool(&self, name: &'static str) -> FunctionTool {
        let witness = self.clone();
        FunctionTool::new(name, "", move |arguments: Value, context: ToolContext| {
            let caller = arguments["caller"].as_str().unwrap();
            let label = witness.see(&format!("{name} for {caller}"), Some(&context));
            async move { Ok(label) }
        })
    }

    fn step(&self) -> Step {
        let witness = self.clone();
        Step::new("step", move |inputs: Inputs| {
            let label = witness.see("step", Some(inputs.context()));
            let seen: String = inputs.iter().map(|(_, text)| text).collect();
            async move { Ok(label + &seen) }
        })
    }
}

impl ChatClient for Witness {
    fn info(&self) -> ClientInfo {
        ClientInfo::new("scenario", "scenario")
    }

    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        _: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        let ChatRequest {
            agent, messages, ..
        } = request;
        if agent == "never" {
            return Box::pin(std::future::pending());
        }
        let caller = format!("{agent} {}", messages.len());
        let mut text = self.see(&caller, None);
        let has_results = messages.last().unwrap().role == Role::Tool;
        let tools = request.tools.iter().map(|tool| &tool.name);
        let due = tools.filter(|name| name.starts_with("handoff_to_") == has_results);
        let arguments = json!({ "caller": caller, "input": "help" }).to_string();
        let calls: Vec<_> = due
            .map(|name| Part::ToolCall(ToolCall::new("same-id", name, &arguments)))
            .collect();
        if calls.is_empty() {
            for message in messages {
                text += &message.text();
                text.extend(message.tool_results().map(|result| &*result.content));
            }
        }
        let parts = [Part::Text(text)].into_iter().chain(calls);
        let mut response = ChatResponse::new(Message::new(Role::Assistant, parts));
        response.usage = Usage::new(messages.len() as u64, 1);
        Box::pin(async { Ok(response) })
    }
}

pub(crate) fn runner(kind: TopologyKind, see: impl Fn(Call) + Send + Sync + 'static) -> Runner {
    let witness = Witness(Arc::new(see));
    let builder = Foundry::builder(Registry::default()).chat_client(witness.clone());
    let foundry = builder.build().unwrap();
    let create = |options| foundry.create_agent(options).unwrap();
    let plain = |name| create(AgentOptions::new(name));
    let looking = |name| AgentOptions::new(name).tool(witness.tool("look"));
    let clerk = create(looking("clerk").tool(witness.tool("refund").requires_approval()));
    let first = create(looking("first"));
    let workflow = match kind {
        TopologyKind::Agent => return create(looking("top").tool(clerk.as_tool())).into(),
        TopologyKind::Handoff => Workflow::handoff(&first)
            .edge(&first, &clerk)
            .edge(&clerk, &plain("last"))
            .build(),
        TopologyKind::GroupChat => {
            Workflow::group_chat("chat", [first, clerk]).map(|chat| chat.max_iterations(3))
        }
        TopologyKind::Sequence => {
            let members: [Node; 3] = [first.into(), clerk.into(), witness.step().into()];
            Workflow::sequence("line", members)
        }
        _ => {
            let mut graph = Workflow::graph("graph", plain("start"))
                .node(first)
                .node(clerk)
                .node(witness.step())
                .node(Reducer::new("merge", |outputs| outputs.join("|")))
                .node(plain("fast"))
                .node(plain("never"))
                .node(plain("last"))
                .join("last", Join::WaitAny);
            for (from, branches, to) in [
                ("start", &["first", "clerk", "step"][..], "merge"),
                ("merge", &["fast", "never"], "last"),
            ] {
                for &branch in branches {
                    graph = graph
                        .edge(Edge::new(from, branch))
                        .edge(Edge::new(branch, to));
                }
            }
            graph.build()
        }
    };
    workflow.unwrap().into()
}

/// A runner, and a way to take the calls that it has made.
pub(crate) fn watched(kind: TopologyKind) -> (Runner, impl Fn() -> Vec<Call>) {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&calls);
    let runner = runner(kind, move |call| seen.lock().unwrap().push(call));
    (runner, move || std::mem::take(&mut *calls.lock().unwrap()))
}

pub(crate) fn session(store: &Arc<dyn Store>, owner: &str) -> Session {
    Sessions::new(Arc::clone(store))
        .open(owner, "main")
        .unwrap()
}

/// Takes the session from wherever it is to its end, approving what is asked.
pub(crate) async fn finish(runner: &Runner, session: &Session) -> Result<RunResult, Error> {
    loop {
        let result = match session.result().await? {
            None => runner.run("go").session(session).await?,
            Some(so_far) => {
                let answers = so_far.pending_approvals().iter().map(|r| r.approve());
                runner.resume(session).answers(answers).await?
            }
        };
        if *result.stop_reason() != StopReason::Paused {
            return Ok(result);
        }
    }
}

/// All of a finished session that must not depend on what befell it.
pub(crate) async fn outcome(session: &Session) -> Value {
    let result = session.result().await.unwrap().unwrap();
    let mut stages: Vec<_> = result.stages().iter().collect();
    // Parallel branches end in any order.
    stages.sort_by_key(|stage| &stage.name);
    let stages = stages.iter().map(|s| json!([s.name, s.status, s.messages]));
    json!({
        "text": result.text(),
        "stop_reason": result.stop_reason(),
        "usage": result.usage(),
        "stages": Vec::from_iter(stages),
        "history": session.history().await.unwrap(),
    })
}

/// The outcome and the calls of a run that nothing disturbs.
pub(crate) async fn undisturbed(kind: TopologyKind) -> (Value, Vec<Call>) {
    let ((runner, calls), session) = (watched(kind), Session::new());
    finish(&runner, &session).await.unwrap();
    (outcome(&session).await, calls())
}

pub(crate) fn store_error<T: std::fmt::Debug>(outcome: Result<T, Error>) -> StoreError {
    match outcome.unwrap_err().kind() {
        ErrorKind::Store(error) => error.clone(),
        other => panic!("not the store's error: {other}"),
    }
}
