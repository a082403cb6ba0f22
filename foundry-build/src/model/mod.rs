//! What one build of one target declares, with every path resolved. Plain data, in source order.

mod data;
mod functions;
mod keywords;
mod stops;

pub(crate) use data::{DataType, Each, Given, Labels, Nested, Read, Sees, Step};
pub(crate) use functions::{Approval, Function, Input, Parameter};
pub(crate) use keywords::{FunctionKind, Join, Keyword, Routing, WorkflowKind};
pub(crate) use stops::{BuiltIn, Stop, Trigger};

use crate::finding::Place;
use crate::rules::Code;

/// An index into [`Model::types`].
pub(crate) type TypeId = usize;
/// An index into [`Model::functions`].
pub(crate) type FunctionId = usize;

#[derive(Default, Hash)]
pub(crate) struct Model {
    pub(crate) types: Vec<Type>,
    pub(crate) functions: Vec<Function>,
    pub(crate) workflows: Vec<Workflow>,
    pub(crate) webs: Vec<Web>,
}

/// A set of agents connected by handoffs. Handoff workflows that reach more than
/// `MAX_LISTED_MEMBERS` agents share one, and do not each list their members.
#[derive(Default, Hash)]
pub(crate) struct Web {
    /// The first is the entry of one of the workflows that share it.
    pub(crate) members: Vec<TypeId>,
}

impl Model {
    pub(crate) fn agents(&self) -> impl Iterator<Item = (TypeId, &Type, &Agent)> {
        self.types
            .iter()
            .enumerate()
            .filter_map(|(id, ty)| Some((id, ty, ty.agent.as_ref()?)))
    }

    /// The published name or, for a type that is not declared here, its path as written.
    pub(crate) fn name_of<'a>(&'a self, ty: &'a Reference<TypeId>) -> &'a str {
        &ty.declared()
            .map_or(&ty.written, |id| &self.types[id].name)
            .text
    }

    pub(crate) fn functions_of(&self, kind: FunctionKind) -> impl Iterator<Item = &Function> {
        self.functions
            .iter()
            .filter(move |function| function.kind == kind)
    }
}

/// A name or a string, and where it was written.
#[derive(Clone, Hash)]
pub(crate) struct Name {
    pub(crate) text: String,
    pub(crate) place: Place,
}

/// A path in an attribute.
#[derive(Clone, Hash)]
pub(crate) struct Reference<Id> {
    pub(crate) written: Name,
    pub(crate) target: Referent<Id>,
}

#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(crate) enum Referent<Id> {
    Declared(Id),
    /// An item of this crate that declares nothing.
    Undeclared,
    /// Possibly in another crate, which is for rustc to say.
    Foreign,
    Missing,
    /// An item whose own finding says why it is not declared.
    Faulty,
}

impl<Id: Copy> Reference<Id> {
    pub(crate) fn declared(&self) -> Option<Id> {
        if let Referent::Declared(id) = self.target {
            Some(id)
        } else {
            None
        }
    }

    pub(crate) fn is_foreign(&self) -> bool {
        matches!(self.target, Referent::Foreign)
    }
}

/// A type that carries a marker, or has a method that does.
#[derive(Hash)]
pub(crate) struct Type {
    pub(crate) ident: Name,
    /// From the crate's root, and visible from the generated module. Absent if none is.
    pub(crate) path: Option<Vec<String>>,
    /// The published name.
    pub(crate) name: Name,
    pub(crate) description: String,
    pub(crate) allowed: Vec<Code>,
    pub(crate) agent: Option<Agent>,
    pub(crate) step: Option<Step>,
    pub(crate) nested: Option<Nested>,
    /// The type of its output, as written.
    pub(crate) output: Option<String>,
    pub(crate) labels: Labels,
    pub(crate) marks: Marks,
}

