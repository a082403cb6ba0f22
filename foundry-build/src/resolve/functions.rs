//! Agent functions and kernel functions, with their parameters.

use super::arguments::Arguments;
use super::names::{Definition, Namespace, Resolved};
use super::{GENERATED, Marked, Resolver};
use crate::finding::Finding;
use crate::marker::Marker;
use crate::model::{Approval, Function, FunctionKind, Given, Input, Name, Parameter, TypeId};
use crate::rules::Code;
use crate::scan::outline::{self, Argument, ItemKind, Passing, Receiver, TypeUse, Value};
use crate::scan::tree::ModuleId;

impl Resolver<'_, '_> {
    pub(super) fn declare_function(&mut self, marked: &Marked) {
        let Definition { module, item } = &marked.definition;
        let ItemKind::Function(shape) = &item.kind else {
            return;
        };
        let mut allowed = self.allowed(marked);
        let marks: Vec<_> = marked
            .marks()
            .filter(|(marker, _)| *marker != Marker::Allow)
            .collect();
        let (Some(signature), [_, ..]) = (&shape.signature, &marks[..]) else {
            return;
        };
        let ident = self.name_of(&marked.definition);
        let given: Vec<_> = signature
            .parameters
            .iter()
            .map(|p| self.given(*module, p))
            .collect();
        // A given value is not decoded, so it may hold a trait object or a borrow.
        let is_in_given = |at| {
            let before = signature
                .parameters
                .partition_point(|parameter| parameter.at <= at);
            before > 0 && given[before - 1].is_some() && at < signature.parameters_end
        };
        for unsupported in signature.unsupported.iter().filter(|u| !is_in_given(u.at)) {
            let place = self.names.tree.place(*module, unsupported.at);
            let message = format!("`{}` {}", ident.text, unsupported.what);
            self.report(
                Finding::new(Code::UnsupportedSignature, &place, message).help(&unsupported.help),
            );
        }
        let (owner, path) = self.locate(marked, &ident);
        self.check_visible(*module, &signature.returns);
        let mut inputs = Vec::new();
        for (parameter, given) in signature.parameters.iter().zip(given) {
            if self.names.holds(&parameter.attributes.cfg) {
                inputs.push(self.input(*module, parameter, given));
            }
        }

        let owning_type = owner.map(|id| &self.out.model.types[id]);
        allowed.extend(owning_type.iter().flat_map(|ty| &ty.allowed));
        let inherited = owning_type
            .map(|ty| ty.marks.groups.clone())
            .unwrap_or_default();
        let module_name = self.names.tree.modules[*module]
            .item
            .as_ref()
            .map(|item| &item.name);
        let plugin = owning_type
            .map(|ty| &ty.ident.text)
            .or(module_name)
            .cloned();
        let plugin = plugin.unwrap_or_else(|| self.package.replace('-', "_"));

        for (index, (marker, mark)) in marks.iter().enumerate() {
            if marks[..index].iter().any(|(earlier, _)| earlier == marker) {
                let message = format!("`{}` has `#[{}]` twice", ident.text, marker.name());
                self.report(
                    Finding::new(Code::Malformed, &ident.place, message).help("remove one"),
                );
                continue;
            }
            let is_agent = *marker == Marker::Function;
            let mut arguments = Arguments::new(*marker, mark, ident.place.clone());
            let name = arguments.text("name").unwrap_or_else(|| ident.clone());
            let description = arguments
                .text("description")
                .map(|description| description.text);
            let mut groups = Vec::new();
            if is_agent {
                groups.extend(arguments.text("group").into_iter().chain(inherited.clone()));
                self.function_ids
                    .insert(marked.definition.key(), self.out.model.functions.len());
                let method = owner
                    .map(|owner| ((owner, ident.text.clone()), self.out.model.functions.len()));
                self.method_ids.extend(method);
            }
            let mut function = Function {
                kind: if is_agent {
                    FunctionKind::Agent
                } else {
                    FunctionKind::Kernel
                },
                ident: ident.clone(),
                path: path.clone(),
                name,
                description: description.unwrap_or_else(|| self.description(&item.attributes)),
                allowed: allowed.clone(),
                owner,
                plugin: plugin.clone(),
                groups,
                takes_self: shape.receiver != Receiver::None,
                is_async: shape.is_async,
                approval: Approval::Never,
                editable: Vec::new(),
                is_untrusted: false,
                is_harmless: false,
                is_blocking: arguments.flag("blocking").is_some(),
                inputs: inputs.clone(),
            };
            if is_agent {
                super::labels::read(&mut function, &mut arguments);
            }
            self.out.model.functions.push(function);
            self.finish(arguments);
        }
    }

