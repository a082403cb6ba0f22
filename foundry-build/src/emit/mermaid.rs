//! One workflow as a Mermaid flowchart.
//!
//! Node ids are made up, and every label is quoted and escaped, so no name can become syntax.

use super::budget::{CHAT_TURNS, max_items};
use super::mermaid_text::label;
use crate::digest::{HashMap, HashSet};
use crate::model::{Each, Edge, Join, Keyword as _, Model, Reference, Routing, Sees, Type, TypeId};
use crate::model::{Web, Workflow, WorkflowKind};
use std::fmt::Write as _;

const SOLID: &str = "-->";
const DOTTED: &str = "-.->";
const THICK: &str = "==>";
const NO_NOTES: &[&str] = &[];

struct Chart<'m> {
    model: &'m Model,
    text: String,
    /// Numbered within the diagram, so that a change elsewhere does not show in its diff.
    nodes: HashMap<Result<TypeId, &'m str>, usize>,
}

pub(super) fn web(model: &Model, web: &Web, is_exposed: &dyn Fn(TypeId) -> bool) -> String {
    let mut chart = Chart::new(model);
    for id in &web.members {
        let ty = &model.types[*id];
        chart.node(Ok(*id), shape(ty), &title(model, ty, is_exposed(*id)));
    }
    for (from, id) in web.members.iter().enumerate() {
        chart.handoffs(from, &model.types[*id]);
    }
    chart.delegates(web.members.iter().copied());
    chart.highlight(web.members.iter().copied().map(is_exposed));
    chart.text
}

pub(super) fn diagram(
    model: &Model,
    workflow: &Workflow,
    is_exposed: &dyn Fn(TypeId) -> bool,
) -> String {
    let mut chart = Chart::new(model);
    let mut incoming: HashMap<TypeId, usize> = HashMap::default();
    for id in &workflow.members {
        let targets = model.types[*id]
            .edges_in(&workflow.name.text)
            .filter(|edge| edge.repeat.is_none())
            .filter_map(|edge| edge.target.declared());
        targets.for_each(|target| *incoming.entry(target).or_default() += 1);
    }
    for (index, id) in workflow.all_members().enumerate() {
        let ty = &model.types[id];
        let mut lines = title(model, ty, is_exposed(id));
        if workflow.kind == WorkflowKind::Graph {
            let notes = node_notes(model, workflow, ty, incoming.get(&id).copied().unwrap_or(0));
            let unreachable = (index >= workflow.members.len()).then_some("unreachable");
            lines.extend(notes.into_iter().chain(unreachable).map(str::to_owned));
        }
        lines.extend(workflow.sees(ty).map(|sees| sees_note(model, sees)));
        chart.node(Ok(id), shape(ty), &lines);
    }
    if !workflow.members.is_empty() {
        chart.line(format_args!("input((input)) --> n0"));
    }
    chart.edges(workflow);
    chart.delegates(workflow.all_members());
    chart.highlight(workflow.all_members().map(is_exposed));
    let stops: Vec<_> = workflow
        .stops(model)
        .map(|(_, stop)| {
            stop.meaning
                .as_ref()
                .unwrap_or(&stop.expression.text)
                .as_str()
        })
        .collect();
    if !stops.is_empty() {
        chart.line(format_args!(
            "stop>{}]",
            label(&[&["stops on"], &stops[..]].concat())
        ));
    }
    chart.text
}

fn node_notes(model: &Model, graph: &Workflow, node: &Type, incoming: usize) -> Vec<&'static str> {
    let (join, routing) = (graph.join(node), graph.routing(model, node));
    // With one edge, only these two modes do anything that the default does not.
    let edges = node.edges_in(&graph.name.text).count();
    let is_strict = matches!(routing, Routing::ExclusiveChoice | Routing::LlmChoice);
    let routes = edges > 1 || edges == 1 && is_strict;
    let join = (incoming > 1 || join == Join::WaitAny).then(|| join.word());
    join.into_iter()
        .chain((routes && routing != Routing::AllMatching).then(|| routing.word()))
        .collect()
}

