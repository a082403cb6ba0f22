//! Published names: blank, refused by providers, or taken twice.

use super::{Checker, collisions};
use crate::model::{FunctionKind, Name, Type, WorkflowKind};
use crate::rules::Code;
use std::collections::BTreeSet;

pub(super) const HANDOFF_PREFIX: &str = "handoff_to_";
const MAX_TOOL_NAME: usize = 64;

pub(super) fn is_blank(name: &Name) -> bool {
    name.text.trim().is_empty()
}

impl Checker<'_> {
    pub(super) fn names(&mut self) {
        let model = self.model;
        let runners = || model.types.iter().filter(|ty| ty.can_run());
        for ty in runners() {
            self.not_blank(&ty.name, ty.role());
        }
        for ty in &model.types {
            ty.marks
                .groups
                .iter()
                .for_each(|group| self.not_blank(group, "group"));
        }
        let named = runners()
            .filter(|ty| !is_blank(&ty.name))
            .map(|ty| (&ty.name.text, ty));
        for (first, again) in collisions(named) {
            self.shared_name(first, again);
        }

        for function in &model.functions {
            self.not_blank(&function.name, "function");
            function
                .groups
                .iter()
                .for_each(|group| self.not_blank(group, "group"));
            function
                .parameters()
                .for_each(|parameter| self.not_blank(&parameter.name, "parameter"));
            match function.kind {
                FunctionKind::Agent => self.acceptable("", &function.name),
                FunctionKind::Kernel => {
                    self.acceptable(&format!("{}-", function.plugin), &function.name)
                }
            }
        }
        let handoffs = model.types.iter().flat_map(|ty| &ty.marks.handoffs);
        let targets: BTreeSet<_> = handoffs
            .filter_map(|handoff| handoff.target.declared())
            .collect();
        let is_member = |ty: &Type| ty.can_run() || !ty.marks.reducers.is_empty();
        for (id, ty) in model
            .types
            .iter()
            .enumerate()
            .filter(|(_, ty)| is_member(ty))
        {
            self.acceptable(
                if ty.agent.is_some() && targets.contains(&id) {
                    HANDOFF_PREFIX
                } else {
                    ""
                },
                &ty.name,
            );
        }

        for workflow in model
            .workflows
            .iter()
            .filter(|workflow| workflow.kind != WorkflowKind::Handoff)
        {
            self.not_blank(&workflow.name, workflow.kind.noun());
        }
        let mut workflows: Vec<_> = model
            .workflows
            .iter()
            .filter(|w| !is_blank(&w.name))
            .collect();
        workflows.sort_by_key(|workflow| &workflow.name.place);
        for (first, again) in collisions(
            workflows
                .into_iter()
                .map(|workflow| (&workflow.stem, workflow)),
        ) {
            // Two agents with one name are reported as that.
            if first.name.text != again.name.text || again.kind != WorkflowKind::Handoff {
                let message = format!(
                    "`{}` generates `create_{}_workflow`, as does `{}` at {}",
                    again.name.text, again.stem, first.name.text, first.name.place,
                );
                let help = match again.kind {
                    WorkflowKind::Handoff => {
                        "rename one of the structs: handoff methods follow their names"
                    }
                    _ => "if they are one workflow, spell its name one way; otherwise rename one",
                };
                self.error(Code::DuplicateMethod, &again.name.place, message, help);
            }
        }
    }

    pub(super) fn shared_name(&mut self, first: &Type, again: &Type) {
        let message = format!(
            "`{}` publishes the name `{}`, as does `{}` at {}",
            again.ident.text, again.name.text, first.ident.text, first.name.place,
        );
        self.error(
            Code::DuplicateAgentName,
            &again.name.place,
            message,
            "give one of them another `name`",
        );
    }

    fn not_blank(&mut self, name: &Name, noun: &str) {
        if is_blank(name) {
            let message = format!("the name of this {noun} is blank");
            self.error(
                Code::BlankName,
                &name.place,
                message,
                "give it a name with a visible character",
            );
        }
    }

    fn acceptable(&mut self, prefix: &str, name: &Name) {
        let full = format!("{prefix}{}", name.text);
        let is_accepted = |c: &char| matches!(c, 'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '-');
        let fault = match full.chars().find(|c| !is_accepted(c)) {
            _ if is_blank(name) => return,
            Some(character) => format!("contains {character:?}"),
            None if full.len() > MAX_TOOL_NAME => format!("is {} characters long", full.len()),
            None => return,
        };
        let message = format!("providers refuse the name `{full}`, which {fault}");
        let room = MAX_TOOL_NAME.saturating_sub(prefix.len());
        let help = format!("give it a name of at most {room} of `A-Z a-z 0-9 _ -`");
        self.error(Code::RefusedName, &name.place, message, help);
    }
}
