//! The parameters through which a workflow passes data: `OutputOf`, `Item` and `Given`.
//!
//! They are known by the paths that they resolve to, so a user's own `Item` is never one of them.

use super::Resolver;
use super::methods::Role;
use super::names::{Definition, Namespace, Resolved};
use crate::finding::{Finding, Place};
use crate::model::{DataType, Each, Given, Name, Read, Step};
use crate::rules::Code;
use crate::scan::outline::{ItemKind, ItemPath, Parameter, Passing, Signature, TypeUse};
use crate::scan::tree::ModuleId;

const FLOW_TYPES: [&str; 3] = ["OutputOf", "Item", "Given"];
/// Aliases can be circular, or double in size at each link.
const MAX_EXPANSIONS: usize = 64;

/// Whether `path` is the runtime's `flow` module, or one of the types in it that a method can take.
pub(super) fn is_in_flow(path: &[String], runtime: &str) -> bool {
    let root = match path {
        [root @ .., module] if module == "flow" => root,
        [root @ .., module, name] if module == "flow" && FLOW_TYPES.contains(&&**name) => root,
        _ => return false,
    };
    root == ["foundry_runtime"] || root.iter().eq(runtime.split("::"))
}

/// One of the paths that a type is written with.
pub(super) struct Part {
    /// Where it is written, which for part of an alias is beside the alias.
    module: ModuleId,
    path: ItemPath,
    pub(super) resolved: Resolved,
    /// It is an alias that could not be expanded, or comes from one that hides something.
    pub(super) is_opaque: bool,
}

/// What a parameter's type is, apart from an `Option` or a `Vec` around it.
#[derive(Clone, Copy)]
struct Shape<'p> {
    is_optional: bool,
    is_list: bool,
    /// One of [`FLOW_TYPES`].
    kind: &'p str,
    arguments: &'p [Part],
}

fn signature(method: &Definition) -> Option<&Signature> {
    match &method.item.kind {
        ItemKind::Function(function) => function.signature.as_ref(),
        _ => None,
    }
}

/// The parts inside `wrapper`, if the type is one.
fn inside<'p>(wrapper: &str, parts: &'p [Part]) -> Option<&'p [Part]> {
    let (first, rest) = parts.split_first()?;
    (first.resolved.outside_name() == Some(wrapper)).then_some(rest)
}

/// `A`, `A<B>` or `A<…>`: the parts do not say how they nest.
fn spell(parts: &[Part]) -> String {
    match parts {
        [] => "()".to_owned(),
        [only] => only.path.last().to_owned(),
        [outer, inner] => format!("{}<{}>", outer.path.last(), inner.path.last()),
        [outer, ..] => format!("{}<…>", outer.path.last()),
    }
}

impl Resolver<'_, '_> {
    /// The paths of `ty`, outermost first, with this target's aliases expanded.
    pub(super) fn parts(&mut self, module: ModuleId, ty: &TypeUse) -> Vec<Part> {
        let mut work: Vec<_> = ty
            .paths
            .iter()
            .rev()
            .map(|path| (module, path.clone(), false))
            .collect();
        let (mut parts, mut expansions) = (Vec::new(), 0);
        while let Some((module, path, is_opaque)) = work.pop() {
            let resolved = self.names.path(module, &path, Namespace::Type);
            if let Resolved::Item(alias) = &resolved
                && let ItemKind::Alias(target) = &alias.item.kind
                && (target.is_path || !target.is_opaque)
                && expansions < MAX_EXPANSIONS
            {
                expansions += 1;
                // The arguments of a generic alias follow it, and take its parameters' place.
                let own = target.paths.iter().rev().filter(|path| {
                    path.as_word()
                        .is_none_or(|word| !target.parameters.iter().any(|own| own == word))
                });
                work.extend(
                    own.map(|path| (alias.module, path.clone(), is_opaque || target.is_opaque)),
                );
            } else {
                let is_alias = matches!(&resolved, Resolved::Item(found) if matches!(found.item.kind, ItemKind::Alias(_)));
                parts.push(Part {
                    is_opaque: is_opaque || is_alias,
                    module,
                    path,
                    resolved,
                });
            }
        }
        parts
    }

