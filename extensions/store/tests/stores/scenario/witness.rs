//! A model that is a pure function of its request, and tools and steps that report their calls.

use std::sync::Arc;

use foundry_runtime::{
    Agent, AgentOptions, BoxFuture, ChatClient, ChatError, ChatRequest, ChatResponse, ClientInfo,
    DeltaSink, Foundry, FunctionTool, Inputs, Message, Part, Registry, Role, Step, ToolCall,
    ToolContext, Usage,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use siphasher::sip::SipHasher24;

/// A call of the model, a tool or a step. Its label is also in what it returns, and so in the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) label: String,
    pub(crate) key: Option<String>,
}

#[derive(Clone)]
pub(super) struct Witness {
    pub(super) report: Arc<dyn Fn(Call) + Send + Sync>,
    /// A model call's label has a digest of its messages, which tells passes and items apart.
    pub(super) has_digests: bool,
}

pub(super) fn digest(text: &str) -> String {
    format!("{:x}", SipHasher24::new().hash(text.as_bytes()))
}

impl Witness {
    pub(super) fn see(&self, what: &str, context: Option<&ToolContext>) -> String {
        let label = format!("<{what}>");
        let key = context.map(|context| context.idempotency_key().to_owned());
        (self.report)(Call {
            label: label.clone(),
            key,
        });
        label
    }

    pub(super) fn tool(&self, name: &'static str) -> FunctionTool {
        let witness = self.clone();
        FunctionTool::new(name, "", move |arguments: Value, context: ToolContext| {
            let caller = arguments["caller"].as_str().unwrap();
            let label = witness.see(&format!("{name} for {caller}"), Some(&context));
            async move { Ok(label) }
        })
    }

    pub(super) fn agent(&self, options: AgentOptions) -> Agent {
        let builder = Foundry::builder(Registry::default()).chat_client(self.clone());
        builder.build().unwrap().create_agent(options).unwrap()
    }

    /// An agent whose one tool needs approval.
    pub(super) fn cashier(&self) -> Agent {
        self.agent(AgentOptions::new("cashier").tool(self.tool("refund").requires_approval()))
    }

    pub(super) fn step(&self) -> Step {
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
        let mut told = String::new();
        for message in messages {
            told += &message.text();
            told.extend(message.tool_results().map(|result| &*result.content));
        }
        let mut caller = format!("{agent} {}", messages.len());
        if self.has_digests {
            caller = format!("{caller} {}", digest(&told));
        }
        let mut text = self.see(&caller, None);
        let has_results = messages.last().unwrap().role == Role::Tool;
        let tools = request.tools.iter().map(|tool| &tool.name);
        let due = tools.filter(|name| name.starts_with("handoff_to_") == has_results);
        let arguments = json!({ "caller": caller, "input": "help" }).to_string();
        let calls: Vec<_> = due
            .map(|name| Part::ToolCall(ToolCall::new("same-id", name, &arguments)))
            .collect();
        if calls.is_empty() {
            text += &told;
        }
        let parts = [Part::Text(text)].into_iter().chain(calls);
        let mut response = ChatResponse::new(Message::new(Role::Assistant, parts));
        response.usage = Usage::new(messages.len() as u64, 1);
        Box::pin(async { Ok(response) })
    }
}
