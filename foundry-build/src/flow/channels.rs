//! Every way that text can get from one place to another in one run, as a graph.
//!
//! It mirrors what the runtime exposes, and its size is in proportion to the declarations.

use super::Flow;
use crate::digest::{HashMap, HashSet};
use crate::model::{FunctionId, FunctionKind, Model, Type, TypeId, Workflow, WorkflowKind};

/// Where a member runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    /// An agent by itself, or as a delegate.
    Alone(TypeId),
    /// An index into the model's workflows.
    Workflow(usize),
    /// All handoffs at once, since they overlap.
    Handoffs,
}

/// A place where text can be: a node of the graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Spot {
    /// What a function returns.
    Result(FunctionId),
    /// The arguments that a function is called with.
    Call(FunctionId),
    /// `Result` and `Call` of all functions at once, for the agents that have no tool list.
    AnyResult,
    AnyCall,
    Input(Stage),
    Answer(Stage),
    /// All that a member has read in that stage.
    Member(Stage, TypeId),
    /// The output of a nested workflow in that stage. Only the workflow's answer gets here.
    Returned(Stage, TypeId),
    /// What a type takes in wherever it runs: from its tools, its delegates or its nested workflow.
    Intake(TypeId),
    /// What a type sends to its tools, its delegates or its nested workflow.
    Outlet(TypeId),
    /// The transcript of a group chat.
    Room(usize),
    /// What this agent, or one that it leads to by handoffs, takes in.
    Onward(TypeId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Channel {
    /// Within one run. A quarantine would not stop it.
    Plain,
    /// A member's output, which a quarantine would stop.
    Output,
    /// Into a nested run.
    Down,
    /// Out of a nested run, to each of its callers.
    Up,
}

pub(super) struct Channels<'m> {
    model: &'m Model,
    /// In source order, so that of two shortest paths it is always the same that is found.
    pub(super) sources: Vec<Spot>,
    pub(super) from: HashMap<Spot, Vec<(Channel, Spot)>>,
    /// For each workflow that has been added, whether its input can reach its answer.
    passes_input: HashMap<usize, bool>,
}

impl<'m> Channels<'m> {
    pub(super) fn of(model: &'m Model) -> Self {
        let mut this = Self {
            model,
            sources: Vec::new(),
            from: HashMap::default(),
            passes_input: HashMap::default(),
        };
        for (id, function) in model.functions.iter().enumerate() {
            if function.kind == FunctionKind::Agent {
                this.plain(Spot::AnyCall, Spot::Call(id));
            }
            if function.is_untrusted {
                this.sources.push(Spot::Result(id));
                this.plain(Spot::Result(id), Spot::AnyResult);
            }
        }
        model
            .types
            .iter()
            .enumerate()
            .for_each(|(id, ty)| this.anywhere(id, ty));
        let untrusted_inputs = untrusted_inputs(model);
        for (index, is_untrusted) in untrusted_inputs.into_iter().enumerate() {
            let input = Spot::Input(Stage::Workflow(index));
            this.sources.extend(is_untrusted.then_some(input));
            this.workflow(index);
        }
        this
    }

    /// Adds a workflow once, and tells whether its input can reach its answer.
    fn workflow(&mut self, index: usize) -> bool {
        if let Some(known) = self.passes_input.get(&index) {
            return *known;
        }
        // A conversation's input always reaches its answer. Setting this first also ends the
        // recursion in a workflow that contains itself.
        self.passes_input.insert(index, true);
        let workflow = &self.model.workflows[index];
        match workflow.kind {
            WorkflowKind::Handoff => self.handoff(index, workflow.members[0]),
            WorkflowKind::GroupChat => self.chat(index, workflow),
            WorkflowKind::Sequence | WorkflowKind::Graph => {
                self.graph(index, workflow);
                let passes = self.leads_through(Stage::Workflow(index));
                self.passes_input.insert(index, passes);
            }
        }
        self.passes_input[&index]
    }

    fn leads_through(&self, stage: Stage) -> bool {
        let (mut work, mut seen) = (vec![Spot::Input(stage)], HashSet::default());
        while let Some(spot) = work.pop() {
            let next = self
                .from
                .get(&spot)
                .into_iter()
                .flatten()
                .map(|(_, to)| *to);
            work.extend(next.filter(|to| !matches!(to, Spot::Outlet(_)) && seen.insert(*to)));
        }
        seen.contains(&Spot::Answer(stage))
    }

    fn add(&mut self, from: Spot, channel: Channel, to: Spot) {
        self.from.entry(from).or_default().push((channel, to));
    }

    fn plain(&mut self, from: Spot, to: Spot) {
        self.add(from, Channel::Plain, to);
    }

    fn output(&mut self, stage: Stage, id: TypeId, to: Spot) {
        let ty = &self.model.types[id];
        if ty.nested.is_some() {
            self.plain(Spot::Returned(stage, id), to);
        } else if ty.labels.quarantine.is_none() {
            self.add(Spot::Member(stage, id), Channel::Output, to);
        }
    }

    fn member(&mut self, stage: Stage, id: TypeId) -> Spot {
        let member = Spot::Member(stage, id);
        self.plain(member, Spot::Outlet(id));
        let Some(nested) = &self.model.types[id].nested else {
            self.plain(Spot::Intake(id), member);
            return member;
        };
        let returned = Spot::Returned(stage, id);
        self.plain(Spot::Intake(id), returned);
        if nested.workflow().is_some_and(|inner| self.workflow(inner)) {
            self.plain(member, returned);
        }
        member
    }

