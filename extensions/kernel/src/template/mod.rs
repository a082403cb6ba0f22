//! A parsed prompt template.

mod parser;

use crate::{Error, ErrorKind, Position, limits};

#[derive(Debug)]
pub(crate) struct Template {
    /// The prompt function that it belongs to.
    function: Option<String>,
    source: String,
    pub(crate) blocks: Vec<Block>,
}

#[derive(Debug)]
pub(crate) enum Block {
    /// Plain text, a quoted value or a variable.
    Insert(Operand),
    Call(Call),
}

#[derive(Debug)]
pub(crate) enum Operand {
    Text(String),
    Variable { name: String, offset: usize },
}

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) plugin: Option<String>,
    pub(crate) function: String,
    /// Only the first can be without a name.
    pub(crate) arguments: Vec<(Option<String>, Operand)>,
    pub(crate) offset: usize,
}

impl Template {
    pub(crate) fn parse(function: Option<&str>, text: &str) -> Result<Self, Error> {
        limits::check_size(text.len())?;
        let mut template = Self {
            function: function.map(str::to_owned),
            // How an editor saved the file is no part of the prompt.
            source: text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
            blocks: Vec::new(),
        };
        template.blocks = parser::parse(&template.source)
            .map_err(|(offset, syntax)| template.locate(offset, ErrorKind::Syntax(syntax)))?;
        Ok(template)
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Call(call) => Some(call),
            Block::Insert(_) => None,
        })
    }

    /// Each use of a variable, in order.
    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        let operands = self.blocks.iter().flat_map(|block| match block {
            Block::Insert(operand) => vec![operand],
            Block::Call(call) => call.arguments.iter().map(|(_, operand)| operand).collect(),
        });
        operands.filter_map(|operand| match operand {
            Operand::Variable { name, .. } => Some(name.as_str()),
            Operand::Text(_) => None,
        })
    }

    /// Places an error at `offset`, unless a nested template has placed it already.
    pub(crate) fn locate(&self, offset: usize, error: impl Into<Error>) -> Error {
        error.into().or_at(|| {
            let mut lines = self.source[..offset].split('\n');
            Position {
                function: self.function.clone(),
                line: lines.clone().count(),
                column: lines.next_back().unwrap_or_default().chars().count() + 1,
            }
        })
    }
}
