//! The one fast pass that every file gets. It decides whether the file is worth parsing.

use super::lexer::{Kind, Landmark, Lexer, Token, is_word_byte};
use super::outline::Fault;
use crate::codec::record;
use crate::limits::MAX_NESTING;
use crate::marker::Marker;
use crate::position::Lines;

record! {
    #[derive(Default)]
    struct Survey {
        /// Has a `mod name;`.
        has_modules: bool,
        /// Has a string that ends in `foundry.rs`.
        names_registry: bool,
        /// The attribute names that could be markers.
        attributes: Vec<String>,
        /// The names under which markers are imported with `as`.
        aliases: Vec<String>,
        fault: Option<Fault>,
    }
}

pub(super) fn survey(text: &str) -> Survey {
    let mut survey = Survey::default();
    let mut lexer = Lexer::file(text);
    let position = |offset| Lines::new(text).position(offset);
    let mut depth = 0;
    while let Some(landmark) = lexer.landmark() {
        match landmark {
            Landmark::Open if depth == MAX_NESTING => {
                let cause = format!("brackets nest more than {MAX_NESTING} deep");
                survey.fault = Some(Fault::Limit((position(lexer.at - 1), cause)));
                return survey;
            }
            Landmark::Open => depth += 1,
            Landmark::Close if depth == 0 => {
                survey.fault = Some(Fault::Syntax(position(lexer.at - 1)));
            }
            Landmark::Close => depth -= 1,
            Landmark::Hash => {
                for name in attribute_names(lexer.clone()) {
                    if may_be_marker(name.text) && !survey.attributes.iter().any(|n| n == name.text)
                    {
                        survey.attributes.push(name.text.to_owned());
                    }
                }
            }
            Landmark::Mod => {
                let mut ahead = lexer.clone();
                survey.has_modules |= ahead.next().is_some() && ahead.eat(";");
            }
            Landmark::As(at) => {
                let before = text[..at].trim_ascii_end();
                let start = before.bytes().rposition(|byte| !is_word_byte(byte));
                if Marker::named(&before[start.map_or(0, |at| at + 1)..]).is_some() {
                    survey
                        .aliases
                        .extend(lexer.peek().map(|alias| alias.text.to_owned()));
                }
            }
            Landmark::String => survey.names_registry |= text[..lexer.at].ends_with("foundry.rs\""),
        }
    }
    if depth > 0 {
        survey.fault = Some(Fault::Syntax(position(text.len())));
    }
    survey
}

/// The last segment of the attribute's path, for a lexer that stands after a `#`. For a
/// `cfg_attr` it is every word inside as well.
pub(super) fn attribute_names(mut lexer: Lexer<'_>) -> Vec<Token<'_>> {
    let mut names = Vec::new();
    if !lexer.eat("[") {
        return names;
    }
    while let Some(token) = lexer.next() {
        match token.kind {
            Kind::Word => names = vec![token],
            Kind::Punct(b':') => {}
            _ => break,
        }
    }
    if matches!(&names[..], [name] if name.text == "cfg_attr") {
        let mut depth = 1;
        while let (Some(token), 1..=MAX_NESTING) = (lexer.next(), depth) {
            match token.kind {
                Kind::Word => names.push(token),
                Kind::Open(_) => depth += 1,
                Kind::Close => depth -= 1,
                _ => {}
            }
        }
    }
    names
}

/// A marker can be imported under any name, but not under one of these.
pub(super) fn may_be_marker(name: &str) -> bool {
    const FOREIGN: &[&str] = &[
        "allow",
        "cfg",
        "cfg_attr",
        "cold",
        "default",
        "deny",
        "deprecated",
        "derive",
        "doc",
        "error",
        "expect",
        "feature",
        "from",
        "inline",
        "instrument",
        "macro_export",
        "macro_use",
        "main",
        "must_use",
        "non_exhaustive",
        "path",
        "repr",
        "schemars",
        "serde",
        "test",
        "track_caller",
        "warn",
    ];
    FOREIGN.binary_search(&name).is_err()
}