    /// The type that the function belongs to, and the path by which generated code calls it.
    fn locate(&mut self, marked: &Marked, ident: &Name) -> (Option<TypeId>, Option<Vec<String>>) {
        let Definition { module, item } = &marked.definition;
        let Some(parent) = &marked.parent else {
            return (
                None,
                self.reach(&marked.definition, Namespace::Value, ident),
            );
        };
        let mut found = None;
        let (code, what, help) =
            match &parent.kind {
                ItemKind::Impl(block) => {
                    found = block.owner.head().and_then(|path| {
                        match self.names.type_at(*module, path) {
                            Resolved::Item(found)
                                if !matches!(found.item.kind, ItemKind::Alias(_)) =>
                            {
                                Some(found)
                            }
                            _ => None,
                        }
                    });
                    match &found {
                        _ if block.is_for_trait => {
                            (Code::UnsupportedSignature, "is in a trait impl", INHERENT)
                        }
                        Some(found) => {
                            let subject = Name {
                                text: found.item.name.clone(),
                                place: ident.place.clone(),
                            };
                            let owner = self.intern(found, &subject);
                            if !self.names.is_visible(item, *module, self.access.viewer) {
                                self.not_visible(ident, &marked.definition, GENERATED);
                            }
                            let path = self.out.model.types[owner].path.as_deref();
                            return (
                                Some(owner),
                                path.map(|path| [path, std::slice::from_ref(&ident.text)].concat()),
                            );
                        }
                        None => (
                            Code::Unseen,
                            "belongs to a type that the scan cannot find",
                            PLAIN_TYPE,
                        ),
                    }
                }
                _ => (Code::UnsupportedSignature, "is in a trait", INHERENT),
            };
        self.report(
            Finding::new(code, &ident.place, format!("`{}` {what}", ident.text)).help(help),
        );
        self.misplaced.extend(found.as_ref().map(Definition::key));
        self.out.is_partial = true;
        (None, None)
    }

    fn check_visible(&mut self, module: ModuleId, ty: &TypeUse) {
        // Whatever a module can name is also visible to the modules inside it.
        if self.names.is_within(self.access.viewer, module) {
            return;
        }
        for (at, hidden) in self.access.private_types(&mut self.names, module, ty) {
            let subject = Name {
                text: hidden.item.name.clone(),
                place: self.names.tree.place(module, at),
            };
            self.not_visible(&subject, &hidden, GENERATED);
        }
    }

