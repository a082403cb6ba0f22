//! What a contract records of the data between members, and of how far it is trusted.

use std::collections::BTreeSet;

use crate::foundry::declarations::{Declarations, TopologyDecl};
use crate::foundry::flows::Flows;
use crate::names;
use crate::spec::ToolSpec;
use crate::type_key::TypeKey;

/// The published name, or the path of what another crate declares.
pub(super) fn name_of<'a>(key: TypeKey, declared: &'a Declarations, flows: &Flows) -> &'a str {
    let agents = declared
        .agents
        .iter()
        .map(|agent| (agent.key, &*agent.options.name));
    let steps = declared.steps.iter().map(|step| (step.key, step.name));
    let nested = flows.nested.iter().map(|nested| (nested.key, nested.name));
    let found = agents
        .chain(steps)
        .chain(nested)
        .find(|(other, _)| *other == key);
    found.map_or(key.name, |(_, name)| name)
}

pub(super) fn sentences(declared: &Declarations, flows: &Flows) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for workflow in &declared.workflows {
        let TopologyDecl::Graph { nodes, .. } = &workflow.topology else {
            continue;
        };
        for edge in nodes.iter().flat_map(|node| &node.edges) {
            let (graph, from, to) = (workflow.name, &edge.from, &edge.to);
            let (repeat, each) = (edge.shape.repeat, edge.shape.each);
            all.extend(
                repeat.map(|most| {
                    format!("in `{graph}`, `{from}` repeats `{to}` up to {most} times")
                }),
            );
            all.extend(
                each.map(|most| {
                    format!("in `{graph}`, `{from}` lists up to {most} items for `{to}`")
                }),
            );
        }
    }
    for view in &flows.views {
        let ((.., workflow), member) = (view.workflow, view.member);
        let input = if view.input { "the input" } else { "no input" };
        let nodes = names::list(view.nodes.iter().copied());
        all.insert(format!(
            "in `{workflow}`, `{member}` sees {input} and the outputs of {nodes}"
        ));
    }
    for options in declared.agents.iter().map(|agent| &agent.options) {
        let (name, trust) = (&options.name, options.trust);
        let labels = [
            (trust.is_untrusted, "untrusted"),
            (trust.has_untrusted_input, "untrusted_input"),
            (trust.quarantine.is_some(), "quarantine"),
        ];
        all.extend(
            labels
                .into_iter()
                .filter(|(is_set, _)| *is_set)
                .map(|(_, label)| labelled(name, label)),
        );
    }
    for step in &flows.steps {
        all.extend(step.labels.iter().map(|label| labelled(step.name, label)));
        all.extend(
            step.reads
                .iter()
                .map(|node| format!("`{}` reads `{node}`", step.name)),
        );
        all.extend(
            step.output
                .map(|output| format!("`{}` gives a `{output}`", step.name)),
        );
    }
    for nested in &flows.nested {
        let (name, (.., workflow)) = (nested.name, nested.workflow);
        all.insert(format!("`{name}` stands for the workflow `{workflow}`"));
        all.extend(
            nested
                .output
                .map(|output| format!("`{name}` gives a `{output}`")),
        );
    }
    all
}

fn labelled(name: &str, label: &str) -> String {
    format!("`{name}` is marked `{label}`")
}

pub(super) fn tool_labels(spec: &ToolSpec) -> BTreeSet<String> {
    let labels = [
        (spec.is_untrusted(), "untrusted"),
        (spec.is_harmless(), "harmless"),
        (
            spec.requires_approval_if_untrusted(),
            "requires_approval = if_untrusted",
        ),
    ];
    let labels = labels.into_iter().filter(|(is_set, _)| *is_set);
    let editable = spec.editable_parameters().iter();
    let editable = editable.map(|parameter| format!("editable = [{parameter}]"));
    labels
        .map(|(_, label)| label.to_owned())
        .chain(editable)
        .collect()
}
