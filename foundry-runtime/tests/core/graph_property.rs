//! Random graphs, finishing orders and failures, against a slow and plain reference.

use std::collections::BTreeSet;

use foundry_runtime::topology::{Command, Join, Machine, Outcome, TaskEnd, Verdict};
use foundry_runtime::{Edge, Inputs, StageStatus, Step, ToolError, Workflow};

#[derive(Clone, Debug)]
struct Node {
    join: Join,
    fails: bool,
    /// Distinct powers of two, so that no two nodes finish together.
    millis: u64,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    from: usize,
    to: usize,
    optional: bool,
    passes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Open,
    Running,
    Done,
    Failed,
    Skipped,
    Cancelled,
}

/// Applies the rules to every node, again and again, until nothing changes.
#[derive(Debug)]
struct Reference {
    nodes: Vec<Node>,
    links: Vec<Link>,
    node_states: Vec<State>,
    /// `Done` is delivered.
    link_states: Vec<State>,
    failed: bool,
}

impl Reference {
    fn random(rng: &mut fastrand::Rng) -> Self {
        let count = rng.usize(1..10);
        let mut powers: Vec<_> = (0..count).map(|power| 2 << power).collect();
        rng.shuffle(&mut powers);
        let node = |millis| {
            let join = if rng.u8(..3) == 0 {
                Join::WaitAny
            } else {
                Join::WaitAll
            };
            Node {
                join,
                fails: rng.u8(..7) == 0,
                millis,
            }
        };
        let nodes: Vec<_> = powers.into_iter().map(node).collect();
        let mut links = Vec::new();
        for (from, to) in (0..count).flat_map(|from| (from + 1..count).map(move |to| (from, to))) {
            if rng.u8(..5) < 2 {
                links.push(Link {
                    from,
                    to,
                    optional: rng.u8(..3) == 0,
                    passes: rng.u8(..5) > 0,
                });
            }
        }
        let (mut node_states, link_states) =
            (vec![State::Open; count], vec![State::Open; links.len()]);
        node_states[0] = State::Running;
        let mut reference = Self {
            nodes,
            links,
            node_states,
            link_states,
            failed: false,
        };
        reference.settle();
        reference
    }

    fn states(&self, wanted: impl Fn(&Link) -> bool) -> Vec<State> {
        self.links
            .iter()
            .zip(&self.link_states)
            .filter(|(l, _)| wanted(l))
            .map(|(_, s)| *s)
            .collect()
    }

    fn end(&mut self, node: usize, state: State, link_state: impl Fn(&Link) -> State) {
        self.node_states[node] = state;
        for (link, state) in self.links.iter().zip(&mut self.link_states) {
            if link.from == node && *state == State::Open {
                *state = link_state(link);
            }
        }
    }

    fn fail(&mut self, node: usize) {
        self.failed |= self.states(|link| link.from == node).is_empty();
        self.end(node, State::Failed, |_| State::Failed);
    }

    fn finish(&mut self, node: usize) {
        let required = node == 0
            || self
                .states(|l| l.to == node && !l.optional)
                .contains(&State::Done);
        match (self.nodes[node].fails, required) {
            (false, _) => self.end(node, State::Done, |l| {
                if l.passes {
                    State::Done
                } else {
                    State::Skipped
                }
            }),
            (true, false) => self.end(node, State::Failed, |_| State::Skipped),
            (true, true) => self.fail(node),
        }
        self.settle();
    }

    // Edges only lead to higher indices, so one pass each way reaches the fixed point.
    fn settle(&mut self) {
        for node in 0..self.nodes.len() {
            let inputs = self.states(|link| link.to == node);
            let [open, delivered, failed] =
                [State::Open, State::Done, State::Failed].map(|s| inputs.contains(&s));
            match self.nodes[node].join {
                _ if self.node_states[node] != State::Open => {}
                Join::WaitAny if delivered => self.node_states[node] = State::Running,
                Join::WaitAll if failed => self.fail(node),
                _ if open => {}
                _ if failed => self.fail(node),
                _ if delivered => self.node_states[node] = State::Running,
                _ => self.end(node, State::Skipped, |_| State::Skipped),
            }
        }
        for node in (0..self.nodes.len()).rev() {
            for (link, state) in self.links.iter().zip(&mut self.link_states) {
                if link.from == node
                    && *state == State::Open
                    && self.node_states[link.to] != State::Open
                {
                    *state = State::Cancelled;
                }
            }
            let outputs = self.states(|link| link.from == node);
            let needed = !self.failed && (outputs.is_empty() || outputs.contains(&State::Open));
            if !needed && matches!(self.node_states[node], State::Open | State::Running) {
                self.node_states[node] = State::Cancelled;
            }
        }
    }

    fn with(&self, state: State) -> BTreeSet<usize> {
        (0..self.nodes.len())
            .filter(|&node| self.node_states[node] == state)
            .collect()
    }

    fn answer(&self) -> Vec<usize> {
        let is_last = |&node: &usize| {
            self.states(|l| l.from == node)
                .iter()
                .all(|s| *s == State::Skipped)
        };
        self.with(State::Done).into_iter().filter(is_last).collect()
    }