    fn input(
        &mut self,
        module: ModuleId,
        parameter: &outline::Parameter,
        given: Option<Given>,
    ) -> Input {
        let place = self.names.tree.place(module, parameter.at);
        let resolved = parameter
            .ty
            .head()
            .map(|path| self.names.type_at(module, path));
        let outside = resolved.as_ref().and_then(Resolved::outside_name);
        let marks = parameter.attributes.marks.iter();
        let marks: Vec<_> = marks
            .filter(|mark| mark.path.last() == "param" && self.names.holds(&mark.cfg))
            .collect();
        if outside == Some("ToolContext") {
            if parameter.passing != Passing::Borrowed {
                let finding = Finding::new(
                    Code::UnsupportedSignature,
                    &place,
                    "the context is only lent",
                );
                self.report(finding.help("take it as `&ToolContext`"));
            } else if !marks.is_empty() {
                let finding = Finding::new(
                    Code::Malformed,
                    &place,
                    "`#[param]` has no effect on the context",
                );
                self.report(finding.help("remove it: the model never sees this parameter"));
            }
            return Input::Context;
        }
        self.check_visible(module, &parameter.ty);
        if let Some(given) = given {
            if parameter.passing != Passing::Owned {
                let finding =
                    Finding::new(Code::UnsupportedSignature, &place, "a `Given` is not lent");
                self.report(finding.help("take it by value: it only shares the host's value"));
            } else if !marks.is_empty() {
                let finding = Finding::new(
                    Code::Malformed,
                    &place,
                    "`#[param]` has no effect on a `Given`",
                );
                self.report(finding.help("remove it: the model never sees this parameter"));
            }
            return Input::Given(given);
        }
        if marks.len() > 1 {
            self.report(
                Finding::new(
                    Code::Malformed,
                    &place,
                    "the parameter has `#[param]` twice",
                )
                .help("merge them"),
            );
        }
        let inner = match (outside, &parameter.ty.paths[..]) {
            (Some("Option"), [_, inner]) => Some(self.names.type_at(module, inner)),
            _ => None,
        };
        let plain = inner.as_ref().map_or(outside, Resolved::outside_name);
        let (mut name, mut description, mut default) = (None, None, None);
        if let Some(mark) = marks.first() {
            let mut arguments = Arguments::new(Marker::Parameter, mark, place.clone());
            (name, description) = (arguments.text("name"), arguments.text("description"));
            default = arguments.keyed("default").and_then(|literal| {
                let refuse = |(message, help)| arguments.refuse(literal.at, message, help);
                default_json(literal, plain).map_err(refuse).ok()
            });
            self.finish(arguments);
        }
        let text = parameter.name.clone().unwrap_or_else(|| "_".to_owned());
        if name.is_none() && parameter.name.is_none() {
            let finding = Finding::new(
                Code::UnsupportedSignature,
                &place,
                "a pattern has no name to publish",
            );
            self.report(finding.help("name the parameter, or add `#[param(name = \"…\")]`"));
        }
        Input::Model(Parameter {
            ident: text.clone(),
            name: name.unwrap_or(Name { text, place }),
            description: description.map_or_else(
                || self.description(&parameter.attributes),
                |given| given.text,
            ),
            passing: parameter.passing,
            is_string: matches!(plain, Some("str" | "String")),
            default,
        })
    }
}

const INHERENT: &str =
    "move it to a plain `impl` of the type, and call the trait's method from there";
const PLAIN_TYPE: &str = "declare the type as a struct in a module, outside any macro";

/// The literal as JSON. Where `ty` is a primitive it is checked here, and otherwise at start-up.
fn default_json(literal: &Argument, ty: Option<&str>) -> Result<String, (String, &'static str)> {
    let json = match &literal.value {
        Value::Text(text) => serde_json::Value::from(text.as_str()).to_string(),
        Value::Number(_) | Value::Bool(_) => literal.value.to_string(),
        Value::List(list) => {
            let elements: Result<Vec<_>, _> = list
                .iter()
                .map(|element| default_json(element, None))
                .collect();
            format!("[{}]", elements?.join(","))
        }
        Value::Path(_) | Value::Code(_) | Value::Type(_) => {
            let help = "write a number, a string, a boolean or a list of them, as the model would";
            return Err(("`default` must be a literal".to_owned(), help));
        }
    };
    macro_rules! fits {
        ($($primitive:ident)*) => {
            match ty {
                $(Some(stringify!($primitive)) => json.parse::<$primitive>().is_ok(),)*
                Some("str" | "String") => json.starts_with('"'),
                _ => true,
            }
        };
    }
    if fits!(bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64) {
        return Ok(json);
    }
    let message = format!(
        "`{}` is not a value of type `{}`",
        literal.value,
        ty.unwrap_or_default()
    );
    Err((message, "give a default that the parameter can hold"))
}
