//! Finds its way through Rust source without building tokens for most of it.
//!
//! Nearly all of a crate is function bodies, which declare nothing. This lexer steps over them
//! byte by byte, so that `syn` only ever sees attributes, imports and signatures. The loops index
//! slices on purpose: in an unoptimised build every iterator step is a call.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Literal,
    Lifetime,
    /// `///` or `/** */`.
    Doc,
    Open(u8),
    Close,
    Punct(u8),
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    pub(super) start: usize,
}

impl Token<'_> {
    pub(super) fn is(&self, punct: u8) -> bool {
        matches!(self.kind, Kind::Punct(byte) if byte == punct)
    }
}

/// What the fast pass stops at. The lexer then stands just after it.
pub(super) enum Landmark {
    Open,
    Close,
    Hash,
    Mod,
    /// The keyword `as`, at this offset.
    As(usize),
    String,
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    bytes: &'a [u8],
    pub(super) at: usize,
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
}

impl<'a> Lexer<'a> {
    /// A lexer over `range` of `text`. Offsets stay relative to the whole text.
    pub(super) fn new(text: &'a str, range: Range<usize>) -> Self {
        let text = &text[..range.end];
        Self {
            text,
            bytes: text.as_bytes(),
            at: range.start,
        }
    }

    /// A lexer over a whole file, past its shebang.
    pub(super) fn file(text: &'a str) -> Self {
        let mut lexer = Self::new(text, 0..text.len());
        if text.starts_with("#!")
            && Self::new(text, 2..text.len())
                .next()
                .is_none_or(|t| t.kind != Kind::Open(b'['))
        {
            lexer.at = text.find('\n').unwrap_or(text.len());
        }
        lexer
    }

    fn byte(&self, at: usize) -> u8 {
        if at < self.bytes.len() {
            self.bytes[at]
        } else {
            0
        }
    }

