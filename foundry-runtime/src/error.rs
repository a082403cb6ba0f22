use std::any::Any;
use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::chat::ChatError;
use crate::names;
use crate::problem::{Problem, Problems};
use crate::store::StoreError;

/// Why something could not be built or a run did not finish, with what the run had done by then.
///
/// `Debug` prints the same sentence as `Display`, so that `main` can return it.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    /// A `RunResult`, which is defined above this module and has the methods that reach it.
    partial: Option<Arc<dyn Any + Send + Sync>>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
    /// Shown in place of the kind's own sentence.
    text: Option<String>,
}

/// The causes of an [`Error`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An agent, workflow or [`Foundry`](crate::Foundry) cannot be built. Every cause is listed.
    #[error("{}", list_problems(.0))]
    Setup(Vec<Problem>),
    /// A look-up by name found nothing, or more than one thing.
    #[error("`{name}` does not name exactly one of these: {}", names::list(.known.iter().map(String::as_str)))]
    UnknownName {
        /// The name that was asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// Messages hold a tool call without its result, or a result without its call.
    #[error("each tool call in the messages must be followed by its result, and by no other")]
    UnpairedToolCall,
    /// A model call failed.
    #[error(transparent)]
    Chat(ChatError),
    /// A tool failed, and failures are set to end the run.
    #[error("the tool `{tool}` of `{agent}` failed: {cause}")]
    Tool {
        /// The agent that called it.
        agent: String,
        /// The tool.
        tool: String,
        /// Its error, with all its sources.
        cause: String,
    },
    /// A step failed.
    #[error("the step `{step}` failed: {cause}")]
    Step {
        /// The step.
        step: String,
        /// Its error, with all its sources.
        cause: String,
    },
    /// An output is not the type that was asked for.
    #[error("the output of `{name}` is not the expected type: {cause}")]
    Output {
        /// Whose output it is.
        name: String,
        /// What does not fit.
        cause: String,
    },
    /// A node's routing did not come to exactly one edge.
    #[error("`{node}` must follow exactly one edge, and chose {}", names::list(.chosen.iter().map(String::as_str)))]
    Routing {
        /// The node.
        node: String,
        /// The targets of the edges that passed.
        chosen: Vec<String>,
    },
    /// A middleware failed. [`source`](StdError::source) is its own error.
    #[error("{name}: {cause}")]
    Middleware {
        /// The middleware.
        name: String,
        /// Its error's message.
        cause: String,
    },
    /// A step, reducer, condition, middleware or client panicked.
    #[error("`{name}` panicked: {message}")]
    Panic {
        /// The agent, step or reducer that was running.
        name: String,
        /// The panic's message.
        message: String,
    },
    /// The run was cancelled.
    #[error("the run was cancelled")]
    Cancelled,
    /// The run's deadline passed.
    #[error("the run passed its deadline")]
    Deadline,
    /// A token budget is spent.
    #[error("the budget of {limit} tokens is spent: {used} were used")]
    Budget {
        /// The budget.
        limit: u64,
        /// The tokens used.
        used: u64,
    },
    /// An agent kept calling tools.
    #[error("`{agent}` gave no answer in {limit} rounds; raise `max_rounds` if it needs more")]
    RoundLimit {
        /// The agent.
        agent: String,
        /// Its limit.
        limit: u32,
    },
    /// All of an agent's tool calls failed, several rounds in a row.
    #[error("every tool call of `{agent}` failed {limit} rounds in a row; the last: {cause}")]
    FailingRounds {
        /// The agent.
        agent: String,
        /// The number of rounds.
        limit: u32,
        /// The last failure.
        cause: String,
    },
    /// Agents kept handing the conversation on.
    #[error(
        "the agents gave no answer in {limit} transfers; if they go in circles, sharpen their \
         `when` texts, and if not, raise `max_transfers`"
    )]
    TransferLimit {
        /// The workflow's limit.
        limit: u32,
    },
    /// A list is longer than its `each` edge allows.
    #[error("`{node}` was to run for {items} items, and takes at most {limit}; raise `max_items`")]
    TooManyItems {
        /// The node that runs for each item.
        node: String,
        /// How many the list has.
        items: usize,
        /// The edge's limit.
        limit: usize,
    },
    /// The run needs a value that it was not given.
    #[error("the run needs a `{type_name}`; give it one with `.value(…)`")]
    MissingValue {
        /// The value's type.
        type_name: String,
    },
    /// The session could not be read or written.
    #[error(transparent)]
    Store(StoreError),
    /// The session has no unfinished run.
    #[error("the session has no unfinished run")]
    NothingToResume,
    /// An answer matches no pending request.
    #[error("no approval request `{}` is pending", .id.escape_debug())]
    UnknownApproval {
        /// The id in the answer.
        id: String,
    },
    /// An answer is not one that its request can take. The request stays open.
    #[error("the answer to `{}` is refused: {cause}", .id.escape_debug())]
    InvalidAnswer {
        /// The id in the answer.
        id: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A middleware refused the run's input, which was neither stored nor sent.
    #[error("`{by}` refused the input: {reason}")]
    InputRefused {
        /// The middleware.
        by: String,
        /// Its reason.
        reason: String,
    },
    /// A middleware refused a reply, which was not recorded.
    #[error("`{by}` refused the answer of `{agent}`: {reason}")]
    AnswerRefused {
        /// The middleware.
        by: String,
        /// The agent that replied.
        agent: String,
        /// The middleware's reason.
        reason: String,
    },
    /// The unfinished part of the run has changed since it started.
    #[error("the run cannot be resumed: {difference}")]
    Changed {
        /// What differs.
        difference: String,
    },
}

