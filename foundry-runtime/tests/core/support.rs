use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    Agent, AgentOptions, ChatRequest, Edge, Error, Event, Foundry, FoundryBuilder, FunctionTool,
    GraphBuilder, Inputs, Message, Node, Part, Registry, Run, RunResult, StageStatus, Step,
    ToolError, Workflow,
};
use serde_json::{Value, json};

pub(crate) fn builder(client: &ScriptedClient) -> FoundryBuilder {
    Foundry::builder(Registry::default()).chat_client(client.clone())
}

pub(crate) fn create(client: &ScriptedClient, options: AgentOptions) -> Agent {
    builder(client)
        .build()
        .unwrap()
        .create_agent(options)
        .unwrap()
}

pub(crate) fn agent(client: &ScriptedClient, name: &str) -> Agent {
    create(
        client,
        AgentOptions::new(name).description(format!("Knows about {name}.")),
    )
}

pub(crate) fn call(tool: &str) -> Reply {
    Reply::tool_call(tool, json!({}))
}

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A tool that returns `result` after `seconds`.
pub(crate) fn tool(
    name: &str,
    seconds: u64,
    result: Result<&'static str, ToolError>,
) -> FunctionTool {
    FunctionTool::new(name, "A test tool.", move |_: Value, _| {
        let result = result.clone();
        async move {
            tokio::time::sleep(secs(seconds)).await;
            result
        }
    })
}

/// A step that takes `seconds`, and returns its name with its inputs in brackets.
pub(crate) fn step(name: &'static str, seconds: u64) -> Step {
    Step::new(name, move |inputs: Inputs| async move {
        tokio::time::sleep(secs(seconds)).await;
        let inputs: Vec<_> = inputs.iter().map(|(_, text)| text).collect();
        Ok(format!("{name}({})", inputs.join(",")))
    })
}

pub(crate) fn failing_step(name: &'static str, seconds: u64) -> Step {
    Step::new(name, move |_| async move {
        tokio::time::sleep(secs(seconds)).await;
        Err::<(), _>(ToolError::new("broken"))
    })
}

/// Each message as one line: its role and its parts.
pub(crate) fn lines(messages: &[Message]) -> Vec<String> {
    let part = |part: &Part| match part {
        Part::Text(text) => text.clone(),
        Part::ToolCall(call) => format!("call {}", call.name),
        Part::ToolResult(result) => result.content.clone(),
        other => format!("{other:?}"),
    };
    let line = |message: &Message| {
        let parts: Vec<_> = message.parts.iter().map(part).collect();
        format!("{:?}: {}", message.role, parts.join(" | "))
    };
    messages.iter().map(line).collect()
}

pub(crate) fn last_request(client: &ScriptedClient, agent: &str) -> ChatRequest {
    client.requests_from(agent).pop().unwrap()
}

pub(crate) fn last_sent(client: &ScriptedClient, agent: &str) -> Vec<String> {
    lines(&last_request(client, agent).messages)
}

pub(crate) async fn events(run: Run) -> Vec<Event> {
    let (mut stream, mut events) = (run.stream(), Vec::new());
    while let Some(event) = stream.next_event().await {
        events.push(event);
    }
    events
}

/// Notes that callbacks leave, in order.
#[derive(Clone, Default)]
pub(crate) struct Notes(Arc<Mutex<Vec<String>>>);

impl Notes {
    pub(crate) fn add(&self, note: impl Into<String>) {
        self.0.lock().unwrap().push(note.into());
    }

    pub(crate) fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// A step that takes `seconds`, and returns how often it has been started.
pub(crate) fn counter(name: &'static str, seconds: u64) -> Step {
    let starts = AtomicU32::new(0);
    Step::typed(name, move |_| {
        let count = starts.fetch_add(1, Ordering::Relaxed) + 1;
        async move {
            tokio::time::sleep(secs(seconds)).await;
            Ok(count)
        }
    })
}

/// A step that returns what `read` makes of its inputs.
pub(crate) fn reader<R: serde::Serialize + Send + 'static>(
    name: &str,
    read: impl Fn(&Inputs) -> Result<R, Error> + Send + Sync + 'static,
) -> Step {
    Step::typed(name, move |inputs: Inputs| {
        std::future::ready(read(&inputs).map_err(ToolError::from))
    })
}

pub(crate) fn wire<N: Into<Node>>(
    nodes: impl IntoIterator<Item = N>,
    edges: impl IntoIterator<Item = Edge>,
) -> GraphBuilder {
    let mut nodes = nodes.into_iter();
    let entry = Workflow::graph("g", nodes.next().unwrap());
    let graph = nodes.fold(entry, GraphBuilder::node);
    edges.into_iter().fold(graph, GraphBuilder::edge)
}

/// The outputs of the member's completed stages, in order.
pub(crate) fn outputs<'a>(result: &'a RunResult, name: &str) -> Vec<&'a str> {
    let stages = result.stages().iter();
    let own = stages.filter(|stage| stage.name == name && stage.status == StageStatus::Completed);
    own.map(|stage| stage.text.as_str()).collect()
}