    pub(super) fn peek(&self) -> Option<Token<'a>> {
        self.clone().next()
    }

    /// Takes the next token if it is spelt `text`.
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let before = self.at;
        let found = self.next().is_some_and(|token| token.text == text);
        if !found {
            self.at = before;
        }
        found
    }

    pub(super) fn next(&mut self) -> Option<Token<'a>> {
        while self.at < self.bytes.len() {
            let start = self.at;
            let byte = self.bytes[start];
            self.at += 1;
            let kind = match byte {
                b' ' | b'\t'..=b'\r' => continue,
                b'/' if matches!(self.byte(self.at), b'/' | b'*') => {
                    self.at = self.comment_end(start);
                    match &self.bytes[start..self.at] {
                        [_, b'/', b'/', b'/', ..] | [_, b'*', b'*', b'*' | b'/', ..] => continue,
                        [_, b'/', b'/', ..] | [_, b'*', b'*', ..] => Kind::Doc,
                        _ => continue,
                    }
                }
                b'(' | b'[' | b'{' => Kind::Open(byte),
                b')' | b']' | b'}' => Kind::Close,
                b'"' => {
                    self.at = self.string_end(start);
                    Kind::Literal
                }
                b'\'' => self.character_or_lifetime(start),
                0x80.. if self.skip_wide_space(start) => continue,
                _ if is_word_byte(byte) => self.word(start),
                _ => Kind::Punct(byte),
            };
            return Some(Token {
                kind,
                text: &self.text[start..self.at],
                start,
            });
        }
        None
    }

    fn skip_wide_space(&mut self, start: usize) -> bool {
        let spaces = ['\u{85}', '\u{200e}', '\u{200f}', '\u{2028}', '\u{2029}'];
        let rest = self.text[start..].strip_prefix(spaces);
        rest.inspect(|rest| self.at = self.text.len() - rest.len())
            .is_some()
    }

    fn character_or_lifetime(&mut self, start: usize) -> Kind {
        if let Some(end) = self.character_end(start) {
            self.at = end;
            return Kind::Literal;
        }
        self.at = self.word_end(self.at);
        Kind::Lifetime
    }

    fn word(&mut self, start: usize) -> Kind {
        self.at = self.word_end(start);
        if self.byte(self.at) == b'#' && matches!(&self.bytes[start..self.at], b"r" | b"br" | b"cr")
        {
            let mut after = self.at;
            while self.byte(after) == b'#' {
                after += 1;
            }
            if self.byte(after) == b'"' {
                self.at = self.string_end(after);
                return Kind::Literal;
            }
            self.at = self.word_end(after);
        }
        if self.bytes[start].is_ascii_digit() {
            Kind::Literal
        } else {
            Kind::Word
        }
    }

    fn word_end(&self, mut at: usize) -> usize {
        let (bytes, end) = (self.bytes, self.bytes.len());
        while at < end && is_word_byte(bytes[at]) {
            at += 1;
        }
        at
    }

    fn comment_end(&self, start: usize) -> usize {
        let (bytes, end) = (self.bytes, self.bytes.len());
        let mut at = start + 2;
        if bytes[start + 1] == b'/' {
            while at < end && bytes[at] != b'\n' {
                at += 1;
            }
            return at;
        }
        let mut depth = 1;
        while at + 1 < end {
            match (bytes[at], bytes[at + 1]) {
                (b'*', b'/') if depth == 1 => return at + 2,
                (b'*', b'/') => (depth, at) = (depth - 1, at + 2),
                (b'/', b'*') => (depth, at) = (depth + 1, at + 2),
                _ => at += 1,
            }
        }
        end
    }

    /// The end of the string whose opening quote is at `quote`. It looks back for a raw prefix.
    fn string_end(&self, quote: usize) -> usize {
        let (bytes, end) = (self.bytes, self.bytes.len());
        let mut prefix = quote;
        while prefix > 0 && bytes[prefix - 1] == b'#' {
            prefix -= 1;
        }
        let raw = match &bytes[..prefix] {
            [.., before, b'b' | b'c', b'r'] | [.., before, b'r'] => !is_word_byte(*before),
            start => start == b"r",
        };
        let mut at = quote + 1;
        while at < end {
            match bytes[at] {
                b'\\' if !raw => at += 1,
                b'"' if !raw => return at + 1,
                b'"' if bytes[at + 1..].starts_with(&bytes[prefix..quote]) => {
                    return at + 1 + quote - prefix;
                }
                _ => {}
            }
            at += 1;
        }
        end
    }

    /// The end of the character literal that opens at `quote`, unless that is a lifetime.
    fn character_end(&self, quote: usize) -> Option<usize> {
        let mut at = quote + 2;
        if self.byte(quote + 1) == b'\\' {
            at += 1;
            while !matches!(self.byte(at), b'\'' | b'\n' | 0) {
                at += 1;
            }
        }
        while matches!(self.byte(at), 0x80..0xc0) {
            at += 1;
        }
        if self.byte(at) == b'\'' {
            Some(at + 1)
        } else {
            None
        }
    }

    /// Runs to the next landmark, over comments and literals.
    pub(super) fn landmark(&mut self) -> Option<Landmark> {
        let (bytes, end) = (self.bytes, self.bytes.len());
        let mut at = self.at;
        while at < end {
            let (found, length) = match bytes[at] {
                b'(' | b'[' | b'{' => (Landmark::Open, 1),
                b')' | b']' | b'}' => (Landmark::Close, 1),
                b'#' => (Landmark::Hash, 1),
                b'"' => (Landmark::String, self.string_end(at) - at),
                b'm' if at + 2 < end && bytes[at + 2] == b'd' && self.is_keyword(at, b"mod") => {
                    (Landmark::Mod, 3)
                }
                b'a' if at + 1 < end && bytes[at + 1] == b's' && self.is_keyword(at, b"as") => {
                    (Landmark::As(at), 2)
                }
                b'/' if matches!(self.byte(at + 1), b'/' | b'*') => {
                    at = self.comment_end(at);
                    continue;
                }
                b'\'' => {
                    at = self.character_end(at).unwrap_or(at + 1);
                    continue;
                }
                _ => {
                    at += 1;
                    continue;
                }
            };
            self.at = at + length;
            return Some(found);
        }
        self.at = end;
        None
    }

    fn is_keyword(&self, at: usize, keyword: &[u8]) -> bool {
        !is_word_byte(self.byte(at + keyword.len()))
            && (at == 0 || !is_word_byte(self.bytes[at - 1]))
            && self.bytes[at..].starts_with(keyword)
    }

    /// Steps past the group that was just opened, and tells what it held.
    pub(super) fn skip_group(&mut self) -> Group {
        let start = self.at;
        let (mut depth, mut has_hash) = (1, false);
        while let Some(landmark) = self.landmark() {
            match landmark {
                Landmark::Open => depth += 1,
                Landmark::Close if depth == 1 => {
                    return Group {
                        inside: start..self.at - 1,
                        has_hash,
                    };
                }
                Landmark::Close => depth -= 1,
                Landmark::Hash => has_hash = true,
                _ => {}
            }
        }
        Group {
            inside: start..self.at,
            has_hash,
        }
    }
}

pub(super) struct Group {
    pub(super) inside: Range<usize>,
    /// Whether an attribute could stand inside.
    pub(super) has_hash: bool,
}
