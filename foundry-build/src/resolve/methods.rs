//! Finds the methods that conditions, reducers and steps name. rustc checks their types.

use super::Resolver;
use super::names::{Definition, DefinitionKey, Resolved};
use crate::finding::Finding;
use crate::model::Name;
use crate::rules::Code;
use crate::scan::outline::{ItemKind, Receiver};
use crate::suggest;
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Condition,
    Reducer,
    Step,
}

/// The methods of each type, from the modules that have been looked through.
#[derive(Default)]
pub(super) struct Impls {
    indexed: HashSet<usize>,
    methods: HashMap<DefinitionKey, Vec<Method>>,
}

#[derive(Clone)]
struct Method {
    definition: Definition,
    is_for_trait: bool,
}

impl Resolver<'_, '_> {
    pub(super) fn check_method(&mut self, owner: &Definition, name: &Name, role: Role) {
        let (code, noun, signature) = match role {
            Role::Condition => (Code::ConditionMethod, "condition", "(output: &str) -> bool"),
            Role::Reducer => (Code::NodeMethod, "reducer", "(inputs: &[String]) -> String"),
            Role::Step => (Code::NodeMethod, "step", "(&self, inputs: &Inputs) -> T"),
        };
        let (ty, wanted) = (&owner.item.name, format!("`fn {}{signature}`", name.text));
        let Some(method) = self.find_method(owner, &name.text) else {
            let others = self.impls.methods.get(&owner.key()).into_iter().flatten();
            let others = others.map(|method| method.definition.item.name.as_str());
            let help = match (suggest::nearest(&name.text, others), role) {
                (Some(near), Role::Step) => format!("rename `{near}` to `run`"),
                (Some(near), _) => format!("did you mean `{near}`?"),
                (None, _) => format!("add {wanted} to `impl {ty}`"),
            };
            let message = format!("`{ty}` has no {noun} method `{}`", name.text);
            return self.report(Finding::new(code, &name.place, message).help(help));
        };
        let Definition { module, item } = &method.definition;
        let ItemKind::Function(function) = &item.kind else {
            return;
        };
        let fault = match (role, function.receiver) {
            (Role::Step, Receiver::None | Receiver::Other) => {
                Some("does not take `&self`".to_owned())
            }
            (Role::Condition | Role::Reducer, Receiver::Shared | Receiver::Other) => {
                Some("takes `self`".to_owned())
            }
            _ if function.arity != 1 => Some(format!("takes {} parameters", function.arity)),
            _ if function.is_async && role != Role::Step => Some("is `async`".to_owned()),
            _ => None,
        };
        if let Some(fault) = fault {
            let at = self.place_of(&method.definition);
            let message = format!("{noun} method `{ty}::{}`, at {at}, {fault}", name.text);
            self.report(
                Finding::new(code, &name.place, message).help(format!("write it as {wanted}")),
            );
        } else if !method.is_for_trait && !self.names.is_visible(item, *module, owner.module) {
            self.not_visible(name, &method.definition, &format!("the module of `{ty}`"));
        }
    }

    /// Looks in the type's own module, and only then in the whole target.
    fn find_method(&mut self, owner: &Definition, name: &str) -> Option<Method> {
        let found = |this: &Self| {
            let methods = this.impls.methods.get(&owner.key())?.iter();
            let named = methods.filter(|method| method.definition.item.name == name);
            named.min_by_key(|method| method.is_for_trait).cloned()
        };
        self.index_impls(owner.module);
        for is_open in [true, false] {
            let mut module = 0;
            while found(self).is_none() && module < self.names.tree.modules.len() {
                if !is_open || self.names.tree.modules[module].contents.is_some() {
                    self.index_impls(module);
                }
                module += 1;
            }
        }
        found(self)
    }

    fn index_impls(&mut self, module: usize) {
        if !self.impls.indexed.insert(module) {
            return;
        }
        let contents = self.names.tree.contents(module);
        if !self.names.tree.modules[module]
            .builds
            .meets(self.names.build)
        {
            return;
        }
        for item in &contents.items {
            if let ItemKind::Impl(block) = &item.kind
                && self.names.holds(&item.attributes.cfg)
                && let Some(path) = block.owner.head()
                && let Resolved::Item(owner) = self.names.type_at(module, path)
            {
                let functions = block.items.iter().filter(|item| {
                    matches!(item.kind, ItemKind::Function(_))
                        && self.names.holds(&item.attributes.cfg)
                });
                self.impls
                    .methods
                    .entry(owner.key())
                    .or_default()
                    .extend(functions.map(|item| Method {
                        definition: Definition {
                            module,
                            item: item.clone(),
                        },
                        is_for_trait: block.is_for_trait,
                    }));
            }
        }
    }
}