    fn shape<'p>(&self, parts: &'p [Part]) -> Option<Shape<'p>> {
        let optional = inside("Option", parts);
        let listed = inside("Vec", optional.unwrap_or(parts));
        let (first, arguments) = listed.or(optional).unwrap_or(parts).split_first()?;
        let Resolved::Foreign(path) = &first.resolved else {
            return None;
        };
        is_in_flow(path, self.names.runtime).then_some(Shape {
            is_optional: optional.is_some(),
            is_list: listed.is_some(),
            kind: path.last()?,
            arguments,
        })
    }

    fn data_type(&self, parts: &[Part], place: Place) -> DataType {
        let identity = parts.iter().map(|part| match &part.resolved {
            Resolved::Item(found) => format!("{} in module {}", found.item.name, found.module),
            outside => outside.outside_name().unwrap_or_default().to_owned(),
        });
        DataType {
            written: Name {
                text: spell(parts),
                place,
            },
            identity: identity.collect(),
        }
    }

    /// The value that a tool's parameter takes, if it is a `Given` or an `Option` of one.
    pub(super) fn given(&mut self, module: ModuleId, parameter: &Parameter) -> Option<Given> {
        let parts = self.parts(module, &parameter.ty);
        let shape = self.shape(&parts).filter(|_| parameter.ty.is_path)?;
        (shape.kind == "Given" && !shape.is_list).then(|| Given {
            name: spell(shape.arguments),
            is_optional: shape.is_optional,
        })
    }

    pub(super) fn each(&mut self, source: &Definition, method: Name) -> Each {
        let found = self.check_method(source, &method, Role::Each);
        let item = found.and_then(|found| {
            let parts = self.parts(found.module, &signature(&found)?.returns);
            Some(self.data_type(inside("Vec", &parts)?, self.place_of(&found)))
        });
        Each { method, item }
    }

    /// What a step's `run` or the method of `extra_instructions` takes.
    pub(super) fn injected(&mut self, owner: &Definition, method: &Definition, role: Role) -> Step {
        let mut step = Step::default();
        let parameters = signature(method).map_or(&[][..], |signature| &signature.parameters);
        for parameter in parameters {
            if !self.names.holds(&parameter.attributes.cfg) {
                continue;
            }
            let at = parameter.ty.head().map_or(parameter.at, |path| path.at);
            let place = self.names.tree.place(method.module, at);
            self.out.hints.unmarked.insert(place.clone());
            let parts = self.parts(method.module, &parameter.ty);
            let is_lent = parameter.passing == Passing::Borrowed;
            let is_owned = parameter.passing == Passing::Owned && parameter.ty.is_path;
            let name = parts.first().and_then(|part| part.resolved.outside_name());
            match (self.shape(&parts), role) {
                (
                    Some(
                        shape @ Shape {
                            kind: "Given",
                            is_list: false,
                            ..
                        },
                    ),
                    _,
                ) if is_owned => {
                    step.given.push(Given {
                        name: spell(shape.arguments),
                        is_optional: shape.is_optional,
                    });
                }
                (
                    Some(
                        shape @ Shape {
                            kind: "OutputOf",
                            arguments: [node],
                            ..
                        },
                    ),
                    Role::Step,
                ) if is_owned => {
                    let scope = Definition {
                        module: node.module,
                        item: owner.item.clone(),
                    };
                    let scope = if node.path.as_word() == Some("Self") {
                        owner
                    } else {
                        &scope
                    };
                    step.reads.push(Read {
                        node: self.type_reference(scope, &node.path),
                        place,
                        is_optional: shape.is_optional,
                        is_list: shape.is_list,
                    });
                }
                (
                    Some(Shape {
                        kind: "Item",
                        is_optional: false,
                        is_list: false,
                        arguments,
                    }),
                    Role::Step,
                ) if is_owned => {
                    step.items.push(self.data_type(arguments, place));
                }
                (None, _) if name == Some("ToolContext") && is_lent => step.takes_context = true,
                (None, Role::Step) if name == Some("Inputs") && is_lent => step.takes_inputs = true,
                (None, Role::Step) if parameters.len() == 1 && may_be_inputs(parameter, &parts) => {
                    step.takes_inputs = true;
                }
                _ => self.refuse_parameter(owner, method, role, &place, &parts),
            }
        }
        step
    }

    fn refuse_parameter(
        &mut self,
        owner: &Definition,
        method: &Definition,
        role: Role,
        place: &Place,
        parts: &[Part],
    ) {
        let message = format!(
            "`{}::{}` takes a `{}` that it cannot be given",
            owner.item.name,
            method.item.name,
            spell(parts),
        );
        let is_namesake = |part: &Part| {
            FLOW_TYPES.contains(&part.path.last())
                && !matches!(&part.resolved, Resolved::Foreign(path) if is_in_flow(path, self.names.runtime))
        };
        let help = match (parts.iter().find(|part| is_namesake(part)), role) {
            (Some(namesake), _) => format!("use `foundry_runtime::flow::{}`", namesake.path.last()),
            (None, Role::Step) => "take `OutputOf<Node>`, `Item<T>` or `Given<T>` by value, or `&Inputs` or `&ToolContext`".to_owned(),
            (None, _) => "take `Given<T>`, `Option<Given<T>>` or `&ToolContext`".to_owned(),
        };
        self.report(Finding::new(Code::NodeMethod, place, message).help(help));
    }
}

/// Whether only rustc can tell if the parameter is `&Inputs`: an alias or a macro may hide that.
fn may_be_inputs(parameter: &Parameter, parts: &[Part]) -> bool {
    let is_written_out = parameter
        .ty
        .head()
        .is_some_and(|path| path.last() == "Inputs");
    match parts
        .first()
        .filter(|part| !part.is_opaque)
        .map(|part| &part.resolved)
    {
        None => true,
        Some(Resolved::Item(_) | Resolved::Module(_)) => false,
        Some(outside) => outside.outside_name().is_some_and(|name| {
            !is_written_out && !FLOW_TYPES.contains(&name) && !super::outputs::is_built_in(name)
        }),
    }
}
