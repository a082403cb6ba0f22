//! What the scan keeps of one file. It depends on that file's text alone, so it can be cached.

use crate::cfg::Cfg;
use crate::codec::{record, variants};
use crate::position::Position;
use std::rc::Rc;

record! {
    /// The contents of a file, or of an inline module.
    #[derive(Default)]
    struct Outline {
        /// From `#![cfg(…)]`.
        cfg: Vec<Cfg>,
        items: Vec<Rc<Item>>,
        faults: Vec<Fault>,
    }
}

variants! {
    #[derive(Clone)]
    enum Fault {
        /// Not Rust. That is for rustc to report.
        0 => Syntax(at: Position),
        1 => Limit(cause: (Position, String)),
    }
}

record! {
    struct Item {
        /// Without `r#`. Empty for a glob import and an `impl`.
        name: String,
        at: Position,
        visibility: Visibility,
        attributes: Attributes,
        kind: ItemKind,
    }
}

variants! {
    enum ItemKind {
        0 => Module(inline: Option<Outline>),
        1 => Struct(is_generic: bool),
        2 => Enum(is_generic: bool),
        /// A trait, with its methods.
        3 => Trait(items: Vec<Rc<Item>>),
        4 => Alias(target: TypeUse),
        5 => Function(function: Function),
        /// A `const` or a `static`, with the source of its value if it is a `&str`.
        6 => Value(text: Option<String>),
        7 => Import(path: ItemPath),
        8 => Glob(path: ItemPath),
        9 => Impl(block: Impl),
        /// The `include!` of the generated registry.
        10 => Registry,
        /// A marker inside the body of another item.
        11 => Buried(marker: String),
    }
}

variants! {
    #[derive(Clone)]
    enum Visibility {
        0 => Private,
        /// `pub`.
        1 => Crate,
        2 => In(module: Vec<String>),
    }
}

record! {
    #[derive(Clone)]
    struct ItemPath {
        /// Starts with `::`.
        is_absolute: bool,
        segments: Vec<String>,
        at: Position,
    }
}

impl ItemPath {
    pub(crate) fn last(&self) -> &str {
        self.segments.last().map_or("", String::as_str)
    }

    pub(crate) fn as_word(&self) -> Option<&str> {
        (self.segments.len() == 1 && !self.is_absolute).then(|| self.last())
    }
}

record! {
    /// The paths that a type is written with.
    #[derive(Clone, Default)]
    struct TypeUse {
        /// Whether the first path is the type itself, as in `Vec<T>` but not `&T`.
        is_path: bool,
        /// Whether a macro, a trait or a projection names something that `paths` lacks.
        is_opaque: bool,
        paths: Vec<ItemPath>,
        /// For the target of an alias, the alias's type parameters.
        parameters: Vec<String>,
    }
}

impl TypeUse {
    pub(crate) fn head(&self) -> Option<&ItemPath> {
        self.paths.first().filter(|_| self.is_path)
    }
}

record! {
    struct Impl {
        owner: TypeUse,
        is_generic: bool,
        is_for_trait: bool,
        items: Vec<Rc<Item>>,
    }
}

record! {
    struct Function {
        is_async: bool,
        receiver: Receiver,
        /// The number of parameters, without the receiver.
        arity: usize,
        /// Only for a function that may carry a marker, or that a workflow may pass data to.
        signature: Option<Signature>,
    }
}

variants! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    enum Receiver {
        0 => None,
        1 => Shared,
        2 => Other,
    }
}

record! {
    struct Signature {
        parameters: Vec<Parameter>,
        parameters_end: Position,
        returns: TypeUse,
        unsupported: Vec<Unsupported>,
    }
}

record! {
    /// Something in a signature that no wrapper can call.
    struct Unsupported {
        at: Position,
        what: String,
        help: String,
    }
}

record! {
    struct Parameter {
        /// Absent where the parameter is a pattern.
        name: Option<String>,
        at: Position,
        attributes: Attributes,
        passing: Passing,
        /// The type, inside the reference where there is one.
        ty: TypeUse,
    }
}

variants! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    enum Passing {
        0 => Owned,
        /// `&T`.
        1 => Borrowed,
        /// `Option<&T>`.
        2 => OptionalBorrow,
    }
}

record! {
    #[derive(Clone, Default)]
    struct Attributes {
        cfg: Vec<Cfg>,
        /// Each `#[path]`, with the conditions of the `cfg_attr`s around it.
        paths: Vec<(Vec<Cfg>, String)>,
        docs: Vec<(Vec<Cfg>, String)>,
        /// The attributes that could be markers.
        marks: Vec<Mark>,
    }
}

record! {
    #[derive(Clone)]
    struct Mark {
        path: ItemPath,
        cfg: Vec<Cfg>,
        arguments: Vec<Argument>,
        /// Where the arguments stop making sense, and why.
        malformed: Option<(Position, String)>,
        /// Names the hidden item that the marker compiles for these arguments.
        key: u64,
    }
}

record! {
    #[derive(Clone)]
    struct Argument {
        key: Option<(Position, String)>,
        at: Position,
        value: Value,
    }
}

variants! {
    #[derive(Clone)]
    enum Value {
        0 => Text(text: String),
        /// As JSON would write it.
        1 => Number(digits: String),
        2 => Bool(value: bool),
        3 => Path(path: ItemPath),
        4 => List(values: Vec<Argument>),
        /// Any other expression, as written.
        5 => Code(source: String),
        /// A type as written, and its paths.
        6 => Type(ty: (String, TypeUse)),
    }
}

/// Close to how it was written.
impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Number(text) | Self::Code(text) | Self::Type((text, _)) => f.write_str(text),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Path(path) => f.write_str(&path.segments.join("::")),
            Self::List(_) => f.write_str("[…]"),
        }
    }
}
