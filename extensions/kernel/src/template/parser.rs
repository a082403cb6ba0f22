//! Semantic Kernel's default template syntax.
//!
//! ```text
//! block    = "{{" (operand | function [operand] {name "=" operand}) "}}"
//! function = [name "."] name
//! operand  = "$" name | quoted value
//! ```

use super::{Block, Call, Operand};
use crate::Syntax;
use crate::names::is_name_character;

/// The error comes with its byte offset.
type Parsed<T> = Result<T, (usize, Syntax)>;

const OPEN: &str = "{{";
const CLOSE: &str = "}}";

pub(super) fn parse(source: &str) -> Parsed<Vec<Block>> {
    let mut blocks = Vec::new();
    let (mut text_start, mut from) = (0, 0);
    let text =
        |text: &str| (!text.is_empty()).then(|| Block::Insert(Operand::Text(text.to_owned())));
    let last_close = source.rfind(CLOSE);
    while let Some(open) = source[from..].find(OPEN).map(|found| from + found) {
        let mut cursor = Cursor {
            source,
            open,
            at: open + OPEN.len(),
        };
        if !cursor.starts_a_block(last_close) {
            from = open + 1;
            continue;
        }
        blocks.extend(text(&source[text_start..open]));
        blocks.push(cursor.block()?);
        (text_start, from) = (cursor.at, cursor.at);
    }
    blocks.extend(text(&source[text_start..]));
    Ok(blocks)
}

struct Cursor<'a> {
    source: &'a str,
    /// Where the block's braces are.
    open: usize,
    at: usize,
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn skip_space(&mut self) -> bool {
        let length = self.rest().len() - self.rest().trim_start().len();
        self.at += length;
        length > 0
    }

    /// Braces are text where they are empty, lead up to other braces as in `{{{$x}}}`, or are
    /// neither closed nor followed by what a block could start with.
    fn starts_a_block(&mut self, last_close: Option<usize>) -> bool {
        if self.rest().starts_with('{') {
            return false;
        }
        self.skip_space();
        let rest = self.rest();
        if self.is_at_operand() || rest.starts_with(is_name_character) {
            return true;
        }
        let is_reopened = || {
            rest.find(OPEN)
                .is_some_and(|open| !rest[..open].contains(CLOSE))
        };
        !rest.starts_with(CLOSE)
            && last_close.is_some_and(|close| close > self.at)
            && !is_reopened()
    }

    fn is_at_operand(&self) -> bool {
        self.rest().starts_with(['$', '"', '\''])
    }

    fn block(&mut self) -> Parsed<Block> {
        if !self.is_at_operand() {
            return self.call().map(Block::Call);
        }
        let operand = self.operand()?;
        if !self.closes()? {
            return self.fail(Syntax::ExpectedEnd);
        }
        Ok(Block::Insert(operand))
    }

    fn call(&mut self) -> Parsed<Call> {
        let offset = self.at;
        let first = self.name()?;
        let (plugin, function) = if self.eat(".") {
            (Some(first), self.name()?)
        } else {
            (None, first)
        };
        let mut arguments = Vec::new();
        while !self.closes()? {
            let name = match self.is_at_operand() {
                true if arguments.is_empty() => None,
                true => return self.fail(Syntax::LatePositional),
                false => Some(self.argument_name()?),
            };
            arguments.push((name, self.operand()?));
        }
        Ok(Call {
            plugin,
            function,
            arguments,
            offset,
        })
    }

    fn argument_name(&mut self) -> Parsed<String> {
        let start = self.at;
        let name = self.name()?;
        self.skip_space();
        if !self.eat("=") {
            self.at = start;
            return self.fail(Syntax::ExpectedValue);
        }
        self.skip_space();
        Ok(name)
    }

    /// After a token: whether the block ends here, or else another token follows a space.
    fn closes(&mut self) -> Parsed<bool> {
        let has_space = self.skip_space();
        match self.eat(CLOSE) {
            false if !has_space => self.fail(Syntax::ExpectedSpace),
            closes => Ok(closes),
        }
    }

    fn operand(&mut self) -> Parsed<Operand> {
        let offset = self.at;
        if self.eat("$") {
            return Ok(Operand::Variable {
                name: self.name()?,
                offset,
            });
        }
        let mut characters = self.rest().char_indices().peekable();
        let Some((_, quote @ ('"' | '\''))) = characters.next() else {
            return self.fail(Syntax::ExpectedValue);
        };
        let mut value = String::new();
        while let Some((index, character)) = characters.next() {
            if character == quote {
                self.at += index + 1;
                return Ok(Operand::Text(value));
            }
            let escaped = characters
                .next_if(|(_, next)| character == '\\' && matches!(next, '"' | '\'' | '\\'));
            value.push(escaped.map_or(character, |(_, escaped)| escaped));
        }
        Err((offset, Syntax::UnclosedQuote))
    }

    fn name(&mut self) -> Parsed<String> {
        let rest = self.rest();
        let length = rest.len() - rest.trim_start_matches(is_name_character).len();
        if length == 0 {
            return self.fail(Syntax::ExpectedName);
        }
        self.at += length;
        Ok(rest[..length].to_owned())
    }

    /// Where the closing braces are missing, whatever went wrong here follows from that.
    fn fail<T>(&self, syntax: Syntax) -> Parsed<T> {
        let rest = self.rest();
        match rest.find(CLOSE) {
            Some(close) if !rest[..close].contains(OPEN) => Err((self.at, syntax)),
            _ => Err((self.open, Syntax::UnclosedBlock)),
        }
    }
}
