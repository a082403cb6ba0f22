use std::error::Error as StdError;
use std::fmt;

use foundry_runtime::ToolError;

/// Why a kernel could not be made or a call failed, and where in a template.
///
/// `Debug` prints the same sentence as `Display`, so that `main` can return it.
#[derive(Clone)]
pub struct Error(Box<(ErrorKind, Option<Position>)>);

/// A place in a template.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The prompt function that the template belongs to, if it is one's.
    pub function: Option<String>,
    /// The line, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
}

/// The causes of an [`Error`]. A function is named as in a template: `Plugin.function`.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A template is malformed.
    #[error("{0}")]
    Syntax(Syntax),
    /// A plugin or function has a name that a template could not spell.
    #[error("the name {0:?} must be made of A-Z, a-z, 0-9, `_` and `-`")]
    InvalidName(String),
    /// Two plugins, or two functions of one plugin, have this name.
    #[error("`{0}` is the name of more than one plugin or function")]
    DuplicateName(String),
    /// The factory has no such plugin.
    #[error("there is no plugin `{name}`; there are: {}", list(.known))]
    UnknownPlugin {
        /// The name that was asked for.
        name: String,
        /// The plugins that there are.
        known: Vec<String>,
    },
    /// The kernel has no such function.
    #[error("there is no function `{name}`; there are: {}", list(.known))]
    UnknownFunction {
        /// The name that was asked for.
        name: String,
        /// The functions that there are.
        known: Vec<String>,
    },
    /// A name fits several functions.
    #[error("`{name}` could mean any of {}", list(.candidates))]
    AmbiguousFunction {
        /// The name that was asked for.
        name: String,
        /// The functions that it fits.
        candidates: Vec<String>,
    },
    /// The arguments are not a map or struct, for this reason.
    #[error("the arguments must be a map, a struct or `()`: {0}")]
    InvalidArguments(String),
    /// A template uses this variable, which is not among the arguments.
    #[error("the variable `${0}` has no value")]
    MissingVariable(String),
    /// A required parameter gets no value.
    #[error("`{function}` needs a value for `{parameter}`")]
    MissingArgument {
        /// The function.
        function: String,
        /// The parameter.
        parameter: String,
    },
    /// An argument fits no parameter.
    #[error("`{function}` has no parameter for {argument}; it has: {}", list(.known))]
    UnknownArgument {
        /// The function.
        function: String,
        /// The argument's name in backticks, or that it is positional.
        argument: String,
        /// The function's parameters.
        known: Vec<String>,
    },
    /// A parameter gets two values.
    #[error("`{function}` is given `{parameter}` twice")]
    RepeatedArgument {
        /// The function.
        function: String,
        /// The parameter.
        parameter: String,
    },
    /// A template calls this function, which requires approval. Rendering cannot wait for one.
    #[error("`{0}` requires approval, so a template cannot call it")]
    RequiresApproval(String),
    /// Prompt functions are nested too deeply.
    #[error("prompt functions are nested more than {limit} deep; does one call itself?")]
    TooDeep {
        /// The limit.
        limit: usize,
    },
    /// One rendering would call too many functions.
    #[error("the template calls more than {limit} functions")]
    TooManyCalls {
        /// The limit.
        limit: usize,
    },
    /// A template, or what it renders to, is too long.
    #[error("the prompt is longer than {limit} bytes")]
    TooLarge {
        /// The limit.
        limit: usize,
    },
    /// A function failed. The message is for the host, and quotes the cause.
    #[error("`{function}` failed: {}", cause(.error))]
    Function {
        /// The function.
        function: String,
        /// Its error.
        error: ToolError,
    },
    /// The runtime could not set a call up, the model call failed, or the call was cancelled.
    #[error("{0}")]
    Runtime(foundry_runtime::Error),
}

/// The ways in which a template can be malformed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Syntax {
    /// A block has no `}}`.
    #[error(r#"this `{{{{` is never closed; for the braces themselves write `{{{{ "{{{{" }}}}`"#)]
    UnclosedBlock,
    /// A quoted value has no closing quote.
    #[error("this quote is never closed")]
    UnclosedQuote,
    /// A name is missing, or starts with another character.
    #[error("expected a name of letters, digits and `_`")]
    ExpectedName,
    /// An argument is a bare word or number.
    #[error("expected a `$variable` or a quoted value")]
    ExpectedValue,
    /// Something follows a name or a value without a space.
    #[error("expected a space or `}}}}`")]
    ExpectedSpace,
    /// Something follows the variable or value of a block.
    #[error("expected `}}}}`: only a function takes arguments")]
    ExpectedEnd,
    /// A positional argument is not the first.
    #[error("only the first argument can go without a name; write `name=value`")]
    LatePositional,
}

fn list(names: &[String]) -> String {
    let quoted: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
    if quoted.is_empty() {
        "none".to_owned()
    } else {
        quoted.join(", ")
    }
}

fn cause(error: &ToolError) -> String {
    error
        .source()
        .map_or_else(|| error.to_string(), ToString::to_string)
}

impl Error {
    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.0
    }

    /// Where in a template it is. Of nested templates, it is in the innermost.
    pub fn position(&self) -> Option<&Position> {
        self.0.1.as_ref()
    }

    pub(crate) fn or_at(mut self, position: impl FnOnce() -> Position) -> Self {
        self.0.1.get_or_insert_with(position);
        self
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new((kind, None)))
    }
}

impl From<foundry_runtime::Error> for Error {
    fn from(error: foundry_runtime::Error) -> Self {
        ErrorKind::Runtime(error).into()
    }
}

impl From<foundry_runtime::ChatError> for Error {
    fn from(error: foundry_runtime::ChatError) -> Self {
        foundry_runtime::Error::from(error).into()
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)?;
        self.function
            .iter()
            .try_for_each(|function| write!(f, " of `{function}`"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.position()
            .iter()
            .try_for_each(|position| write!(f, "{position}: "))?;
        self.kind().fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self.kind() {
            ErrorKind::Function { error, .. } => Some(error),
            ErrorKind::Runtime(error) => error.source(),
            _ => None,
        }
    }
}
