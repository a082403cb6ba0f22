//! Every part that a runner holds, each with an id, and the parts that an attempt reached.

use std::collections::{BTreeSet, HashMap, HashSet};

use foundry_runtime::testing::CallOutcome;
use foundry_runtime::topology::{EdgeShape, EdgeStatus, NodeKind, TopologyKind};
use foundry_runtime::{Agent, Foundry, Runner, Stage, StageStatus};
use serde::{Deserialize, Serialize};

use crate::observed::Played;

/// One agent or workflow. It is there once, in however many places it is nested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Diagram {
    pub(crate) kind: TopologyKind,
    pub(crate) name: String,
    pub(crate) members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub(crate) id: usize,
    pub(crate) name: String,
    pub(crate) kind: NodeKind,
    /// An agent's tool has one id in every diagram that the agent is in.
    pub(crate) tools: Vec<(usize, String)>,
    pub(crate) edges: Vec<Link>,
    /// The diagrams that run inside it.
    pub(crate) nested: Vec<usize>,
}

/// An edge or a handoff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Link {
    pub(crate) id: usize,
    /// An index into the diagram's members.
    pub(crate) target: usize,
    pub(crate) label: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Topology {
    pub(crate) diagrams: Vec<Diagram>,
    by_runner: HashMap<(TopologyKind, String), usize>,
    /// By agent, and then by tool.
    tools: HashMap<String, HashMap<String, usize>>,
    ids: usize,
}

impl Topology {
    pub(crate) fn of(runner: &Runner, declared: Option<&Foundry>) -> Self {
        let mut topology = Self::default();
        topology.add(runner);
        for workflow in declared.iter().flat_map(|foundry| foundry.workflows()) {
            topology.add(&workflow.into());
        }
        let members = topology
            .diagrams
            .iter()
            .flat_map(|diagram| &diagram.members);
        let drawn: HashSet<_> = members.map(|member| member.name.clone()).collect();
        let agents = declared.iter().flat_map(|foundry| foundry.agents());
        for agent in agents.filter(|agent| !drawn.contains(agent.name())) {
            topology.add(&agent.into());
        }
        topology
    }

    fn add(&mut self, runner: &Runner) -> usize {
        let (shape, index) = (runner.shape(), self.diagrams.len());
        let (kind, name) = (shape.kind, shape.name.clone());
        let known = *self.by_runner.entry((kind, name.clone())).or_insert(index);
        if known != index {
            return known;
        }
        self.diagrams.push(Diagram {
            kind,
            name,
            members: Vec::new(),
        });
        let agents: HashMap<_, _> = runner.agents().map(|agent| (agent.name(), agent)).collect();
        for node in &shape.nodes {
            let agent = agents.get(node.name.as_str());
            let delegates = agent.into_iter().flat_map(|agent| agent.delegates());
            let inside = delegates.chain(runner.nested(&node.name));
            let member = Member {
                id: self.next_id(),
                name: node.name.clone(),
                kind: node.kind,
                tools: agent.map(|agent| self.add_tools(agent)).unwrap_or_default(),
                edges: node.edges.iter().map(|edge| self.link(edge)).collect(),
                nested: inside.map(|inner| self.add(&inner)).collect(),
            };
            self.diagrams[index].members.push(member);
        }
        index
    }

    fn add_tools(&mut self, agent: &Agent) -> Vec<(usize, String)> {
        let add = |name: String| {
            let new = self.next_id();
            let of_agent = self.tools.entry(agent.name().to_owned()).or_default();
            (*of_agent.entry(name.clone()).or_insert(new), name)
        };
        agent
            .tools()
            .map(|tool| tool.spec().name.clone())
            .map(add)
            .collect()
    }

    fn link(&mut self, edge: &EdgeShape) -> Link {
        let otherwise = edge.otherwise.then(|| "otherwise".to_owned());
        Link {
            id: self.next_id(),
            target: edge.target,
            label: edge.label.clone().or(otherwise),
        }
    }

    fn next_id(&mut self) -> usize {
        self.ids += 1;
        self.ids - 1
    }

    pub(crate) fn has_tool(&self, tool: &str) -> bool {
        self.tools
            .values()
            .any(|of_agent| of_agent.contains_key(tool))
    }

    /// The ids of the members that ran, the edges that they took, and the tools that they called.
    pub(crate) fn reached(&self, turns: &[Played]) -> Vec<usize> {
        let mut ids = BTreeSet::new();
        for run in turns.iter().flat_map(|turn| &turn.runs) {
            // A tool's or step's code can run an agent that no diagram has on its own.
            let Some(&index) = self.by_runner.get(&run.runner) else {
                continue;
            };
            for stage in run.result.stages() {
                self.diagrams[index].add_reached(stage, &mut ids);
            }
        }
        let calls = turns.iter().flat_map(Played::calls);
        let made = calls.filter(|call| call.outcome != CallOutcome::Denied);
        ids.extend(made.filter_map(|call| self.tools.get(&call.agent)?.get(&call.tool)));
        ids.into_iter().collect()
    }
}

impl Diagram {
    fn add_reached(&self, stage: &Stage, ids: &mut BTreeSet<usize>) {
        let Some(member) = self.members.iter().find(|member| member.name == stage.name) else {
            return;
        };
        let has_run = matches!(stage.status, StageStatus::Completed | StageStatus::Paused)
            || stage.error.is_some()
            || !stage.messages.is_empty();
        // The stage that gathers a node's items is of another kind, and completes without any item.
        if has_run && stage.kind == member.kind {
            ids.insert(member.id);
        }
        let edges = stage.edges.iter().enumerate();
        for (index, taken) in edges.filter(|(_, edge)| edge.status == EdgeStatus::Delivered) {
            // A graph's stage lists every edge, and a handoff's only the one that it took.
            let leads_there = |link: &&Link| self.members[link.target].name == taken.target;
            let link = member.edges.get(index).filter(leads_there);
            ids.extend(
                link.or_else(|| member.edges.iter().find(leads_there))
                    .map(|link| link.id),
            );
        }
    }

    /// Whether every index is in range. A stored diagram is checked before it is trusted.
    pub(crate) fn is_consistent(&self, diagrams: usize) -> bool {
        let fits = |member: &Member| {
            member
                .edges
                .iter()
                .all(|link| link.target < self.members.len())
                && member.nested.iter().all(|&index| index < diagrams)
        };
        !self.members.is_empty() && self.members.iter().all(fits)
    }

    pub(crate) fn title(&self) -> String {
        let kind = match self.kind {
            TopologyKind::Agent => "agent",
            TopologyKind::Handoff => "handoff",
            TopologyKind::GroupChat => "group chat",
            TopologyKind::Sequence => "sequence",
            _ => "graph",
        };
        format!("{} ({kind})", self.name)
    }
}
