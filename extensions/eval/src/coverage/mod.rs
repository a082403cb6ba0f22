//! Which parts of the topology the cases reached.

mod mermaid;
mod svg;
mod topology;

use std::collections::HashSet;
use std::fmt;

use foundry_runtime::topology::{NodeKind, TopologyKind};
use serde::Serialize;

pub(crate) use self::svg::Drawing;
pub(crate) use self::topology::{Diagram, Topology};

/// Which agents, steps, tools, handoffs and edges the cases reached, in nested workflows and
/// delegates too. A case reaches them whether or not it passes.
#[derive(Clone, Debug)]
pub struct Coverage {
    pub(crate) diagrams: Vec<Diagram>,
    reached: HashSet<usize>,
    parts: Vec<CoveragePart>,
}

/// One thing that a case can reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CoveragePart {
    /// What it is.
    pub kind: PartKind,
    /// The workflow or lone agent that it is in.
    pub runner: String,
    /// The member that it is, that has the tool, or that the edge starts at.
    pub member: String,
    /// The tool, or the member that the edge leads to.
    pub target: Option<String>,
    /// An edge's condition or `when` text.
    pub label: Option<String>,
    /// The member ran, the tool was called and not denied, or the edge was taken.
    pub is_reached: bool,
}

/// The kinds of [`CoveragePart`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PartKind {
    /// An agent, in one workflow.
    Agent,
    /// A step, a reducer, or a workflow in a node's place.
    Step,
    /// One agent's tool. Those that middleware adds are not declared, and not counted.
    Tool,
    /// A transfer from one agent to another.
    Handoff,
    /// An edge of a graph or sequence.
    Edge,
}

impl PartKind {
    const ALL: [Self; 5] = [
        Self::Agent,
        Self::Step,
        Self::Tool,
        Self::Handoff,
        Self::Edge,
    ];

    fn noun(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Step => "step",
            Self::Tool => "tool",
            Self::Handoff => "handoff",
            Self::Edge => "edge",
        }
    }
}

impl Coverage {
    pub(crate) fn new(diagrams: &[Diagram], reached: HashSet<usize>) -> Self {
        let (mut parts, mut listed) = (Vec::new(), HashSet::new());
        for diagram in diagrams {
            for member in &diagram.members {
                let mut add = |id: usize, kind, target: Option<&String>, label: Option<&String>| {
                    parts.extend(listed.insert(id).then(|| CoveragePart {
                        kind,
                        runner: diagram.name.clone(),
                        member: member.name.clone(),
                        target: target.cloned(),
                        label: label.cloned(),
                        is_reached: reached.contains(&id),
                    }));
                };
                let kind = if member.kind == NodeKind::Agent {
                    PartKind::Agent
                } else {
                    PartKind::Step
                };
                add(member.id, kind, None, None);
                for (id, tool) in &member.tools {
                    add(*id, PartKind::Tool, Some(tool), None);
                }
                let kind = if diagram.kind == TopologyKind::Handoff {
                    PartKind::Handoff
                } else {
                    PartKind::Edge
                };
                for link in &member.edges {
                    add(
                        link.id,
                        kind,
                        Some(&diagram.members[link.target].name),
                        link.label.as_ref(),
                    );
                }
            }
        }
        Self {
            diagrams: diagrams.to_vec(),
            reached,
            parts,
        }
    }

    /// Every part, reached or not.
    pub fn parts(&self) -> &[CoveragePart] {
        &self.parts
    }

    /// The parts that no case reached.
    pub fn unreached(&self) -> impl Iterator<Item = &CoveragePart> {
        self.parts.iter().filter(|part| !part.is_reached)
    }

    /// The share of the parts that some case reached, from 0 to 1.
    pub fn share(&self) -> f64 {
        let reached = self.parts.len() - self.unreached().count();
        reached as f64 / self.parts.len().max(1) as f64
    }

    fn has(&self, id: usize) -> bool {
        self.reached.contains(&id)
    }
}

/// As in "3/4 agents, 2/2 tools".
impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |kind: PartKind| {
            let of_kind = || self.parts.iter().filter(|part| part.kind == kind);
            let (reached, all) = (
                of_kind().filter(|part| part.is_reached).count(),
                of_kind().count(),
            );
            (all > 0).then(|| format!("{reached}/{all} {}s", kind.noun()))
        };
        let counts: Vec<_> = PartKind::ALL.into_iter().filter_map(count).collect();
        f.write_str(&counts.join(", "))
    }
}

impl fmt::Display for CoveragePart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runner, member, .. } = self;
        let noun = self.kind.noun();
        match (&self.target, &self.label) {
            (Some(tool), _) if self.kind == PartKind::Tool => write!(f, "tool {tool} of {member}"),
            (Some(target), Some(label)) => {
                write!(f, "{noun} {member} → {target} ({label}) in {runner}")
            }
            (Some(target), None) => write!(f, "{noun} {member} → {target} in {runner}"),
            (None, _) if member == runner => write!(f, "{noun} {member}"),
            (None, _) => write!(f, "{noun} {member} in {runner}"),
        }
    }
}
