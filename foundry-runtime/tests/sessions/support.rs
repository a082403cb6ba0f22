use std::sync::{Arc, Mutex};

use foundry_runtime::store::{MemoryStore, SessionKey, Store as _, StoreError};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    Agent, AgentOptions, ChatRequest, Error, ErrorKind, Foundry, FunctionTool, Message, Registry,
    Session, Sessions, ToolContext,
};
use serde_json::{Value, json};

/// A store, a model, and tools that note their calls.
pub(crate) struct World {
    pub(crate) store: MemoryStore,
    pub(crate) sessions: Sessions,
    pub(crate) client: ScriptedClient,
    calls: Arc<Mutex<Vec<(String, String)>>>,
}

impl World {
    /// Past its script, an agent answers with the last thing that it was told.
    pub(crate) fn new() -> Self {
        let store = MemoryStore::new();
        let echo = |request: &ChatRequest| {
            let last = request.messages.last().unwrap();
            let results: Vec<_> = last.tool_results().map(|r| r.content.as_str()).collect();
            Reply::text(format!("{}{}", last.text(), results.join(" + ")))
        };
        Self {
            sessions: Sessions::new(store.clone()),
            store,
            client: ScriptedClient::new().respond_with(echo),
            calls: Arc::default(),
        }
    }

    pub(crate) fn script(&self, agent: &str, replies: impl IntoIterator<Item = Reply>) {
        drop(self.client.clone().script(agent, replies));
    }

    /// A new handle on the one session that most tests use.
    pub(crate) fn session(&self) -> Session {
        self.sessions.open("ada", "main").unwrap()
    }

    pub(crate) fn tool(&self, name: &'static str) -> FunctionTool {
        let calls = Arc::clone(&self.calls);
        FunctionTool::new(name, "", move |arguments: Value, context: ToolContext| {
            let call = format!("{name} {}", arguments["order"]);
            let key = context.idempotency_key().to_owned();
            calls.lock().unwrap().push((call.clone(), key));
            async move { Ok(call) }
        })
    }

    pub(crate) fn create(&self, options: AgentOptions) -> Agent {
        let builder = Foundry::builder(Registry::default()).chat_client(self.client.clone());
        builder.build().unwrap().create_agent(options).unwrap()
    }

    /// An agent that may `look` at an order freely, and `refund` it with approval.
    pub(crate) fn agent(&self, name: &str) -> Agent {
        let refund = self.tool("refund").requires_approval();
        self.create(AgentOptions::new(name).tool(self.tool("look")).tool(refund))
    }

    pub(crate) fn calls(&self) -> Vec<String> {
        let calls = self.calls.lock().unwrap();
        calls.iter().map(|(call, _)| call.clone()).collect()
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        let calls = self.calls.lock().unwrap();
        calls.iter().map(|(_, key)| key.clone()).collect()
    }

    pub(crate) async fn approve_all(&self) {
        for request in self.session().pending_approvals().await.unwrap() {
            self.session().answer(request.approve()).await.unwrap();
        }
    }

    pub(crate) async fn log(&self) -> Vec<String> {
        let records = self.store.read(&key(), 0).await.unwrap();
        records.into_iter().map(|record| record.data).collect()
    }

    pub(crate) async fn replace_log(&self, records: &[String]) {
        self.store.delete(&key()).await.unwrap();
        for (position, data) in (0..).zip(records) {
            self.store.append(&key(), position, data).await.unwrap();
        }
    }
}

fn key() -> SessionKey {
    SessionKey::new("ada", "main").unwrap()
}

pub(crate) fn order(number: u32) -> Value {
    json!({ "order": number })
}

pub(crate) fn refund(number: u32) -> Reply {
    Reply::tool_call("refund", order(number))
}

pub(crate) fn look(number: u32) -> Reply {
    Reply::tool_call("look", order(number))
}

pub(crate) fn texts(messages: &[Message]) -> Vec<String> {
    messages.iter().map(Message::text).collect()
}

pub(crate) fn kind<T: std::fmt::Debug>(outcome: Result<T, Error>) -> ErrorKind {
    outcome.unwrap_err().kind().clone()
}

pub(crate) fn store_error<T: std::fmt::Debug>(outcome: Result<T, Error>) -> StoreError {
    match kind(outcome) {
        ErrorKind::Store(error) => error,
        other => panic!("not the store's error: {other}"),
    }
}
