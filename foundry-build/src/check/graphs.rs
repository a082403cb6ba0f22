//! The shape of a graph: its entry, its nodes and where its edges lead.

use super::handoffs::identity;
use super::{Checker, collisions, cycles};
use crate::model::{Type, Workflow, WorkflowKind};
use crate::rules::Code;
use crate::suggest;

impl Checker<'_> {
    pub(super) fn graphs(&mut self) {
        let model = self.model;
        let graphs: Vec<_> = model
            .workflows
            .iter()
            .filter(|w| w.kind == WorkflowKind::Graph)
            .collect();
        // The graphs that a name without an entry may have been meant for.
        let mut misspelt = Vec::new();
        let started = || {
            graphs
                .iter()
                .filter(|graph| !graph.members.is_empty())
                .map(|graph| &*graph.name.text)
        };
        for graph in graphs.iter().filter(|graph| graph.members.is_empty()) {
            let name = &graph.name.text;
            let near = suggest::nearest(name, self.searches.among(started()));
            misspelt.extend(near);
            let add = format!(
                "put `#[agent_graph_entry({name:?})]` on the agent or step that runs first"
            );
            let help = suggest::nearest_or(name, near, add);
            self.error(
                Code::NoEntry,
                &graph.name.place,
                format!("graph `{name}` has no entry"),
                help,
            );
        }
        for graph in &graphs {
            self.graph(graph, misspelt.contains(&graph.name.text.as_str()));
        }
    }

    fn graph(&mut self, graph: &Workflow, has_misspelt_part: bool) {
        let (model, name) = (self.model, graph.name.text.as_str());
        let mut ids: Vec<_> = graph.all_members().collect();
        ids.sort_unstable();
        let nodes = || ids.iter().map(|id| &model.types[*id]);
        let before = self.findings.len();
        self.entries(name, nodes());
        nodes().for_each(|node| self.node(name, node));
        let is_whole =
            self.findings.len() == before && !graph.members.is_empty() && !has_misspelt_part;

        let edges = ids.iter().flat_map(|id| {
            model.types[*id]
                .edges_in(name)
                .filter(|edge| edge.repeat.is_none())
                .map(|edge| (*id, &edge.target))
        });
        // A `repeat` that could not be read would make a loop look like a cycle.
        let is_partial = self.is_partial;
        for cycle in cycles(edges.filter(|_| !is_partial)) {
            let message = format!("graph `{name}` has a cycle: {}", cycle.describe(model));
            let help = "to loop, put `repeat = N` on the edge that leads back; or remove an edge";
            self.error(Code::GraphCycle, cycle.place(), message, help);
        }
        for node in graph
            .unreachable
            .iter()
            .map(|id| &model.types[*id])
            .filter(|_| is_whole)
        {
            let entry = &model.types[graph.members[0]].ident;
            let message = format!(
                "`{}` cannot be reached from `{}`, the entry of graph `{name}` at {}",
                node.ident.text, entry.text, entry.place,
            );
            let help = format!(
                "add an edge that leads to `{}`, or take it out of the graph",
                node.ident.text
            );
            self.lint(
                Code::Unreachable,
                &node.allowed,
                &node.ident.place,
                message,
                help,
            );
        }
        let named = nodes()
            .filter(|node| node.is_node_of(name))
            .map(|node| (&node.name.text, node));
        for (first, again) in collisions(named) {
            if !(first.can_run() && again.can_run()) {
                self.shared_name(first, again);
            }
        }
        // Without an entry there is no default mode to judge the edges by.
        for node in nodes().filter(|_| !graph.members.is_empty() && !has_misspelt_part) {
            self.routing(graph, node);
        }
    }

    fn entries<'t>(&mut self, graph: &str, nodes: impl Iterator<Item = &'t Type>) {
        let mut first: Option<&Type> = None;
        for node in nodes {
            let name = &node.ident.text;
            let entries = || {
                node.marks
                    .entries
                    .iter()
                    .map(|entry| &entry.graph)
                    .filter(|own| own.text == graph)
            };
            let Some(entry) = entries().next() else {
                continue;
            };
            self.repeats(entries().map(|entry| ((), entry)), |_| {
                format!("the entry of graph `{graph}`")
            });
            if !node.can_run() {
                let message = format!(
                    "`{name}` is the entry of graph `{graph}`, but is not an agent or a step"
                );
                let help = "start the graph at a type with `#[foundry_agent]` or `#[foundry_step]`";
                self.error(Code::EntryKind, &entry.place, message, help);
            } else if let Some(first) = first {
                let message = format!(
                    "graph `{graph}` has a second entry, `{name}`; the first is `{}` at {}",
                    first.ident.text, first.ident.place,
                );
                self.error(
                    Code::SeveralEntries,
                    &entry.place,
                    message,
                    "keep one entry, and add an edge from it to the other",
                );
            } else {
                first = Some(node);
            }
        }
    }

    fn node(&mut self, graph: &str, node: &Type) {
        let name = &node.ident.text;
        let make_node = |name: &str| {
            format!(
                "put `#[foundry_agent]`, `#[foundry_step]` or `#[agent_graph_reducer({graph:?})]` on `{name}`"
            )
        };
        let fault = format!("is not an agent, a step, or a reducer of graph `{graph}`");
        let settings = || {
            node.marks
                .nodes
                .iter()
                .filter(|settings| settings.graph.text == graph)
        };
        // A type that is no node gets one finding, however many attributes take it for one.
        if !node.is_node_of(graph)
            && !node
                .marks
                .entries
                .iter()
                .any(|entry| entry.graph.text == graph)
        {
            if let Some(edge) = node.edges_in(graph).next() {
                self.error(
                    Code::EdgeSource,
                    &edge.graph.place,
                    format!("edge source `{name}` {fault}"),
                    make_node(name),
                );
            } else if let Some(settings) = settings().next() {
                let message = format!("`{name}` has node settings, but {fault}");
                self.error(
                    Code::CannotTakePart,
                    &settings.graph.place,
                    message,
                    make_node(name),
                );
            }
        }
        for target in node.edges_in(graph).map(|edge| &edge.target) {
            self.expect_type(
                Code::EdgeTarget,
                target,
                |_, ty| ty.is_node_of(graph),
                ("edge target", &fault),
                make_node,
            );
            if target.is_foreign() {
                let message = format!(
                    "edge target `{}` is not declared in this crate",
                    target.written.text
                );
                let nodes = self
                    .model
                    .types
                    .iter()
                    .filter(|ty| ty.is_node_of(graph))
                    .map(|ty| &*ty.ident.text);
                let help = suggest::nearest_or(
                    &target.written.text,
                    self.searches.among(nodes),
                    "declare all nodes of a graph in one crate",
                );
                self.error(Code::EdgeTarget, &target.written.place, message, help);
            }
        }
        let targets = node
            .edges_in(graph)
            .map(|edge| (identity(&edge.target), &edge.target.written));
        self.repeats(targets, |target| {
            format!("the edge from `{name}` to `{target}` in graph `{graph}`")
        });
        self.repeats(settings().map(|settings| ((), &settings.graph)), |_| {
            format!("`#[agent_graph_node({graph:?})]`")
        });
        let reducers = node
            .marks
            .reducers
            .iter()
            .filter(|reducer| reducer.graph.text == graph);
        self.repeats(reducers.map(|reducer| ((), &reducer.graph)), |_| {
            format!("`#[agent_graph_reducer({graph:?})]`")
        });

        if let Some(terminal) = settings().find_map(|settings| settings.terminal.as_ref())
            && let Some(edge) = node.edges_in(graph).next()
        {
            let target = &edge.target.written;
            let message = format!(
                "`{name}` is `terminal` in graph `{graph}`, but has an edge to `{}` at {}",
                target.text, target.place,
            );
            self.error(
                Code::TerminalWithEdges,
                terminal,
                message,
                "remove `terminal`, or the edge",
            );
        }
    }
}
