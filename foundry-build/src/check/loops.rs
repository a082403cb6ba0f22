//! The rules of `repeat` and `each`. `foundry_runtime` has the same for its builders.

use super::Checker;
use crate::digest::HashMap;
use crate::finding::Place;
use crate::flow::{Flow, Link, Loop, Node};
use crate::model::{Edge, Routing, Workflow};
use crate::rules::Code;

/// An argument that cannot work on this edge, wherever the edge is.
fn misfit(edge: &Edge) -> Option<(&Place, &'static str, &'static str)> {
    Some(match (&edge.repeat, &edge.each, &edge.max_items) {
        (Some((0, place)), ..) => (
            place,
            "an edge with `repeat = 0` is never taken",
            "give it a bound from 1 up",
        ),
        (_, _, Some((0, place))) => (
            place,
            "`max_items = 0` allows no item",
            "give it a bound from 1 up",
        ),
        (Some((_, place)), Some(_), _) => (
            place,
            "an edge cannot have both `each` and `repeat`",
            "let a later node lead back",
        ),
        (Some((_, place)), ..) if !edge.is_required => (
            place,
            "a `repeat` edge cannot be optional",
            "put `required = false` on the edge that enters the loop",
        ),
        (_, None, Some((_, place))) => (
            place,
            "`max_items` has no effect without `each`",
            "add `each = method`, or remove it",
        ),
        _ => return None,
    })
}

fn place<'m>(link: &Link<'m>) -> Option<&'m Place> {
    link.edge.map(|edge| &edge.target.written.place)
}

impl<'m> Checker<'m> {
    pub(super) fn loops_and_lists(&mut self, graph: &'m Workflow, flow: &Flow<'m>) {
        let model = self.model;
        let nodes = graph.all_members().map(|id| &model.types[id]);
        let before = self.findings.len();
        for (place, message, help) in nodes
            .flat_map(|node| node.edges_in(&graph.name.text))
            .filter_map(misfit)
        {
            self.error(Code::LoopOrList, place, message.to_owned(), help);
        }
        if self.findings.len() == before {
            let loops = flow.loops();
            self.lists(graph, flow, &loops);
            self.loops(graph, flow, &loops);
        }
    }

    fn ident(&self, graph: &Workflow, node: Node) -> &'m str {
        &self.model.types[graph.members[node]].ident.text
    }

    fn refuse(&mut self, link: &Link<'_>, message: String, help: impl Into<String>) {
        if let Some(place) = place(link) {
            self.error(Code::LoopOrList, place, message, help);
        }
    }

    fn lists(&mut self, graph: &'m Workflow, flow: &Flow<'m>, loops: &[Loop<'m>]) {
        let repeats: HashMap<_, _> = loops.iter().map(|l| (l.target, &l.repeats)).collect();
        for (node, id) in graph.members.iter().enumerate() {
            let Some(each) = flow.each_into(node) else {
                continue;
            };
            let ty = &self.model.types[*id];
            let (name, at) = (&ty.ident.text, &each.target.written.place);
            if ty.reducer_of(&graph.name.text).is_some() {
                let message = format!("the reducer `{name}` cannot run for each item");
                self.error(
                    Code::LoopOrList,
                    at,
                    message,
                    "lead to an agent, a step or a workflow",
                );
            }
            let others = flow.incoming[node]
                .iter()
                .chain(repeats.get(&node).copied().into_iter().flatten());
            for link in others.filter(|link| place(link) != Some(at)) {
                let message = format!(
                    "`{name}` runs for each item of the edge at {at}, so no other edge may lead to it"
                );
                self.refuse(
                    link,
                    message,
                    "lead both to a node before it, or to one after it",
                );
            }
            let chooses = graph.routing(self.model, ty) == Routing::LlmChoice;
            for edge in ty.edges_in(&graph.name.text) {
                let what = match edge {
                    Edge {
                        repeat: Some(_), ..
                    } => "`repeat`",
                    Edge { each: Some(_), .. } => "`each`",
                    Edge {
                        condition: Some(_), ..
                    } => "`condition`",
                    _ if chooses => "`llm_choice`",
                    _ => continue,
                };
                let message = format!(
                    "`{name}` runs for each item and delivers one list, so its edges take no {what}"
                );
                let help = "decide in a node after it; for several steps an item, make it a `#[foundry_workflow]`";
                self.error(Code::LoopOrList, &edge.target.written.place, message, help);
            }
        }
    }

    fn loops(&mut self, graph: &Workflow, flow: &Flow<'m>, loops: &[Loop<'m>]) {
        // For each node, the innermost loop so far that holds it.
        let mut around: HashMap<Node, &Loop<'_>> = HashMap::default();
        for this in loops {
            let (target, before) = (self.ident(graph, this.target), self.findings.len());
            for link in this
                .repeats
                .iter()
                .filter(|link| !this.body.contains(&link.from))
            {
                let source = self.ident(graph, link.from);
                let message =
                    format!("`repeat` leads back, but `{target}` is not upstream of `{source}`");
                self.refuse(
                    link,
                    message,
                    "remove `repeat`, or lead to a node that comes before this one",
                );
            }
            let inside = this.body.iter().filter(|node| **node != this.target);
            let entering = inside.flat_map(|node| &flow.incoming[*node]);
            for link in entering.filter(|link| !this.body.contains(&link.from)) {
                let (from, to) = (self.ident(graph, link.from), self.ident(graph, link.to));
                let message =
                    format!("the edge from `{from}` enters the loop of `{target}` at `{to}`");
                let help = format!(
                    "lead it to `{target}`; `{to}` can still have its output, through `sees` or `OutputOf`"
                );
                self.refuse(link, message, help);
            }
            if self.findings.len() != before {
                continue;
            }
            if let Some(outer) = around.get(&this.target)
                && let Some(link) = this
                    .repeats
                    .iter()
                    .find(|link| !outer.body.contains(&link.from))
            {
                let message = format!(
                    "the loop of `{target}` starts inside that of `{}`, and ends outside it",
                    self.ident(graph, outer.target),
                );
                self.refuse(
                    link,
                    message,
                    "give both one target, or make one lie within the other",
                );
                continue;
            }
            around.extend(this.body.iter().map(|node| (*node, this)));
        }
    }
}
