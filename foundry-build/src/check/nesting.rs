//! Workflows that stand in other workflows, and delegates.

use super::handoffs::identity;
use super::{Checker, cycles};
use crate::digest::HashSet;
use crate::model::{Nested, Reference, Referent, Type, TypeId, Workflow};
use crate::rules::Code;
use crate::suggest;

impl Checker<'_> {
    pub(super) fn nesting(&mut self) {
        let model = self.model;
        // What each type runs as part of itself.
        let mut contents = Vec::new();
        for (id, ty) in model.types.iter().enumerate() {
            self.delegates(ty);
            contents.extend(ty.delegates().iter().map(|delegate| (id, delegate.clone())));
            let Some(nested) = &ty.nested else { continue };
            let Some(workflow) = nested.workflow() else {
                self.unknown_workflow(nested);
                continue;
            };
            contents.extend(
                self.everyone_in(&model.workflows[workflow])
                    .into_iter()
                    .map(|member| {
                        let mut written = nested.name.clone();
                        written.text.clone_from(&model.types[member].ident.text);
                        (
                            id,
                            Reference {
                                written,
                                target: Referent::Declared(member),
                            },
                        )
                    }),
            );
        }
        for cycle in cycles(contents.iter().map(|(id, inner)| (*id, inner))) {
            let name = &model.types[cycle.members[0]].ident.text;
            let message = format!("`{name}` contains itself: {}", cycle.describe(model));
            let help = "remove one of these; to do something again, use a `repeat` edge";
            self.error(Code::SelfContaining, cycle.place(), message, help);
        }
    }

    /// The members of a workflow, which a large handoff does not list.
    fn everyone_in(&self, workflow: &Workflow) -> Vec<TypeId> {
        let (types, mut members) = (&self.model.types, workflow.members.clone());
        let (mut seen, mut visited) = (HashSet::<_>::from_iter(members.clone()), 0);
        while let Some(id) = members.get(visited).filter(|_| workflow.web.is_some()) {
            members.extend(
                types[*id]
                    .handoff_targets(types)
                    .filter(|id| seen.insert(*id)),
            );
            visited += 1;
        }
        members
    }

    fn unknown_workflow(&mut self, Nested { name, candidates }: &Nested) {
        let workflows = &self.model.workflows;
        let (message, help) = match candidates[..] {
            [first, second, ..] => (
                format!(
                    "`{}` names both a {} and a {}",
                    name.text,
                    workflows[first].kind.noun(),
                    workflows[second].kind.noun()
                ),
                "rename one of them".to_owned(),
            ),
            _ => {
                let names = self
                    .searches
                    .among(workflows)
                    .map(|workflow| &*workflow.name.text);
                let help = "declare it in this crate; a handoff has the name of its entry agent";
                (
                    format!("no workflow is named `{}`", name.text),
                    suggest::nearest_or(&name.text, names, help),
                )
            }
        };
        self.error(Code::CannotTakePart, &name.place, message, help);
    }

    fn delegates(&mut self, agent: &Type) {
        let (model, name) = (self.model, &agent.ident.text);
        let scope = agent.agent.iter().flat_map(|agent| &agent.scope);
        let tools = || {
            scope
                .clone()
                .flat_map(|scope| &scope.tools)
                .map(|id| &model.functions[*id].name)
        };
        for delegate in agent.delegates() {
            self.expect_type(
                Code::CannotTakePart,
                delegate,
                |_, ty| ty.agent.is_some() || ty.nested.is_some(),
                ("delegate", "is not an agent or a workflow"),
                |name| format!("put `#[foundry_agent]` or `#[foundry_workflow]` on `{name}`"),
            );
            let published = delegate.declared().map(|id| &model.types[id].name.text);
            if let Some(tool) = tools().find(|tool| Some(&tool.text) == published) {
                let message = format!(
                    "agent `{name}` has two tools named `{}`: this delegate, and the function at {}",
                    tool.text, tool.place,
                );
                self.error(
                    Code::DuplicateTool,
                    &delegate.written.place,
                    message,
                    "give one of them another `name`",
                );
            }
        }
        let delegates = agent
            .delegates()
            .iter()
            .map(|delegate| (identity(delegate), &delegate.written));
        self.repeats(delegates, |delegate| {
            format!("the delegate `{delegate}` of `{name}`")
        });
    }
}