impl<'m> Chart<'m> {
    fn new(model: &'m Model) -> Self {
        Self {
            model,
            text: "flowchart LR\n".to_owned(),
            nodes: HashMap::default(),
        }
    }

    fn line(&mut self, line: std::fmt::Arguments<'_>) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "    {line}");
    }

    fn node(
        &mut self,
        key: Result<TypeId, &'m str>,
        (open, close): (&str, &str),
        lines: &[impl AsRef<str>],
    ) -> usize {
        let number = self.nodes.len();
        self.nodes.insert(key, number);
        self.line(format_args!("n{number}{open}{}{close}", label(lines)));
        number
    }

    fn target(&mut self, reference: &'m Reference<TypeId>) -> usize {
        let key = reference.declared().ok_or(reference.written.text.as_str());
        let note = if reference.is_foreign() {
            "in another crate"
        } else {
            "not declared"
        };
        self.nodes
            .get(&key)
            .copied()
            .unwrap_or_else(|| self.node(key, ("[[", "]]"), &[&reference.written.text, note]))
    }

    fn arrow(&mut self, from: usize, to: usize, arrow: &str, lines: &[impl AsRef<str>]) {
        let text = if lines.is_empty() {
            String::new()
        } else {
            format!("|{}|", label(lines))
        };
        self.line(format_args!("n{from} {arrow}{text} n{to}"));
    }

    fn handoffs(&mut self, from: usize, agent: &'m Type) {
        for handoff in &agent.marks.handoffs {
            let to = self.target(&handoff.target);
            self.arrow(from, to, SOLID, handoff.when.as_deref().as_slice());
        }
    }

    /// Gives a red border to each member for which `marks` holds.
    fn highlight(&mut self, marks: impl Iterator<Item = bool>) {
        let marked = marks.enumerate().filter(|(_, is_marked)| *is_marked);
        let nodes: Vec<_> = marked.map(|(number, _)| format!("n{number}")).collect();
        if !nodes.is_empty() {
            self.line(format_args!("classDef exposed stroke:red,stroke-width:2px"));
            self.line(format_args!("class {} exposed", nodes.join(",")));
        }
    }

    /// The delegates of `members`, but not theirs.
    fn delegates(&mut self, members: impl Iterator<Item = TypeId>) {
        let types = &self.model.types;
        for (from, id) in members.enumerate() {
            for delegate in types[id].delegates() {
                if let Some(id) = delegate
                    .declared()
                    .filter(|id| !self.nodes.contains_key(&Ok(*id)))
                {
                    self.node(
                        Ok(id),
                        shape(&types[id]),
                        &title(self.model, &types[id], false),
                    );
                }
                let to = self.target(delegate);
                self.arrow(from, to, DOTTED, &["delegate"]);
            }
        }
    }

    fn edges(&mut self, workflow: &'m Workflow) {
        let last = workflow.members.len().saturating_sub(1);
        let members = workflow.all_members().map(|id| &self.model.types[id]);
        let edges = members.flat_map(|ty| ty.edges_in(&workflow.name.text));
        let mapped: HashSet<_> = edges
            .filter(|edge| edge.each.is_some())
            .filter_map(|edge| edge.target.declared())
            .collect();
        for (from, id) in workflow.all_members().enumerate() {
            let ty = &self.model.types[id];
            let output = ty.output.as_deref().map(type_in_words);
            match workflow.kind {
                WorkflowKind::Handoff => self.handoffs(from, ty),
                WorkflowKind::Graph => {
                    let carried = match output {
                        _ if !mapped.contains(&id) => output,
                        Some(output) => Some(format!("list of {output}")),
                        None => Some("list of texts".to_owned()),
                    };
                    for edge in ty.edges_in(&workflow.name.text) {
                        let arrow = match edge {
                            Edge {
                                repeat: Some(_), ..
                            } => THICK,
                            Edge {
                                is_required: true, ..
                            } => SOLID,
                            _ => DOTTED,
                        };
                        let to = self.target(&edge.target);
                        self.arrow(from, to, arrow, &edge_notes(edge, carried.as_deref()));
                    }
                }
                WorkflowKind::Sequence if from < last => {
                    self.arrow(from, from + 1, SOLID, output.as_slice())
                }
                _ if from < last => self.arrow(from, from + 1, SOLID, NO_NOTES),
                WorkflowKind::GroupChat => {
                    self.arrow(from, 0, SOLID, &[&format!("up to {CHAT_TURNS} turns")])
                }
                WorkflowKind::Sequence => {}
            }
        }
    }
}

