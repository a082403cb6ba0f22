//! Reads attributes: `cfg`, `cfg_attr`, `path`, docs, and the arguments of possible markers.

use super::outline::{Argument, Attributes, Mark, Value};
use super::survey::may_be_marker;
use super::syntax;
use crate::cfg::Cfg;
use crate::position::Position;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt as _;
use syn::parse::{ParseStream, Parser as _};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned as _;
use syn::{Expr, Lit, Meta, Token};

pub(super) fn read(attributes: &[syn::Attribute], origin: Position) -> Attributes {
    let mut found = Attributes::default();
    for attribute in attributes {
        add(&mut found, &attribute.meta, &[], origin);
    }
    found
}

/// `within` holds the conditions of the `cfg_attr`s that `meta` stands in.
fn add(found: &mut Attributes, meta: &Meta, within: &[Cfg], origin: Position) {
    let Some(last) = meta.path().segments.last() else {
        return;
    };
    let mut require = |cfg| {
        let applies = Cfg::All(within.to_vec());
        found.cfg.push(Cfg::Any(vec![Cfg::Not(vec![applies]), cfg]));
    };
    // A `cfg` that does not parse is rustc's to report, and it fails the build.
    match (last.ident.to_string().as_str(), meta) {
        ("cfg", Meta::List(list)) => {
            if let Ok(all) = list.parse_args_with(Cfg::parse_list) {
                require(Cfg::All(all));
            }
        }
        ("test", _) => require(Cfg::Set(("test".to_owned(), None))),
        ("cfg_attr", Meta::List(list)) => {
            let parsed = list.parse_args_with(|input: ParseStream<'_>| {
                let cfg = Cfg::parse(input)?;
                input.parse::<Token![,]>()?;
                Ok((cfg, Punctuated::<Meta, Token![,]>::parse_terminated(input)?))
            });
            if let Ok((cfg, inner)) = parsed {
                let within = [within, &[cfg]].concat();
                inner
                    .iter()
                    .for_each(|meta| add(found, meta, &within, origin));
            }
        }
        (name @ ("path" | "doc"), Meta::NameValue(pair)) => {
            if let Expr::Lit(syn::ExprLit {
                lit: Lit::Str(text),
                ..
            }) = &pair.value
            {
                let list = if name == "path" {
                    &mut found.paths
                } else {
                    &mut found.docs
                };
                list.push((within.to_vec(), text.value()));
            }
        }
        (name, _) if may_be_marker(name) => found.marks.push(mark(meta, within, origin)),
        _ => {}
    }
}

fn mark(meta: &Meta, within: &[Cfg], origin: Position) -> Mark {
    let path = syntax::item_path(meta.path(), origin);
    let mut mark = Mark {
        path,
        cfg: within.to_vec(),
        arguments: Vec::new(),
        malformed: None,
        key: 0,
    };
    match meta {
        Meta::Path(_) => {}
        Meta::NameValue(pair) => {
            let at = origin.of(first_span(&pair.value));
            mark.malformed = Some((at, "arguments go in parentheses".to_owned()));
        }
        Meta::List(list) => {
            mark.key = key(list.tokens.clone(), 0);
            let mut start = origin;
            let parser = |input: ParseStream<'_>| {
                while !input.is_empty() {
                    start = origin.of(input.span());
                    mark.arguments.push(argument(input, origin)?);
                    if !input.is_empty() {
                        start = origin.of(input.span());
                        input.parse::<Token![,]>()?;
                    }
                }
                Ok(())
            };
            if let Err(error) = parser.parse2(list.tokens.clone()) {
                let cause = error.to_string();
                let cause = cause
                    .split(" one of:")
                    .next()
                    .filter(|short| short.len() == cause.len());
                mark.malformed = Some((start, cause.unwrap_or("expected a value").to_owned()));
            }
        }
    }
    mark
}

/// The number that `foundry-macros` derives from the same tokens, to name a hidden item.
fn key(tokens: TokenStream, seed: u64) -> u64 {
    tokens.into_iter().fold(seed, |sum, token| match token {
        TokenTree::Group(group) => key(group.stream(), sum.rotate_left(7)).rotate_left(11),
        leaf => leaf.to_string().bytes().fold(sum, |sum, byte| {
            (sum ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        }),
    })
}

fn argument(input: ParseStream<'_>, origin: Position) -> syn::Result<Argument> {
    let mut key = None;
    if input.peek(syn::Ident::peek_any) && input.peek2(Token![=]) && !input.peek2(Token![==]) {
        let ident = input.call(syn::Ident::parse_any)?;
        input.parse::<Token![=]>()?;
        key = Some((origin.of(ident.span()), ident.to_string()));
    }
    let at = origin.of(input.span());
    let value = if matches!(&key, Some((_, key)) if key == "output") {
        let ty = input.parse::<syn::Type>()?;
        Value::Type((source_text(&ty), syntax::type_use(&ty, origin)))
    } else if input.peek(syn::LitStr) && (input.peek2(Token![,]) || is_last(input)) {
        // By far the commonest value, and much quicker to read than as an expression.
        Value::Text(input.parse::<syn::LitStr>()?.value())
    } else {
        value(&input.parse()?, origin)
    };
    Ok(Argument { key, at, value })
}

fn is_last(input: ParseStream<'_>) -> bool {
    input
        .cursor()
        .token_tree()
        .is_some_and(|(_, rest)| rest.eof())
}

fn value(expression: &Expr, origin: Position) -> Value {
    match expression {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Str(text) => Value::Text(text.value()),
            Lit::Char(character) => Value::Text(character.value().to_string()),
            Lit::Bool(flag) => Value::Bool(flag.value),
            Lit::Int(number) => Value::Number(number.base10_digits().to_owned()),
            Lit::Float(number) => match number.base10_parse::<f64>() {
                Ok(number) if number.is_finite() => Value::Number(format!("{number:?}")),
                _ => source(expression),
            },
            _ => source(expression),
        },
        Expr::Unary(syn::ExprUnary {
            op: syn::UnOp::Neg(_),
            expr,
            ..
        }) if matches!(**expr, Expr::Lit(_)) => match value(expr, origin) {
            Value::Number(digits) => Value::Number(format!("-{digits}")),
            _ => source(expression),
        },
        Expr::Path(path)
            if path.qself.is_none() && path.path.segments.iter().all(|s| s.arguments.is_none()) =>
        {
            Value::Path(syntax::item_path(&path.path, origin))
        }
        Expr::Array(array) => {
            let element = |element| Argument {
                key: None,
                at: origin.of(first_span(element)),
                value: value(element, origin),
            };
            Value::List(array.elems.iter().map(element).collect())
        }
        _ => source(expression),
    }
}

fn source(syntax: &impl ToTokens) -> Value {
    Value::Code(source_text(syntax))
}

fn source_text(syntax: &impl ToTokens) -> String {
    let text = syntax
        .span()
        .source_text()
        .unwrap_or_else(|| syntax.to_token_stream().to_string());
    text.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

pub(super) fn first_span(syntax: &impl ToTokens) -> Span {
    syntax
        .to_token_stream()
        .into_iter()
        .next()
        .map_or_else(Span::call_site, |token| token.span())
}
