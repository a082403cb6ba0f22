//! Finds a path by which the generated module can name an item.

use super::names::{Definition, Names, Namespace, Resolved};
use crate::digest::{HashMap, HashSet};
use crate::position::Position;
use crate::scan::outline::{ItemKind, TypeUse};
use crate::scan::tree::{ModuleId, ROOT};

pub(super) struct Access {
    /// The module that includes the registry.
    pub(super) viewer: ModuleId,
    /// `None` where there is no path, or while one is being looked for.
    modules: HashMap<ModuleId, Option<Vec<String>>>,
}

impl Access {
    pub(super) fn new(viewer: ModuleId) -> Self {
        Self {
            viewer,
            modules: HashMap::from_iter([(ROOT, Some(Vec::new()))]),
        }
    }

    /// The path from the crate's root, or else the item or `mod` that is in the way.
    pub(super) fn path(
        &mut self,
        names: &mut Names<'_, '_>,
        definition: &Definition,
        namespace: Namespace,
    ) -> Result<Vec<String>, Definition> {
        let wanted = Resolved::Item(definition.clone());
        self.search(names, definition, &wanted, namespace)
            .ok_or_else(|| {
                let modules = names
                    .ancestors(definition.module)
                    .filter_map(|id| declaration(names, id));
                let mut line = std::iter::once(definition.clone()).chain(modules);
                let hidden =
                    line.find(|step| !names.is_visible(&step.item, step.module, self.viewer));
                hidden.unwrap_or_else(|| definition.clone())
            })
    }

    fn module_path(&mut self, names: &mut Names<'_, '_>, module: ModuleId) -> Option<Vec<String>> {
        if let Some(known) = self.modules.get(&module) {
            return known.clone();
        }
        self.modules.insert(module, None);
        let declared = declaration(names, module)?;
        let path = self.search(names, &declared, &Resolved::Module(module), Namespace::Type);
        self.modules.insert(module, path.clone());
        path
    }

    fn search(
        &mut self,
        names: &mut Names<'_, '_>,
        declared: &Definition,
        wanted: &Resolved,
        namespace: Namespace,
    ) -> Option<Vec<String>> {
        let name = &declared.item.name;
        // A re-export cannot make an item more visible than it is declared.
        if !names.is_visible(&declared.item, declared.module, self.viewer) {
            return None;
        }
        if let Some(mut path) = self.module_path(names, declared.module) {
            path.push(name.clone());
            return Some(path);
        }
        // Re-exports are nearly always in an ancestor, and looking there opens no other file.
        let ancestors: Vec<_> = names.ancestors(declared.module).skip(1).collect();
        for module in ancestors.into_iter().chain(0..names.tree.modules.len()) {
            if !names.tree.modules[module].builds.meets(names.build) {
                continue;
            }
            let contents = names.tree.contents(module);
            let renames = contents.items.iter().filter_map(|item| match &item.kind {
                ItemKind::Import(path) if path.last() != item.name && item.name != "_" => {
                    Some(&item.name)
                }
                _ => None,
            });
            for name in std::iter::once(name).chain(renames) {
                let binding = names.explicit(module, name, namespace);
                if binding.is_none_or(|(_, item)| names.is_visible(&item, module, self.viewer))
                    && names
                        .member(module, name, namespace, self.viewer)
                        .is(wanted)
                    && let Some(mut path) = self.module_path(names, module)
                {
                    path.push(name.clone());
                    return Some(path);
                }
            }
        }
        None
    }

    /// The types in `ty` that are private to the generated module, and where each is written.
    /// Such a type needs no path, but rustc refuses even to infer it.
    pub(super) fn private_types(
        &self,
        names: &mut Names<'_, '_>,
        module: ModuleId,
        ty: &TypeUse,
    ) -> Vec<(Position, Definition)> {
        let mut private = Vec::new();
        let mut seen = HashSet::default();
        let mut work: Vec<_> = ty
            .paths
            .iter()
            .map(|path| (path.at, module, path.clone()))
            .collect();
        while let Some((at, module, path)) = work.pop() {
            let Resolved::Item(found) = names.path(module, &path, Namespace::Type) else {
                continue;
            };
            match &found.item.kind {
                _ if !seen.insert(found.key()) => {}
                ItemKind::Alias(target) => {
                    work.extend(
                        target
                            .paths
                            .iter()
                            .map(|path| (at, found.module, path.clone())),
                    );
                }
                _ if names.is_visible(&found.item, found.module, self.viewer) => {}
                _ => private.push((at, found)),
            }
        }
        private
    }
}

/// The `mod` item that declares `module`.
fn declaration(names: &Names<'_, '_>, module: ModuleId) -> Option<Definition> {
    let module = &names.tree.modules[module];
    Some(Definition {
        module: module.parent?,
        item: module.item.clone()?,
    })
}
