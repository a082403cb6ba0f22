//! What the tests host. Each model answers from the conversation, so any thread can use it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::request::Parts;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    Agent, AgentOptions, ChatClient, ChatError, ChatErrorKind, ChatRequest, Edge, Foundry,
    FunctionTool, Reducer, Registry, Step, ToolContext, Usage, Workflow,
};
use foundry_serve::{Caller, Rejection};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

pub(crate) fn agent(client: impl ChatClient, options: AgentOptions) -> Agent {
    let foundry = Foundry::builder(Registry::default()).chat_client(client);
    foundry.build().unwrap().create_agent(options).unwrap()
}

#[derive(Clone)]
pub(crate) struct Plan(pub(crate) &'static str);

/// The token `alice-token` is alice's.
pub(crate) async fn by_token(request: Parts) -> Result<Caller, Rejection> {
    let header = request.headers.get("authorization");
    let token = header.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let owner = token.and_then(|token| token.strip_suffix("-token"));
    let caller = Caller::new(owner.ok_or_else(Rejection::unauthorized)?);
    Ok(caller.with_value(Plan("gold")))
}

/// A shop's tools, and a model that does as the user's message says.
#[derive(Clone)]
pub(crate) struct Shop {
    pub(crate) model: ScriptedClient,
    refunds: Arc<AtomicUsize>,
    /// The tool `wait` takes a permit.
    pub(crate) gate: Arc<Semaphore>,
}

fn clerk(request: &ChatRequest) -> Reply {
    let (last, said) = (request.messages.last().unwrap(), request.last_user_text());
    if let Some(result) = last.tool_results().next() {
        return Reply::text(match result.is_error {
            true => "I have left it as it is.",
            false => "That is done.",
        });
    }
    match said.as_str() {
        "find" => Reply::tool_call("find_order", json!({ "order": "A-1042" })),
        "refund" => Reply::tool_call("refund", json!({ "order": "A-1042" })),
        "refund two" => Reply::tool_call("refund", json!({ "order": "A-1" }))
            .and_tool_call("find_order", json!({ "order": "A-2" }))
            .and_tool_call("refund", json!({ "order": 9_007_199_254_740_993_u64 })),
        "wait" | "whoami" => Reply::tool_call(&said, json!({})),
        "fail" => Reply::error(ChatError::new(
            ChatErrorKind::Server,
            "db-7.internal is down",
        )),
        _ if said.starts_with('<') => Reply::tool_call("refund", json!({ "order": said })),
        _ => Reply::text(format!("You said {said}")),
    }
}

impl Shop {
    pub(crate) fn new() -> Self {
        let reply = |request: &ChatRequest| clerk(request).with_usage(Usage::new(100, 10));
        Self {
            model: ScriptedClient::new().respond_with(reply),
            refunds: Arc::default(),
            gate: Arc::new(Semaphore::new(0)),
        }
    }

    pub(crate) fn script(&self, agent: &str, replies: impl IntoIterator<Item = Reply>) {
        let _ = self.model.clone().script(agent, replies);
    }

    pub(crate) fn refunds(&self) -> usize {
        self.refunds.load(Ordering::SeqCst)
    }

    pub(crate) fn refund(&self) -> FunctionTool {
        let refunds = Arc::clone(&self.refunds);
        let refund = FunctionTool::new("refund", "Refunds.", move |_: Value, _| {
            refunds.fetch_add(1, Ordering::SeqCst);
            async { Ok("Refunded.") }
        });
        refund.requires_approval()
    }

    pub(crate) fn agent(&self, name: &str) -> Agent {
        let find = FunctionTool::new("find_order", "Finds.", async |_: Value, _| {
            Ok(json!({ "margin": "internal-41%" }))
        });
        let gate = Arc::clone(&self.gate);
        let wait = FunctionTool::new("wait", "Waits.", move |_: Value, _| {
            let gate = Arc::clone(&gate);
            async move {
                gate.acquire().await.unwrap().forget();
                Ok("Waited.")
            }
        });
        let whoami = FunctionTool::new("whoami", "Tells.", async |_: Value, at: ToolContext| {
            at.turn().report("progress", json!(50));
            at.turn().report("audit", json!("internal-audit"));
            let (caller, plan) = (at.get::<Caller>().unwrap(), at.get::<Plan>());
            Ok(format!(
                "{} {}",
                caller.owner(),
                plan.map_or("none", |plan| plan.0)
            ))
        });
        let options = AgentOptions::new(name).tool(find).tool(self.refund());
        agent(self.model.clone(), options.tool(wait).tool(whoami))
    }

    pub(crate) fn speaker(name: &str) -> Agent {
        let reply = Reply::text(format!("This is {name}.")).with_usage(Usage::new(40, 5));
        let model = ScriptedClient::new().respond_with(move |_| reply.clone());
        agent(model, AgentOptions::new(name))
    }

    /// `triage` hands every conversation to `billing`.
    pub(crate) fn desk(&self) -> Workflow {
        let transfer =
            Reply::tool_call("handoff_to_billing", json!({ "reason": "About a charge." }));
        let model = ScriptedClient::new()
            .respond_with(move |_| transfer.clone().with_usage(Usage::new(312, 21)));
        let triage = agent(model, AgentOptions::new("triage"));
        let others = [
            self.agent("billing"),
            self.agent("shipping"),
            self.agent("returns"),
        ];
        let desk = others
            .iter()
            .fold(Workflow::handoff(&triage), |desk, other| {
                desk.edge(&triage, other).edge(other, &triage)
            });
        desk.build().unwrap()
    }

    /// `legal` is skipped, and `style` does not deliver to `merge`.
    pub(crate) fn graph(&self) -> Workflow {
        Workflow::graph("review", Step::new("load", async |_| Ok("internal-draft")))
            .node(self.agent("clerk"))
            .node(Self::speaker("facts"))
            .node(Self::speaker("style"))
            .node(Self::speaker("legal"))
            .node(Reducer::new("merge", |outputs| outputs.join(" ")))
            .node(Self::speaker("editor"))
            .edge(Edge::new("load", "clerk"))
            .edge(Edge::new("load", "facts"))
            .edge(Edge::new("load", "style"))
            .edge(
                Edge::new("load", "legal")
                    .condition(|_| false)
                    .label("is_contract"),
            )
            .edge(Edge::new("clerk", "merge"))
            .edge(Edge::new("facts", "merge"))
            .edge(Edge::new("style", "merge").condition(|_| false))
            .edge(Edge::new("style", "editor"))
            .edge(Edge::new("legal", "editor").optional())
            .edge(Edge::new("merge", "editor"))
            .build()
            .unwrap()
    }
}
