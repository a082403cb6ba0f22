//! Name resolution, as rustc does it for items: imports, globs, re-exports and aliases.

use super::data::is_in_flow;
use crate::cfg::Builds;
use crate::digest::{HashMap, HashSet};
use crate::scan::outline::{Item, ItemKind, ItemPath, Visibility};
use crate::scan::tree::{Contents, ModuleId, ROOT, Tree};
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

/// Chains of imports and aliases are followed this far. Real ones are a few links long.
const MAX_LINKS: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Namespace {
    Type,
    Value,
    Macro,
}

/// An item, in the module that declares it.
#[derive(Clone)]
pub(super) struct Definition {
    pub(super) module: ModuleId,
    pub(super) item: Rc<Item>,
}

pub(super) type DefinitionKey = (ModuleId, *const Item);

impl Definition {
    pub(super) fn key(&self) -> DefinitionKey {
        (self.module, Rc::as_ptr(&self.item))
    }
}

#[derive(Clone)]
pub(super) enum Resolved {
    Module(ModuleId),
    Item(Definition),
    /// A path that starts in another crate.
    Foreign(Vec<String>),
    /// Not found, but a glob from another crate or a macro could supply it. Holds the last name
    /// that it went by.
    Unknown(String),
    Missing(String),
}

impl Resolved {
    /// The name of something that is not in this crate.
    pub(super) fn outside_name(&self) -> Option<&str> {
        match self {
            Self::Foreign(path) => path.last().map(String::as_str),
            Self::Unknown(name) | Self::Missing(name) => Some(name),
            Self::Module(_) | Self::Item(_) => None,
        }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Module(a), Self::Module(b)) => a == b,
            (Self::Item(a), Self::Item(b)) => a.key() == b.key(),
            _ => false,
        }
    }
}

pub(super) struct Names<'t, 'a> {
    pub(super) tree: &'t mut Tree<'a>,
    pub(super) build: Builds,
    crates: &'t BTreeSet<String>,
    pub(super) runtime: &'t str,
    /// What each import leads to. `None` while it is being worked out, which breaks cycles.
    imports: HashMap<(DefinitionKey, Namespace), Option<Resolved>>,
    through_globs: HashMap<(ModuleId, String, Namespace, ModuleId), Resolved>,
    depth: usize,
}

impl<'t, 'a> Names<'t, 'a> {
    pub(super) fn new(
        tree: &'t mut Tree<'a>,
        build: Builds,
        crates: &'t BTreeSet<String>,
        runtime: &'t str,
    ) -> Self {
        let (imports, through_globs) = (HashMap::default(), HashMap::default());
        Self {
            tree,
            build,
            crates,
            runtime,
            imports,
            through_globs,
            depth: 0,
        }
    }

    pub(super) fn holds(&self, conditions: &[crate::cfg::Cfg]) -> bool {
        self.tree.options.all(conditions).meets(self.build)
    }

    pub(super) fn is_within(&self, module: ModuleId, ancestor: ModuleId) -> bool {
        ancestor == ROOT || self.ancestors(module).any(|id| id == ancestor)
    }

