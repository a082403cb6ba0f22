//! The most model calls that one run can make under the runtime's default limits.

use crate::model::{Model, Routing, Type, TypeId, Workflow, WorkflowKind};
use std::collections::HashMap;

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

pub(super) fn max_model_calls(model: &Model, workflow: &Workflow) -> usize {
    let members = workflow.members.iter().map(|id| &model.types[*id]);
    match workflow.kind {
        WorkflowKind::Handoff => {
            handoffs(model, workflow.members[0], TRANSFERS, &mut HashMap::new())
        }
        WorkflowKind::GroupChat => members.cycle().take(CHAT_TURNS).map(turn).sum(),
        WorkflowKind::Sequence => members.map(turn).sum(),
        WorkflowKind::Graph => members
            .map(|node| {
                let chooses = workflow.routing(model, node) == Routing::LlmChoice
                    && node.edges_in(&workflow.name.text).next().is_some();
                turn(node) + if chooses { CHOICE_CALLS } else { 0 }
            })
            .sum(),
    }
}

/// The costliest way on from `agent`, with `left` transfers to go.
fn handoffs(
    model: &Model,
    agent: TypeId,
    left: usize,
    known: &mut HashMap<(TypeId, usize), usize>,
) -> usize {
    if let Some(calls) = known.get(&(agent, left)) {
        return *calls;
    }
    let ty = &model.types[agent];
    let onward = ty
        .marks
        .handoffs
        .iter()
        .filter(|_| left > 0)
        .map(|handoff| match handoff.target.declared() {
            Some(target) => handoffs(model, target, left - 1, known),
            // Another crate's agent could use every transfer that is left.
            None => left * (ROUNDS + 1),
        });
    let calls = turn(ty) + onward.max().unwrap_or(0);
    known.insert((agent, left), calls);
    calls
}
