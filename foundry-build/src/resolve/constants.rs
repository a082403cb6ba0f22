//! The value of a constant string, where the source shows it.

use super::Resolver;
use super::names::{Definition, Namespace, Resolved};
use crate::limits::MAX_FILE_BYTES;
use crate::scan::outline::ItemKind;
use crate::scan::syntax::name;
use syn::punctuated::Punctuated;
use syn::{Expr, Lit};

/// One constant can name another, and a cycle of them is rustc's to report.
const MAX_LINKS: usize = 16;

/// The comma-separated expressions that a macro is given.
pub(super) fn arguments(call: &syn::Macro) -> Option<Punctuated<Expr, syn::Token![,]>> {
    call.parse_body_with(Punctuated::parse_terminated).ok()
}

impl Resolver<'_, '_> {
    /// Follows literals, constants, `concat!` and `include_str!`. `scope` is the item on which the
    /// expression is written.
    pub(super) fn constant(&mut self, scope: &Definition, expression: &Expr) -> Option<String> {
        self.evaluate(scope, expression, MAX_LINKS)
    }

    fn evaluate(&mut self, scope: &Definition, expression: &Expr, links: usize) -> Option<String> {
        match expression {
            Expr::Lit(syn::ExprLit {
                lit: Lit::Str(text),
                ..
            }) => Some(text.value()),
            Expr::Paren(inner) => self.evaluate(scope, &inner.expr, links),
            Expr::MethodCall(call)
                if ["into", "to_owned", "to_string"]
                    .iter()
                    .any(|name| call.method == name) =>
            {
                self.evaluate(scope, &call.receiver, links)
            }
            Expr::Macro(call) if call.mac.path.is_ident("concat") => {
                let parts = arguments(&call.mac)?;
                parts
                    .iter()
                    .map(|part| self.evaluate(scope, part, links.checked_sub(1)?))
                    .collect()
            }
            Expr::Macro(call) if call.mac.path.is_ident("include_str") => {
                let name = self.evaluate(scope, arguments(&call.mac)?.first()?, links)?;
                self.included(scope, &name)
            }
            Expr::Path(path) if path.qself.is_none() && path.path.leading_colon.is_none() => {
                let segments = path
                    .path
                    .segments
                    .iter()
                    .map(|segment| name(&segment.ident));
                let found = self.find_constant(scope, &segments.collect::<Vec<_>>())?;
                let ItemKind::Value(Some(source)) = &found.item.kind else {
                    return None;
                };
                self.evaluate(&found, &syn::parse_str(source).ok()?, links.checked_sub(1)?)
            }
            _ => None,
        }
    }

    /// An associated constant is looked for in its type's module alone.
    fn find_constant(&mut self, scope: &Definition, segments: &[String]) -> Option<Definition> {
        let (name, owner) = segments.split_last()?;
        let owner = match owner {
            [own] if own == "Self" => Resolved::Item(scope.clone()),
            owner => self
                .names
                .segments(scope.module, false, owner, Namespace::Type),
        };
        let Resolved::Item(owner) = self.names.unalias(owner) else {
            return match self
                .names
                .segments(scope.module, false, segments, Namespace::Value)
            {
                Resolved::Item(found) => Some(found),
                _ => None,
            };
        };
        let contents = self.names.tree.contents(owner.module);
        let is_own =
            |path: &crate::scan::outline::ItemPath| path.as_word() == Some(&owner.item.name);
        let blocks = contents.items.iter().filter_map(|item| match &item.kind {
            ItemKind::Impl(block) if self.names.holds(&item.attributes.cfg) => Some(block),
            _ => None,
        });
        let item = blocks
            .filter(|block| block.owner.head().is_some_and(is_own))
            .flat_map(|block| &block.items)
            .find(|item| item.name == *name && self.names.holds(&item.attributes.cfg))?;
        Some(Definition {
            module: owner.module,
            item: item.clone(),
        })
    }

    /// A file that cannot be read is rustc's to report.
    fn included(&mut self, scope: &Definition, name: &str) -> Option<String> {
        let tree = &self.names.tree;
        let path = tree.files.list[tree.modules[scope.module].file]
            .path
            .parent()?
            .join(name);
        let metadata = std::fs::metadata(&path).ok()?;
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return None;
        }
        let text = std::fs::read_to_string(&path).ok();
        self.out.included.push(path);
        text
    }
}