    /// Each step's output is the names of its inputs.
    fn workflow(&self) -> Workflow {
        let step = |index: usize| {
            let Node { fails, millis, .. } = self.nodes[index];
            Step::new(index.to_string(), move |inputs: Inputs| async move {
                tokio::time::sleep(std::time::Duration::from_millis(millis)).await;
                let sources: String = inputs.iter().map(|(source, _)| source).collect();
                if fails {
                    Err(ToolError::new("no"))
                } else {
                    Ok(sources)
                }
            })
        };
        let mut graph = Workflow::graph("g", step(0));
        for index in 1..self.nodes.len() {
            graph = graph
                .node(step(index))
                .join(index.to_string(), self.nodes[index].join);
        }
        for &Link {
            from,
            to,
            optional,
            passes,
        } in &self.links
        {
            let edge = Edge::new(from.to_string(), to.to_string()).condition(move |_| passes);
            graph = graph.edge(if optional { edge.optional() } else { edge });
        }
        graph.build().unwrap()
    }
}

#[test]
fn the_machine_agrees_with_the_reference_in_any_finishing_order() {
    let (mut failures, mut cancellations) = (0, 0);
    for seed in 0..10_000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut reference = Reference::random(rng);
        let shape = reference.workflow().shape().clone();
        let mut machine = Machine::new(shape.clone(), 0);
        let (mut started, mut running, mut outcomes) =
            (BTreeSet::new(), BTreeSet::new(), Vec::new());
        loop {
            for command in machine.take_commands() {
                match command {
                    Command::Start(task) => {
                        assert!(started.insert(task.id) && running.insert(task.id), "{seed}")
                    }
                    Command::Cancel(task) => {
                        assert!(running.remove(&task.id), "{seed}");
                        cancellations += 1;
                    }
                }
            }
            assert_eq!(
                running,
                reference.with(State::Running),
                "{seed}: {reference:?}"
            );
            let Some(&node) = rng.choice(&running) else {
                break;
            };
            assert_eq!(machine.verdict(), None, "{seed}");
            let passing = reference
                .links
                .iter()
                .filter(|link| link.from == node)
                .enumerate();
            let edges = passing
                .filter(|(_, link)| link.passes)
                .map(|(edge, _)| edge)
                .collect();
            let end = if reference.nodes[node].fails {
                TaskEnd::Failed
            } else {
                TaskEnd::Completed(edges)
            };
            running.remove(&node);
            reference.finish(node);
            // A late or repeated outcome must change nothing.
            let stale = rng.choice(started.difference(&running).collect::<Vec<_>>());
            for outcome in [
                Outcome::new(node, end),
                Outcome::new(*stale.unwrap(), TaskEnd::Failed),
            ] {
                machine.apply(&outcome);
                outcomes.push(outcome);
            }
        }
        match machine.verdict() {
            Some(Verdict::Failed(cause)) if reference.failed && reference.nodes[*cause].fails => {
                failures += 1
            }
            Some(Verdict::Completed(answer)) if !reference.failed => {
                assert_eq!(*answer, reference.answer(), "{seed}")
            }
            other => panic!("{seed}: {other:?} for {reference:?}"),
        }
        assert_eq!(
            Machine::replay(shape, 0, &outcomes).verdict(),
            machine.verdict()
        );
    }
    assert!(
        failures > 500 && cancellations > 500,
        "{failures} and {cancellations} exercise too little"
    );
}

#[tokio::test(start_paused = true)]
async fn a_run_reports_what_the_reference_does() {
    for seed in 0..500 {
        let mut reference = Reference::random(&mut fastrand::Rng::with_seed(seed));
        let ended = reference.workflow().run("").await;
        let (mut now, mut ends) = (0, vec![None; reference.nodes.len()]);
        while let Some((end, node)) = (reference.with(State::Running).into_iter())
            .map(|node| {
                (
                    *ends[node].get_or_insert(now + reference.nodes[node].millis),
                    node,
                )
            })
            .min()
        {
            now = end;
            reference.finish(node);
        }
        assert_eq!(ended.is_err(), reference.failed, "{seed}");
        let result = ended
            .as_ref()
            .unwrap_or_else(|error| error.partial_result().unwrap());
        for (node, state) in reference.node_states.iter().enumerate() {
            let stage = result.stage(&node.to_string()).unwrap();
            let expected = match state {
                State::Done => StageStatus::Completed,
                State::Failed => StageStatus::Failed,
                State::Skipped => StageStatus::Skipped,
                _ => StageStatus::Cancelled,
            };
            assert_eq!(
                stage.status, expected,
                "{seed}: node {node} of {reference:?}"
            );
            let links = reference.links.iter().zip(&reference.link_states);
            let delivered = links.filter(|(link, state)| link.to == node && **state == State::Done);
            let sources: String = delivered.map(|(link, _)| link.from.to_string()).collect();
            assert!(
                *state != State::Done || stage.text == sources,
                "{seed}: inputs of {node}"
            );
        }
    }
}
