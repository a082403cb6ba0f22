//! The module tree of one target, found by rustc's rules.

use super::files::{FileId, Files};
use super::outline::{Fault, Item, ItemKind, Outline};
use crate::cfg::{Builds, Options};
use crate::digest::HashMap;
use crate::finding::{Finding, Place};
use crate::limits::{MAX_MODULES, MAX_NESTING};
use crate::marker::Marker;
use crate::position::Position;
use crate::rules::Code;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub(crate) type ModuleId = usize;
pub(crate) const ROOT: ModuleId = 0;

pub(crate) struct Module {
    pub(crate) parent: Option<ModuleId>,
    /// The `mod` item in the parent.
    pub(crate) item: Option<Rc<Item>>,
    pub(crate) file: FileId,
    pub(crate) builds: Builds,
    /// Whether rustc reads its file outside tests, if only to find a `#![cfg]` that is false.
    pub(crate) is_reached_normally: bool,
    depth: usize,
    directory: Directory,
    /// Absent until something needs to look inside.
    pub(crate) contents: Option<Rc<Contents>>,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) items: Vec<Rc<Item>>,
    /// Indices into `items`. Globs are under the empty name.
    pub(crate) by_name: HashMap<String, Vec<usize>>,
    /// For the index of a `mod` item, its module in each build.
    pub(crate) children: HashMap<usize, Vec<ModuleId>>,
}

/// Where a module's `mod` declarations look for files.
#[derive(Clone)]
enum Directory {
    /// Beside the module's file: a root, a `mod.rs`, or a file named by `#[path]`.
    Beside,
    /// In the directory named after the module's file. `#[path]` still starts beside the file.
    Named,
    Inline(PathBuf),
}

pub(crate) struct Tree<'a> {
    pub(crate) files: &'a mut Files,
    pub(crate) options: &'a Options,
    pub(crate) modules: Vec<Module>,
    /// The names under which markers are imported somewhere in the target.
    pub(crate) aliases: BTreeSet<String>,
    /// Source that could not be read, or is past a limit.
    pub(crate) refusals: Vec<Finding>,
    /// Source that rustc will reject, with the builds in which it does.
    pub(crate) broken: Vec<(Place, Builds)>,
    /// Module files that were looked for and are not there.
    pub(crate) missing: Vec<PathBuf>,
}

impl<'a> Tree<'a> {
    /// Follows every `mod` from `root`, and opens each module that could declare something.
    pub(crate) fn walk(files: &'a mut Files, options: &'a Options, root: &Path) -> Self {
        let mut tree = Self {
            files,
            options,
            modules: Vec::new(),
            aliases: BTreeSet::new(),
            refusals: Vec::new(),
            broken: Vec::new(),
            missing: Vec::new(),
        };
        match tree.files.open(root) {
            Ok(file) => drop(tree.add(None, file, Builds::BOTH, Directory::Beside)),
            Err(error) => tree.unreadable(root, &error),
        }
        tree.open_where(|tree, file| tree.files.list[file].survey().has_modules);
        tree.open_where(|tree, file| {
            let survey = tree.files.list[file].survey();
            survey.names_registry
                || survey
                    .attributes
                    .iter()
                    .any(|name| tree.may_name_marker(name))
        });
        tree
    }

    pub(crate) fn may_name_marker(&self, name: &str) -> bool {
        Marker::named(name).is_some() || self.aliases.contains(name)
    }

    pub(crate) fn open_where(&mut self, wanted: impl Fn(&Self, FileId) -> bool) {
        let mut id = 0;
        while let Some(module) = self.modules.get(id) {
            if module.contents.is_none() && wanted(self, module.file) {
                self.contents(id);
            }
            id += 1;
        }
    }

    pub(crate) fn place(&self, module: ModuleId, at: Position) -> Place {
        Place {
            file: self.files.list[self.modules[module].file].name.clone(),
            at,
        }
    }

    pub(crate) fn contents(&mut self, id: ModuleId) -> Rc<Contents> {
        if let Some(contents) = &self.modules[id].contents {
            return contents.clone();
        }
        let file = &self.files.list[self.modules[id].file];
        let is_refused = matches!(file.survey().fault, Some(Fault::Limit(_)));
        let outline = if is_refused {
            Ok(Rc::default())
        } else {
            self.files.outline(self.modules[id].file)
        };
        let outline = outline
            .inspect_err(|error| {
                self.unreadable(&self.files.list[self.modules[id].file].path.clone(), error)
            })
            .unwrap_or_default();
        outline
            .faults
            .iter()
            .for_each(|fault| self.fault(id, fault));
        self.fill(id, &outline)
    }

    fn fill(&mut self, id: ModuleId, outline: &Outline) -> Rc<Contents> {
        let builds = self.modules[id].builds.and(self.options.all(&outline.cfg));
        self.modules[id].builds = builds;
        let mut contents = Contents::default();
        contents.items.reserve(outline.items.len());
        contents.by_name.reserve(outline.items.len());
        for item in &outline.items {
            let builds = builds.and(self.options.all(&item.attributes.cfg));
            if builds == Builds::NEITHER {
                continue;
            }
            let index = contents.items.len();
            contents.items.push(item.clone());
            match &item.kind {
                ItemKind::Impl(_) | ItemKind::Registry | ItemKind::Buried(_) => continue,
                ItemKind::Module(inline) => {
                    let children = self.explicit_paths(item, builds).into_iter();
                    let children = children.filter_map(|(path, builds)| {
                        self.child((id, item), inline.as_ref(), path, builds)
                    });
                    contents.children.insert(index, children.collect());
                }
                _ => {}
            }
            contents
                .by_name
                .entry(item.name.clone())
                .or_default()
                .push(index);
        }
        self.modules[id].contents.insert(Rc::new(contents)).clone()
    }