fn shape(ty: &Type) -> (&'static str, &'static str) {
    match ty {
        Type { agent: Some(_), .. } => ("(", ")"),
        Type { step: Some(_), .. } => ("[", "]"),
        Type {
            nested: Some(_), ..
        } => ("[[", "]]"),
        _ => ("{{", "}}"),
    }
}

/// A member's name, what it stands for, and its part in the flow of untrusted text.
fn title(model: &Model, ty: &Type, is_exposed: bool) -> Vec<String> {
    let nested = ty.nested.as_ref().map(|nested| {
        let noun = nested
            .workflow()
            .map_or("workflow", |index| model.workflows[index].kind.noun());
        format!("{noun} “{}”", nested.name.text)
    });
    let tools = ty
        .agent
        .iter()
        .flat_map(|agent| &agent.scope)
        .flat_map(|scope| &scope.tools);
    let sources = tools
        .map(|id| &model.functions[*id])
        .filter(|tool| tool.is_untrusted);
    let sources = sources.map(|tool| format!("reads untrusted {}", tool.name.text));
    let exposed = (is_exposed && ty.agent.is_some()).then_some("exposed");
    let labels = ty
        .labels
        .words()
        .chain(exposed)
        .map(|word| word.replace('_', " "));
    let name = [ty.name.text.clone()].into_iter();
    name.chain(nested).chain(sources).chain(labels).collect()
}

fn sees_note(model: &Model, sees: &Sees) -> String {
    let nodes = sees.nodes.iter().map(|node| model.name_of(node));
    let all: Vec<_> = sees
        .input
        .then_some("the input")
        .into_iter()
        .chain(nodes)
        .collect();
    match all[..] {
        [] => "sees no input".to_owned(),
        _ => format!("sees {}", all.join(", ")),
    }
}

/// `Vec<a::B>` is a `list of B`, which needs no escapes.
fn type_in_words(ty: &str) -> String {
    let inside = |wrapper: &str| ty.strip_prefix(wrapper)?.strip_suffix('>');
    match (inside("Vec<"), inside("Option<")) {
        (Some(inner), _) => format!("list of {}", type_in_words(inner)),
        (_, Some(inner)) => format!("optional {}", type_in_words(inner)),
        _ if ty.contains(['<', '(', '[']) => ty.to_owned(),
        _ => ty.rsplit("::").next().unwrap_or(ty).to_owned(),
    }
}

/// `carried` is the type of the source's output.
fn edge_notes(edge: &Edge, carried: Option<&str>) -> Vec<String> {
    let data = match &edge.each {
        Some(Each { method, item }) => {
            let item = item.as_ref().map_or_else(
                || "item".to_owned(),
                |item| type_in_words(&item.written.text),
            );
            Some(format!(
                "each {item} of {}, up to {}",
                method.text,
                max_items(edge)
            ))
        }
        None => carried.map(str::to_owned),
    };
    let repeat = edge.repeat.as_ref().map(|(times, _)| match times {
        1 => "repeat once".to_owned(),
        _ => format!("repeat up to {times} times"),
    });
    let condition = edge
        .condition
        .as_ref()
        .map(|method| format!("if {}", method.text));
    let notes = [
        data,
        condition,
        edge.when.as_ref().map(|when| when.text.clone()),
        edge.otherwise.as_ref().map(|_| "otherwise".to_owned()),
        repeat,
        (!edge.is_required).then(|| "optional".to_owned()),
    ];
    notes.into_iter().flatten().collect()
}
