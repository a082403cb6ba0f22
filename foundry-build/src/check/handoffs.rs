//! Handoffs run between agents, once each, and had better not go round.

use super::{Checker, cycles};
use crate::model::{Reference, TypeId};
use crate::rules::Code;

/// Two paths name one type if they resolve alike or, outside the crate, are spelt alike.
pub(super) fn identity(reference: &Reference<TypeId>) -> Result<TypeId, &str> {
    reference.declared().ok_or(&reference.written.text)
}

impl Checker<'_> {
    pub(super) fn handoffs(&mut self) {
        let model = self.model;
        let make_agent = |name: &str| format!("put `#[foundry_agent]` on `{name}`");
        for ty in model
            .types
            .iter()
            .filter(|ty| !ty.marks.handoffs.is_empty())
        {
            let name = &ty.ident.text;
            if ty.agent.is_none() {
                let message = format!("`{name}` hands off, but is not an agent");
                self.error(
                    Code::HandoffSource,
                    &ty.ident.place,
                    message,
                    make_agent(name),
                );
            }
            let targets = || ty.marks.handoffs.iter().map(|handoff| &handoff.target);
            for target in targets() {
                let what = ("handoff target", "is not an agent");
                self.expect_type(
                    Code::HandoffTarget,
                    target,
                    |_, ty| ty.agent.is_some(),
                    what,
                    make_agent,
                );
            }
            let targets = targets().map(|target| (identity(target), &target.written));
            self.repeats(targets, |target| {
                format!("the handoff from `{name}` to `{target}`")
            });
        }
        let edges = model
            .agents()
            .flat_map(|(id, ty, _)| ty.marks.handoffs.iter().map(move |h| (id, &h.target)));
        for cycle in cycles(edges) {
            let allowed: Vec<_> = cycle
                .members
                .iter()
                .flat_map(|id| model.types[*id].allowed.clone())
                .collect();
            let message = format!("handoffs form a cycle: {}", cycle.describe(model));
            let help = "if handing back is intended, put `#[foundry_allow(FDRYMAF004)]` on any of these agents";
            self.lint(Code::HandoffCycle, &allowed, cycle.place(), message, help);
        }
    }
}