    /// A module's `#[path]`, which `cfg_attr(test, …)` can make differ between the two builds.
    fn explicit_paths<'i>(&self, item: &'i Item, builds: Builds) -> Vec<(Option<&'i str>, Builds)> {
        let path_in = |build| {
            let mut paths = item.attributes.paths.iter();
            paths
                .find(|(cfg, _)| self.options.all(cfg).meets(build))
                .map(|(_, path)| path.as_str())
        };
        let (normal, test) = (path_in(Builds::NORMAL), path_in(Builds::TEST));
        if normal == test {
            return vec![(normal, builds)];
        }
        let both = [(normal, Builds::NORMAL), (test, Builds::TEST)];
        both.into_iter()
            .filter(|(_, build)| build.meets(builds))
            .collect()
    }

    fn child(
        &mut self,
        (parent, item): (ModuleId, &Rc<Item>),
        inline: Option<&Outline>,
        explicit: Option<&str>,
        builds: Builds,
    ) -> Option<ModuleId> {
        if self.modules[parent].depth == MAX_NESTING {
            return self.refuse(
                parent,
                item,
                format!("modules nest more than {MAX_NESTING} deep"),
            );
        }
        if self.modules.len() >= MAX_MODULES {
            return self.refuse(
                parent,
                item,
                format!("the crate has over {MAX_MODULES} modules"),
            );
        }
        let module = &self.modules[parent];
        let file = &self.files.list[module.file].path;
        let base = match (&module.directory, explicit) {
            (Directory::Inline(directory), _) => directory.join(explicit.unwrap_or(&item.name)),
            (Directory::Named, None) => file.with_extension("").join(&item.name),
            _ => file.with_file_name(explicit.unwrap_or(&item.name)),
        };
        if let Some(inline) = inline {
            let id = self.add(
                Some((parent, item)),
                module.file,
                builds,
                Directory::Inline(base),
            );
            self.fill(id, inline);
            return Some(id);
        }
        let (mut path, mut directory) = (base, Directory::Beside);
        if explicit.is_none() {
            path.as_mut_os_string().push(".rs");
            directory = Directory::Named;
        }
        let mut opened = self.files.open(&path);
        if explicit.is_none() && opened.as_ref().is_err_and(is_absent) {
            (path, directory) = (path.with_extension("").join("mod.rs"), Directory::Beside);
            opened = self.files.open(&path);
        }
        match opened {
            Ok(file) if self.is_circular(parent, file) => {
                let name = &self.files.list[file].name;
                return self.refuse(
                    parent,
                    item,
                    format!("module `{}` includes {name} in itself", item.name),
                );
            }
            Ok(file) => return Some(self.add(Some((parent, item)), file, builds, directory)),
            Err(error) if is_absent(&error) => {
                self.broken.push((self.place(parent, item.at), builds));
                self.missing.push(path);
            }
            Err(error) => self.unreadable(&path, &error),
        }
        None
    }

    fn is_circular(&self, parent: ModuleId, file: FileId) -> bool {
        let file = &self.files.list[file];
        let mut ancestors = std::iter::successors(Some(parent), |id| self.modules[*id].parent);
        file.survey().has_modules
            && ancestors.any(|id| {
                let other = &self.files.list[self.modules[id].file];
                other.has_text_of(file)
                    && other.path.canonicalize().ok() == file.path.canonicalize().ok()
            })
    }

    fn add(
        &mut self,
        declared: Option<(ModuleId, &Rc<Item>)>,
        file: FileId,
        builds: Builds,
        directory: Directory,
    ) -> ModuleId {
        let id = self.modules.len();
        let is_file = !matches!(directory, Directory::Inline(_));
        self.modules.push(Module {
            parent: declared.map(|(parent, _)| parent),
            item: declared.map(|(_, item)| item.clone()),
            depth: declared.map_or(0, |(parent, _)| self.modules[parent].depth + 1),
            file,
            builds,
            is_reached_normally: builds.meets(Builds::NORMAL),
            directory,
            contents: None,
        });
        if is_file {
            let survey = self.files.list[file].survey();
            self.aliases.extend(survey.aliases.iter().cloned());
            if let Some(fault) = survey.fault.clone() {
                self.fault(id, &fault);
            }
        }
        id
    }

    fn fault(&mut self, id: ModuleId, fault: &Fault) {
        match fault {
            Fault::Syntax(at) => self
                .broken
                .push((self.place(id, *at), self.modules[id].builds)),
            Fault::Limit((at, cause)) => {
                let finding = Finding::new(Code::Unreadable, &self.place(id, *at), cause.clone());
                self.refusals
                    .push(finding.help("split it into smaller items"));
            }
        }
    }

    fn refuse(&mut self, parent: ModuleId, item: &Item, cause: String) -> Option<ModuleId> {
        if self.modules.len() < MAX_MODULES || self.refusals.is_empty() {
            let finding = Finding::new(Code::Unreadable, &self.place(parent, item.at), cause);
            self.refusals
                .push(finding.help("check its `#[path]`, and any symbolic link on the way"));
        }
        None
    }

    fn unreadable(&mut self, path: &Path, error: &io::Error) {
        let name = self.files.name(path);
        let help = match error.kind() {
            io::ErrorKind::InvalidData => "save it as UTF-8",
            _ => "make it a readable file, or remove the `mod` that names it",
        };
        let message = format!("cannot read {name}: {error}");
        let place = Place {
            file: name.into(),
            at: Position::START,
        };
        self.refusals
            .push(Finding::new(Code::Unreadable, &place, message).help(help));
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}
