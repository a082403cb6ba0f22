use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::chat::{ChatError, ChatErrorKind, ChatRequest, ChatResponse, Usage};
use crate::client::{ChatClient, ClientInfo, Delta, DeltaSink};
use crate::future::BoxFuture;
use crate::message::{Message, Part, Role, ToolCall};
use crate::names;
use crate::sync::Mutex;

type Responder = dyn Fn(&ChatRequest) -> Reply + Send + Sync;

/// A model that says what it is told to, and keeps the requests that it gets. Clones share both.
///
/// ```
/// # use foundry_runtime::testing::{Reply, ScriptedClient};
/// let client = ScriptedClient::new()
///     .script("TriageAgent", [Reply::handoff("WeatherAgent")])
///     .script("WeatherAgent", [
///         Reply::tool_call("get_forecast", serde_json::json!({ "city_name": "Oslo" })),
///         Reply::text("No rain."),
///     ]);
/// ```
#[derive(Clone, Default)]
pub struct ScriptedClient(Arc<Mutex<Script>>);

#[derive(Default)]
struct Script {
    replies: BTreeMap<String, VecDeque<Reply>>,
    responder: Option<Arc<Responder>>,
    requests: Vec<ChatRequest>,
}

/// One reply of a [`ScriptedClient`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply {
    response: Result<ChatResponse, ChatError>,
    delay: Duration,
}

impl ScriptedClient {
    /// A client without replies. A call that it has none for fails, and names the agent.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds replies, in order, for the agent with this published name.
    #[must_use]
    pub fn script(self, agent: &str, replies: impl IntoIterator<Item = impl Into<Reply>>) -> Self {
        let replies = replies.into_iter().map(Into::into);
        self.0
            .lock()
            .replies
            .entry(agent.to_owned())
            .or_default()
            .extend(replies);
        self
    }

    /// Works out the reply to each call that has no scripted one.
    #[must_use]
    pub fn respond_with(
        self,
        responder: impl Fn(&ChatRequest) -> Reply + Send + Sync + 'static,
    ) -> Self {
        self.0.lock().responder = Some(Arc::new(responder));
        self
    }

    /// Every request so far, in order.
    pub fn requests(&self) -> Vec<ChatRequest> {
        self.0.lock().requests.clone()
    }

    /// The requests so far of the agent with this published name.
    pub fn requests_from(&self, agent: &str) -> Vec<ChatRequest> {
        self.0
            .lock()
            .requests
            .iter()
            .filter(|request| request.agent == agent)
            .cloned()
            .collect()
    }

    /// How many scripted replies have not been used.
    pub fn remaining(&self) -> usize {
        self.0.lock().replies.values().map(VecDeque::len).sum()
    }

    /// Asserts that every scripted reply was used.
    ///
    /// # Panics
    /// If one was not. The message names its agent, which shows a misspelt name too.
    #[track_caller]
    pub fn assert_finished(&self) {
        let script = self.0.lock();
        let unused = script.replies.iter().filter(|(_, left)| !left.is_empty());
        let unused: Vec<_> = unused
            .map(|(agent, left)| format!("{} for `{agent}`", left.len()))
            .collect();
        drop(script);
        assert!(
            unused.is_empty(),
            "scripted replies were not used: {}",
            unused.join(", ")
        );
    }

    fn next_reply(&self, request: &ChatRequest) -> Reply {
        let mut script = self.0.lock();
        script.requests.push(request.clone());
        let scripted = script
            .replies
            .get_mut(&request.agent)
            .and_then(VecDeque::pop_front);
        let responder = script.responder.clone();
        drop(script);
        scripted
            .or_else(|| responder.map(|responder| responder(request)))
            .unwrap_or_else(|| {
                let message = format!(
                    "the scripted model has no reply left for `{}`",
                    request.agent
                );
                Reply::error(ChatError::new(ChatErrorKind::Config, message))
            })
    }
}

impl ChatClient for ScriptedClient {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        Box::pin(async move {
            let Reply { response, delay } = self.next_reply(request);
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            if let (Some(sink), Ok(response)) = (sink, &response) {
                let text = response.message.text();
                text.split_inclusive(' ')
                    .for_each(|word| sink.send(Delta::Text(word)));
            }
            response
        })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("scripted", "scripted")
    }
}

impl fmt::Debug for ScriptedClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedClient")
            .field("remaining", &self.remaining())
            .finish()
    }
}

impl Reply {
    /// An answer.
    pub fn text(text: impl Into<String>) -> Self {
        ChatResponse::new(Message::assistant(text)).into()
    }

    /// A typed answer.
    pub fn output(value: impl Serialize) -> Self {
        match serde_json::to_string(&value) {
            Ok(text) => Self::text(text),
            Err(error) => Self::error(ChatError::new(ChatErrorKind::Config, error.to_string())),
        }
    }

    /// A call of the tool with this published name.
    pub fn tool_call(tool: &str, arguments: Value) -> Self {
        Self::from(ChatResponse::new(Message::new(Role::Assistant, [])))
            .and_tool_call(tool, arguments)
    }

    /// A transfer to the agent with this published name.
    pub fn handoff(agent: &str) -> Self {
        Self::tool_call(&names::handoff_tool(agent), json!({}))
    }

    /// A failed call.
    pub fn error(error: ChatError) -> Self {
        Self {
            response: Err(error),
            delay: Duration::ZERO,
        }
    }

    /// Adds a tool call to the same reply.
    pub fn and_tool_call(mut self, tool: &str, arguments: Value) -> Self {
        if let Ok(response) = &mut self.response {
            let id = format!("call_{}", response.message.tool_calls().count() + 1);
            response.message.parts.push(Part::ToolCall(ToolCall::new(
                id,
                tool,
                arguments.to_string(),
            )));
            response.finish_reason = crate::chat::FinishReason::ToolCalls;
        }
        self
    }

    /// Reports this usage. Without it a reply costs nothing.
    pub fn with_usage(mut self, usage: Usage) -> Self {
        self.response
            .iter_mut()
            .for_each(|response| response.usage = usage);
        self
    }

    /// Arrives only after `delay` on tokio's clock.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

impl From<ChatResponse> for Reply {
    fn from(response: ChatResponse) -> Self {
        Self {
            response: Ok(response),
            delay: Duration::ZERO,
        }
    }
}

impl From<&str> for Reply {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}
