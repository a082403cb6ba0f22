//! Settings that do nothing where they stand.

use super::Checker;
use crate::model::{Join, Workflow, WorkflowKind};
use crate::rules::Code;

impl Checker<'_> {
    pub(super) fn settings(&mut self) {
        let model = self.model;
        // A lost edge or entry would make a sound setting look idle.
        if self.has(Code::EdgeTarget) || self.has(Code::NoEntry) {
            return;
        }
        let mut is_entry = vec![false; model.types.len()];
        for workflow in &model.workflows {
            if let Some(entry) = workflow.members.first() {
                is_entry[*entry] = true;
            }
            if workflow.kind == WorkflowKind::Graph {
                self.node_settings(workflow);
            }
        }
        // An agent can also be run alone, and then a run does start with it.
        for (ty, is_entry) in model.types.iter().zip(is_entry) {
            if ty.step.is_some() && ty.labels.has_untrusted_input && !is_entry {
                let message = format!(
                    "`untrusted_input` does nothing on `{}`, where no run starts",
                    ty.ident.text
                );
                let help = "put it on the workflow's first member, or mark this step `untrusted`";
                self.lint(
                    Code::IdleSetting,
                    &ty.allowed,
                    &ty.ident.place,
                    message,
                    help,
                );
            }
        }
    }

    fn node_settings(&mut self, graph: &Workflow) {
        let (types, name) = (&self.model.types, &graph.name.text);
        let mut targets = None;
        for &id in &graph.members {
            let node = &types[id];
            let Some(settings) = node.settings_in(name) else {
                continue;
            };
            let mut idle = |setting: &str, cause: &str, help: &str| {
                let message = format!(
                    "`{setting}` does nothing on `{}`, which {cause}",
                    node.ident.text
                );
                self.lint(
                    Code::IdleSetting,
                    &node.allowed,
                    &settings.graph.place,
                    message,
                    help,
                );
            };
            if settings.routing.is_some() && node.edges_in(name).next().is_none() {
                idle(
                    "routing",
                    "has no edge",
                    "set it on the node that the edges start from",
                );
            }
            if settings.join != Some(Join::WaitAny) {
                continue;
            }
            let targets = targets.get_or_insert_with(|| {
                let edges = graph.all_members().flat_map(|id| types[id].edges_in(name));
                let forward = edges.filter(|edge| edge.repeat.is_none());
                let mut all: Vec<_> = forward.filter_map(|edge| edge.target.declared()).collect();
                all.sort_unstable();
                all
            });
            let second = targets.partition_point(|target| *target < id) + 1;
            if targets.get(second) != Some(&id) {
                idle(
                    "join",
                    "fewer than two edges lead to",
                    "set it on the node where the branches meet",
                );
            }
        }
    }
}
