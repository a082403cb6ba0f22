//! One workflow as a Mermaid flowchart.
//!
//! Node ids are made up, and every label is quoted and escaped, so no name can become syntax.

use super::budget::CHAT_TURNS;
use crate::model::{Edge, Join, Keyword as _, Model, Reference, Routing, Type, TypeId};
use crate::model::{Web, Workflow, WorkflowKind};
use std::collections::HashMap;
use std::fmt::Write as _;

struct Chart<'m> {
    model: &'m Model,
    text: String,
    /// Numbered within the diagram, so that a change elsewhere does not show in its diff.
    nodes: HashMap<Result<TypeId, &'m str>, usize>,
}

pub(super) fn web(model: &Model, web: &Web) -> String {
    let mut chart = Chart::new(model);
    for id in &web.members {
        chart.node(Ok(*id), ("(", ")"), &[&model.types[*id].name.text]);
    }
    for (from, id) in web.members.iter().enumerate() {
        chart.handoffs(from, &model.types[*id]);
    }
    chart.text
}

pub(super) fn diagram(model: &Model, workflow: &Workflow) -> String {
    let mut chart = Chart::new(model);
    let mut incoming: HashMap<TypeId, usize> = HashMap::new();
    for id in &workflow.members {
        let targets = model.types[*id]
            .edges_in(&workflow.name.text)
            .filter_map(|edge| edge.target.declared());
        targets.for_each(|target| *incoming.entry(target).or_default() += 1);
    }
    for (index, id) in workflow.all_members().enumerate() {
        let ty = &model.types[id];
        let mut lines = vec![ty.name.text.as_str()];
        if workflow.kind == WorkflowKind::Graph {
            lines.extend(node_notes(
                model,
                workflow,
                ty,
                incoming.get(&id).copied().unwrap_or(0),
            ));
            lines.extend((index >= workflow.members.len()).then_some("unreachable"));
        }
        let shape = match &ty.agent {
            Some(_) => ("(", ")"),
            None if ty.is_step => ("[", "]"),
            None => ("{{", "}}"),
        };
        chart.node(Ok(id), shape, &lines);
    }
    if !workflow.members.is_empty() {
        chart.line(format_args!("input((input)) --> n0"));
    }
    chart.edges(workflow);
    let stops: Vec<_> = workflow
        .stops(model)
        .map(|(_, stop)| stop.expression.text.as_str())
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
            nodes: HashMap::new(),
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
        lines: &[&str],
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

    fn arrow(&mut self, from: usize, to: usize, is_solid: bool, lines: &[&str]) {
        let arrow = if is_solid { "-->" } else { "-.->" };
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
            self.arrow(from, to, true, handoff.when.as_deref().as_slice());
        }
    }

    fn edges(&mut self, workflow: &'m Workflow) {
        let last = workflow.members.len().saturating_sub(1);
        for (from, id) in workflow.all_members().enumerate() {
            let ty = &self.model.types[id];
            match workflow.kind {
                WorkflowKind::Handoff => self.handoffs(from, ty),
                WorkflowKind::Graph => {
                    for edge in ty.edges_in(&workflow.name.text) {
                        let to = self.target(&edge.target);
                        self.arrow(from, to, edge.is_required, &edge_notes(edge));
                    }
                }
                _ if from < last => self.arrow(from, from + 1, true, &[]),
                WorkflowKind::GroupChat => {
                    self.arrow(from, 0, true, &[&format!("up to {CHAT_TURNS} turns")])
                }
                WorkflowKind::Sequence => {}
            }
        }
    }
}

fn edge_notes(edge: &Edge) -> Vec<&str> {
    let written = edge
        .condition
        .iter()
        .chain(&edge.when)
        .map(|name| name.text.as_str());
    written
        .chain(edge.otherwise.as_ref().map(|_| "otherwise"))
        .chain((!edge.is_required).then_some("optional"))
        .collect()
}

fn label(lines: &[&str]) -> String {
    let lines: Vec<_> = lines.iter().map(|line| escape(line)).collect();
    format!("\"{}\"", lines.join("<br>"))
}

/// Writes as an entity whatever Mermaid, its Markdown or its HTML could take for syntax.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    // Whether a letter has come, after which nothing can open a Markdown list.
    let (mut is_inside, mut after_word) = (false, false);
    while let Some(character) = characters.next() {
        let character = if character.is_control() {
            ' '
        } else {
            character
        };
        let is_plain = match character {
            // Mermaid takes any line with `direction TB` in it for a statement.
            ' ' => is_inside && !escaped.ends_with("direction"),
            '_' => after_word && characters.peek().is_some_and(|next| next.is_alphanumeric()),
            '-' | '.' | ',' | '(' | ')' | '\'' | '?' | '!' | '/' => is_inside,
            _ => character.is_alphanumeric(),
        };
        (is_inside, after_word) = (
            is_inside || character.is_alphabetic(),
            character.is_alphanumeric(),
        );
        if is_plain {
            escaped.push(character);
        } else {
            let _ = write!(escaped, "#{};", u32::from(character));
        }
    }
    if escaped.is_empty() {
        "#32;".to_owned()
    } else {
        escaped
    }
}
