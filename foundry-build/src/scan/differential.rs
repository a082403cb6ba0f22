//! The scan against two other readers of the same source: `syn`, for items, and `foundry-macros`,
//! for a marker's arguments.

use super::outline::{Item, ItemKind, Mark, Receiver, Value, Visibility};
use quote::ToTokens as _;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use syn::ext::IdentExt as _;
use syn::visit::Visit;

#[allow(dead_code)]
#[path = "../../../foundry-runtime/macros/src/arguments.rs"]
mod macros;

/// Dependencies of these tests, in many styles.
const CRATES: [&str; 6] = [
    "syn",
    "serde_json",
    "petgraph",
    "toml",
    "tokio",
    "futures_util",
];
const MOST_FILES_OF_A_CRATE: usize = 40;

fn repository_files(directory: &str) -> impl Iterator<Item = PathBuf> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(directory);
    let entries = walkdir::WalkDir::new(top).into_iter();
    let entries = entries.filter_entry(|entry| entry.file_name() != "target");
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
}

/// The sources that rustc's dep-info lists for a crate that this test was linked with.
fn dependency_files(name: &str) -> BTreeSet<PathBuf> {
    let executable = std::env::current_exe().unwrap();
    let mut files = BTreeSet::new();
    for entry in executable.parent().unwrap().read_dir().unwrap() {
        let path = entry.unwrap().path();
        let file = path.file_name().unwrap().to_string_lossy();
        if file.starts_with(&format!("{name}-")) && file.ends_with(".d") {
            let info = std::fs::read_to_string(&path).unwrap();
            let listed = info.lines().filter_map(|line| line.strip_suffix(".rs:"));
            files.extend(listed.map(|path| format!("{path}.rs").replace("\\ ", " ").into()));
        }
    }
    files.retain(|file: &PathBuf| file.is_file());
    assert!(!files.is_empty(), "no sources of {name}");
    files
}

/// One line for each item, depth first.
fn scanned(items: &[Rc<Item>], lines: &mut Vec<String>) {
    for item in items {
        let visibility = match &item.visibility {
            Visibility::Private => String::new(),
            Visibility::Crate => "pub".to_owned(),
            Visibility::In(path) => path.join("::"),
        };
        let named = |kind: String| {
            format!(
                "{visibility} {kind} {} {}:{}",
                item.name, item.at.line, item.at.column
            )
        };
        let (line, inside) = match &item.kind {
            ItemKind::Module(inline) => (
                named("mod".into()),
                inline.as_ref().map(|outline| &outline.items),
            ),
            ItemKind::Trait(items) => (named("trait".into()), Some(items)),
            ItemKind::Impl(block) => {
                let owner = block.owner.head().map(|path| path.last());
                (
                    format!("impl {owner:?} {} {}", block.is_generic, block.is_for_trait),
                    Some(&block.items),
                )
            }
            ItemKind::Struct(is_generic) => (named(format!("struct {is_generic}")), None),
            ItemKind::Enum(is_generic) => (named(format!("enum {is_generic}")), None),
            ItemKind::Alias(_) => (named("type".into()), None),
            ItemKind::Value(_) => (named("value".into()), None),
            ItemKind::Function(function) => {
                let has_self = function.receiver != Receiver::None;
                (
                    named(format!(
                        "fn {} {has_self} {}",
                        function.is_async, function.arity
                    )),
                    None,
                )
            }
            ItemKind::Import(_) | ItemKind::Glob(_) => {
                (format!("{visibility} use {}", item.name), None)
            }
            ItemKind::Registry | ItemKind::Buried(_) => continue,
        };
        lines.push(line);
        inside.inspect(|items| scanned(items, lines));
    }
}

/// The same lines, from `syn`'s tree.
#[derive(Default)]
struct Parsed(Vec<String>);

fn visibility(visibility: &syn::Visibility) -> String {
    match visibility {
        syn::Visibility::Inherited => String::new(),
        syn::Visibility::Public(_) => "pub".to_owned(),
        syn::Visibility::Restricted(to) => to.path.to_token_stream().to_string().replace(' ', ""),
    }
}

impl Parsed {
    fn named(&mut self, vis: &syn::Visibility, kind: &str, name: &syn::Ident) {
        let (vis, at) = (visibility(vis), name.span().start());
        self.0.push(format!(
            "{vis} {kind} {} {}:{}",
            name.unraw(),
            at.line,
            at.column + 1
        ));
    }