impl Type {
    /// Whether it can stand in a sequence, or anywhere in a graph.
    pub(crate) fn can_run(&self) -> bool {
        self.agent.is_some() || self.step.is_some() || self.nested.is_some()
    }

    pub(crate) fn role(&self) -> &'static str {
        match self {
            Self { agent: Some(_), .. } => "agent",
            Self { step: Some(_), .. } => "step",
            Self {
                nested: Some(_), ..
            } => "workflow",
            _ if !self.marks.reducers.is_empty() => "reducer",
            _ => "none",
        }
    }

    /// The agents of this target that it hands off to.
    pub(crate) fn handoff_targets<'a>(&'a self, types: &'a [Self]) -> impl Iterator<Item = TypeId> {
        let handoffs = self.marks.handoffs.iter();
        let targets = handoffs.filter_map(|handoff| handoff.target.declared());
        targets.filter(|id| types[*id].agent.is_some())
    }

    pub(crate) fn reducer_of(&self, graph: &str) -> Option<&Reducer> {
        self.marks
            .reducers
            .iter()
            .find(|reducer| reducer.graph.text == graph)
    }

    pub(crate) fn is_node_of(&self, graph: &str) -> bool {
        self.can_run() || self.reducer_of(graph).is_some()
    }

    pub(crate) fn edges_in<'a>(&'a self, graph: &'a str) -> impl Iterator<Item = &'a Edge> {
        self.marks
            .edges
            .iter()
            .filter(move |edge| edge.graph.text == graph)
    }

    pub(crate) fn settings_in(&self, graph: &str) -> Option<&NodeSettings> {
        self.marks
            .nodes
            .iter()
            .find(|node| node.graph.text == graph)
    }
}

/// The repeatable attributes of a type.
#[derive(Default, Hash)]
pub(crate) struct Marks {
    pub(crate) groups: Vec<Name>,
    pub(crate) handoffs: Vec<Handoff>,
    pub(crate) chats: Vec<Membership>,
    pub(crate) sequences: Vec<Membership>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) nodes: Vec<NodeSettings>,
    pub(crate) reducers: Vec<Reducer>,
    pub(crate) stops: Vec<Stop>,
}

#[derive(Default, Hash)]
pub(crate) struct Agent {
    pub(crate) instructions: Option<Instructions>,
    /// Absent for an agent that has every function.
    pub(crate) scope: Option<Scope>,
    /// The method, and the values that it takes.
    pub(crate) extra_instructions: Option<(Name, Vec<Given>)>,
    pub(crate) delegates: Vec<Reference<TypeId>>,
    pub(crate) client: Option<String>,
    pub(crate) temperature: Option<String>,
    pub(crate) max_output_tokens: Option<u32>,
}

#[derive(Hash)]
pub(crate) enum Instructions {
    Literal(Name),
    Expression,
}

#[derive(Default, Hash)]
pub(crate) struct Scope {
    pub(crate) types: Vec<Reference<TypeId>>,
    pub(crate) functions: Vec<Reference<FunctionId>>,
    pub(crate) groups: Vec<Name>,
    pub(crate) external: Vec<Name>,
    /// The functions of this target that the entries add up to.
    pub(crate) tools: Vec<FunctionId>,
}

#[derive(Hash)]
pub(crate) struct Handoff {
    pub(crate) target: Reference<TypeId>,
    pub(crate) when: Option<String>,
    pub(crate) key: u64,
}

#[derive(Hash)]
pub(crate) struct Membership {
    pub(crate) workflow: Name,
    pub(crate) order: Option<(i64, Place)>,
    pub(crate) sees: Option<Sees>,
}

#[derive(Hash)]
pub(crate) struct Entry {
    pub(crate) graph: Name,
    pub(crate) routing: Option<Routing>,
}

