//! Stage two: from a module tree to the model of one build.

mod access;
mod arguments;
mod constants;
mod data;
mod description;
mod functions;
mod graphs;
mod handoffs;
mod instructions;
mod labels;
mod methods;
mod names;
mod outputs;
mod stops;
mod types;
mod workflows;

use crate::cfg::Builds;
use crate::digest::{HashMap, HashSet};
use crate::finding::{Finding, Place};
use crate::marker::{Home, Marker};
use crate::model::{FunctionId, Model, Name, TypeId};
use crate::rules::Code;
use crate::scan::outline::{Attributes, Item, ItemKind, Mark};
use crate::scan::tree::{ModuleId, ROOT, Tree};
use access::Access;
use arguments::Arguments;
use names::{Definition, DefinitionKey, Names, Namespace};
use std::collections::BTreeSet;
use std::rc::Rc;

#[derive(Default)]
pub(crate) struct Resolution {
    pub(crate) model: Model,
    pub(crate) findings: Vec<Finding>,
    /// Whether an attribute was too malformed to enter the model.
    pub(crate) is_partial: bool,
    /// The name of every item that carries a marker.
    pub(crate) seen: Vec<Name>,
    pub(crate) hints: Hints,
    /// The files that were read for an `include_str!`.
    pub(crate) included: Vec<std::path::PathBuf>,
}

/// What the marker attributes cannot tell for themselves.
#[derive(Default)]
pub(crate) struct Hints {
    /// The structs whose `output` is visible enough to be an associated type.
    pub(crate) open_outputs: Vec<Place>,
    /// Places of parameters in functions without a marker, such as a step's `run`. No macro sees
    /// their tokens, so `compile_error!` cannot point at them.
    pub(crate) unmarked: BTreeSet<Place>,
}

/// An item that carries markers.
struct Marked {
    definition: Definition,
    /// The `impl` or trait that it stands in.
    parent: Option<Rc<Item>>,
    /// Indices into the item's marks.
    marks: Vec<(Marker, usize)>,
}

impl Marked {
    fn marks(&self) -> impl Iterator<Item = (Marker, &Mark)> {
        let all = &self.definition.item.attributes.marks;
        self.marks
            .iter()
            .map(|(marker, index)| (*marker, &all[*index]))
    }
}

struct Resolver<'t, 'a> {
    names: Names<'t, 'a>,
    access: Access,
    package: &'t str,
    out: Resolution,
    type_ids: HashMap<DefinitionKey, TypeId>,
    /// Agent functions by their item, and methods also by their type and name.
    function_ids: HashMap<DefinitionKey, FunctionId>,
    method_ids: HashMap<(TypeId, String), FunctionId>,
    impls: methods::Impls,
    /// The items and modules that have been reported as not visible.
    reported: HashSet<DefinitionKey>,
    /// The items that carry a marker meant for another kind of item.
    misplaced: HashSet<DefinitionKey>,
    /// The types whose `output` may be less visible than they are.
    closed_outputs: HashMap<TypeId, outputs::Closed>,
}

/// What the manifest and the configuration say about names.
pub(crate) struct Surroundings<'a> {
    pub(crate) package: &'a str,
    /// Whether the package's code may give agents tools that no declaration shows. It is slow.
    pub(crate) may_add_tools: &'a dyn Fn() -> bool,
    pub(crate) crates: &'a BTreeSet<String>,
    pub(crate) runtime: &'a str,
}

