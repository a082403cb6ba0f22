//! Lines and columns, counted as rustc counts them.

use crate::codec::record;

record! {
    /// Both numbers start at 1, and the column counts characters.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Position {
        line: usize,
        column: usize,
    }
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    /// Where `span` starts, in a fragment that was cut from its file at `self`.
    pub(crate) fn of(self, span: proc_macro2::Span) -> Self {
        let start = span.start();
        let first_column = if start.line <= 1 { self.column } else { 1 };
        Self {
            line: self.line + start.line.saturating_sub(1),
            column: first_column + start.column,
        }
    }
}

/// Turns offsets into positions. It carries on from the last answer, so ask in rising order.
pub(crate) struct Lines<'a> {
    bytes: &'a [u8],
    offset: usize,
    position: Position,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self {
            bytes: text.as_bytes(),
            offset: 0,
            position: Position::START,
        }
    }

    pub(crate) fn position(&mut self, offset: usize) -> Position {
        if offset < self.offset {
            (self.offset, self.position) = (0, Position::START);
        }
        let (
            bytes,
            mut at,
            Position {
                mut line,
                mut column,
            },
        ) = (self.bytes, self.offset, self.position);
        while at < offset {
            match bytes[at] {
                b'\n' => (line, column) = (line + 1, 1),
                0x80..0xc0 => {}
                _ => column += 1,
            }
            at += 1;
        }
        (self.offset, self.position) = (offset, Position { line, column });
        self.position
    }
}
