use std::sync::{Arc, Mutex};

use foundry_harness::hybrid::{ContextReducer, HybridCompaction};
use foundry_harness::{Harness, HarnessConfig, HarnessFeatureSelections};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    Agent, AgentOptions, ApprovalAnswer, BoxFuture, ChatClient, ChatError, ChatRequest,
    ChatResponse, ClientInfo, DeltaSink, Foundry, FunctionTool, Message, Part, Registry, Role,
    RunResult, Session, ToolCall, ToolResult, WebSearch,
};
use serde_json::{Value, json};

pub(crate) const NAME: &str = "helper";

pub(crate) const SWITCHES: [&str; 13] = [
    "enable_agent_mode_provider",
    "enable_agent_skills",
    "enable_approval_not_required_function_bypassing",
    "enable_approval_response_binding",
    "enable_background_agents",
    "enable_compaction",
    "enable_file_memory",
    "enable_hybrid_compaction",
    "enable_loop_evaluation",
    "enable_open_telemetry",
    "enable_todo_provider",
    "enable_tool_auto_approval",
    "enable_web_search",
];

pub(crate) fn selections(is_on: impl Fn(usize) -> bool) -> HarnessFeatureSelections {
    let pair = |(index, name): (usize, &&str)| (name.to_string(), is_on(index).into());
    let all = SWITCHES.iter().enumerate().map(pair).collect();
    serde_json::from_value(Value::Object(all)).unwrap()
}

/// Selections with only these switches on.
macro_rules! on {
    ($($switch:ident),*) => {
        foundry_harness::HarnessFeatureSelections {
            $($switch: true,)*
            ..crate::support::selections(|_| false)
        }
    };
}

pub(crate) fn agent_with(client: impl ChatClient, options: AgentOptions) -> Agent {
    let foundry = Foundry::builder(Registry::default()).chat_client(client);
    foundry.build().unwrap().create_agent(options).unwrap()
}

pub(crate) fn agent(client: impl ChatClient) -> Agent {
    agent_with(client, AgentOptions::new(NAME).instructions("Be brief."))
}

pub(crate) fn config(features: HarnessFeatureSelections) -> HarnessConfig {
    HarnessConfig::new(agent(ScriptedClient::new()), features)
}

pub(crate) fn call(tool: &str) -> Reply {
    Reply::tool_call(tool, json!({}))
}

pub(crate) fn texts(messages: &[Message]) -> Vec<String> {
    messages.iter().map(Message::text).collect()
}

pub(crate) fn last_text(request: &ChatRequest) -> String {
    request.messages.last().unwrap().text()
}

pub(crate) fn hybrid(reducer: impl ContextReducer, limit: usize) -> HybridCompaction {
    HybridCompaction::new(reducer)
        .hard_limit_bytes(limit)
        .trigger_margin_bytes(limit / 5)
        .recent_message_retention_count(1)
        .max_compaction_attempts(2)
}

/// A call of `look` and its result.
pub(crate) fn exchange(id: &str, result: &str) -> [Message; 2] {
    let call = ToolCall::new(id, "look", "{}");
    let result = ToolResult::new(&call, result);
    [
        Message::new(Role::Assistant, [Part::ToolCall(call)]),
        Message::new(Role::Tool, [Part::ToolResult(result)]),
    ]
}

/// Tools that note each time they run.
#[derive(Clone, Default)]
pub(crate) struct Ran(Arc<Mutex<Vec<String>>>);

impl Ran {
    pub(crate) fn note(&self, what: impl Into<String>) {
        self.0.lock().unwrap().push(what.into());
    }

    pub(crate) fn tool(&self, name: &'static str) -> FunctionTool {
        let ran = self.clone();
        FunctionTool::new(name, "A tool.", move |arguments: Value, _| {
            ran.note(format!("{name}{}", arguments["n"].as_str().unwrap_or("")));
            async move { Ok(format!("{name} ran")) }
        })
    }

    pub(crate) fn guarded(&self, name: &'static str) -> FunctionTool {
        self.tool(name).requires_approval()
    }

    pub(crate) fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// A scripted model that can search the web.
pub(crate) struct Searching(pub(crate) ScriptedClient, pub(crate) WebSearch);

impl ChatClient for Searching {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        self.0.complete(request, sink)
    }

    fn info(&self) -> ClientInfo {
        self.0.info()
    }

    fn web_search(&self) -> WebSearch {
        self.1.clone()
    }
}

/// A harness, its model and one session.
pub(crate) struct Rig {
    pub(crate) harness: Harness,
    pub(crate) client: ScriptedClient,
    pub(crate) session: Session,
}

impl Rig {
    pub(crate) fn new(
        features: HarnessFeatureSelections,
        configure: impl FnOnce(HarnessConfig) -> HarnessConfig,
    ) -> Self {
        let client = ScriptedClient::new();
        let config = HarnessConfig::new(agent(client.clone()), features);
        Self {
            harness: configure(config).build().unwrap(),
            client,
            session: Session::new(),
        }
    }

    pub(crate) fn in_session(&self, session: Session) -> Self {
        Self {
            harness: self.harness.clone(),
            client: self.client.clone(),
            session,
        }
    }

    pub(crate) fn script(&self, replies: impl IntoIterator<Item = impl Into<Reply>>) -> &Self {
        drop(self.client.clone().script(NAME, replies));
        self
    }

    pub(crate) async fn say(&self, text: &str) -> RunResult {
        self.harness.run(text).session(&self.session).await.unwrap()
    }

    pub(crate) async fn answer(
        &self,
        answers: impl IntoIterator<Item = ApprovalAnswer>,
    ) -> RunResult {
        let run = self.harness.resume(&self.session).answers(answers);
        run.await.unwrap()
    }

    /// A turn in which the model calls one tool.
    pub(crate) async fn call(&self, tool: &str, arguments: Value) -> ToolResult {
        self.script([Reply::tool_call(tool, arguments), "Done.".into()]);
        let result = self.say("Go.").await;
        let mut results = result.messages().flat_map(Message::tool_results);
        results.next().expect("the call has a result").clone()
    }

    pub(crate) async fn ok(&self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments).await;
        assert!(!result.is_error, "{tool}: {}", result.content);
        result.content
    }

    pub(crate) async fn json(&self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.ok(tool, arguments).await).unwrap()
    }

    pub(crate) async fn fails(&self, tool: &str, arguments: Value, cause: &str) {
        let ToolResult {
            is_error, content, ..
        } = self.call(tool, arguments).await;
        assert!(is_error && content.contains(cause), "{tool}: {content}");
    }

    /// What the model is sent in a turn without tools.
    pub(crate) async fn next_request(&self) -> ChatRequest {
        self.script(["Fine."]).say("And now?").await;
        self.last_request()
    }

    pub(crate) fn last_request(&self) -> ChatRequest {
        self.client.requests().pop().unwrap()
    }

    pub(crate) fn model_calls(&self) -> usize {
        self.client.requests().len()
    }

    pub(crate) async fn history(&self) -> Vec<Message> {
        self.session.history().await.unwrap()
    }
}
