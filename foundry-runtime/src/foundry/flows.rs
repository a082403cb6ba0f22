//! What a registry adds if its target nests workflows, delegates, or narrows what members see.

#![allow(missing_docs)]

use crate::machine::TopologyKind;
use crate::type_key::TypeKey;
use crate::workflow::{Node, Sees, Workflow};

/// A declared workflow: the origin of its registry, its kind and its name.
pub type WorkflowId = (&'static str, TopologyKind, &'static str);

#[derive(Clone, Debug, Default)]
pub struct Flows {
    pub nested: Vec<NestedDecl>,
    /// Each agent that has any, with the keys of agents and of `nested`.
    pub delegates: Vec<(TypeKey, Vec<TypeKey>)>,
    pub steps: Vec<StepData>,
    pub views: Vec<ViewDecl>,
}

impl Flows {
    pub(super) fn extend(&mut self, other: Self) {
        self.nested.extend(other.nested);
        self.delegates.extend(other.delegates);
        self.steps.extend(other.steps);
        self.views.extend(other.views);
    }

    pub(crate) fn nested(&self, key: TypeKey) -> Option<&NestedDecl> {
        self.nested.iter().find(|nested| nested.key == key)
    }

    pub(crate) fn delegates_of(&self, agent: TypeKey) -> &[TypeKey] {
        let found = self.delegates.iter().find(|(key, _)| *key == agent);
        found.map_or(&[], |(_, delegates)| delegates)
    }
}

/// A struct with `#[foundry_workflow]`.
#[derive(Clone, Debug)]
pub struct NestedDecl {
    pub key: TypeKey,
    pub name: &'static str,
    pub description: &'static str,
    pub workflow: WorkflowId,
    /// The type, as written.
    pub output: Option<&'static str>,
    pub make: fn(&Workflow, &str) -> Node,
}

/// What a contract records of a step, which it learns without an instance.
#[derive(Clone, Debug)]
pub struct StepData {
    pub name: &'static str,
    /// The type, as written.
    pub output: Option<&'static str>,
    pub reads: &'static [&'static str],
    /// Such as `quarantine`.
    pub labels: &'static [&'static str],
}

/// A member's `sees`, by published names.
#[derive(Clone, Debug)]
pub struct ViewDecl {
    pub workflow: WorkflowId,
    pub member: &'static str,
    pub input: bool,
    pub nodes: &'static [&'static str],
}

impl ViewDecl {
    pub(super) fn sees(&self) -> Sees {
        let start = if self.input {
            Sees::input()
        } else {
            Sees::nothing()
        };
        self.nodes.iter().fold(start, |sees, node| sees.node(*node))
    }
}
