//! Graphs in which a node runs more than once, with typed reads of it.

use foundry_runtime::{AgentOptions, Edge, Inputs, Runner, Step, Workflow};
use serde_json::Value;

use super::witness::{Witness, digest};

/// A typed step whose output reads as JSON, and must stay a list of strings.
fn list(witness: &Witness) -> Step {
    let witness = witness.clone();
    Step::typed("list", move |inputs: Inputs| {
        let label = witness.see("list", Some(inputs.context()));
        async move { Ok([label, "null".to_owned()]) }
    })
}

fn for_each_of_list(target: &str) -> Edge {
    Edge::new("list", target).each(Vec::<String>::clone)
}

/// A step that repeats what it reads of `nodes`, and its item if it has one.
fn reading(witness: &Witness, name: &'static str, nodes: &'static [&str]) -> Step {
    let witness = witness.clone();
    let step = Step::typed(name, move |inputs: Inputs| {
        let read = nodes
            .iter()
            .map(|node| inputs.read::<Value>(node).unwrap().unwrap());
        let seen = format!(
            "{:?} {}",
            inputs.item::<String>().ok(),
            Value::from_iter(read)
        );
        let label = witness.see(&format!("{name} {}", digest(&seen)), Some(inputs.context()));
        async move { Ok(label + &seen) }
    });
    nodes.iter().fold(step, |step, &node| step.reads(node))
}

/// Two passes, each with an approval and a join.
pub(super) fn looping(witness: &Witness) -> Runner {
    let graph = Workflow::graph("loop", list(witness))
        .node(witness.cashier())
        .node(reading(witness, "left", &["cashier"]))
        .node(witness.agent(AgentOptions::new("right")))
        .node(reading(witness, "judge", &["left", "right"]))
        .node(reading(witness, "last", &["list", "cashier"]))
        .edge(Edge::new("list", "cashier"))
        .edge(Edge::new("cashier", "left"))
        .edge(Edge::new("cashier", "right"))
        .edge(Edge::new("left", "judge"))
        .edge(Edge::new("right", "judge"))
        .edge(Edge::new("judge", "cashier").repeat(1))
        .edge(Edge::new("judge", "last").otherwise());
    graph.build().unwrap().into()
}

/// Each item has an approval of its own.
pub(super) fn items(witness: &Witness) -> Runner {
    let graph = Workflow::graph("items", list(witness))
        .node(witness.cashier())
        .node(reading(witness, "last", &["list", "cashier"]))
        .edge(for_each_of_list("cashier"))
        .edge(Edge::new("cashier", "last"));
    graph.build().unwrap().into()
}

/// A workflow stands as a node. In it another, which waits for approval, runs for each item.
pub(super) fn workflows(witness: &Witness) -> Runner {
    let for_item = Workflow::graph("one", witness.cashier())
        .node(reading(witness, "receipt", &["cashier"]))
        .edge(Edge::new("cashier", "receipt"));
    let as_node = Workflow::graph("all", list(witness))
        .node(for_item.build().unwrap())
        .edge(for_each_of_list("one"));
    let as_node = as_node.build().unwrap().as_typed_node::<Vec<String>>("all");
    let graph = Workflow::graph("workflows", as_node)
        .node(reading(witness, "last", &["all"]))
        .edge(Edge::new("all", "last"));
    graph.build().unwrap().into()
}
