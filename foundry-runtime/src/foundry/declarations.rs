//! The plain data that generated code fills a [`Registry`] with.

#![allow(missing_docs)]

use std::sync::Arc;

use super::Registry;
pub use super::instances::Instances;
use crate::agent::AgentOptions;
use crate::machine::{Join, Routing, TopologyKind};
use crate::problem::Problem;
use crate::spec::ToolSpec;
use crate::termination::TerminationCondition;
use crate::tool::Tool;
use crate::type_key::TypeKey;
use crate::workflow::{Edge, Reducer, Step};

pub type Factory<T> = fn(&mut Instances) -> Result<T, Problem>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Agent,
    /// `plugin` is the published name of the owning type, or of the module for a free function.
    /// `needs_instance` says that the function takes `&self`.
    Kernel {
        plugin: &'static str,
        needs_instance: bool,
    },
}

/// A function with both attributes is declared twice, once for each kind.
#[derive(Clone, Debug)]
pub struct FunctionDecl {
    pub key: TypeKey,
    pub name: &'static str,
    pub kind: FunctionKind,
    /// The type in whose `impl` it stands.
    pub owner: Option<TypeKey>,
    /// Its own group and its owner's.
    pub groups: &'static [&'static str],
    pub make: Factory<Arc<dyn Tool>>,
}

impl FunctionDecl {
    /// What a model is told, which takes no instance.
    pub(crate) fn spec(&self) -> Result<ToolSpec, Problem> {
        let mut instances = Instances::describing();
        let made = (self.make)(&mut instances);
        match instances.described.and_then(|mut specs| specs.pop()) {
            Some(spec) => Ok(spec),
            None => Ok(made?.spec().clone()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct AgentDecl {
    pub key: TypeKey,
    pub options: AgentOptions,
    /// In source order.
    pub handoffs: Vec<HandoffDecl>,
    pub conditions: Vec<ConditionDecl>,
}

#[derive(Clone, Debug)]
pub struct HandoffDecl {
    pub target: TypeKey,
    pub when: Option<&'static str>,
}

/// The runtime wires a condition into each matching workflow that its agent is in.
#[derive(Clone, Debug)]
pub struct ConditionDecl {
    pub group_chats_only: bool,
    pub workflow: Option<&'static str>,
    /// The error is the message of an `EXPR` that gave `Err`.
    pub make: fn() -> Result<Arc<dyn TerminationCondition>, String>,
}

#[derive(Clone, Debug)]
pub struct StepDecl {
    pub key: TypeKey,
    pub name: &'static str,
    pub make: Factory<Step>,
}

#[derive(Clone, Debug)]
pub struct WorkflowDecl {
    /// For a handoff, the entry agent's published name.
    pub name: &'static str,
    pub topology: TopologyDecl,
}

#[derive(Clone, Debug)]
pub enum TopologyDecl {
    /// The runtime finds the other members by following handoffs.
    Handoff { entry: TypeKey },
    /// In speaking order.
    GroupChat { members: Vec<TypeKey> },
    /// In running order.
    Sequence { members: Vec<TypeKey> },
    /// `entry` is a published name.
    Graph {
        entry: &'static str,
        nodes: Vec<NodeDecl>,
    },
}

#[derive(Clone, Debug)]
pub struct NodeDecl {
    pub body: NodeBody,
    pub join: Join,
    /// With the graph's default already applied.
    pub routing: Routing,
    /// In source order, each from this node's published name to its target's.
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug)]
pub enum NodeBody {
    /// An agent, a step or a nested workflow.
    Member(TypeKey),
    Reducer(Reducer),
}

impl TopologyDecl {
    pub(crate) fn kind(&self) -> TopologyKind {
        match self {
            Self::Handoff { .. } => TopologyKind::Handoff,
            Self::GroupChat { .. } => TopologyKind::GroupChat,
            Self::Sequence { .. } => TopologyKind::Sequence,
            Self::Graph { .. } => TopologyKind::Graph,
        }
    }
}

/// All that one target declares.
#[derive(Clone, Debug)]
pub struct Declarations {
    /// Tells registries apart: the generated module's path, and its target's kind and version.
    pub origin: &'static str,
    pub functions: Vec<FunctionDecl>,
    pub agents: Vec<AgentDecl>,
    pub steps: Vec<StepDecl>,
    pub workflows: Vec<WorkflowDecl>,
}

impl Declarations {
    pub fn into_registry(self) -> Registry {
        Registry::from_declarations(self)
    }
}
