//! Finds the methods that conditions, reducers and steps name. rustc checks their types.

use super::Resolver;
use super::names::{Definition, DefinitionKey, Resolved};
use crate::digest::{HashMap, HashSet};
use crate::finding::Finding;
use crate::model::Name;
use crate::rules::Code;
use crate::scan::outline::{ItemKind, Receiver};
use crate::suggest;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Condition,
    Reducer,
    Step,
    Each,
    Instructions,
}

/// The most parameters that `foundry_runtime` can pass to a method.
const MAX_PARAMETERS: usize = 16;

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
    /// The method, if it is there and has the right form.
    pub(super) fn check_method(
        &mut self,
        owner: &Definition,
        name: &Name,
        role: Role,
    ) -> Option<Definition> {
        let (code, noun, signature) = match role {
            Role::Condition => (Code::ConditionMethod, "condition", "(output: &str) -> bool"),
            Role::Reducer => (Code::NodeMethod, "reducer", "(inputs: &[String]) -> String"),
            Role::Step => (Code::NodeMethod, "step", "(&self, inputs: &Inputs) -> T"),
            Role::Each => (Code::ConditionMethod, "list", "(output: &Output) -> Vec<T>"),
            Role::Instructions => (
                Code::NodeMethod,
                "instructions",
                "(value: Given<T>) -> String",
            ),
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
            self.report(Finding::new(code, &name.place, message).help(help));
            return None;
        };
        let Definition { module, item } = &method.definition;
        let ItemKind::Function(function) = &item.kind else {
            return None;
        };
        let is_injected = matches!(role, Role::Step | Role::Instructions);
        let arities = if is_injected {
            0..=MAX_PARAMETERS
        } else {
            1..=1
        };
        let fault = match (role, function.receiver) {
            (Role::Step, Receiver::None | Receiver::Other) => {
                Some("does not take `&self`".to_owned())
            }
            (_, Receiver::Shared | Receiver::Other) if role != Role::Step => {
                Some("takes `self`".to_owned())
            }
            _ if !arities.contains(&function.arity) => {
                Some(format!("takes {} parameters", function.arity))
            }
            _ if function.is_async && !is_injected => Some("is `async`".to_owned()),
            _ => None,
        };
        if let Some(fault) = fault {
            let at = self.place_of(&method.definition);
            let message = format!("{noun} method `{ty}::{}`, at {at}, {fault}", name.text);
            self.report(
                Finding::new(code, &name.place, message).help(format!("write it as {wanted}")),
            );
            return None;
        }
        if !method.is_for_trait && !self.names.is_visible(item, *module, owner.module) {
            self.not_visible(name, &method.definition, &format!("the module of `{ty}`"));
        }
        Some(method.definition)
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