    fn generic(
        &mut self,
        vis: &syn::Visibility,
        kind: &str,
        name: &syn::Ident,
        generics: &syn::Generics,
    ) {
        self.named(
            vis,
            &format!("{kind} {}", generics.lt_token.is_some()),
            name,
        );
    }

    fn function(&mut self, vis: &syn::Visibility, signature: &syn::Signature) {
        let has_self = signature.receiver().is_some();
        let arity = signature.inputs.len() - usize::from(has_self);
        let kind = format!("fn {} {has_self} {arity}", signature.asyncness.is_some());
        self.named(vis, &kind, &signature.ident);
    }

    fn import(&mut self, vis: &str, tree: &syn::UseTree, parent: &str) {
        let name = match tree {
            syn::UseTree::Path(path) => {
                return self.import(vis, &path.tree, &path.ident.unraw().to_string());
            }
            syn::UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.import(vis, tree, parent));
            }
            syn::UseTree::Name(leaf) if leaf.ident == "self" => parent.to_owned(),
            syn::UseTree::Name(leaf) => leaf.ident.unraw().to_string(),
            syn::UseTree::Rename(leaf) => leaf.rename.unraw().to_string(),
            syn::UseTree::Glob(_) => String::new(),
        };
        self.0.push(format!("{vis} use {name}"));
    }
}

impl Visit<'_> for Parsed {
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item::*;
        match item {
            Const(item) => self.named(&item.vis, "value", &item.ident),
            Static(item) => self.named(&item.vis, "value", &item.ident),
            Type(item) => self.named(&item.vis, "type", &item.ident),
            Struct(item) => self.generic(&item.vis, "struct", &item.ident, &item.generics),
            Enum(item) => self.generic(&item.vis, "enum", &item.ident, &item.generics),
            Union(item) => self.generic(&item.vis, "enum", &item.ident, &item.generics),
            Fn(item) => self.function(&item.vis, &item.sig),
            Use(item) => self.import(&visibility(&item.vis), &item.tree, ""),
            ExternCrate(item) => {
                let name = item.rename.as_ref().map_or(&item.ident, |(_, name)| name);
                self.0.push(format!("{} use {name}", visibility(&item.vis)));
            }
            Mod(item) => {
                self.named(&item.vis, "mod", &item.ident);
                let items = item.content.iter().flat_map(|(_, items)| items);
                items.for_each(|item| self.visit_item(item));
            }
            Trait(item) => {
                self.named(&item.vis, "trait", &item.ident);
                item.items
                    .iter()
                    .for_each(|item| self.visit_trait_item(item));
            }
            Impl(block) => {
                let owner = match &*block.self_ty {
                    syn::Type::Path(ty) if ty.qself.is_none() => ty.path.segments.last(),
                    _ => None,
                };
                let owner = owner.map(|segment| segment.ident.unraw().to_string());
                let (is_generic, is_for_trait) =
                    (!block.generics.params.is_empty(), block.trait_.is_some());
                self.0
                    .push(format!("impl {owner:?} {is_generic} {is_for_trait}"));
                block
                    .items
                    .iter()
                    .for_each(|item| self.visit_impl_item(item));
            }
            // The scan expands no macro, and an `extern` block can declare nothing for it.
            _ => {}
        }
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        match item {
            syn::ImplItem::Const(item) => self.named(&item.vis, "value", &item.ident),
            syn::ImplItem::Type(item) => self.named(&item.vis, "type", &item.ident),
            syn::ImplItem::Fn(item) => self.function(&item.vis, &item.sig),
            _ => {}
        }
    }

    fn visit_trait_item(&mut self, item: &syn::TraitItem) {
        let vis = &syn::Visibility::Inherited;
        match item {
            syn::TraitItem::Const(item) => self.named(vis, "value", &item.ident),
            syn::TraitItem::Type(item) => self.named(vis, "type", &item.ident),
            syn::TraitItem::Fn(item) => self.function(vis, &item.sig),
            _ => {}
        }
    }
}

