use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use crate::error::Error;
use crate::message::{Redaction, ToolCall, ToolResult};
use crate::session::ApprovalAnswer;
use crate::session::record::Approval;

type Cause = Arc<dyn StdError + Send + Sync>;

const GENERIC_MESSAGE: &str = "The tool failed.";

/// A tool's failure, in words that are meant for the model.
///
/// The model reads the message and the suggestion, and can try again. Any other error converts by
/// `?` into a `ToolError` with a generic message, and its cause is kept for the host only.
///
/// ```
/// # use foundry_runtime::ToolError;
/// fn quantity(text: &str) -> Result<u32, ToolError> {
///     if text.is_empty() {
///         return Err(ToolError::new("No quantity was given.").with_suggestion("Ask the user."));
///     }
///     Ok(text.parse()?)
/// }
/// # assert_eq!(quantity("x").unwrap_err().message(), "The tool failed.");
/// ```
#[derive(Clone)]
pub struct ToolError(Box<Details>);

#[derive(Clone)]
struct Details {
    message: String,
    suggestion: Option<String>,
    transient: bool,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    Tool,
    /// The tool did not run, because the call was wrong.
    Call,
    Internal(Cause),
    /// Not a failure: the tool waits for these answers.
    Suspended(Vec<Approval>),
    /// The host gave no answer to a question.
    Unanswered {
        has_expired: bool,
    },
    /// A nested run hit something that ends the outer run too.
    Fatal(Error),
}

impl ToolError {
    /// An error that the model reads as written.
    pub fn new(message: impl Into<String>) -> Self {
        Self::with_origin(message.into(), Origin::Tool)
    }

    /// An error whose cause the host sees and the model does not.
    pub fn internal(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self::with_origin(
            GENERIC_MESSAGE.to_owned(),
            Origin::Internal(cause.into().into()),
        )
    }

    /// A call that was refused before the tool ran. The message should name the parameter.
    ///
    /// It goes back to the model even where a tool's failure ends the run.
    pub fn invalid_call(message: impl Into<String>) -> Self {
        Self::with_origin(message.into(), Origin::Call)
    }

    pub(crate) fn suspended(requests: Vec<Approval>) -> Self {
        Self::with_origin(
            "The tool waits for the host.".to_owned(),
            Origin::Suspended(requests),
        )
    }

    pub(super) fn unanswered(answer: &ApprovalAnswer) -> Self {
        let reason = answer.reason().unwrap_or_default();
        let message = format!("The question was not answered. {reason}");
        let has_expired = answer.is_expired();
        Self::with_origin(
            message.trim_end().to_owned(),
            Origin::Unanswered { has_expired },
        )
    }

    pub(crate) fn from_nested_run(error: Error) -> Self {
        if error.kind().ends_the_run() {
            Self::with_origin(GENERIC_MESSAGE.to_owned(), Origin::Fatal(error))
        } else {
            Self::internal(error)
        }
    }

    pub(crate) fn fatal(&self) -> Option<Error> {
        match &self.0.origin {
            Origin::Fatal(error) => Some(error.kind().clone().into()),
            _ => None,
        }
    }

    fn with_origin(message: String, origin: Origin) -> Self {
        Self(Box::new(Details {
            message,
            suggestion: None,
            transient: false,
            origin,
        }))
    }

    /// Tells the model what to do next.
    #[must_use]
    pub fn with_suggestion(mut self, suggestion: impl Into<String>) -> Self {
        self.0.suggestion = Some(suggestion.into());
        self
    }

    /// Has the call tried twice more, under the same idempotency key, before the model is told.
    #[must_use]
    pub fn transient(mut self) -> Self {
        self.0.transient = true;
        self
    }

    /// What the model reads.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What the model is told to do next.
    pub fn suggestion(&self) -> Option<&str> {
        self.0.suggestion.as_deref()
    }

    /// Whether the call is worth retrying.
    pub fn is_transient(&self) -> bool {
        self.0.transient
    }

    /// Whether the call was refused before the tool ran.
    pub fn is_invalid_call(&self) -> bool {
        matches!(self.0.origin, Origin::Call)
    }

    /// Whether it is that of a [question](super::ToolContext::ask) which nobody answered in time.
    pub fn is_expired(&self) -> bool {
        matches!(self.0.origin, Origin::Unanswered { has_expired: true })
    }

    /// Whether it is that of a question which the host declined to answer.
    pub fn is_declined(&self) -> bool {
        matches!(self.0.origin, Origin::Unanswered { has_expired: false })
    }

    /// Whether the tool has not failed but waits for the host's answers. Middleware
    /// should return such an error unchanged.
    pub fn is_suspension(&self) -> bool {
        self.awaited().is_some()
    }

    pub(crate) fn awaited(&self) -> Option<&[Approval]> {
        match &self.0.origin {
            Origin::Suspended(requests) => Some(requests),
            _ => None,
        }
    }

    /// The whole story, for the host.
    pub(crate) fn cause(&self) -> String {
        let chain = std::iter::successors(self.source(), |&error| error.source());
        let causes: Vec<_> = chain.take(32).map(ToString::to_string).collect();
        if causes.is_empty() {
            self.0.message.clone()
        } else {
            causes.join(": ")
        }
    }

    pub(crate) fn redact(&mut self, redaction: &Redaction) {
        if matches!(self.0.origin, Origin::Internal(_))
            && let Some(cause) = redaction.changed(&self.cause())
        {
            self.0.origin = Self::internal(cause).0.origin;
        }
        redaction.text(&mut self.0.message);
        if let Some(suggestion) = &mut self.0.suggestion {
            redaction.text(suggestion);
        }
    }

    pub(crate) fn to_result(&self, call: &ToolCall) -> ToolResult {
        ToolResult::failure(call, self.message(), self.suggestion())
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolError")
            .field("message", &self.0.message)
            .field("suggestion", &self.0.suggestion)
            .field("transient", &self.0.transient)
            .field("source", &self.source())
            .finish()
    }
}

impl StdError for ToolError {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match &self.0.origin {
            Origin::Internal(cause) => Some(&**cause),
            Origin::Fatal(error) => Some(error),
            _ => None,
        }
    }
}

// `ToolError` must be an `Error`, to travel inside other errors, and must convert from every error,
// for `?`. The two overlap at `From<ToolError>`, unless a bound that every other error meets
// leaves this one out. `Unpin` is that bound, and this impl, which never applies, withholds it.
impl Unpin for ToolError where for<'a> &'a ToolError: never::Never {}

mod never {
    #[diagnostic::on_unimplemented(
        message = "a `ToolError`, or a type that holds one, is not `Unpin`",
        note = "to convert an error that holds a `ToolError`, box it first: `.map_err(Box::new)?`"
    )]
    pub trait Never {}
}

impl<E: Into<Box<dyn StdError + Send + Sync>> + Unpin> From<E> for ToolError {
    fn from(error: E) -> Self {
        let error = error.into();
        let outermost: &(dyn StdError + 'static) = &*error;
        let mut chain = std::iter::successors(Some(outermost), |&error| error.source()).take(32);
        match chain.find_map(|error| error.downcast_ref::<Self>()) {
            Some(written) => written.clone(),
            None => Self::internal(error),
        }
    }
}
