//! Agent functions and kernel functions.

use super::{FunctionKind, Given, Name, TypeId};
use crate::rules::Code;
use crate::scan::outline::Passing;

/// A function with both attributes appears twice, once for each kind.
#[derive(Hash)]
pub(crate) struct Function {
    pub(crate) kind: FunctionKind,
    pub(crate) ident: Name,
    pub(crate) path: Option<Vec<String>>,
    pub(crate) name: Name,
    pub(crate) description: String,
    /// Its own and its owner's.
    pub(crate) allowed: Vec<Code>,
    pub(crate) owner: Option<TypeId>,
    /// The name of its type, or for a free function of its module.
    pub(crate) plugin: String,
    /// Its own and its owner's.
    pub(crate) groups: Vec<Name>,
    pub(crate) takes_self: bool,
    pub(crate) is_async: bool,
    pub(crate) is_blocking: bool,
    pub(crate) approval: Approval,
    /// The published names of the parameters that whoever approves a call may correct.
    pub(crate) editable: Vec<String>,
    pub(crate) is_untrusted: bool,
    pub(crate) is_harmless: bool,
    pub(crate) inputs: Vec<Input>,
}

#[derive(Clone, Copy, Default, Hash, PartialEq, Eq)]
pub(crate) enum Approval {
    #[default]
    Never,
    IfUntrusted,
    Always,
}

impl Function {
    pub(crate) fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.inputs.iter().filter_map(|input| match input {
            Input::Model(parameter) => Some(parameter),
            Input::Context | Input::Given(_) => None,
        })
    }
}

#[derive(Clone, Hash)]
pub(crate) enum Input {
    Context,
    Given(Given),
    Model(Parameter),
}

#[derive(Clone, Hash)]
pub(crate) struct Parameter {
    pub(crate) ident: String,
    pub(crate) name: Name,
    pub(crate) description: String,
    pub(crate) passing: Passing,
    pub(crate) is_string: bool,
    /// As JSON.
    pub(crate) default: Option<String>,
}