#[test]
fn the_scan_finds_the_items_that_syn_does() {
    let is_exhaustive = std::env::var_os("FOUNDRY_EVERY_FILE").is_some();
    let dependencies = CRATES.into_iter().flat_map(|name| {
        let files = dependency_files(name);
        let step = if is_exhaustive {
            1
        } else {
            files.len().div_ceil(MOST_FILES_OF_A_CRATE)
        };
        files.into_iter().step_by(step)
    });
    let (mut files, mut items) = (0, 0);
    for path in dependencies.chain(repository_files("examples")) {
        let text = std::fs::read_to_string(&path).unwrap();
        let Ok(file) = syn::parse_file(&text) else {
            continue;
        };
        let (mut ours, mut theirs) = (Vec::new(), Parsed::default());
        scanned(&super::items::outline(&text).items, &mut ours);
        file.items.iter().for_each(|item| theirs.visit_item(item));
        let difference = ours
            .iter()
            .zip(&theirs.0)
            .find(|(ours, theirs)| ours != theirs);
        assert_eq!(
            (difference, ours.len()),
            (None, theirs.0.len()),
            "{}",
            path.display()
        );
        (files, items) = (files + 1, items + ours.len());
    }
    println!("equal on {items} items in {files} files");
    assert!(items > 5000, "{items}");
}

/// Every marker attribute with arguments.
#[derive(Default)]
struct Markers(Vec<syn::Attribute>);

impl Visit<'_> for Markers {
    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        let name = attribute.path().get_ident().map(ToString::to_string);
        if name.is_some_and(|name| crate::marker::Marker::named(&name).is_some()) {
            self.0.extend(
                attribute
                    .meta
                    .require_list()
                    .is_ok()
                    .then(|| attribute.clone()),
            );
        }
    }
}

fn assert_read_alike(ours: &Mark, theirs: &macros::Arguments, text: &str) {
    let is_alike = |ours: &Value, theirs: &syn::Expr| match (ours, theirs) {
        (Value::Path(ours), theirs) => macros::as_path(theirs).is_some_and(|theirs| {
            let segments = theirs
                .segments
                .iter()
                .map(|segment| segment.ident.unraw().to_string());
            segments.eq(ours.segments.iter().cloned())
        }),
        (Value::List(ours), syn::Expr::Array(theirs)) => ours.len() == theirs.elems.len(),
        (Value::Text(_) | Value::Bool(_), theirs) => matches!(theirs, syn::Expr::Lit(_)),
        (ours, _) => matches!(ours, Value::Number(_) | Value::Code(_)),
    };
    assert_eq!(
        theirs.hidden("x"),
        format!("__foundry_x_{:016x}", ours.key),
        "{text}"
    );
    let mut positional = theirs.positional();
    let mut seen = BTreeSet::new();
    for argument in &ours.arguments {
        let counterpart = match argument.key.as_ref().map(|(_, key)| key.as_str()) {
            Some(key) if key == "output" || !seen.insert(key) => continue,
            Some(key) => theirs.keyed(key),
            None => positional.next(),
        };
        assert!(
            counterpart.is_some_and(|theirs| is_alike(&argument.value, theirs)),
            "{text}"
        );
    }
    let has_output = ours
        .arguments
        .iter()
        .any(|a| matches!(&a.key, Some((_, key)) if key == "output"));
    assert_eq!(
        (positional.count(), theirs.output.is_some()),
        (0, has_output),
        "{text}"
    );
}

#[test]
fn the_macros_read_arguments_as_the_scan_does() {
    let awkward = r##"
        #[foundry_agent(output = Vec<(A, Map<u8, B>)>, instructions = concat!("a", r#"b,"#), r#name = "c",)]
        #[agent_graph_edge("g", r#type::r#Target, condition = Self::f, required = false, otherwise)]
        #[agent_termination_condition(a == b, workflow = "w")]
        #[agent_termination_condition(|a, b| f::<A, B>(a) >= -1.5e3, workflow = "é\n")]
        #[agent_handoffs_to(<A as B>::C, when = 'x')]
        #[agent_handoffs_to(A B, when = "after a syntax error")]
        struct A;"##;
    let files = repository_files("fixtures").chain(repository_files("examples"));
    let texts = files.map(|path| std::fs::read_to_string(path).unwrap());
    let mut markers = Markers::default();
    for text in texts.filter(|text| !text.starts_with("// @generated")) {
        syn::parse_file(&text)
            .iter()
            .for_each(|file| markers.visit_file(file));
    }
    markers.visit_file(&syn::parse_file(awkward).unwrap());
    assert!(markers.0.len() > 300, "{}", markers.0.len());
    for attribute in markers.0 {
        let text = format!("{} struct A;", attribute.to_token_stream());
        let outline = super::items::outline(&text);
        let theirs = macros::Arguments::read(attribute.meta.require_list().unwrap().tokens.clone());
        assert_read_alike(&outline.items[0].attributes.marks[0], &theirs, &text);
    }
}
