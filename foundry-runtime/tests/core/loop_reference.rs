//! Random graphs with loops and lists, and a slow and plain model of how they run.

use std::collections::BTreeSet;

use foundry_runtime::topology::{Join, TaskEnd};
use foundry_runtime::{Edge, Step, Workflow};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub(crate) from: usize,
    pub(crate) to: usize,
    optional: bool,
    pub(crate) repeat: Option<u32>,
    each: bool,
}

/// Edges lead to higher indices, unless they repeat.
#[derive(Clone, Debug)]
pub(crate) struct Wiring {
    pub(crate) joins: Vec<Join>,
    pub(crate) links: Vec<Link>,
    /// For each node, the body of the loop that starts there, or nothing.
    pub(crate) bodies: Vec<BTreeSet<usize>>,
}

impl Wiring {
    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        let count = rng.usize(2..10);
        let join = |_| [Join::WaitAll, Join::WaitAll, Join::WaitAny][rng.usize(..3)];
        let mut wiring = Self {
            joins: (0..count).map(join).collect(),
            links: Vec::new(),
            bodies: vec![BTreeSet::new(); count],
        };
        for to in 1..count {
            let sources = (0..rng.usize(1..4)).map(|_| rng.usize(to.saturating_sub(3)..to));
            let sources: BTreeSet<_> = sources.collect();
            for &from in &sources {
                let each = sources.len() == 1 && !wiring.has_items(from) && rng.u8(..3) == 0;
                wiring.links.push(Link {
                    from,
                    to,
                    optional: rng.u8(..4) == 0,
                    repeat: None,
                    each,
                });
            }
        }
        for _ in 0..rng.usize(1..8) {
            let from = rng.usize(..count);
            wiring.repeat_if_legal(from, rng.usize(..=from), rng.u32(1..3));
        }
        wiring
    }

    fn repeat_if_legal(&mut self, from: usize, to: usize, bound: u32) {
        let is_known = self.links.iter().any(|l| (l.from, l.to) == (from, to));
        if is_known || !self.reaches(to, from) || self.has_items(from) || self.has_items(to) {
            return;
        }
        let on_path = |&node: &usize| self.reaches(to, node) && self.reaches(node, from);
        let mut body = self.bodies[to].clone();
        body.extend((to..=from).filter(on_path));
        let enters_midway =
            |link: &Link| link.to != to && body.contains(&link.to) && !body.contains(&link.from);
        let nests = |other: &BTreeSet<usize>| {
            other.is_disjoint(&body) || other.is_subset(&body) || other.is_superset(&body)
        };
        if !self.forward().any(enters_midway) && self.bodies.iter().all(nests) {
            self.bodies[to] = body;
            self.links.push(Link {
                from,
                to,
                optional: false,
                repeat: Some(bound),
                each: false,
            });
        }
    }

    fn forward(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|link| link.repeat.is_none())
    }

    fn reaches(&self, from: usize, to: usize) -> bool {
        from == to || (self.forward()).any(|link| link.from == from && self.reaches(link.to, to))
    }

    pub(crate) fn has_items(&self, node: usize) -> bool {
        self.links.iter().any(|link| link.to == node && link.each)
    }

    pub(crate) fn links(&self, wanted: impl Fn(&Link) -> bool) -> Vec<usize> {
        let all = 0..self.links.len();
        all.filter(|&link| wanted(&self.links[link])).collect()
    }

    fn repeats(&self, target: usize) -> Vec<usize> {
        self.links(|link| link.to == target && link.repeat.is_some())
    }

    fn leaves(&self, link: &Link, target: usize) -> bool {
        self.bodies[target].contains(&link.from) && !self.bodies[target].contains(&link.to)
    }

    fn is_leaf(&self, node: usize) -> bool {
        self.forward().all(|link| link.from != node)
    }

    /// The most passes of the loop at `target`, each time that it is entered.
    pub(crate) fn most_passes(&self, target: usize) -> u32 {
        let repeats = self.repeats(target).into_iter();
        1 + repeats.filter_map(|at| self.links[at].repeat).sum::<u32>()
    }

    /// Each step gives a number, whose bits decide its conditions and the length of its lists.
    pub(crate) fn workflow(&self, step: impl Fn(String) -> Step) -> Workflow {
        let mut graph = Workflow::graph("g", step("0".into()));
        for (node, &join) in self.joins.iter().enumerate().skip(1) {
            graph = graph.node(step(node.to_string()));
            graph = graph.join(node.to_string(), join);
        }
        for (index, link) in self.links.iter().enumerate() {
            let mut edge = Edge::new(link.from.to_string(), link.to.to_string());
            if !self.has_items(link.from) {
                edge = edge.output_condition(move |bits: &u64| (bits >> index) & 3 != 0);
            }
            if link.each {
                edge = edge.each(|bits: &u64| Vec::from_iter(0..bits >> 62));
            }
            if let Some(bound) = link.repeat {
                edge = edge.repeat(bound);
            }
            graph = graph.edge(if link.optional { edge.optional() } else { edge });
        }
        graph.build().unwrap()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum State {
    Open,
    Running,
    Done,
    Failed,
    Skipped,
    Cancelled,
}

/// What a running node waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Work {
    List,
    Items(usize),
    Output,
}

