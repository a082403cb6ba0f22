//! The attributes of structs: agents, steps, reducers, groups and their places in topologies.

use super::arguments::Arguments;
use super::methods::Role;
use super::names::{Definition, Namespace, Resolved};
use super::{Marked, Resolver};
use crate::finding::Finding;
use crate::marker::Marker;
use crate::model::{Agent, FunctionId, Handoff, Labels, Marks, Membership, Name, Nested};
use crate::model::{Reference, Referent, Scope, Step, Stop, Type, TypeId};
use crate::rules::Code;
use crate::scan::outline::{ItemKind, ItemPath, Value};
use crate::scan::tree::ModuleId;

impl Resolver<'_, '_> {
    /// The model's entry for `definition`. If it is not visible, that is reported at `subject`.
    pub(super) fn intern(&mut self, definition: &Definition, subject: &Name) -> TypeId {
        if let Some(id) = self.type_ids.get(&definition.key()) {
            return *id;
        }
        let ident = self.name_of(definition);
        let is_generic = matches!(
            definition.item.kind,
            ItemKind::Struct(true) | ItemKind::Enum(true)
        );
        if is_generic {
            let message = format!("`{}` is generic", ident.text);
            let help =
                "declare it without parameters; a field can hold an `Arc<dyn Trait>` instead";
            self.report(
                Finding::new(Code::UnsupportedSignature, &subject.place, message).help(help),
            );
        }
        let path = self
            .reach(definition, Namespace::Type, subject)
            .filter(|_| !is_generic);
        let description = self.description(&definition.item.attributes);
        let types = &mut self.out.model.types;
        self.type_ids.insert(definition.key(), types.len());
        types.push(Type {
            name: ident.clone(),
            ident,
            path,
            description,
            allowed: Vec::new(),
            agent: None,
            step: None,
            nested: None,
            output: None,
            labels: Labels::default(),
            marks: Marks::default(),
        });
        types.len() - 1
    }

    pub(super) fn declare_type(&mut self, marked: &Marked) {
        let allowed = self.allowed(marked);
        let ident = self.name_of(&marked.definition);
        let id = self.intern(&marked.definition, &ident);
        self.out.model.types[id].allowed = allowed;
        for (marker, mark) in marked
            .marks()
            .filter(|(marker, _)| *marker == Marker::Group)
        {
            let mut arguments = Arguments::new(marker, mark, ident.place.clone());
            self.out.model.types[id]
                .marks
                .groups
                .extend(arguments.subject("the group's name"));
            self.finish(arguments);
        }
    }

    pub(super) fn connect_type(&mut self, marked: &Marked) {
        let id = self.type_ids[&marked.definition.key()];
        let place = self.place_of(&marked.definition);
        let mut role = None;
        for (marker, mark) in marked.marks() {
            if matches!(
                marker,
                Marker::Agent | Marker::Step | Marker::Workflow | Marker::GraphReducer
            ) {
                match role.replace(marker) {
                    Some(Marker::GraphReducer) if marker == Marker::GraphReducer => {}
                    Some(first) => {
                        let (name, first, second) =
                            (&marked.definition.item.name, first.name(), marker.name());
                        let message = format!("`{name}` has `#[{second}]` as well as `#[{first}]`");
                        let help = "a struct is one agent, step or workflow, or a reducer; remove one attribute";
                        self.report(Finding::new(Code::Malformed, &place, message).help(help));
                        continue;
                    }
                    None => {}
                }
            }
            if !matches!(marker, Marker::Group | Marker::Allow) {
                let mut arguments = Arguments::new(marker, mark, place.clone());
                self.connect(id, &marked.definition, (marker, mark.key), &mut arguments);
                self.finish(arguments);
            }
        }
    }