fn list_problems(problems: &[impl fmt::Display]) -> String {
    match problems {
        [only] => only.to_string(),
        _ => {
            let lines: Vec<_> = problems
                .iter()
                .map(|problem| format!("- {problem}"))
                .collect();
            format!(
                "{} things need setting up:\n{}",
                problems.len(),
                lines.join("\n")
            )
        }
    }
}

impl ErrorKind {
    /// Whether trying again, unchanged, may succeed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Chat(error) => error.is_transient(),
            Self::Store(error) => {
                matches!(error, StoreError::Conflict | StoreError::Unavailable { .. })
            }
            _ => false,
        }
    }

    /// It concerns the whole run, so that no optional edge can absorb it.
    pub(crate) fn ends_the_run(&self) -> bool {
        use ErrorKind::{Budget, Cancelled, Changed, Deadline, Store};
        matches!(
            self,
            Cancelled | Deadline | Budget { .. } | Store(_) | Changed { .. }
        )
    }
}

impl Error {
    /// The failure of the middleware `name`.
    pub fn middleware(name: &str, cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let source: Arc<dyn StdError + Send + Sync> = cause.into().into();
        let kind = ErrorKind::Middleware {
            name: name.to_owned(),
            cause: source.to_string(),
        };
        Self(Box::new(Details {
            kind,
            partial: None,
            source: Some(source),
            text: None,
        }))
    }

    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// Names the kind for telemetry. The message is left out, because it can quote content.
    pub(crate) fn type_name(&self) -> String {
        let tagged = match self.kind() {
            ErrorKind::Chat(error) => serde_json::json!(error.kind),
            other => serde_json::json!(other),
        };
        let tag = tagged
            .as_object()
            .and_then(|fields| fields.keys().next().map(String::as_str));
        tag.or(tagged.as_str()).unwrap_or("_OTHER").to_owned()
    }

    pub(crate) fn partial<T: Any>(&self) -> Option<&T> {
        self.0.partial.as_ref()?.downcast_ref()
    }

    pub(crate) fn with_partial(mut self, partial: impl Any + Send + Sync) -> Self {
        self.0.partial = Some(Arc::new(partial));
        self
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new(Details {
            kind,
            partial: None,
            source: None,
            text: None,
        }))
    }
}

impl From<ChatError> for Error {
    fn from(error: ChatError) -> Self {
        ErrorKind::Chat(error).into()
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        ErrorKind::Store(error).into()
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        ErrorKind::Setup(vec![problem]).into()
    }
}

impl From<Problems> for Error {
    fn from(problems: Problems) -> Self {
        let (problems, texts): (Vec<_>, Vec<_>) = problems
            .0
            .into_iter()
            .map(|(problem, text)| {
                let text = text.unwrap_or_else(|| problem.to_string());
                (problem, text)
            })
            .unzip();
        let mut error = Self::from(ErrorKind::Setup(problems));
        error.0.text = Some(list_problems(&texts));
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.text {
            Some(text) => f.write_str(text),
            None => self.0.kind.fmt(f),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