    /// `module`, its parent, and so on up to the root.
    pub(super) fn ancestors(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(module), |id| self.tree.modules[*id].parent)
    }

    /// Whether `item`, declared in `module`, can be named from `viewer`.
    pub(super) fn is_visible(&self, item: &Item, module: ModuleId, viewer: ModuleId) -> bool {
        self.scope(item, module)
            .is_none_or(|scope| self.is_within(viewer, scope))
    }

    /// The module within which `item` is visible, or `None` if it is `pub`.
    pub(super) fn scope(&self, item: &Item, module: ModuleId) -> Option<ModuleId> {
        Some(match &item.visibility {
            Visibility::Crate => return None,
            Visibility::Private => module,
            // The path can only name an ancestor, so its length says which.
            Visibility::In(path) => {
                let line: Vec<_> = self.ancestors(module).collect();
                let up = path
                    .iter()
                    .fold(0, |up: usize, segment| match segment.as_str() {
                        "crate" => line.len() - 1,
                        "self" => up,
                        "super" => up + 1,
                        _ => up.saturating_sub(1),
                    });
                line.get(up).copied().unwrap_or(ROOT)
            }
        })
    }

    /// Resolves `path` as written in `module`, without looking through type aliases.
    pub(super) fn path(
        &mut self,
        module: ModuleId,
        path: &ItemPath,
        namespace: Namespace,
    ) -> Resolved {
        self.segments(module, path.is_absolute, &path.segments, namespace)
    }

    pub(super) fn segments(
        &mut self,
        module: ModuleId,
        is_absolute: bool,
        segments: &[String],
        namespace: Namespace,
    ) -> Resolved {
        if is_absolute {
            return Resolved::Foreign(segments.to_vec());
        }
        let last = || segments.last().cloned().unwrap_or_default();
        let mut current = Resolved::Module(module);
        for (index, segment) in segments.iter().enumerate() {
            let namespace = if index + 1 == segments.len() {
                namespace
            } else {
                Namespace::Type
            };
            current = match (current, segment.as_str()) {
                (Resolved::Module(_), "crate") => Resolved::Module(ROOT),
                (Resolved::Module(id), "self") => Resolved::Module(id),
                (Resolved::Module(id), "super") => self.tree.modules[id]
                    .parent
                    .map_or_else(|| Resolved::Missing(last()), Resolved::Module),
                (Resolved::Module(id), name) if index == 0 => {
                    self.first_segment(id, name, namespace)
                }
                (Resolved::Module(id), name) => self.member(id, name, namespace, module),
                (Resolved::Foreign(path), _) => {
                    return Resolved::Foreign([&path[..], &segments[index..]].concat());
                }
                (Resolved::Missing(_), _) if index > 1 => return Resolved::Missing(last()),
                // An associated item, or a crate whose library is not named after its package.
                _ => return Resolved::Unknown(last()),
            };
        }
        current
    }

    fn first_segment(&mut self, module: ModuleId, name: &str, namespace: Namespace) -> Resolved {
        if namespace == Namespace::Type && self.crates.contains(name) {
            let own = self
                .explicit(module, name, namespace)
                .map(|(resolved, _)| resolved);
            return own.unwrap_or_else(|| Resolved::Foreign(vec![name.to_owned()]));
        }
        match self.member(module, name, namespace, module) {
            // `extern crate a as b` in the root adds `b` to every module.
            Resolved::Missing(_) | Resolved::Unknown(_) if self.is_root_extern(name) => {
                self.member(ROOT, name, namespace, ROOT)
            }
            resolved => resolved,
        }
    }

    fn is_root_extern(&mut self, name: &str) -> bool {
        let root = self.tree.contents(ROOT);
        let mut items = root
            .by_name
            .get(name)
            .into_iter()
            .flatten()
            .map(|index| &root.items[*index]);
        items.any(|item| {
            matches!(&item.kind, ItemKind::Import(path)
                if path.segments.len() == 1 && (path.is_absolute || path.last() == "crate"))
        })
    }

    /// What `module::name` is. Globs only pass on what is visible from `viewer`.
    pub(super) fn member(
        &mut self,
        module: ModuleId,
        name: &str,
        namespace: Namespace,
        viewer: ModuleId,
    ) -> Resolved {
        if let Some((resolved, _)) = self.explicit(module, name, namespace) {
            return resolved;
        }
        let key = (module, name.to_owned(), namespace, viewer);
        if let Some(known) = self.through_globs.get(&key) {
            return known.clone();
        }
        let resolved = self.search_globs(module, name, namespace, viewer);
        // A search made while an import is being resolved skips that import, so it is not cached.
        if self.depth == 0 {
            self.through_globs.insert(key, resolved.clone());
        }
        resolved
    }

    fn search_globs(
        &mut self,
        start: ModuleId,
        name: &str,
        namespace: Namespace,
        viewer: ModuleId,
    ) -> Resolved {
        let mut otherwise = Resolved::Missing(name.to_owned());
        let mut seen = HashSet::from_iter([start]);
        let mut queue = VecDeque::from([(start, viewer)]);
        while let Some((module, importer)) = queue.pop_front() {
            let contents = self.tree.contents(module);
            for (_, glob) in self.named(&contents, "") {
                if !self.is_visible(glob, module, importer)
                    || !self.is_visible(glob, module, viewer)
                {
                    continue;
                }
                let source = match self.import(module, glob, Namespace::Type) {
                    Some(Resolved::Module(source)) => source,
                    Some(Resolved::Foreign(path)) if self.declares_nothing(&path) => {
                        let path = [path, vec![name.to_owned()]].concat();
                        if namespace == Namespace::Type && is_in_flow(&path, self.runtime) {
                            return Resolved::Foreign(path);
                        }
                        continue;
                    }
                    Some(Resolved::Foreign(_) | Resolved::Unknown(_) | Resolved::Missing(_)) => {
                        otherwise = Resolved::Unknown(name.to_owned());
                        continue;
                    }
                    Some(Resolved::Item(_)) | None => continue,
                };
                match self.explicit(source, name, namespace) {
                    Some((resolved, item))
                        if self.is_visible(&item, source, module)
                            && self.is_visible(&item, source, viewer) =>
                    {
                        return resolved;
                    }
                    None if seen.insert(source) => queue.push_back((source, module)),
                    _ => {}
                }
            }
        }
        otherwise
    }

    /// Whether `path` is in a crate that has no agents or tools to offer.
    pub(super) fn declares_nothing(&self, path: &[String]) -> bool {
        let is_in = |root: &str| {
            root.split("::")
                .enumerate()
                .all(|(index, name)| path.get(index).is_some_and(|own| own == name))
        };
        [self.runtime, "std", "core", "alloc"]
            .into_iter()
            .any(is_in)
    }

    fn named<'c>(&self, contents: &'c Contents, name: &str) -> Vec<(usize, &'c Rc<Item>)> {
        let Some(indices) = contents.by_name.get(name) else {
            return Vec::new();
        };
        let items = indices
            .iter()
            .map(|index| (*index, &contents.items[*index]));
        items
            .filter(|(_, item)| self.holds(&item.attributes.cfg))
            .collect()
    }

    /// The item or named import that binds `name` in `module`, and what it leads to.
    pub(super) fn explicit(
        &mut self,
        module: ModuleId,
        name: &str,
        namespace: Namespace,
    ) -> Option<(Resolved, Rc<Item>)> {
        let contents = self.tree.contents(module);
        let mut guess = None;
        for (index, item) in self.named(&contents, name) {
            let here = || {
                Resolved::Item(Definition {
                    module,
                    item: item.clone(),
                })
            };
            let resolved = match (&item.kind, namespace) {
                (ItemKind::Module(_), Namespace::Type) => {
                    let mut children = contents.children[&index].iter().copied();
                    let child = children.find(|id| self.tree.modules[*id].builds.meets(self.build));
                    child.map(Resolved::Module)
                }
                (
                    ItemKind::Struct(_)
                    | ItemKind::Enum(_)
                    | ItemKind::Trait(_)
                    | ItemKind::Alias(_),
                    Namespace::Type,
                )
                | (ItemKind::Function(_) | ItemKind::Value(_), Namespace::Value) => Some(here()),
                (ItemKind::Import(_), _) => self.import(module, item, namespace),
                _ => None,
            };
            match resolved {
                Some(local @ (Resolved::Module(_) | Resolved::Item(_))) => {
                    return Some((local, item.clone()));
                }
                // A name from another crate may be in any namespace, so a local item of that name wins.
                Some(outside) => guess = guess.or(Some((outside, item.clone()))),
                None => {}
            }
        }
        guess
    }

    fn import(
        &mut self,
        module: ModuleId,
        item: &Rc<Item>,
        namespace: Namespace,
    ) -> Option<Resolved> {
        let (ItemKind::Import(path) | ItemKind::Glob(path)) = &item.kind else {
            return None;
        };
        let key = ((module, Rc::as_ptr(item)), namespace);
        if let Some(known) = self.imports.get(&key) {
            return known.clone();
        }
        if self.depth == MAX_LINKS {
            return None;
        }
        self.imports.insert(key, None);
        self.depth += 1;
        let mut resolved = Some(self.path(module, path, namespace));
        if namespace != Namespace::Macro
            && matches!(resolved, Some(Resolved::Missing(_) | Resolved::Unknown(_)))
        {
            // An import of a local function binds no type, and the other way round.
            let other = if namespace == Namespace::Type {
                Namespace::Value
            } else {
                Namespace::Type
            };
            if self.path(module, path, other).outside_name().is_none() {
                resolved = None;
            }
        }
        self.depth -= 1;
        self.imports.insert(key, resolved.clone());
        resolved
    }

    /// Follows type aliases from `resolved` to the type that they name.
    pub(super) fn unalias(&mut self, mut resolved: Resolved) -> Resolved {
        for _ in 0..MAX_LINKS {
            let Resolved::Item(Definition { module, item }) = &resolved else {
                break;
            };
            let ItemKind::Alias(target) = &item.kind else {
                break;
            };
            let Some(head) = target.head().cloned() else {
                break;
            };
            resolved = self.path(*module, &head, Namespace::Type);
        }
        resolved
    }

    pub(super) fn type_at(&mut self, module: ModuleId, path: &ItemPath) -> Resolved {
        let resolved = self.path(module, path, Namespace::Type);
        self.unalias(resolved)
    }
}
