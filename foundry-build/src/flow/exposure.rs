//! Where untrusted text can get to in one run of a fresh session, and by which shortest path.
//!
//! A nested run answers only the caller that started it. So a path that has taken a `Down` channel
//! never takes an `Up` one: a delegate that one exposed agent calls does not expose its other callers.

use super::channels::{Channel, Channels, Spot, Stage};
use crate::digest::{HashMap, HashSet};
use crate::model::{FunctionId, Model, TypeId, WorkflowKind};
use std::collections::VecDeque;

/// The most names of a path that are written. The middle of a longer one is left out.
const MAX_HOPS: usize = 24;

struct Step {
    spot: Spot,
    /// The index of the step before, and the way from there.
    before: Option<(usize, Channel)>,
}

pub(crate) struct Exposure<'m> {
    model: &'m Model,
    steps: Vec<Step>,
    /// The step by which each spot is first reached.
    first: HashMap<Spot, usize>,
}

/// A shortest path from a source.
pub(crate) struct Trail {
    /// Such as "`read_inbox` -> `Reader` -> (graph "inbox") -> `Replier`".
    pub(crate) text: String,
    /// The first member on it that could stop it by becoming a quarantine.
    pub(crate) barrier: Option<TypeId>,
    /// The last member on it.
    pub(crate) last: Option<TypeId>,
}

impl<'m> Exposure<'m> {
    /// `None` for a target that labels nothing as untrusted.
    pub(crate) fn of(model: &'m Model) -> Option<Self> {
        let mut labels = model.types.iter().map(|ty| &ty.labels);
        if !labels.any(|labels| labels.is_untrusted || labels.has_untrusted_input)
            && !model.functions.iter().any(|function| function.is_untrusted)
        {
            return None;
        }
        let channels = Channels::of(model);
        let mut this = Self {
            model,
            steps: Vec::new(),
            first: HashMap::default(),
        };
        let sources = channels.sources.iter();
        let mut queue: VecDeque<_> = sources
            .map(|&spot| (Step { spot, before: None }, false))
            .collect();
        let mut seen = HashSet::default();
        while let Some((step, has_gone_down)) = queue.pop_front() {
            let (spot, index) = (step.spot, this.steps.len());
            if !seen.insert((spot, has_gone_down)) {
                continue;
            }
            this.first.entry(spot).or_insert(index);
            this.steps.push(step);
            for &(channel, spot) in channels.from.get(&spot).into_iter().flatten() {
                let before = Some((index, channel));
                let next = (
                    Step { spot, before },
                    has_gone_down || channel == Channel::Down,
                );
                // Only members count towards a path's length.
                match spot {
                    _ if has_gone_down && channel == Channel::Up => {}
                    Spot::Member(..) => queue.push_back(next),
                    _ => queue.push_front(next),
                }
            }
        }
        Some(this)
    }

    /// Whether untrusted text can reach a member in the workflow with this index.
    pub(crate) fn reaches_in(&self, workflow: usize, id: TypeId) -> bool {
        match self.model.workflows[workflow].kind {
            WorkflowKind::Handoff => self.reaches_in_handoffs(id),
            _ => self
                .first
                .contains_key(&Spot::Member(Stage::Workflow(workflow), id)),
        }
    }

    pub(crate) fn reaches_in_handoffs(&self, id: TypeId) -> bool {
        self.first.contains_key(&Spot::Member(Stage::Handoffs, id))
    }

    /// Whether it can reach an agent anywhere.
    pub(crate) fn reaches(&self, id: TypeId) -> bool {
        self.first.contains_key(&Spot::Outlet(id))
    }

    pub(crate) fn to_agent(&self, id: TypeId) -> Option<Trail> {
        self.trail(Spot::Outlet(id))
    }

    /// How it can reach an agent that has this function.
    pub(crate) fn to_function(&self, id: FunctionId) -> Option<Trail> {
        self.trail(Spot::Call(id))
    }

    fn trail(&self, end: Spot) -> Option<Trail> {
        let last = &self.steps[*self.first.get(&end)?];
        let before = |step: &&Step| step.before.map(|(index, _)| &self.steps[index]);
        let mut steps: Vec<_> = std::iter::successors(Some(last), before).collect();
        steps.reverse();
        let (mut hops, mut barrier, mut last) = (Vec::new(), None, None);
        for step in steps {
            let from = step
                .before
                .map(|(index, channel)| (self.steps[index].spot, channel));
            if let Some((Spot::Member(_, id), Channel::Output)) = from {
                let ty = &self.model.types[id];
                barrier = barrier.or((ty.agent.is_some() || ty.step.is_some()).then_some(id));
            }
            let from = from.map(|(spot, _)| spot);
            if let (Some(Spot::Member(stage, _) | Spot::Returned(stage, _)), Spot::Member(..)) =
                (from, step.spot)
            {
                hops.push(Hop::Through(stage));
            }
            match step.spot {
                Spot::Result(id) | Spot::Call(id) => hops.push(Hop::Function(id)),
                Spot::Input(stage) if from.is_none() => hops.push(Hop::Input(stage)),
                Spot::Returned(_, id) if matches!(from, Some(Spot::Intake(_))) => {
                    hops.push(Hop::Member(id))
                }
                Spot::Room(index) => hops.push(Hop::Through(Stage::Workflow(index))),
                Spot::Onward(id) | Spot::Member(_, id) => hops.push(Hop::Member(*last.insert(id))),
                _ => {}
            }
        }
        Some(Trail {
            text: self.write(hops),
            barrier,
            last,
        })
    }

    fn write(&self, mut hops: Vec<Hop>) -> String {
        // A workflow is named where the path first uses it.
        let mut current = None;
        hops.retain(
            |hop| !matches!(*hop, Hop::Through(stage) if current.replace(stage) == Some(stage)),
        );
        if hops.len() > MAX_HOPS {
            hops.splice(MAX_HOPS / 2..hops.len() - MAX_HOPS / 2, [Hop::Gap]);
        }
        let model = self.model;
        let stage = |stage| match stage {
            Stage::Alone(id) => format!("`{}`", model.types[id].ident.text),
            Stage::Handoffs => "handoff".to_owned(),
            Stage::Workflow(index) => {
                let workflow = &model.workflows[index];
                format!("{} {:?}", workflow.kind.noun(), workflow.name.text)
            }
        };
        let words = hops.into_iter().map(|hop| match hop {
            Hop::Function(id) => format!("`{}`", model.functions[id].ident.text),
            Hop::Member(id) => format!("`{}`", model.types[id].ident.text),
            Hop::Input(Stage::Alone(_)) => "the input".to_owned(),
            Hop::Input(of) => format!("the input of {}", stage(of)),
            Hop::Through(place) => format!("({})", stage(place)),
            Hop::Gap => "…".to_owned(),
        });
        words.collect::<Vec<_>>().join(" -> ")
    }
}

#[derive(Clone, Copy)]
enum Hop {
    Function(FunctionId),
    Member(TypeId),
    Input(Stage),
    Through(Stage),
    Gap,
}