/// Applies the rules to everything, again and again, until nothing changes.
#[derive(Debug)]
pub(crate) struct Reference<'a> {
    wiring: &'a Wiring,
    nodes: Vec<State>,
    pub(crate) work: Vec<Work>,
    /// What each link's source said, which counts once the loops that the link leaves have ended.
    said: Vec<State>,
    taken: Vec<u32>,
    pub(crate) repeats: usize,
    pub(crate) failed: bool,
}

impl<'a> Reference<'a> {
    pub(crate) fn new(wiring: &'a Wiring) -> Self {
        let (nodes, links) = (wiring.joins.len(), wiring.links.len());
        let mut reference = Self {
            wiring,
            nodes: vec![State::Open; nodes],
            work: vec![Work::Output; nodes],
            said: vec![State::Open; links],
            taken: vec![0; links],
            repeats: 0,
            failed: false,
        };
        reference.start(0);
        reference
    }

    fn link(&self, index: usize) -> State {
        let (wiring, link) = (self.wiring, &self.wiring.links[index]);
        let left = (0..self.nodes.len()).filter(|&target| wiring.leaves(link, target));
        let repeats = left.flat_map(|target| wiring.repeats(target));
        let repeats: Vec<_> = repeats.map(|repeat| self.link(repeat)).collect();
        match self.said[index] {
            said @ (State::Open | State::Cancelled) => said,
            _ if repeats.contains(&State::Open) => State::Open,
            _ if repeats.contains(&State::Failed) => State::Failed,
            said => said,
        }
    }

    fn states(&self, wanted: impl Fn(&Link) -> bool) -> Vec<State> {
        let links = self.wiring.links(wanted).into_iter();
        links.map(|link| self.link(link)).collect()
    }

    fn start(&mut self, node: usize) {
        self.nodes[node] = State::Running;
        self.work[node] = match self.wiring.has_items(node) {
            true => Work::List,
            false => Work::Output,
        };
    }

    fn end(&mut self, node: usize, state: State, say: impl Fn(usize) -> State) {
        self.nodes[node] = state;
        for link in self.wiring.links(|link| link.from == node) {
            if self.said[link] == State::Open {
                self.said[link] = say(link);
            }
        }
    }

    fn fail(&mut self, node: usize) {
        self.failed |= self.wiring.is_leaf(node);
        self.end(node, State::Failed, |_| State::Failed);
    }

    /// Takes in the end of one of the node's tasks.
    pub(crate) fn finish(&mut self, node: usize, end: &TaskEnd) {
        let required = self.states(|l| l.to == node && l.repeat.is_none() && !l.optional);
        let is_required = node == 0 || required.contains(&State::Done);
        let waiting_for = |items| match items {
            0 => Work::Output,
            items => Work::Items(items),
        };
        match (self.work[node], end) {
            (_, TaskEnd::Failed) if is_required => self.fail(node),
            (Work::List, TaskEnd::Listed(items)) => self.work[node] = waiting_for(*items),
            (Work::Items(left), _) => self.work[node] = waiting_for(left - 1),
            (_, TaskEnd::Completed(edges)) => self.complete(node, edges),
            _ => self.end(node, State::Failed, |_| State::Skipped),
        }
        self.until_stable(Self::spread);
        self.until_stable(Self::withdraw);
    }

