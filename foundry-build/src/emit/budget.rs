//! The most model calls that one run can make under the runtime's default limits.

use crate::flow::Flow;
use crate::model::{
    Agent, Edge, FunctionKind, Model, Routing, Type, TypeId, Workflow, WorkflowKind,
};

// `tests/generator/agreement.rs` holds these to the runtime's.
pub(super) const ROUNDS: u64 = 40;
pub(super) const TRANSFERS: usize = 16;
pub(super) const CHAT_TURNS: usize = 10;
const MAX_ITEMS: u32 = 256;
/// The tool calls of one reply.
const CALLS_IN_REPLY: u64 = 256;
/// The model calls of an `llm_choice`: the choice, and one retry.
const CHOICE_CALLS: u64 = 2;

pub(super) fn max_items(edge: &Edge) -> u32 {
    edge.max_items.as_ref().map_or(MAX_ITEMS, |(most, _)| *most)
}

/// The counts stop at `u64::MAX`.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) calls: u64,
    /// The same, if no delegate is called.
    pub(super) undelegated: u64,
    /// Whether steps take part, whose code could call models too.
    has_steps: bool,
    has_tools: bool,
    /// Whether agents of other crates take part, of which the build knows too little.
    has_foreign_agents: bool,
}

impl Cost {
    fn of(calls: u64) -> Self {
        Self {
            calls,
            undelegated: calls,
            ..Self::default()
        }
    }

    fn merge(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        Self {
            calls: by(self.calls, other.calls),
            undelegated: by(self.undelegated, other.undelegated),
            has_steps: self.has_steps || other.has_steps,
            has_tools: self.has_tools || other.has_tools,
            has_foreign_agents: self.has_foreign_agents || other.has_foreign_agents,
        }
    }

    fn plus(self, other: Self) -> Self {
        self.merge(other, u64::saturating_add)
    }

    fn or(self, other: Self) -> Self {
        self.merge(other, u64::max)
    }

    fn times(self, count: u64) -> Self {
        self.merge(Self::of(count), u64::saturating_mul)
    }

    /// Who could make calls that are not counted.
    pub(super) fn uncounted(self) -> Vec<&'static str> {
        let all = [
            (self.has_steps, "steps"),
            (self.has_tools, "tools"),
            (self.has_foreign_agents, "other crates"),
        ];
        all.into_iter()
            .filter_map(|(applies, who)| applies.then_some(who))
            .collect()
    }
}

/// Workflows overlap and nest, so what has been worked out is kept.
pub(super) struct Budget<'m> {
    model: &'m Model,
    has_functions: bool,
    /// For each type, its cost with each number of transfers left.
    known: Vec<[Option<Cost>; TRANSFERS + 1]>,
}

impl<'m> Budget<'m> {
    pub(super) fn new(model: &'m Model) -> Self {
        Self {
            model,
            has_functions: model.functions_of(FunctionKind::Agent).next().is_some(),
            known: vec![[None; TRANSFERS + 1]; model.types.len()],
        }
    }

    pub(super) fn of(&mut self, workflow: &Workflow) -> Cost {
        let members = workflow.members.iter().copied();
        let in_turn = |this: &mut Self, turns: &mut dyn Iterator<Item = TypeId>| {
            turns.fold(Cost::default(), |sum, id| sum.plus(this.member(id, 0)))
        };
        match workflow.kind {
            WorkflowKind::Handoff => self.member(workflow.members[0], TRANSFERS),
            WorkflowKind::GroupChat => in_turn(self, &mut members.cycle().take(CHAT_TURNS)),
            WorkflowKind::Sequence => in_turn(self, &mut members.clone()),
            WorkflowKind::Graph => self.graph(workflow),
        }
    }

    fn graph(&mut self, graph: &Workflow) -> Cost {
        let mut runs = vec![1_u64; graph.members.len()];
        if let Some(flow) = Flow::of(self.model, graph) {
            for (node, runs) in runs.iter_mut().enumerate() {
                *runs = flow.each_into(node).map_or(1, max_items).into();
            }
            for this in flow.loops() {
                let passes = this.most_passes();
                this.body
                    .iter()
                    .for_each(|node| runs[*node] = runs[*node].saturating_mul(passes));
            }
        }
        let costs = graph.members.iter().zip(runs).map(|(id, runs)| {
            let node = &self.model.types[*id];
            let chooses = graph.routing(self.model, node) == Routing::LlmChoice
                && node.edges_in(&graph.name.text).next().is_some();
            let choice = Cost::of(if chooses { CHOICE_CALLS } else { 0 });
            self.member(*id, 0).plus(choice).times(runs)
        });
        costs.fold(Cost::default(), Cost::plus)
    }

    /// One run of a member, and the costliest way to use up `transfers` handoffs after it.
    fn member(&mut self, id: TypeId, transfers: usize) -> Cost {
        if let Some(known) = self.known[id][transfers] {
            return known;
        }
        // Ends the recursion in a member that contains itself, which is reported elsewhere.
        self.known[id][transfers] = Some(Cost::default());
        let ty = &self.model.types[id];
        let cost = match transfers.checked_sub(1) {
            None => self.alone(ty),
            Some(left) => {
                let onward =
                    ty.marks
                        .handoffs
                        .iter()
                        .map(|handoff| match handoff.target.declared() {
                            Some(target) => self.member(target, left),
                            // Another crate's agent could use every transfer that is left.
                            None => foreign_turn().times(transfers as u64),
                        });
                onward
                    .fold(Cost::default(), Cost::or)
                    .plus(self.member(id, 0))
            }
        };
        self.known[id][transfers] = Some(cost);
        cost
    }

    fn alone(&mut self, ty: &Type) -> Cost {
        if let Some(workflow) = ty.nested.as_ref().and_then(|nested| nested.workflow()) {
            return self.of(&self.model.workflows[workflow]);
        }
        let Some(agent) = &ty.agent else {
            return Cost {
                has_steps: ty.step.is_some(),
                ..Cost::default()
            };
        };
        // Typed output adds one repair try.
        let rounds = ROUNDS + u64::from(ty.output.is_some());
        let delegates = agent.delegates.iter().map(|delegate| {
            delegate
                .declared()
                .map_or_else(foreign_turn, |id| self.member(id, 0))
        });
        let delegated = delegates
            .fold(Cost::default(), Cost::or)
            .times(rounds * CALLS_IN_REPLY);
        let own = Cost {
            has_tools: self.has_tools(agent),
            ..Cost::of(rounds)
        };
        own.plus(Cost {
            undelegated: 0,
            ..delegated
        })
    }

    fn has_tools(&self, agent: &Agent) -> bool {
        agent.scope.as_ref().map_or(self.has_functions, |scope| {
            !(scope.tools.is_empty()
                && scope.types.is_empty()
                && scope.functions.is_empty()
                && scope.external.is_empty())
        })
    }
}

/// One turn of another crate's agent.
fn foreign_turn() -> Cost {
    Cost {
        has_foreign_agents: true,
        ..Cost::of(ROUNDS + 1)
    }
}
