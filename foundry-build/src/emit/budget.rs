//! The most model calls that one run can make under the runtime's default limits.

use crate::model::{Model, Routing, Type, Workflow, WorkflowKind};

pub(super) const ROUNDS: usize = 40;
pub(super) const TRANSFERS: usize = 16;
pub(super) const CHAT_TURNS: usize = 10;
/// The choice, and one more try.
const CHOICE_CALLS: usize = 2;

/// Typed output adds one repair try.
fn turn(ty: &Type) -> usize {
    ty.agent
        .as_ref()
        .map_or(0, |agent| ROUNDS + usize::from(agent.output.is_some()))
}

pub(super) struct Budget<'m> {
    model: &'m Model,
    /// The costliest handoff from each type. Workflows overlap, so all are worked out at once.
    handoffs: Vec<usize>,
}

impl<'m> Budget<'m> {
    pub(super) fn new(model: &'m Model) -> Self {
        let mut handoffs: Vec<_> = model.types.iter().map(turn).collect();
        for transfers in 1..=TRANSFERS {
            let with_one_more = model.types.iter().map(|ty| {
                let onward =
                    ty.marks
                        .handoffs
                        .iter()
                        .map(|handoff| match handoff.target.declared() {
                            Some(target) => handoffs[target],
                            // Another crate's agent could use every transfer that is left.
                            None => transfers * (ROUNDS + 1),
                        });
                turn(ty) + onward.max().unwrap_or(0)
            });
            handoffs = with_one_more.collect();
        }
        Self { model, handoffs }
    }

    pub(super) fn max_model_calls(&self, workflow: &Workflow) -> usize {
        let members = workflow.members.iter().map(|id| &self.model.types[*id]);
        let choice = |node: &Type| {
            let chooses = workflow.routing(self.model, node) == Routing::LlmChoice;
            if chooses && node.edges_in(&workflow.name.text).next().is_some() {
                CHOICE_CALLS
            } else {
                0
            }
        };
        match workflow.kind {
            WorkflowKind::Handoff => self.handoffs[workflow.members[0]],
            WorkflowKind::GroupChat => members.cycle().take(CHAT_TURNS).map(turn).sum(),
            WorkflowKind::Sequence => members.map(turn).sum(),
            WorkflowKind::Graph => members.map(|node| turn(node) + choice(node)).sum(),
        }
    }
}