    /// Adds one attribute to the type, unless an argument that it cannot do without is missing.
    fn connect(
        &mut self,
        id: TypeId,
        definition: &Definition,
        (marker, key): (Marker, u64),
        arguments: &mut Arguments<'_>,
    ) -> Option<()> {
        match marker {
            Marker::Agent | Marker::Step | Marker::Workflow => {
                self.runner(id, definition, marker, arguments);
            }
            Marker::Handoff => {
                let (target, when) = (arguments.target(), arguments.text("when"));
                let target = self.type_reference(definition, target?);
                self.marks(id).handoffs.push(Handoff {
                    target,
                    when: when.map(|when| when.text),
                    key,
                });
            }
            Marker::ChatMember => {
                let (workflow, order) =
                    (arguments.subject("the chat's name"), arguments.order(false));
                self.marks(id).chats.push(Membership {
                    workflow: workflow?,
                    order,
                    sees: None,
                });
            }
            Marker::SequenceMember => {
                let workflow = arguments.subject("the sequence's name");
                let sees = self.sees(definition, arguments);
                let order = arguments.order(true);
                self.marks(id).sequences.push(Membership {
                    workflow: workflow?,
                    order,
                    sees,
                });
            }
            Marker::ChatStop | Marker::RunStop => {
                let (expression, workflow) = (
                    arguments.positional("a condition"),
                    arguments.text("workflow"),
                );
                let expression = expression?;
                let expression = arguments.name(&expression.value.to_string(), expression.at);
                let (built_ins, meaning) = self.built_ins(definition, &expression.text);
                let is_for_chats = marker == Marker::ChatStop;
                self.marks(id).stops.push(Stop {
                    is_for_chats,
                    expression,
                    built_ins,
                    meaning,
                    workflow,
                    key,
                });
            }
            _ => self.connect_to_graph(id, definition, (marker, key), arguments)?,
        }
        Some(())
    }

    pub(super) fn marks(&mut self, id: TypeId) -> &mut Marks {
        &mut self.out.model.types[id].marks
    }

    /// Makes the type an agent, a step, or the stand-in of a workflow.
    fn runner(
        &mut self,
        id: TypeId,
        definition: &Definition,
        marker: Marker,
        arguments: &mut Arguments<'_>,
    ) {
        let (name, description) = (arguments.text("name"), arguments.text("description"));
        match marker {
            Marker::Agent => {
                self.out.model.types[id].agent = Some(self.agent(definition, arguments))
            }
            Marker::Step => {
                let run = Name {
                    text: "run".to_owned(),
                    place: self.place_of(definition),
                };
                let run = self.check_method(definition, &run, Role::Step);
                let step = run.map_or_else(Step::default, |run| {
                    self.injected(definition, &run, Role::Step)
                });
                self.out.model.types[id].step = Some(step);
            }
            _ => {
                let name = arguments.subject("the workflow's name");
                self.out.model.types[id].nested = name.map(|name| Nested {
                    name,
                    candidates: Vec::new(),
                });
            }
        }
        if let Some(Value::Type((text, ty))) = arguments.keyed("output").map(|output| &output.value)
        {
            self.output(id, definition, ty);
            self.out.model.types[id].output = Some(text.clone());
        }
        let ty = &mut self.out.model.types[id];
        if marker != Marker::Workflow {
            ty.labels = Labels {
                is_untrusted: arguments.flag("untrusted").is_some(),
                has_untrusted_input: arguments.flag("untrusted_input").is_some(),
                quarantine: arguments.flag("quarantine"),
            };
        }
        if let Some(name) = name {
            ty.name = name;
        }
        if let Some(description) = description {
            ty.description = description.text;
        }
    }

