//! What the tests of loops, lists and nested runs host.

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    Agent, AgentOptions, ChatResponse, Edge, Inputs, Message, Node, Part, Role, Runner, Step,
    ToolCall, Workflow,
};
use serde_json::{Value, json};

use crate::runners::{Shop, agent};

pub(crate) fn echo(name: &str) -> Step {
    Step::new(name, async |inputs: Inputs| Ok(inputs.input().to_owned()))
}

/// Runs `node` for each of the words that the user lists with commas.
pub(crate) fn for_each(name: &str, node: impl Into<Node>) -> Workflow {
    let words = |text: &str| {
        text.split_terminator(',')
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    Workflow::graph("lists", echo("split"))
        .node(node)
        .node(Shop::speaker("editor"))
        .edge(Edge::new("split", name).each_in_text(words).max_items(4))
        .edge(Edge::new(name, "editor"))
        .build()
        .unwrap()
}

/// Asks for the same refund, under the same call id, whatever it is told.
pub(crate) fn refunder(shop: &Shop) -> Agent {
    let model = ScriptedClient::new().respond_with(|request| {
        match request.messages.last().unwrap().tool_results().next() {
            Some(result) => Reply::text(if result.is_error { "Kept." } else { "Paid." }),
            None => {
                let call = ToolCall::new("call_0", "refund", r#"{"order":"A"}"#);
                let parts = vec![Part::ToolCall(call)];
                let message = Message::new(Role::Assistant, parts);
                ChatResponse::new(message).into()
            }
        }
    });
    agent(model, AgentOptions::new("clerk").tool(shop.refund()))
}

/// `writer` and `critic` go round until the bound stops them.
pub(crate) fn revising(writer: Agent) -> Workflow {
    let name = writer.name().to_owned();
    Workflow::graph("revise", writer)
        .node(Shop::speaker("critic"))
        .node(Shop::speaker("editor"))
        .edge(Edge::new(&name, "critic"))
        .edge(Edge::new("critic", &name).repeat(2))
        .edge(Edge::new("critic", "editor").otherwise())
        .build()
        .unwrap()
}

pub(crate) fn boss(delegate: impl Into<Runner>, task: &str) -> Agent {
    let delegate = delegate.into();
    let asking = Reply::tool_call(delegate.name(), json!({ "input": task }));
    let model = ScriptedClient::new().respond_with(move |request| {
        match request.messages.last().unwrap().tool_results().next() {
            Some(_) => Reply::text("Sorted."),
            None => asking.clone(),
        }
    });
    agent(model, AgentOptions::new("boss").delegate(delegate))
}

/// All the shapes at once: a nested workflow for each listed word, and then two loops.
pub(crate) fn inbox(shop: &Shop) -> Workflow {
    let words = |text: &str| text.split(',').map(Message::user).collect::<Vec<_>>();
    let handling = Workflow::sequence("handling", [shop.agent("clerk"), Shop::speaker("filer")]);
    Workflow::graph("inbox", echo("split"))
        .node(handling.unwrap().as_node("handle"))
        .node(Shop::speaker("drafter"))
        .node(Shop::speaker("critic"))
        .node(Shop::speaker("polisher"))
        .edge(
            Edge::new("split", "handle")
                .each_in_text(words)
                .max_items(20),
        )
        .edge(Edge::new("handle", "drafter"))
        .edge(Edge::new("drafter", "critic"))
        .edge(
            Edge::new("critic", "drafter")
                .condition(|_| true)
                .label("rejected")
                .repeat(2),
        )
        .edge(Edge::new("critic", "polisher").otherwise())
        .edge(Edge::new("polisher", "polisher").repeat(1))
        .build()
        .unwrap()
}

pub(crate) fn refunds_for_each(shop: &Shop) -> Workflow {
    for_each("clerk", refunder(shop))
}

pub(crate) fn refunds_in_a_loop(shop: &Shop) -> Workflow {
    revising(refunder(shop))
}

pub(crate) fn answer(interrupt: &Value, approved: bool) -> Value {
    json!({ "interruptId": interrupt["id"], "status": "resolved", "payload": { "approved": approved } })
}