    fn complete(&mut self, node: usize, edges: &[usize]) {
        let (links, own) = (&self.wiring.links, self.wiring.links(|l| l.from == node));
        let chosen: Vec<_> = edges.iter().map(|&edge| own[edge]).collect();
        let can_repeat =
            |&&at: &&usize| links[at].repeat > Some(self.taken[at]) && self.said[at] == State::Open;
        match chosen.iter().find(can_repeat) {
            Some(&link) => self.repeat(link),
            None => self.end(node, State::Done, |link| {
                match chosen.contains(&link) && links[link].repeat.is_none() {
                    true => State::Done,
                    false => State::Skipped,
                }
            }),
        }
    }

    fn repeat(&mut self, taken: usize) {
        let target = self.wiring.links[taken].to;
        let body = &self.wiring.bodies[target];
        self.taken[taken] += 1;
        self.repeats += 1;
        for (index, link) in self.wiring.links.iter().enumerate() {
            let stays_inside = body.contains(&link.to);
            if body.contains(&link.from) && (stays_inside || self.said[index] != State::Cancelled) {
                self.said[index] = State::Open;
            }
            if stays_inside && link.to != target {
                self.taken[index] = 0;
            }
        }
        body.iter().for_each(|&node| self.nodes[node] = State::Open);
        self.start(target);
    }

    fn until_stable(&mut self, rule: fn(&mut Self, usize)) {
        loop {
            let before = (self.nodes.clone(), self.said.clone());
            (0..self.nodes.len()).for_each(|node| rule(self, node));
            if before.0 == self.nodes && before.1 == self.said {
                return;
            }
        }
    }

    fn spread(&mut self, node: usize) {
        if self.nodes[node] != State::Open {
            return;
        }
        let inputs = self.states(|link| link.to == node && link.repeat.is_none());
        let [open, delivered, failed] =
            [State::Open, State::Done, State::Failed].map(|state| inputs.contains(&state));
        match self.wiring.joins[node] {
            Join::WaitAny if delivered => self.start(node),
            Join::WaitAll if failed => self.fail(node),
            _ if open => {}
            _ if failed => self.fail(node),
            _ if delivered => self.start(node),
            _ => self.end(node, State::Skipped, |_| State::Skipped),
        }
    }

    fn withdraw(&mut self, node: usize) {
        let wiring = self.wiring;
        let is_needed_loop = |this: &Self| {
            let exits = this.states(|link| wiring.leaves(link, node));
            exits.iter().any(|exit| *exit != State::Cancelled)
                || wiring.bodies[node].iter().any(|&n| wiring.is_leaf(n))
        };
        for link in wiring.links(|link| link.to == node) {
            let is_needed = match wiring.links[link].repeat {
                Some(_) => is_needed_loop(self),
                None => self.nodes[node] == State::Open,
            };
            if !is_needed && self.link(link) == State::Open {
                self.said[link] = State::Cancelled;
            }
        }
        if matches!(self.nodes[node], State::Open | State::Running) {
            let outputs = self.states(|link| link.from == node);
            if self.failed || !(outputs.is_empty() || outputs.contains(&State::Open)) {
                self.nodes[node] = State::Cancelled;
            }
        }
    }

    fn with(&self, state: State) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(move |&node| self.nodes[node] == state)
    }

    /// The node of each running task, in ascending order.
    pub(crate) fn running(&self) -> Vec<usize> {
        let tasks = |node| match self.work[node] {
            Work::Items(left) => vec![node; left],
            Work::List | Work::Output => vec![node],
        };
        self.with(State::Running).flat_map(tasks).collect()
    }

    pub(crate) fn answer(&self) -> Vec<usize> {
        let is_last = |&node: &usize| {
            let outputs = self.states(|link| link.from == node);
            outputs.iter().all(|state| *state == State::Skipped)
        };
        self.with(State::Done).filter(is_last).collect()
    }
}
