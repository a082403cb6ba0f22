//! Reads paths, types and imports out of `syn`'s trees.

use super::outline::{ItemKind, ItemPath, TypeUse};
use crate::position::Position;
use proc_macro2::TokenStream;
use syn::ext::IdentExt as _;
use syn::parse::ParseStream;
use syn::visit::{self, Visit};
use syn::{Token, UseTree};

pub(crate) fn name(ident: &syn::Ident) -> String {
    let name = ident.to_string();
    name.strip_prefix("r#").map(str::to_owned).unwrap_or(name)
}

pub(super) fn item_path(path: &syn::Path, origin: Position) -> ItemPath {
    let first = match (&path.leading_colon, path.segments.first()) {
        (Some(colons), _) => origin.of(colons.spans[0]),
        (None, Some(segment)) => origin.of(segment.ident.span()),
        (None, None) => origin,
    };
    ItemPath {
        is_absolute: path.leading_colon.is_some(),
        segments: path
            .segments
            .iter()
            .map(|segment| name(&segment.ident))
            .collect(),
        at: first,
    }
}

pub(super) fn without_parentheses(mut ty: &syn::Type) -> &syn::Type {
    while let syn::Type::Paren(inner) = ty {
        ty = &inner.elem;
    }
    ty
}

pub(super) fn type_use(ty: &syn::Type, origin: Position) -> TypeUse {
    struct Paths(Vec<ItemPath>, Position, bool);
    impl Visit<'_> for Paths {
        fn visit_type_path(&mut self, ty: &syn::TypePath) {
            if ty.qself.is_none() {
                self.0.push(item_path(&ty.path, self.1));
            }
            self.2 |= ty.qself.is_some();
            visit::visit_type_path(self, ty);
        }

        fn visit_trait_bound(&mut self, bound: &syn::TraitBound) {
            self.2 = true;
            visit::visit_trait_bound(self, bound);
        }

        fn visit_macro(&mut self, _: &syn::Macro) {
            self.2 = true;
        }
    }
    let mut paths = Paths(Vec::new(), origin, false);
    paths.visit_type(ty);
    let head = match without_parentheses(ty) {
        syn::Type::Path(ty) if ty.qself.is_none() => ty.path.segments.last(),
        _ => None,
    };
    TypeUse {
        is_path: head.is_some(),
        is_opaque: paths.2,
        paths: paths.0,
        parameters: Vec::new(),
    }
}

/// Parses `type Name<…> = Target`, and gives the type parameters and the target.
pub(super) fn alias_target(input: ParseStream<'_>) -> syn::Result<(Vec<String>, syn::Type)> {
    while !input.peek(Token![type]) {
        input.call(syn::Ident::parse_any)?;
    }
    input.parse::<Token![type]>()?;
    input.call(syn::Ident::parse_any)?;
    let generics = input.parse::<syn::Generics>()?;
    let parameters = generics
        .type_params()
        .map(|parameter| name(&parameter.ident));
    // Bounds and `where` clauses can stand on either side of the `=`.
    while !input.is_empty() && !input.peek(Token![=]) {
        input.parse::<proc_macro2::TokenTree>()?;
    }
    let target = input.parse::<Token![=]>().and_then(|_| input.parse());
    input.parse::<TokenStream>()?;
    let target = target.unwrap_or_else(|_| syn::Type::Verbatim(TokenStream::new()));
    Ok((parameters.collect(), target))
}

pub(super) struct ImplHeader {
    pub(super) owner: syn::Type,
    pub(super) is_generic: bool,
    pub(super) is_for_trait: bool,
}

pub(super) fn impl_header(input: ParseStream<'_>) -> syn::Result<ImplHeader> {
    let header: TokenStream = input.parse()?;
    Ok(match syn::parse2(quote::quote!(#header {}))? {
        syn::Item::Impl(block) => ImplHeader {
            is_generic: !block.generics.params.is_empty(),
            is_for_trait: block.trait_.is_some(),
            owner: *block.self_ty,
        },
        // Unstable forms, which are all trait impls.
        _ => ImplHeader {
            owner: syn::Type::Verbatim(header),
            is_generic: true,
            is_for_trait: true,
        },
    })
}

/// Parses what follows `use`: whether it starts with `::`, and the tree.
pub(super) fn use_tree(input: ParseStream<'_>) -> syn::Result<(bool, UseTree)> {
    // `syn` has no tree for `use {::a, ::b}`, and the colons make no difference to the scan.
    fn without_inner_roots(tokens: TokenStream) -> TokenStream {
        use proc_macro2::{Group, TokenTree};
        let mut at_start = true;
        let kept = tokens.into_iter().filter_map(|token| match token {
            TokenTree::Punct(punct) if at_start && punct.as_char() == ':' => None,
            TokenTree::Group(group) if std::mem::take(&mut at_start) => {
                Some(Group::new(group.delimiter(), without_inner_roots(group.stream())).into())
            }
            token => {
                at_start = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ',');
                Some(token)
            }
        });
        kept.collect()
    }
    let is_absolute = input.parse::<Option<Token![::]>>()?.is_some();
    if input.peek(syn::token::Brace) {
        return Ok((
            is_absolute,
            syn::parse2(without_inner_roots(input.parse()?))?,
        ));
    }
    Ok((is_absolute, input.parse()?))
}

/// Flattens a `use` into one entry for each name that it binds, and each glob.
pub(super) fn imports(
    (is_absolute, tree): &(bool, UseTree),
    origin: Position,
) -> Vec<(String, Position, ItemKind)> {
    let mut found = Vec::new();
    let mut work = vec![(Vec::new(), tree)];
    while let Some((mut segments, tree)) = work.pop() {
        let (source, rename) = match tree {
            UseTree::Path(path) => {
                segments.push(name(&path.ident));
                work.push((segments, &path.tree));
                continue;
            }
            UseTree::Group(group) => {
                work.extend(
                    group
                        .items
                        .iter()
                        .rev()
                        .map(|tree| (segments.clone(), tree)),
                );
                continue;
            }
            UseTree::Glob(glob) => {
                let at = origin.of(glob.star_token.span);
                let path = ItemPath {
                    is_absolute: *is_absolute,
                    segments,
                    at,
                };
                found.push((String::new(), at, ItemKind::Glob(path)));
                continue;
            }
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(name(&leaf.rename))),
        };
        if source != "self" || segments.is_empty() {
            segments.push(name(source));
        }
        let at = origin.of(source.span());
        let path = ItemPath {
            is_absolute: *is_absolute,
            segments,
            at,
        };
        found.push((
            rename.unwrap_or_else(|| path.last().to_owned()),
            at,
            ItemKind::Import(path),
        ));
    }
    found
}