/// Whether `cfg(test)` could change what the target declares.
pub(crate) fn depends_on_test(tree: &Tree<'_>) -> bool {
    fn varies(tree: &Tree<'_>, item: &Item, within: Builds) -> bool {
        let builds = within.and(tree.options.all(&item.attributes.cfg));
        let is_partial = |builds| builds == Builds::NORMAL || builds == Builds::TEST;
        let marks_vary = |attributes: &Attributes| {
            let is_marker = |mark: &&Mark| tree.may_name_marker(mark.path.last());
            let mut marks = attributes.marks.iter().filter(is_marker);
            marks.any(|mark| is_partial(builds.and(tree.options.all(&mark.cfg))))
        };
        marks_vary(&item.attributes)
            || match &item.kind {
                ItemKind::Impl(block) => block.items.iter().any(|item| varies(tree, item, builds)),
                ItemKind::Function(function) => {
                    let mut parameters = function.signature.iter().flat_map(|s| &s.parameters);
                    parameters.any(|p| {
                        marks_vary(&p.attributes) || is_partial(tree.options.all(&p.attributes.cfg))
                    })
                }
                ItemKind::Registry | ItemKind::Buried(_) => is_partial(builds),
                // Something that normal builds lose must have a stand-in in test builds.
                _ => builds == Builds::NORMAL,
            }
    }
    let is_broken_in_one = tree
        .broken
        .iter()
        .any(|(_, builds)| *builds != Builds::BOTH);
    is_broken_in_one
        || tree.modules.iter().any(|module| {
            let mut items = module.contents.iter().flat_map(|contents| &contents.items);
            items.any(|item| varies(tree, item, module.builds))
        })
}

pub(crate) fn resolve<'t>(
    tree: &'t mut Tree<'_>,
    build: Builds,
    around: &Surroundings<'t>,
) -> Resolution {
    let mut resolver = Resolver {
        names: Names::new(tree, build, around.crates, around.runtime),
        access: Access::new(ROOT),
        package: around.package,
        out: Resolution::default(),
        type_ids: HashMap::default(),
        function_ids: HashMap::default(),
        method_ids: HashMap::default(),
        impls: methods::Impls::default(),
        reported: HashSet::default(),
        misplaced: HashSet::default(),
        closed_outputs: HashMap::default(),
    };
    let marked = resolver.collect();
    let (functions, types): (Vec<_>, Vec<_>) = marked
        .iter()
        .partition(|marked| matches!(marked.definition.item.kind, ItemKind::Function(_)));
    // Functions inherit from their types, and the other attributes can name any of them.
    types
        .iter()
        .for_each(|marked| resolver.declare_type(marked));
    functions
        .iter()
        .for_each(|marked| resolver.declare_function(marked));
    types
        .iter()
        .for_each(|marked| resolver.connect_type(marked));
    resolver.check_read_outputs();
    workflows::assemble(&mut resolver.out.model);
    resolver.out
}

impl Resolver<'_, '_> {
    /// Finds the marked items in source order, and the module that includes the registry.
    fn collect(&mut self) -> Vec<Marked> {
        let mut found = Vec::new();
        for module in 0..self.names.tree.modules.len() {
            let entry = &self.names.tree.modules[module];
            let Some(contents) = entry
                .contents
                .clone()
                .filter(|_| entry.builds.meets(self.names.build))
            else {
                continue;
            };
            for item in &contents.items {
                self.visit(
                    Definition {
                        module,
                        item: item.clone(),
                    },
                    None,
                    &mut found,
                );
            }
        }
        found.sort_by_cached_key(|marked| self.place_of(&marked.definition));
        found
    }

    fn visit(
        &mut self,
        definition: Definition,
        parent: Option<&Rc<Item>>,
        found: &mut Vec<Marked>,
    ) {
        let (module, item) = (definition.module, definition.item.clone());
        if !self.names.holds(&item.attributes.cfg) {
            return;
        }
        let members = match &item.kind {
            ItemKind::Impl(block) => &block.items[..],
            ItemKind::Trait(items) => items,
            ItemKind::Registry => {
                self.access = Access::new(module);
                return;
            }
            ItemKind::Buried(marker) => {
                let message = format!(
                    "`#[{marker}]` on `{}` is inside a function or a block",
                    item.name
                );
                let finding = Finding::new(Code::Unseen, &self.place_of(&definition), message);
                self.report(
                    finding.help("move the item into a module, where the registry can name it"),
                );
                self.out.is_partial = true;
                return;
            }
            _ => &[],
        };
        for member in members {
            self.visit(
                Definition {
                    module,
                    item: member.clone(),
                },
                Some(&item),
                found,
            );
        }
        if item.attributes.marks.is_empty() {
            return;
        }
        let mut marks = Vec::new();
        for (index, mark) in item.attributes.marks.iter().enumerate() {
            let Some(marker) = self.marker(module, mark) else {
                continue;
            };
            let home = marker.home();
            let fits = match item.kind {
                ItemKind::Function(_) => matches!(home, Home::Function | Home::Declaration),
                ItemKind::Struct(_) => matches!(home, Home::Struct | Home::Declaration),
                _ => false,
            };
            if fits {
                marks.push((marker, index));
            } else {
                let message = format!("`#[{}]` belongs on {home}", marker.name());
                let finding = Finding::new(Code::Malformed, &self.place_of(&definition), message);
                self.report(finding.help(format!("move it to {home}, or remove it")));
                self.out.is_partial = true;
                // Keeps the paths that name it from being reported as well.
                self.misplaced.insert(definition.key());
            }
        }
        if !marks.is_empty() {
            self.out.seen.push(self.name_of(&definition));
            found.push(Marked {
                definition,
                parent: parent.cloned(),
                marks,
            });
        }
    }

