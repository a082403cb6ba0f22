//! What the members of a workflow pass to each other, and who sees what.

use super::{Name, Reference, Type, TypeId};
use crate::finding::Place;

/// What a step's `run` takes.
#[derive(Default, Hash)]
pub(crate) struct Step {
    pub(crate) reads: Vec<Read>,
    /// The `T` of each `Item<T>`, placed at the parameter.
    pub(crate) items: Vec<DataType>,
    pub(crate) given: Vec<Given>,
    /// It sees the run's input and all that is delivered to it.
    pub(crate) takes_inputs: bool,
    pub(crate) takes_context: bool,
    /// It takes an `Item` that no `each` edge brings it, so the item is its workflow's input.
    pub(crate) takes_outer_item: bool,
}

/// A parameter with an `OutputOf` in it.
#[derive(Hash)]
pub(crate) struct Read {
    pub(crate) node: Reference<TypeId>,
    /// Where the parameter's type starts.
    pub(crate) place: Place,
    pub(crate) is_optional: bool,
    pub(crate) is_list: bool,
}

#[derive(Clone, Hash)]
pub(crate) struct Given {
    /// The type's name.
    pub(crate) name: String,
    pub(crate) is_optional: bool,
}

/// A type that is to be compared with one that is written elsewhere.
#[derive(Hash)]
pub(crate) struct DataType {
    pub(crate) written: Name,
    /// The type with this target's imports and aliases resolved, so that two spellings compare equal.
    pub(crate) identity: Vec<String>,
}

#[derive(Hash)]
pub(crate) struct Sees {
    pub(crate) place: Place,
    pub(crate) input: bool,
    pub(crate) nodes: Vec<Reference<TypeId>>,
}

#[derive(Hash)]
pub(crate) struct Each {
    pub(crate) method: Name,
    /// Absent where the scan cannot tell.
    pub(crate) item: Option<DataType>,
}

/// What a `#[foundry_workflow]` stands for.
#[derive(Hash)]
pub(crate) struct Nested {
    pub(crate) name: Name,
    /// Indices into the model's workflows of all that have the name. There should be one.
    pub(crate) candidates: Vec<usize>,
}

impl Nested {
    pub(crate) fn workflow(&self) -> Option<usize> {
        match self.candidates[..] {
            [only] => Some(only),
            _ => None,
        }
    }
}

/// What an agent or a step says about untrusted text.
#[derive(Default, Hash)]
pub(crate) struct Labels {
    pub(crate) is_untrusted: bool,
    pub(crate) has_untrusted_input: bool,
    pub(crate) quarantine: Option<Place>,
}

impl Labels {
    /// As they are written in the attribute.
    pub(crate) fn words(&self) -> impl Iterator<Item = &'static str> + use<> {
        let all = [
            (self.is_untrusted, "untrusted"),
            (self.has_untrusted_input, "untrusted_input"),
            (self.quarantine.is_some(), "quarantine"),
        ];
        all.into_iter()
            .filter_map(|(is_set, word)| is_set.then_some(word))
    }
}

impl Step {
    /// Whether it can have the run's input, or an item that came to its workflow as input.
    pub(crate) fn sees_input(&self) -> bool {
        self.takes_inputs || self.takes_context || self.takes_outer_item
    }
}

impl Type {
    pub(crate) fn reads(&self) -> &[Read] {
        self.step.as_ref().map_or(&[], |step| &step.reads)
    }

    pub(crate) fn delegates(&self) -> &[Reference<TypeId>] {
        self.agent.as_ref().map_or(&[], |agent| &agent.delegates)
    }
}