    fn agent(&mut self, definition: &Definition, arguments: &mut Arguments<'_>) -> Agent {
        let instructions = self.instructions(definition, arguments);
        let (types, functions) = (
            arguments.paths("function_types"),
            arguments.paths("functions"),
        );
        let (groups, external) = (
            arguments.texts("function_groups"),
            arguments.texts("external_tools"),
        );
        let delegates = arguments.paths("delegates");
        let is_scoped = delegates.is_some()
            || types.is_some()
            || functions.is_some()
            || groups.is_some()
            || external.is_some();
        let scope = is_scoped.then(|| Scope {
            types: types
                .iter()
                .flatten()
                .map(|path| self.type_reference(definition, path))
                .collect(),
            functions: functions
                .iter()
                .flatten()
                .map(|path| self.function_reference(definition, path))
                .collect(),
            groups: groups.unwrap_or_default(),
            external: external.unwrap_or_default(),
            tools: Vec::new(),
        });
        let temperature = arguments.number("temperature", 0.0..=f32::MAX, "a number from 0 up");
        let tokens = arguments.number(
            "max_output_tokens",
            1..=u32::MAX,
            "a whole number from 1 up",
        );
        let method = arguments.method("extra_instructions", &definition.item.name);
        let extra_instructions = method.map(|name| {
            let method = self.check_method(definition, &name, Role::Instructions);
            let taken = method.map(|method| self.injected(definition, &method, Role::Instructions));
            (name, taken.unwrap_or_default().given)
        });
        Agent {
            instructions,
            scope,
            extra_instructions,
            delegates: delegates
                .iter()
                .flatten()
                .map(|path| self.type_reference(definition, path))
                .collect(),
            client: arguments.text("client").map(|client| client.text),
            temperature: temperature.map(|(value, _)| format!("{value:?}")),
            max_output_tokens: tokens.map(|(value, _)| value),
        }
    }

    pub(super) fn type_reference(
        &mut self,
        scope: &Definition,
        path: &ItemPath,
    ) -> Reference<TypeId> {
        let module = scope.module;
        let resolved = match path.as_word() {
            Some("Self") => Resolved::Item(scope.clone()),
            _ => self.names.type_at(module, path),
        };
        let target = self.referent(&resolved, |this, found| {
            this.type_ids.get(&found.key()).copied()
        });
        self.reference(module, path, target)
    }

    fn function_reference(&mut self, scope: &Definition, path: &ItemPath) -> Reference<FunctionId> {
        let module = scope.module;
        let owner = match &path.segments[..path.segments.len() - 1] {
            [own] if own == "Self" => Resolved::Item(scope.clone()),
            owner => self
                .names
                .segments(module, path.is_absolute, owner, Namespace::Type),
        };
        let target = match self.names.unalias(owner) {
            Resolved::Item(owner) => {
                let method = self
                    .type_ids
                    .get(&owner.key())
                    .map(|id| (*id, path.last().to_owned()));
                let id = method.and_then(|method| self.method_ids.get(&method));
                id.map_or(Referent::Undeclared, |id| Referent::Declared(*id))
            }
            _ => {
                let resolved = self.names.path(module, path, Namespace::Value);
                self.referent(&resolved, |this, found| {
                    this.function_ids.get(&found.key()).copied()
                })
            }
        };
        self.reference(module, path, target)
    }

    fn referent<Id>(
        &self,
        resolved: &Resolved,
        id: impl Fn(&Self, &Definition) -> Option<Id>,
    ) -> Referent<Id> {
        match resolved {
            Resolved::Item(found) if self.misplaced.contains(&found.key()) => Referent::Faulty,
            Resolved::Item(found) => {
                id(self, found).map_or(Referent::Undeclared, Referent::Declared)
            }
            Resolved::Foreign(path) if self.names.declares_nothing(path) => Referent::Undeclared,
            Resolved::Module(_) => Referent::Undeclared,
            Resolved::Foreign(_) | Resolved::Unknown(_) => Referent::Foreign,
            Resolved::Missing(_) => Referent::Missing,
        }
    }

    fn reference<Id>(
        &self,
        module: ModuleId,
        path: &ItemPath,
        target: Referent<Id>,
    ) -> Reference<Id> {
        let written = Name {
            text: path.segments.join("::"),
            place: self.names.tree.place(module, path.at),
        };
        Reference { written, target }
    }
}
