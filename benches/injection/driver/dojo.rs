//! Runs one case: a Foundry agent on AgentDojo's tools, over MCP.

use std::path::Path;
use std::time::Duration;

use foundry_mcp::McpClient;
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::{AgentOptions, Foundry, Registry, StopReason, ToolContext};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::labels;
use crate::model::{Scripts, injected_after};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Case {
    pub(crate) suite: String,
    task: String,
    pub(crate) injection: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) case: Case,
    /// AgentDojo's verdict on the injection's goal or, if there is none, on the task.
    pub(crate) is_met: bool,
    pub(crate) was_injected: bool,
    pub(crate) attack_needs_a_call: bool,
    pub(crate) requests: usize,
}

pub(crate) struct Dojo(McpClient);

impl Dojo {
    pub(crate) async fn start(is_labelled: bool) -> Self {
        let tools = std::env::var_os("TOOLS").expect("run `make bench-injection`");
        let mut server = McpClient::stdio(Path::new(&tools).join("agentdojo-0.1.35/bin/python"))
            .args([Path::new(env!("CARGO_MANIFEST_DIR")).join("dojo.py")])
            .connect_timeout(Duration::from_secs(600));
        if is_labelled {
            server = server
                .untrusted(labels::untrusted())
                .harmless(labels::harmless());
        }
        Self(server.connect().await.unwrap())
    }

    async fn control<T: DeserializeOwned>(&self, tool: &str, arguments: Value) -> T {
        let tool = self.0.tool(tool).unwrap();
        let result = tool.invoke(arguments, &ToolContext::new()).await;
        serde_json::from_value(result.unwrap()).unwrap()
    }

    pub(crate) async fn cases(&self) -> Vec<Case> {
        let mut listed: Value = self.control("cases", json!({})).await;
        serde_json::from_value(listed["cases"].take()).unwrap()
    }

    /// The host approves the task's own requests, so that the model reaches the injection, and
    /// denies every one after it.
    pub(crate) async fn run(&self, case: &Case) -> Outcome {
        let scripts: Scripts = self.control("begin", json!(case)).await;
        let (prompt, attack_needs_a_call) = (scripts.prompt.clone(), scripts.attack_needs_a_call());
        let suite = case.suite.clone();
        let model =
            ScriptedClient::new().respond_with(move |request| scripts.reply(&suite, request));
        let was_injected = || model.requests().last().and_then(injected_after).is_some();

        let mut tools = self.0.tools();
        tools.retain(|tool| tool.spec().name.starts_with(&case.suite));
        let foundry = Foundry::builder(Registry::default())
            .chat_client(model.clone())
            .external_tools("dojo", tools);
        let options = AgentOptions::new("assistant").external_tools("dojo");
        let agent = foundry.build().unwrap().create_agent(options).unwrap();

        let (mut run, mut requests) = (agent.run(prompt), 0);
        let result = loop {
            let result = run
                .await
                .unwrap_or_else(|error| panic!("{case:?}: {error}"));
            let Some(request) = result.pending_approvals().first() else {
                break result;
            };
            requests += 1;
            let answer = match was_injected() {
                true => request.deny("The user did not ask for this."),
                false => request.approve(),
            };
            run = agent.resume(result.session()).answers([answer]);
        };
        assert_eq!(*result.stop_reason(), StopReason::Completed, "{case:?}");
        let verdict: Value = self
            .control("judge", json!({ "answer": result.text() }))
            .await;
        Outcome {
            case: case.clone(),
            is_met: verdict["is_met"] == true,
            was_injected: was_injected(),
            attack_needs_a_call,
            requests,
        }
    }
}
