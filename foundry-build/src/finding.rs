//! What the stages report, before levels are applied.

use crate::position::Position;
use crate::rules::Code;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// Separates the message of FDRYRS017 from its path. In rustc's output it becomes a line break.
pub(crate) const BEFORE_PATH: &str = "; path: ";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) file: Rc<str>,
    pub(crate) at: Position,
}

/// Generated code holds no positions, so moving a declaration must not change the model's digest.
impl Hash for Place {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.file.hash(state);
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.at.line, self.at.column)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Finding {
    pub(crate) place: Place,
    pub(crate) code: Code,
    pub(crate) message: String,
    pub(crate) help: String,
    pub(crate) is_allowed: bool,
    /// It is a harmless case of its rule, and so only a note unless the `Config` sets a level.
    pub(crate) is_note: bool,
}

impl Finding {
    pub(crate) fn new(code: Code, place: &Place, message: impl Into<String>) -> Self {
        let (place, message) = (place.clone(), message.into());
        Self {
            place,
            code,
            message,
            help: String::new(),
            is_allowed: false,
            is_note: false,
        }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: help.into(),
            ..self
        }
    }

    /// Applies the `#[foundry_allow]` of a declaration that the finding is about.
    pub(crate) fn unless(self, allowed: &[Code]) -> Self {
        Self {
            is_allowed: self.is_allowed || allowed.contains(&self.code),
            ..self
        }
    }
}
