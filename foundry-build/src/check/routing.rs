//! Whether a node's edges can work under its routing mode.

use super::Checker;
use crate::finding::Place;
use crate::model::{Edge, Keyword as _, Routing, Type, Workflow};
use crate::rules::Code;

type Fault<'e> = (&'e Place, String, &'static str);

impl Checker<'_> {
    pub(super) fn routing(&mut self, graph: &Workflow, node: &Type) {
        let edges: Vec<_> = node.edges_in(&graph.name.text).collect();
        let mode = graph.routing(self.model, node);
        let forward = || edges.iter().filter(|edge| edge.repeat.is_none());
        if forward().count() > 1 && forward().all(|edge| !edge.is_required) {
            let message = format!(
                "every edge from `{}` in graph `{}` is optional",
                node.ident.text, graph.name.text
            );
            let help = "keep one edge required, so that the run fails when every branch does";
            self.lint(
                Code::AllOptional,
                &node.allowed,
                &node.ident.place,
                message,
                help,
            );
        }
        // A mode or a condition that could not be read would make sound edges look wrong.
        if self.is_partial {
            return;
        }
        let mut faults: Vec<_> = edges.iter().filter_map(|edge| misfit(edge, mode)).collect();
        if let (Routing::LlmChoice, None, Some(edge)) = (mode, &node.agent, edges.first()) {
            let message = format!(
                "`{}` routes by `llm_choice`, but has no model to ask",
                node.ident.text
            );
            let help = "set another `routing` on this node, or let an agent make the choice";
            faults = vec![(&edge.graph.place, message, help)];
        } else if faults.is_empty() {
            faults = conflicts(&edges, mode);
        }
        if faults.is_empty() && self.may_answer_in_json(node, &edges, mode) {
            let (name, graph) = (&node.ident.text, &graph.name.text);
            let message = format!(
                "if no condition of `{name}` holds, its JSON is the answer of graph `{graph}`"
            );
            let help =
                "add an `otherwise` edge, or set `routing = exclusive_choice` to fail in that case";
            self.lint(
                Code::NoOtherwise,
                &node.allowed,
                &node.ident.place,
                message,
                help,
            );
        }
        for (place, message, help) in faults {
            self.error(Code::Routing, place, message, help);
        }
    }

    /// A node that takes no edge gives the answer. That is as meant for a leaf, for text, and where
    /// the next node would give the same type.
    fn may_answer_in_json(&self, node: &Type, edges: &[&Edge], mode: Routing) -> bool {
        let is_gated = |edge: &Edge| {
            let next = edge.target.declared().map(|id| &self.model.types[id]);
            edge.condition.is_some() && next.is_some_and(|next| next.output != node.output)
        };
        let mut forward = edges
            .iter()
            .copied()
            .filter(|edge| edge.repeat.is_none())
            .peekable();
        node.output
            .as_ref()
            .is_some_and(|output| output != "String")
            && node.nested.is_none()
            && matches!(mode, Routing::FirstMatching | Routing::AllMatching)
            && edges.iter().all(|edge| edge.otherwise.is_none())
            && forward.peek().is_some()
            && forward.all(is_gated)
    }
}

/// An argument that the edge cannot have.
fn misfit(edge: &Edge, mode: Routing) -> Option<Fault<'_>> {
    Some(match (&edge.condition, &edge.when, &edge.otherwise) {
        (Some(_), _, Some(otherwise)) | (_, Some(_), Some(otherwise)) => (
            otherwise,
            "an `otherwise` edge cannot have a `condition` or a `when`".to_owned(),
            "remove one: `otherwise` is taken when no other edge is",
        ),
        (Some(condition), ..) if mode == Routing::LlmChoice => (
            &condition.place,
            "`condition` has no effect under `llm_choice`".to_owned(),
            "describe the edge with `when = \"…\"`, or use another routing mode",
        ),
        (_, Some(when), _) if mode != Routing::LlmChoice => (
            &when.place,
            format!("`when` has no effect under `{}`", mode.word()),
            "set `routing = llm_choice` on this node, or use `condition`",
        ),
        _ => return None,
    })
}

/// The edges that others keep from ever working.
fn conflicts<'e>(edges: &[&'e Edge], mode: Routing) -> Vec<Fault<'e>> {
    // A `repeat` edge stops passing once its bound is reached, so it never blocks another for good.
    let forward = || edges.iter().filter(|edge| edge.repeat.is_none());
    let is_unconditional = |edge: &Edge| {
        mode != Routing::LlmChoice
            && edge.repeat.is_none()
            && edge.condition.is_none()
            && edge.otherwise.is_none()
    };
    let always = edges.iter().position(|edge| is_unconditional(edge));
    let fallback = edges.iter().find_map(|edge| edge.otherwise.as_ref());
    let mut faults = Vec::new();
    for (index, edge) in edges.iter().enumerate() {
        let (name, place) = (&edge.target.written.text, &edge.target.written.place);
        if let (Some(own), Some(first)) = (&edge.otherwise, fallback)
            && own != first
        {
            faults.push((
                own,
                format!("a second `otherwise` edge; the first is at {first}"),
                "keep one of them",
            ));
        } else if mode == Routing::ExclusiveChoice && edge.repeat.is_none() {
            if is_unconditional(edge) && forward().count() > 1 {
                let message = format!(
                    "the edge to `{name}` always passes, so under `exclusive_choice` no other may"
                );
                faults.push((
                    place,
                    message,
                    "give it a `condition`, or mark it `otherwise`",
                ));
            }
        } else if let Some(always) = always
            && (edge.otherwise.is_some() || mode == Routing::FirstMatching && index > always)
        {
            let winner = &edges[always].target.written;
            let message = format!(
                "the edge to `{name}` is never taken under `{}`: the edge to `{}` at {} always passes",
                mode.word(),
                winner.text,
                winner.place,
            );
            faults.push((
                place,
                message,
                "give that edge a `condition`, or make it the `otherwise` edge",
            ));
        }
    }
    faults
}