    /// Adds the channels of a type that depend on no workflow: its tools, delegates and handoffs.
    fn anywhere(&mut self, id: TypeId, ty: &Type) {
        let (intake, outlet) = (Spot::Intake(id), Spot::Outlet(id));
        self.sources
            .extend(ty.labels.is_untrusted.then_some(intake));
        let stage_of = |ty: &Type| ty.nested.as_ref()?.workflow().map(Stage::Workflow);
        let types = &self.model.types;
        let delegates = ty
            .delegates()
            .iter()
            .filter_map(|delegate| delegate.declared());
        let delegates = delegates.map(|id| stage_of(&types[id]).unwrap_or(Stage::Alone(id)));
        for inner in delegates.chain(stage_of(ty)) {
            self.add(outlet, Channel::Down, Spot::Input(inner));
            self.add(Spot::Answer(inner), Channel::Up, intake);
        }
        let Some(agent) = &ty.agent else { return };
        match &agent.scope {
            None => {
                self.plain(Spot::AnyResult, intake);
                self.plain(outlet, Spot::AnyCall);
            }
            Some(scope) => scope.tools.iter().for_each(|&tool| {
                self.plain(Spot::Result(tool), intake);
                self.plain(outlet, Spot::Call(tool));
            }),
        }

        let alone = Stage::Alone(id);
        let member = self.member(alone, id);
        self.sources
            .extend(ty.labels.has_untrusted_input.then_some(Spot::Input(alone)));
        self.plain(Spot::Input(alone), member);
        self.output(alone, id, Spot::Answer(alone));

        let speaker = self.member(Stage::Handoffs, id);
        self.plain(intake, Spot::Onward(id));
        for target in ty.handoff_targets(types) {
            self.plain(speaker, Spot::Member(Stage::Handoffs, target));
            self.plain(Spot::Onward(target), Spot::Onward(id));
        }
    }

    fn handoff(&mut self, index: usize, entry: TypeId) {
        let stage = Stage::Workflow(index);
        self.plain(Spot::Input(stage), Spot::Member(Stage::Handoffs, entry));
        self.plain(Spot::Input(stage), Spot::Answer(stage));
        self.plain(Spot::Onward(entry), Spot::Answer(stage));
    }

    fn chat(&mut self, index: usize, chat: &Workflow) {
        let (stage, room) = (Stage::Workflow(index), Spot::Room(index));
        self.plain(Spot::Input(stage), room);
        self.plain(room, Spot::Answer(stage));
        for &id in &chat.members {
            let member = self.member(stage, id);
            self.plain(member, room);
            self.plain(room, member);
        }
    }

    fn graph(&mut self, index: usize, workflow: &'m Workflow) {
        let (model, stage) = (self.model, Stage::Workflow(index));
        let Some(flow) = Flow::of(model, workflow) else {
            return;
        };
        // The agent on whose turn a condition fires gives the answer.
        let has_stops = workflow.stops(model).next().is_some();
        for (node, &id) in workflow.members.iter().enumerate() {
            let (ty, member) = (&model.types[id], self.member(stage, id));
            let (sees, has_items) = (workflow.sees(ty), flow.each_into(node).is_some());
            let sees_input = match &ty.step {
                Some(step) => step.sees_input(),
                None => ty.can_run() && sees.is_none_or(|sees| sees.input),
            };
            if sees_input {
                self.plain(Spot::Input(stage), member);
            }
            for link in flow.incoming[node]
                .iter()
                .filter(|_| sees.is_none() || has_items)
            {
                self.output(stage, workflow.members[link.from], member);
            }
            let seen = sees.into_iter().flat_map(|sees| &sees.nodes);
            let named = seen.chain(ty.reads().iter().map(|read| &read.node));
            for source in named.filter_map(|source| source.declared()) {
                self.output(stage, source, member);
            }
            if flow.may_answer(node) || has_stops && ty.agent.is_some() {
                self.output(stage, id, Spot::Answer(stage));
            }
        }
        for link in &flow.repeats {
            let target = Spot::Member(stage, workflow.members[link.to]);
            // A new pass also shows the target its own last output.
            for source in [link.from, link.to] {
                self.output(stage, workflow.members[source], target);
            }
        }
    }
}

/// For each workflow, whether its entry has `untrusted_input`, or is a workflow whose entry has.
fn untrusted_inputs(model: &Model) -> Vec<bool> {
    let (mut work, mut outer) = (Vec::new(), vec![Vec::new(); model.workflows.len()]);
    for (index, workflow) in model.workflows.iter().enumerate() {
        let Some(entry) = workflow.members.first().map(|id| &model.types[*id]) else {
            continue;
        };
        work.extend(entry.labels.has_untrusted_input.then_some(index));
        if let Some(inner) = entry.nested.as_ref().and_then(|nested| nested.workflow()) {
            outer[inner].push(index);
        }
    }
    let mut is_untrusted = vec![false; outer.len()];
    while let Some(index) = work.pop() {
        is_untrusted[index] = true;
        work.append(&mut outer[index]);
    }
    is_untrusted
}
