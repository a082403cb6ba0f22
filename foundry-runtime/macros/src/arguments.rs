//! A marker's arguments. What is malformed is the build script's to report, so it is skipped here.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::format_ident;
use syn::ext::IdentExt as _;
use syn::parse::{ParseStream, Parser as _};
use syn::{Expr, Token};

pub(crate) struct Arguments {
    values: Vec<(Option<Ident>, Expr)>,
    pub(crate) output: Option<syn::Type>,
    key: u64,
}

impl Arguments {
    pub(crate) fn read(tokens: TokenStream) -> Self {
        let mut arguments = Self {
            values: Vec::new(),
            output: None,
            key: key(tokens.clone(), 0),
        };
        let _ = (|input: ParseStream<'_>| arguments.parse(input)).parse2(tokens);
        arguments
    }

    fn parse(&mut self, input: ParseStream<'_>) -> syn::Result<()> {
        loop {
            let mut name = None;
            if input.peek(Ident::peek_any) && input.peek2(Token![=]) && !input.peek2(Token![==]) {
                name = Some(input.call(Ident::parse_any)?);
                input.parse::<Token![=]>()?;
            }
            match name {
                Some(name) if name == "output" => self.output = Some(input.parse()?),
                name => self.values.push((name, input.parse()?)),
            }
            input.parse::<Token![,]>()?;
        }
    }

    pub(crate) fn positional(&self) -> impl Iterator<Item = &Expr> {
        self.values
            .iter()
            .filter(|(name, _)| name.is_none())
            .map(|(_, value)| value)
    }

    pub(crate) fn keyed(&self, key: &str) -> Option<&Expr> {
        let found = self
            .values
            .iter()
            .find(|(name, _)| name.as_ref().is_some_and(|name| name == key));
        found.map(|(_, value)| value)
    }

    /// Whether `key` or `key = true` is given.
    pub(crate) fn has_flag(&self, key: &str) -> bool {
        let is_true = |value: &Expr| matches!(value, Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(flag), .. }) if flag.value);
        self.keyed(key).is_some_and(is_true)
            || self
                .positional()
                .filter_map(as_path)
                .any(|path| path.is_ident(key))
    }

    pub(crate) fn paths(&self, key: &str) -> Vec<&syn::Path> {
        let Some(Expr::Array(list)) = self.keyed(key) else {
            return Vec::new();
        };
        list.elems.iter().filter_map(as_path).collect()
    }

    /// The name under which generated code finds what this attribute compiles.
    pub(crate) fn hidden(&self, role: &str) -> Ident {
        format_ident!("__foundry_{role}_{}", format!("{:016x}", self.key))
    }
}

pub(crate) fn as_path(value: &Expr) -> Option<&syn::Path> {
    match value {
        Expr::Path(path) => Some(&path.path),
        _ => None,
    }
}

/// The number that `foundry-build` derives from the same tokens. Unlike a position, it survives
/// the edits that an editor has not saved yet.
fn key(tokens: TokenStream, seed: u64) -> u64 {
    tokens.into_iter().fold(seed, |sum, token| match token {
        TokenTree::Group(group) => key(group.stream(), sum.rotate_left(7)).rotate_left(11),
        leaf => leaf.to_string().bytes().fold(sum, |sum, byte| {
            (sum ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        }),
    })
}
