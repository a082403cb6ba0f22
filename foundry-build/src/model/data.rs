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
    /// The same for two spellings of one type, as far as this target's imports and aliases go.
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

impl Type {
    pub(crate) fn reads(&self) -> &[Read] {
        self.step.as_ref().map_or(&[], |step| &step.reads)
    }

    pub(crate) fn delegates(&self) -> &[Reference<TypeId>] {
        self.agent.as_ref().map_or(&[], |agent| &agent.delegates)
    }
}
