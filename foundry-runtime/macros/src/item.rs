//! The little that a marker needs to know about its item. It works on tokens, so that an item that
//! is still being typed passes through as it is.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};

pub(crate) struct Item {
    pub(crate) name: Ident,
    /// A struct without generics, which is all that hidden items are added to.
    pub(crate) is_plain_struct: bool,
    pub(crate) is_private: bool,
}

/// The tokens, without the invisible groups that `macro_rules!` puts around fragments.
fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let flat = tokens.into_iter().flat_map(|token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flatten(group.stream()),
        token => vec![token],
    });
    flat.collect()
}

fn is_punct(token: Option<&TokenTree>, character: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == character)
}

impl Item {
    pub(crate) fn read(tokens: TokenStream) -> Option<Self> {
        const KEYWORDS: [&str; 9] = [
            "struct", "fn", "enum", "union", "trait", "mod", "type", "static", "const",
        ];
        const QUALIFIERS: [&str; 5] = ["fn", "async", "unsafe", "extern", "mut"];
        let tokens = flatten(tokens);
        let is_one_of = |index: usize, words: &[&str]| matches!(tokens.get(index), Some(TokenTree::Ident(word)) if words.iter().any(|w| word == w));
        let keyword = (0..tokens.len())
            .find(|index| is_one_of(*index, &KEYWORDS) && !is_one_of(index + 1, &QUALIFIERS))?;
        let TokenTree::Ident(name) = tokens.get(keyword + 1)? else {
            return None;
        };
        let is_plain_struct =
            is_one_of(keyword, &["struct"]) && !is_punct(tokens.get(keyword + 2), '<');
        Some(Self {
            name: name.clone(),
            is_plain_struct,
            is_private: !(0..keyword).any(|index| is_one_of(index, &["pub"])),
        })
    }
}

/// Removes doc comments and `#[param]` from a function's parameters, where rustc refuses them.
pub(crate) fn without_parameter_attributes(function: TokenStream) -> TokenStream {
    let mut after_keyword = false;
    let tokens = function.into_iter().map(|token| match token {
        TokenTree::Group(group) if after_keyword && group.delimiter() == Delimiter::Parenthesis => {
            let mut kept: Vec<TokenTree> = Vec::new();
            for token in group.stream() {
                match token {
                    TokenTree::Group(attribute) if is_punct(kept.last(), '#') => {
                        match foreign_part(attribute.stream()) {
                            Some(rest) => kept.push(regroup(&attribute, rest)),
                            None => drop(kept.pop()),
                        }
                    }
                    token => kept.push(token),
                }
            }
            regroup(&group, kept.into_iter().collect())
        }
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            regroup(&group, without_parameter_attributes(group.stream()))
        }
        token => {
            after_keyword |= matches!(&token, TokenTree::Ident(word) if word == "fn");
            token
        }
    });
    tokens.collect()
}

/// What is left of an attribute without the parts that are ours.
fn foreign_part(attribute: TokenStream) -> Option<TokenStream> {
    let tokens = flatten(attribute.clone());
    let path = tokens
        .iter()
        .take_while(|token| matches!(token, TokenTree::Ident(_)) || is_punct(Some(token), ':'));
    match (path.last().map(ToString::to_string).as_deref(), &tokens[..]) {
        (Some("doc" | "param"), _) => None,
        (Some("cfg_attr"), [name, TokenTree::Group(list)]) => {
            let list_tokens: Vec<_> = list.stream().into_iter().collect();
            let mut parts = list_tokens
                .split(|token| is_punct(Some(token), ','))
                .map(|part| part.iter().cloned().collect());
            let condition: TokenStream = parts.next()?;
            let kept: Vec<_> = parts
                .filter(|part| !part.is_empty())
                .filter_map(foreign_part)
                .collect();
            (!kept.is_empty()).then(|| quote::quote!(#name(#condition, #(#kept),*)))
        }
        _ => Some(attribute),
    }
}

fn regroup(original: &Group, inside: TokenStream) -> TokenTree {
    let mut group = Group::new(original.delimiter(), inside);
    group.set_span(original.span());
    group.into()
}
