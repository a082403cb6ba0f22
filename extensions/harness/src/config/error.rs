use std::fmt;

use foundry_runtime::{Error, ErrorKind};

/// Every reason why a harness or an iterative loop cannot be made.
///
/// `Debug` prints the same text as `Display`, so that `main` can return it.
#[derive(Clone, PartialEq)]
pub struct ConfigError(pub(super) Vec<ConfigProblem>);

/// One setting, and what is wrong with it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{setting}` {fault}")]
#[non_exhaustive]
pub struct ConfigProblem {
    /// The name of its setter or switch.
    pub setting: &'static str,
    /// What is wrong.
    pub fault: Fault,
}

/// What can be wrong with a setting.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// It is, or has a name that is, blank.
    #[error("must not be blank")]
    Blank,
    /// It is an empty list.
    #[error("must not be empty")]
    Empty,
    /// It is zero, or was not set.
    #[error("must be set to more than zero")]
    Zero,
    /// This other setting needs it.
    #[error("must be set, because `{0}` is")]
    Missing(&'static str),
    /// It belongs to the feature with this switch, which is off.
    #[error("needs `{0}`, which is false; turn that on, or leave this out")]
    Disabled(&'static str),
    /// Compaction has no way to work.
    #[error(
        "needs `compaction_strategy`, or both `max_context_window_tokens` and `max_output_tokens`"
    )]
    NoStrategy,
    /// It cannot be combined with this other setting.
    #[error("has no effect beside `{0}`; leave one out")]
    Conflict(&'static str),
    /// It must be less than this other setting.
    #[error("must be less than `{0}`")]
    NotBelow(&'static str),
    /// It has this name twice.
    #[error("has the name `{0}` twice")]
    Duplicate(String),
    /// It brings a built-in tool whose name one of the caller's has.
    #[error("brings a tool named `{0}`, and the agent already has one; rename yours")]
    Collision(String),
    /// It refers to this name, which nothing has.
    #[error("refers to `{0}`, which does not exist")]
    Unknown(String),
    /// This provider's client can neither host a web search nor offer one as a tool.
    #[error("needs a client that can search the web, and this one (`{0}`) cannot")]
    NoWebSearch(String),
    /// The runtime refuses it.
    #[error("is refused: {0}")]
    Refused(ErrorKind),
}

impl ConfigError {
    /// The problems. There is at least one.
    pub fn problems(&self) -> &[ConfigProblem] {
        &self.0
    }

    pub(crate) fn refused(setting: &'static str) -> impl Fn(Error) -> Self {
        move |error| {
            let fault = Fault::Refused(error.kind().clone());
            Self(vec![ConfigProblem { setting, fault }])
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = self.problems() {
            return only.fmt(f);
        }
        write!(f, "{} settings need attention:", self.0.len())?;
        self.0.iter().try_for_each(|one| write!(f, "\n- {one}"))
    }
}

impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ConfigError {}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::middleware("the harness", error)
    }
}