#[derive(Hash)]
pub(crate) struct Edge {
    pub(crate) graph: Name,
    pub(crate) target: Reference<TypeId>,
    pub(crate) condition: Option<Name>,
    pub(crate) when: Option<Name>,
    pub(crate) otherwise: Option<Place>,
    pub(crate) is_required: bool,
    pub(crate) repeat: Option<(u32, Place)>,
    pub(crate) each: Option<Each>,
    pub(crate) max_items: Option<(u32, Place)>,
    pub(crate) key: u64,
}

#[derive(Hash)]
pub(crate) struct NodeSettings {
    pub(crate) graph: Name,
    pub(crate) join: Option<Join>,
    pub(crate) routing: Option<Routing>,
    pub(crate) terminal: Option<Place>,
    pub(crate) sees: Option<Sees>,
}

#[derive(Hash)]
pub(crate) struct Reducer {
    pub(crate) graph: Name,
    pub(crate) method: Name,
    pub(crate) key: u64,
}

impl Web {
    /// The termination conditions that can apply to a handoff, with the agents that declare them.
    pub(crate) fn stops<'a>(
        &'a self,
        model: &'a Model,
    ) -> impl Iterator<Item = (&'a Type, &'a Stop)> {
        let members = self.members.iter().map(|id| &model.types[*id]);
        let stops = members.flat_map(|ty| ty.marks.stops.iter().map(move |stop| (ty, stop)));
        stops.filter(|(_, stop)| !stop.is_for_chats)
    }
}

#[derive(Hash)]
pub(crate) struct Workflow {
    pub(crate) kind: WorkflowKind,
    /// Placed at its first mention.
    pub(crate) name: Name,
    /// What stands between `create_` and `_workflow`.
    pub(crate) stem: String,
    /// Chats and sequences are in running order. Handoffs and graphs have their entry first.
    pub(crate) members: Vec<TypeId>,
    /// The members of a graph that its entry does not lead to.
    pub(crate) unreachable: Vec<TypeId>,
    /// For a large handoff, an index into [`Model::webs`]. Its `members` are then the entry alone.
    pub(crate) web: Option<usize>,
}

impl Workflow {
    pub(crate) fn all_members(&self) -> impl Iterator<Item = TypeId> {
        self.members.iter().chain(&self.unreachable).copied()
    }

    /// The routing of a graph's `node`, with the graph's default applied.
    pub(crate) fn routing(&self, model: &Model, node: &Type) -> Routing {
        let own = node
            .settings_in(&self.name.text)
            .and_then(|settings| settings.routing);
        let default = || {
            let entries = &model.types[*self.members.first()?].marks.entries;
            entries
                .iter()
                .find(|entry| entry.graph.text == self.name.text)?
                .routing
        };
        own.or_else(default).unwrap_or(Routing::AllMatching)
    }

    pub(crate) fn join(&self, node: &Type) -> Join {
        node.settings_in(&self.name.text)
            .and_then(|settings| settings.join)
            .unwrap_or(Join::WaitAll)
    }

    /// What `member` is shown, where that is not the input and what was delivered to it.
    pub(crate) fn sees<'a>(&self, member: &'a Type) -> Option<&'a Sees> {
        match self.kind {
            WorkflowKind::Graph => member.settings_in(&self.name.text)?.sees.as_ref(),
            WorkflowKind::Sequence => {
                let mut memberships = member.marks.sequences.iter();
                memberships
                    .find(|own| own.workflow.text == self.name.text)?
                    .sees
                    .as_ref()
            }
            WorkflowKind::Handoff | WorkflowKind::GroupChat => None,
        }
    }

    /// The termination conditions that are wired into it, with the agents that declare them.
    pub(crate) fn stops<'a>(
        &'a self,
        model: &'a Model,
    ) -> impl Iterator<Item = (&'a Type, &'a Stop)> {
        let members = self.members.iter().map(|id| &model.types[*id]);
        let stops = members.flat_map(|ty| ty.marks.stops.iter().map(move |stop| (ty, stop)));
        stops.filter(|(_, stop)| stop.applies_to(self))
    }
}
