//! Handoffs: that both ends are agents, that none is repeated, and the cycles that they form.

use super::{Checker, Cycle, cycles};
use crate::finding::Finding;
use crate::model::{Reference, Type, TypeId};
use crate::rules::Code;

/// Two paths name one type if they resolve alike or, outside the crate, are spelt alike.
pub(super) fn identity(reference: &Reference<TypeId>) -> Result<TypeId, &str> {
    reference.declared().ok_or(&reference.written.text)
}

impl<'m> Checker<'m> {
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
            let finding = match self.triage(&cycle) {
                Some(triage) => {
                    let message = format!(
                        "agents hand back to `{}`: {}",
                        triage.ident.text,
                        cycle.describe(model)
                    );
                    let help = "nothing to do if that is intended; `max_transfers` bounds a run";
                    Finding {
                        is_note: true,
                        ..Finding::new(Code::HandoffCycle, cycle.place(), message).help(help)
                    }
                }
                None => {
                    let message = format!("handoffs form a cycle: {}", cycle.describe(model));
                    let help = "hand back through one triage agent; if the cycle is intended, put \
                                `#[foundry_allow(FDRYMAF004)]` on any of these agents";
                    Finding::new(Code::HandoffCycle, cycle.place(), message).help(help)
                }
            };
            self.findings.push(finding.unless(&allowed));
        }
    }

    /// The agent that every cycle of the set goes through, provided that it hands out work: it has
    /// several targets, or its target hands straight back. A plain ring has no such agent.
    fn triage(&self, cycle: &Cycle<'_>) -> Option<&'m Type> {
        /// Each try costs a pass over the set.
        const MAX_TRIES: usize = 4;
        let types = &self.model.types;
        let is_pair = cycle.edges.len() == 2;
        let mut candidates: Vec<_> = cycle.edges.iter().map(|(id, _)| *id).collect();
        candidates.retain(|id| is_pair || types[*id].marks.handoffs.len() > 1);
        candidates.sort_by_key(|id| std::cmp::Reverse(types[*id].marks.handoffs.len()));
        let is_triage = |hub: &TypeId| {
            let edges = cycle.members.iter().flat_map(|id| {
                types[*id]
                    .marks
                    .handoffs
                    .iter()
                    .map(|handoff| (*id, &handoff.target))
            });
            // Only the hand-backs are left out, so an agent that hands off to itself still counts.
            let others = edges.filter(|(id, target)| id == hub || target.declared() != Some(*hub));
            cycles(others).is_empty()
        };
        let found = candidates.into_iter().take(MAX_TRIES).find(is_triage);
        found.map(|id| &types[id])
    }
}
