//! What can be told about an item from its tokens, without parsing it.

use super::lexer::{Kind, Lexer, Token};
use super::outline::Receiver;
use crate::limits::MAX_CHAIN;
use std::ops::Range;

/// The rest of an item: the offset where its header ends, and its braces.
pub(super) struct Tail {
    pub(super) header_end: usize,
    pub(super) body: Option<Range<usize>>,
    pub(super) has_hash: bool,
}

/// Counts `<` and `>`, without taking the `>` of `->` for one.
#[derive(Default)]
struct Angles {
    depth: usize,
    after_minus: bool,
}

impl Angles {
    fn see(&mut self, token: &Token<'_>) {
        match token.kind {
            Kind::Punct(b'<') => self.depth += 1,
            Kind::Punct(b'>') if !self.after_minus && self.depth > 0 => self.depth -= 1,
            _ => {}
        }
        self.after_minus = token.is(b'-');
    }
}

/// Runs to the end of the item that the lexer is in.
pub(super) fn tail(lexer: &mut Lexer<'_>, ends_at_brace: bool) -> Tail {
    let mut angles = Angles::default();
    let mut has_hash = false;
    while let Some(token) = lexer.next() {
        angles.see(&token);
        match token.kind {
            Kind::Punct(b';') => {
                return Tail {
                    header_end: token.start,
                    body: None,
                    has_hash,
                };
            }
            Kind::Open(bracket) => {
                let group = lexer.skip_group();
                has_hash |= group.has_hash && bracket == b'{';
                // Braces between angle brackets are a const argument.
                if bracket == b'{' && ends_at_brace && angles.depth == 0 {
                    return Tail {
                        header_end: token.start,
                        body: Some(group.inside),
                        has_hash,
                    };
                }
            }
            _ => {}
        }
    }
    Tail {
        header_end: lexer.at,
        body: None,
        has_hash,
    }
}

/// The receiver and the number of other parameters, for a lexer that stands after a function's name.
pub(super) fn shape(mut lexer: Lexer<'_>) -> (Receiver, usize) {
    let mut angles = Angles::default();
    while let Some(token) = lexer.next() {
        angles.see(&token);
        match token.kind {
            Kind::Open(b'(') if angles.depth == 0 => break,
            Kind::Punct(b';') if angles.depth == 0 => return (Receiver::None, 0),
            _ => {}
        }
    }
    let (mut count, mut is_between) = (0, true);
    let mut first = Vec::new();
    while let Some(token) = lexer.next() {
        angles.see(&token);
        match token.kind {
            Kind::Close => break,
            Kind::Punct(b',') if angles.depth == 0 => is_between = true,
            Kind::Doc | Kind::Lifetime | Kind::Punct(b'#') => {}
            Kind::Open(_) => drop(lexer.skip_group()),
            _ => {
                count += usize::from(std::mem::take(&mut is_between));
                if count == 1 {
                    first.push(token.text);
                }
            }
        }
    }
    match first[..] {
        ["&", "self"] | ["self", ":", "&", "Self"] => (Receiver::Shared, count - 1),
        ["self", ":", ":", ..] => (Receiver::None, count),
        ["self", ..] | ["mut", "self", ..] | ["&", "mut", "self"] => (Receiver::Other, count - 1),
        _ => (Receiver::None, count),
    }
}

/// Whether `syn` could recurse too deep, as it does once for each link of `&&&&T` or `a::b::c`.
/// A list may be of any length, since a chain ends where the next element starts.
pub(super) fn has_long_chain(mut lexer: Lexer<'_>) -> bool {
    #[derive(Default)]
    struct Level {
        /// The length of the chain at the bracket that opened this level.
        base: usize,
        angles: Angles,
        /// Between a closure's bars, as between angle brackets, a comma ends nothing.
        has_bar: bool,
    }
    let (mut length, mut level, mut outer) = (0, Level::default(), Vec::new());
    while let Some(token) = lexer.next().filter(|_| length <= MAX_CHAIN) {
        length += 1;
        level.angles.see(&token);
        match token.kind {
            Kind::Open(_) => outer.push(std::mem::replace(
                &mut level,
                Level {
                    base: length,
                    ..Level::default()
                },
            )),
            Kind::Close => (length, level) = (level.base, outer.pop().unwrap_or_default()),
            Kind::Punct(b'|') => level.has_bar = true,
            Kind::Punct(b',') if level.angles.depth == 0 && !level.has_bar => length = level.base,
            Kind::Punct(b'#') if outer.is_empty() && level.angles.depth == 0 => length = 0,
            Kind::Doc => length -= 1,
            _ => {}
        }
    }
    length > MAX_CHAIN
}