    /// The marker that `mark` is in this build, if any.
    fn marker(&mut self, module: ModuleId, mark: &Mark) -> Option<Marker> {
        if !self.names.holds(&mark.cfg) {
            return None;
        }
        if self.names.tree.aliases.contains(mark.path.last()) {
            return Marker::named(
                self.names
                    .path(module, &mark.path, Namespace::Macro)
                    .outside_name()?,
            );
        }
        Marker::named(mark.path.last())
    }

    fn report(&mut self, finding: Finding) {
        self.out.findings.push(finding);
    }

    fn finish(&mut self, arguments: Arguments<'_>) {
        let findings = arguments.finish();
        self.out.is_partial |= !findings.is_empty();
        self.out.findings.extend(findings);
    }

    fn place_of(&self, definition: &Definition) -> Place {
        self.names.tree.place(definition.module, definition.item.at)
    }

    fn name_of(&self, definition: &Definition) -> Name {
        Name {
            text: definition.item.name.clone(),
            place: self.place_of(definition),
        }
    }

    /// The doc comment up to its first heading.
    fn description(&self, attributes: &Attributes) -> String {
        let docs = attributes.docs.iter();
        let docs = docs.filter(|(cfg, _)| self.names.holds(cfg));
        description::of(docs.map(|(_, doc)| doc.as_str()))
    }

    /// The codes of the item's `#[foundry_allow]`s.
    fn allowed(&mut self, marked: &Marked) -> Vec<Code> {
        let mut codes = Vec::new();
        for (marker, mark) in marked
            .marks()
            .filter(|(marker, _)| *marker == Marker::Allow)
        {
            let mut arguments = Arguments::new(marker, mark, self.place_of(&marked.definition));
            for argument in arguments
                .positional("a code")
                .into_iter()
                .chain(arguments.rest())
            {
                let not_a_word = || {
                    (
                        "a code is written as a bare word".to_owned(),
                        format!("for example, `{}`", marker.example()),
                    )
                };
                match arguments::word(argument)
                    .ok_or_else(not_a_word)
                    .and_then(Code::adjustable)
                {
                    Ok(code) => codes.push(code),
                    Err((message, help)) => arguments.refuse(argument.at, message, help),
                }
            }
            self.out.findings.extend(arguments.finish());
        }
        codes
    }

    /// Reports that `hidden` keeps `subject` from `audience`, unless that has been said.
    fn not_visible(&mut self, subject: &Name, hidden: &Definition, audience: &str) {
        if !self.reported.insert(hidden.key()) {
            return;
        }
        let is_module = matches!(hidden.item.kind, ItemKind::Module(_));
        let culprit = format!(
            "{}{}",
            if is_module { "mod " } else { "" },
            hidden.item.name
        );
        let message = format!("`{}` is not visible from {audience}", subject.text);
        let help = format!("make `{culprit}` at {} `pub(crate)`", self.place_of(hidden));
        self.report(Finding::new(Code::NotVisible, &subject.place, message).help(help));
    }

    /// The path by which generated code names `definition`. Its absence is reported at `subject`.
    fn reach(
        &mut self,
        definition: &Definition,
        namespace: Namespace,
        subject: &Name,
    ) -> Option<Vec<String>> {
        let path = self.access.path(&mut self.names, definition, namespace);
        path.inspect_err(|hidden| self.not_visible(subject, hidden, GENERATED))
            .ok()
    }
}

const GENERATED: &str = "the generated module";
